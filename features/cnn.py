"""The CNN front-end: train a small network on the labels, then use its hidden layer as features."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.random import Generator, RandomState
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import check_scalar, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from svmqp.features.choices import chosen
from svmqp.features.cnn_recipes import RECIPES
from svmqp.features.front_end import FrontEnd, Stages
from svmqp.features.images import as_images
from svmqp.runtime.progress import Progress


class CNN(ClassifierMixin, FrontEnd):
    """Two convolutions and a dense layer, h_fc1, whose 256 activations are the features.

    The network is a classifier too: `predict` and `predict_proba` give its own softmax.

    Parameters
    ----------
    recipe : "default" or "classic"
        The default trains briefly, on randomly shifted and turned images. See `classic`.
    steps : int or None
        Batches of 50 images to train on. None means 300 for up to 800 images and 300·√(n/800)
        for more; in the classic recipe, 3,000.
    random_state : int, Generator, RandomState or None
        The same seed gives the same features. None draws a new seed for each fit.
    verbose : bool or None
        Whether to show progress on stderr. None shows a slow fit's on a terminal or in a notebook.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels, in the order of the columns of `predict_proba`.
    image_shape_ : tuple of two int
        The height and width of the images that the network was trained on.
    steps_ : int
        The number of batches that it was trained on.
    weights_ : list of ndarray
        W and b of each of the four layers in turn.

    Examples
    --------
    Fitting loads TensorFlow, which takes some seconds.

    >>> from svmqp.datasets import load_uci_digits
    >>> from svmqp.features import CNN
    >>> images, labels = load_uci_digits()
    >>> network = CNN(steps=20)
    >>> network
    CNN(steps=20)
    >>> network.fit(images, labels).transform(images[:3]).shape  # doctest: +SKIP
    (3, 256)
    """

    def __init__(
        self,
        recipe: str = "default",
        *,
        steps: int | None = None,
        random_state: int | Generator | RandomState | None = 0,
        verbose: bool | None = None,
    ) -> None:
        self.recipe = recipe
        self.steps = steps
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def classic(cls, **parameters: Any) -> Self:
        """The coursework recipe: 3,000 steps of Adam at 1e-4, on undistorted images."""
        return cls(recipe="classic", **parameters)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the images `X`, given as (n, h, w) or as flat square rows, and labels `y`."""
        recipe = chosen("recipe", self.recipe, RECIPES)
        if self.steps is not None:
            check_scalar(self.steps, "steps", Integral, min_val=1)
        if self.verbose is not None and not isinstance(self.verbose, Integral | np.bool_):
            raise ValueError(f"verbose must be True, False or None, got {self.verbose!r}.")
        rng = _generator(self.random_state)
        images = as_images(X)
        labels, classes = _number_labels(y, len(images))
        steps = self.steps or recipe.steps(len(images))

        # Imported after the checks, because TensorFlow takes seconds to load.
        from svmqp.features.network_training import train

        with Progress(self.verbose, steps, "steps") as progress:
            self.weights_ = train(images, classes, recipe, steps, rng, progress)
        self.classes_ = labels
        self.image_shape_ = images.shape[1:]
        self.steps_ = steps
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """The activations of h_fc1, (n, 256)."""
        h_fc1, _ = self._evaluate(X)
        return h_fc1.astype(np.float64)

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The network's softmax, (n, classes)."""
        _, logits = self._evaluate(X)
        return softmax(logits.astype(np.float64), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest label of each image."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Names from "h_fc1_0" to "h_fc1_255"."""
        check_is_fitted(self)
        W_fc2 = self.weights_[-2]
        return np.array([f"h_fc1_{unit}" for unit in range(len(W_fc2))], dtype=object)

    def stages(self, image: np.ndarray) -> Stages:
        """The first 16 channels of each convolution for one image, and then h_fc1."""
        (h_fc1,) = self.transform([image])
        from svmqp.features.network import as_input, convolve_and_pool

        h_pool1 = convolve_and_pool(as_input(as_images([image])), *self.weights_[:2])
        h_pool2 = convolve_and_pool(h_pool1, *self.weights_[2:4])
        return {"convolution 1": _tiled(h_pool1), "convolution 2": _tiled(h_pool2), "h_fc1": h_fc1}

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        images = as_images(X)
        if images.shape[1:] != self.image_shape_:
            raise ValueError(
                f"This CNN was fitted on images of size {self.image_shape_}, "
                f"but these have size {images.shape[1:]}."
            )
        from svmqp.features.network import evaluate

        return evaluate(self.weights_, images)


def _tiled(activations: Any) -> np.ndarray:
    """The first 16 channels of (1, h, w, channels) as one picture of 4 × 4 tiles."""
    tiles = np.pad(
        np.moveaxis(np.asarray(activations)[0, :, :, :16], 2, 0), [(0, 0), (1, 1), (1, 1)]
    )
    return np.block([list(tiles[first : first + 4]) for first in range(0, 16, 4)])


def _generator(random_state: object) -> Generator:
    if isinstance(random_state, RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise ValueError(
            "random_state must be a non-negative integer, a NumPy generator or None, "
            f"got {random_state!r}."
        ) from error


def _number_labels(y: ArrayLike | None, n_images: int) -> tuple[np.ndarray, NDArray[np.intp]]:
    """The distinct labels, and the place of each image's label among them."""
    if y is None:
        raise ValueError("CNN learns from labels, but y is None: call fit(images, labels).")
    given = column_or_1d(y, warn=True)
    if len(given) != n_images:
        raise ValueError(f"Got {n_images} images but {len(given)} labels.")
    if np.any(given != given):
        raise ValueError("The labels contain NaN.")
    check_classification_targets(given)
    labels, classes = np.unique(given, return_inverse=True)
    if len(labels) < 2:
        raise ValueError(f"CNN needs at least two classes, but every label is {labels[0]}.")
    return labels, classes
