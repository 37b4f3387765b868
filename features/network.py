"""The convolutional network, as plain functions of its weights.

    image → conv 5×5 (32) → pool → conv 5×5 (64) → pool → dense (256: h_fc1) → dropout → dense

Weights are arguments, not TensorFlow variables: one traced graph then serves every fit in the
process, and a fitted network is a list of NumPy arrays.

Importing this module starts TensorFlow, so do it only when a network is needed.
"""

import math
import os
import platform
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmqp.features.images import Images
from svmqp.runtime.optional import MissingPackageError, require

STDERR = 2


@contextmanager
def _stderr_discarded() -> Iterator[None]:
    """Mute the file descriptor itself: TensorFlow's C++ prints before it reads any log setting."""
    if sys.stderr is None:  # a program without a console
        yield
        return
    sys.stderr.flush()
    original = os.dup(STDERR)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), STDERR)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, STDERR)
        os.close(original)


_callers_random = random.getstate()  # TensorFlow draws from it while it loads
with _stderr_discarded():
    # There pip would find only an old TensorFlow, and replace NumPy with one too old for svmqp.
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64") and not find_spec(
        "tensorflow"
    ):
        raise MissingPackageError("CNN needs tensorflow, which is no longer made for Intel Macs.")
    tf = require("tensorflow", package="tensorflow", needed_by="CNN")
    tf.config.list_logical_devices()  # the search for a GPU has messages of its own
random.setstate(_callers_random)

Tensor = Any  # a tf.Tensor, or an array that TensorFlow converts to one

HIDDEN_UNITS = 256
BATCH_SIZE = 50
EVALUATED_AT_ONCE = 48  # whole tiles of a matrix product, be they 4, 6, 8, 12, 16 or 24 rows high

# Sizes are left open, so that a new image size or number of classes needs no new trace.
PIXELS = tf.TensorSpec([None, None, None, 1])
WEIGHTS = [tf.TensorSpec([None] * rank) for rank in (4, 1, 4, 1, 2, 1, 2, 1)]


def layer_shapes(height: int, width: int, n_classes: int) -> list[tuple[int, ...]]:
    """The shape of each layer's W. Its bias b has one value for each entry of the last axis."""
    pooled = math.ceil(height / 4) * math.ceil(width / 4)
    return [(5, 5, 1, 32), (5, 5, 32, 64), (pooled * 64, HIDDEN_UNITS), (HIDDEN_UNITS, n_classes)]


def as_input(images: Images) -> NDArray[np.float32]:
    """(n, h, w, 1) pixels, each image scaled to a peak of 1 so that faint ink counts in full."""
    peak = np.maximum(images.max(axis=(1, 2), keepdims=True), 1)
    return np.divide(images, peak, dtype=np.float32)[..., None]


def convolve_and_pool(x: Tensor, W: Tensor, b: Tensor) -> Tensor:
    """maxpool(relu(x ∗ W + b)). The two commute, and pooling first leaves ReLU less to do."""
    convolved = tf.nn.conv2d(x, W, strides=1, padding="SAME")
    return tf.nn.relu(tf.nn.max_pool2d(convolved, ksize=2, strides=2, padding="SAME") + b)


def forward(weights: list[Tensor], pixels: Tensor, keep: Tensor = 1.0) -> tuple[Tensor, Tensor]:
    """The hidden layer h_fc1 and the class scores (logits). `keep` is the dropout mask."""
    W_conv1, b_conv1, W_conv2, b_conv2, W_fc1, b_fc1, W_fc2, b_fc2 = weights
    h_pool1 = convolve_and_pool(pixels, W_conv1, b_conv1)
    h_pool2 = convolve_and_pool(h_pool1, W_conv2, b_conv2)
    h_flat = tf.reshape(h_pool2, [tf.shape(pixels)[0], -1])
    h_fc1 = tf.nn.relu(h_flat @ W_fc1 + b_fc1)
    return h_fc1, (h_fc1 * keep) @ W_fc2 + b_fc2


# XLA stays off here and in training: on a CPU it makes these convolutions slower.
@tf.function(input_signature=[WEIGHTS, PIXELS], jit_compile=False, autograph=False)
def _evaluate_batch(weights: list[Tensor], pixels: Tensor) -> tuple[Tensor, Tensor]:
    return forward(weights, pixels)


def evaluate(weights: list[Tensor], images: Images) -> tuple[np.ndarray, np.ndarray]:
    """h_fc1 and the logits of every image, without dropout."""
    tensors = [tf.constant(array) for array in weights]
    # Rounding depends on a batch's size, and differs in a last, partial tile. Blank images fill
    # the last batch, so that an image's features are the same to the last bit, alone or in company.
    padded = np.pad(images, ((0, -len(images) % EVALUATED_AT_ONCE), (0, 0), (0, 0)))
    batches = np.split(padded, len(padded) // EVALUATED_AT_ONCE)
    outputs = [_evaluate_batch(tensors, as_input(batch)) for batch in batches]
    h_fc1, logits = (np.concatenate(parts)[: len(images)] for parts in zip(*outputs, strict=True))
    return h_fc1, logits
