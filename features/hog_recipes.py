"""The three ways to compute HOG. No scikit-learn is needed, so that a command starts fast."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from svmqp.features import gradients
from svmqp.features.choices import chosen
from svmqp.features.deskew import deskew, deskew_and_centre
from svmqp.features.images import Images, as_images
from svmqp.runtime.arrays import slices
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.team import Team

BATCH_PIXELS = 200_000  # enough to make each call worth its cost, few enough to stay in cache


@dataclass(frozen=True)
class Recipe:
    upright: Callable[[Images], Images]
    gradients: Callable[[Images], tuple[np.ndarray, np.ndarray]]  # lengths and angles
    histograms: Callable[..., list[np.ndarray]]  # (n, rows, columns, directions) for each grid
    normalise: Callable[[np.ndarray], np.ndarray]
    names: list[str]
    dtype: type = np.float64

    def describe(self, images: Images) -> np.ndarray:
        grids = self.histograms(*self.gradients(self.upright(images)))
        by_column = [grid.swapaxes(1, 2).reshape(len(images), -1) for grid in grids]
        return np.hstack([self.normalise(values) for values in by_column])


QUADRANT_NAMES = [
    f"hog_{quadrant}_{k}"
    for quadrant in gradients.QUADRANTS
    for k in range(gradients.QUADRANT_DIRECTIONS)
]
CELL_NAMES = [
    f"hog_{grid}x{grid}_{row}_{column}_{k}"
    for grid in gradients.GRIDS
    for column, row, k in np.ndindex(grid, grid, gradients.CELL_DIRECTIONS)
]

RECIPES = {
    "default": Recipe(
        upright=lambda images: deskew(images, *images.shape[1:]),
        gradients=gradients.sobel_gradients,
        histograms=gradients.quadrant_histograms,
        normalise=gradients.hellinger,
        names=QUADRANT_NAMES,
    ),
    "classic": Recipe(
        upright=lambda images: deskew(images, 20, 20),
        gradients=gradients.sobel_gradients,
        histograms=gradients.quadrant_histograms,
        normalise=lambda histograms: histograms,
        names=QUADRANT_NAMES,
    ),
    "multiscale": Recipe(
        upright=deskew_and_centre,
        gradients=gradients.central_gradients,
        histograms=gradients.cell_histograms,
        normalise=gradients.hellinger,
        names=CELL_NAMES,
        dtype=np.float32,  # 650 MB for MNIST, not 1,300
    ),
}


def hog_features(X: ArrayLike, name: str) -> np.ndarray:
    """A row for each image, by the recipe of that name."""
    recipe = chosen("recipe", name, RECIPES)
    images = as_images(X)
    features: np.ndarray = np.empty((len(images), len(recipe.names)), dtype=recipe.dtype)

    def fill(batch: slice) -> None:
        features[batch] = recipe.describe(images[batch])

    with Team(thread_count(None)) as team:
        team.map(fill, slices(len(images), BATCH_PIXELS // images[0].size))
    return features
