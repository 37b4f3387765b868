"""Training the network: Adam on the cross-entropy of small, randomly distorted batches.

Every random number comes from the caller's NumPy generator, so no global seed is read or set.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from svmqp.features.cnn_recipes import Recipe
from svmqp.features.images import Images
from svmqp.features.network import (
    BATCH_SIZE,
    HIDDEN_UNITS,
    PIXELS,
    WEIGHTS,
    Tensor,
    as_input,
    forward,
    layer_shapes,
    tf,
)
from svmqp.runtime.progress import Progress

DROPOUT = 0.4  # the share of h_fc1 that each training image loses
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # Adam's usual constants


def train(
    images: Images,
    classes: NDArray[np.intp],
    recipe: Recipe,
    steps: int,
    rng: Generator,
    progress: Progress,
) -> list[NDArray[np.float32]]:
    """The weights after `steps` batches. `classes` numbers each image's class from 0."""
    n, height, width = images.shape
    weights = _first_weights(layer_shapes(height, width, classes.max() + 1), recipe, rng)
    mean = mean_square = [np.zeros_like(array) for array in weights]
    batches = _shuffled_batches(n, rng)

    for t in range(1, steps + 1):
        rows = next(batches)
        pixels = _distort(as_input(images[rows]), recipe, rng)
        # Survivors of dropout grow by 1/(1 − p), so that h_fc1 needs no rescaling afterwards.
        keep = (rng.random((BATCH_SIZE, HIDDEN_UNITS)) >= DROPOUT) / np.float32(1 - DROPOUT)
        # Adam's averages start at 0; this factor corrects for that.
        rate = recipe.learning_rate((t - 0.5) / steps) * math.sqrt(1 - BETA2**t) / (1 - BETA1**t)
        weights, mean, mean_square = _adam_step(
            weights, mean, mean_square, pixels, classes[rows], keep, rate
        )
        progress.advance(lambda: "training the CNN")
    return [np.array(tensor) for tensor in weights]


@tf.function(
    input_signature=[
        *(WEIGHTS, WEIGHTS, WEIGHTS, PIXELS),
        tf.TensorSpec([BATCH_SIZE], tf.int64),
        tf.TensorSpec([BATCH_SIZE, HIDDEN_UNITS]),
        tf.TensorSpec([]),
    ],
    jit_compile=False,
    autograph=False,
)
def _adam_step(
    weights: list[Tensor],
    mean: list[Tensor],
    mean_square: list[Tensor],
    pixels: Tensor,
    classes: Tensor,
    keep: Tensor,
    rate: Tensor,
) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
    """w ← w − rate · m / (√v + ε), where m and v are running averages of g = ∂loss/∂w and g²."""
    _, logits = forward(weights, pixels, keep)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(classes, logits))
    gradients = tf.gradients(loss, weights)

    mean = [BETA1 * m + (1 - BETA1) * g for m, g in zip(mean, gradients, strict=True)]
    mean_square = [
        BETA2 * v + (1 - BETA2) * g * g for v, g in zip(mean_square, gradients, strict=True)
    ]
    weights = [
        w - rate * m / (tf.sqrt(v) + EPSILON)
        for w, m, v in zip(weights, mean, mean_square, strict=True)
    ]
    return weights, mean, mean_square


def _first_weights(shapes: list[tuple[int, ...]], recipe: Recipe, rng: Generator) -> list[Tensor]:
    """W and b of each layer in turn."""
    weights = []
    for shape in shapes:
        # A truncated normal: Φ⁻¹(u), with u uniform between Φ(−limit) and Φ(limit).
        normal = ndtri(rng.uniform(ndtr(-recipe.truncate_at), ndtr(recipe.truncate_at), shape))
        fan_in = math.prod(shape[:-1])
        weights += [recipe.weight_spread(fan_in) * normal, np.full(shape[-1], recipe.bias)]
    return [array.astype(np.float32) for array in weights]


def _shuffled_batches(n: int, rng: Generator) -> Iterator[NDArray[np.intp]]:
    """Row numbers without end: every row once, in a new order, before any row comes again."""
    queue = np.empty(0, dtype=np.intp)
    while True:
        while len(queue) < BATCH_SIZE:
            queue = np.concatenate([queue, rng.permutation(n)])
        yield queue[:BATCH_SIZE]
        queue = queue[BATCH_SIZE:]


def _distort(pixels: NDArray[np.float32], recipe: Recipe, rng: Generator) -> Tensor:
    """Turn and shift half of the images: new(p) = old(R·(p − centre) + centre + shift)."""
    if recipe.max_shift == recipe.max_rotation == 0:
        return pixels
    n, height, width, _ = pixels.shape
    angle = np.radians(rng.uniform(-recipe.max_rotation, recipe.max_rotation, n))
    # In a very small image the full shift would push much of the ink over the edge.
    max_shift = min(recipe.max_shift, min(height, width) / 10)
    shift = rng.uniform(-max_shift, max_shift, (n, 2))
    # Interpolation blurs. The other half stay as sharp as the images that the network will meet.
    angle[::2] = shift[::2] = 0
    centre = np.array([width - 1, height - 1]) / 2

    cos, sin = np.cos(angle), np.sin(angle)
    R = np.stack([cos, -sin, sin, cos], axis=1).reshape(n, 2, 2)
    maps = np.zeros((n, 3, 3), dtype=np.float32)
    maps[:, :2, :2] = R
    maps[:, :2, 2] = centre + shift - R @ centre
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=pixels,
        transforms=maps.reshape(n, 9)[:, :8],  # the ninth entry is always 1, and is left out
        output_shape=[height, width],
        fill_value=0.0,
        interpolation="BILINEAR",
    )
