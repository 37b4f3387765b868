"""The HOG front-end: which way an upright digit's edges point, region by region."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmqp.features import gradients
from svmqp.features.deskew import deskew, deskew_and_centre
from svmqp.features.front_end import FixedFrontEnd, Stages, choose_recipe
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


class HOG(FixedFrontEnd):
    """Deskew each image, then sum its gradients in 4 quadrants × 16 directions: 64 values.

    It learns nothing, so `transform` works without `fit`, on images of any size.

    Parameters
    ----------
    recipe : "default", "classic" or "multiscale"
        The default covers the whole image and normalises each row to length 1.
        See `classic` and `multiscale` for the others.
    """

    def __init__(self, recipe: str = "default") -> None:
        self.recipe = recipe

    @classmethod
    def classic(cls) -> Self:
        """The coursework recipe: only the top-left 20 × 20 pixels, and no normalisation."""
        return cls(recipe="classic")

    @classmethod
    def multiscale(cls) -> Self:
        """The most accurate: 12 directions in grids of 3², 7² and 13² cells, 2,724 values."""
        return cls(recipe="multiscale")

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Check the recipe and the images `X`. The labels `y` are not used."""
        choose_recipe(self.recipe, RECIPES)
        as_images(X)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """A row of features for each of the images `X`, given as (n, h, w) or as flat rows."""
        recipe = choose_recipe(self.recipe, RECIPES)
        images = as_images(X)
        features: np.ndarray = np.empty((len(images), len(recipe.names)), dtype=recipe.dtype)

        def fill(batch: slice) -> None:
            features[batch] = recipe.describe(images[batch])

        with Team(thread_count(None)) as team:
            team.map(fill, slices(len(images), BATCH_PIXELS // images[0].size))
        return features

    def stages(self, image: np.ndarray) -> Stages:
        """One image upright, its gradients, and its histograms before they are normalised."""
        recipe = choose_recipe(self.recipe, RECIPES)
        upright = recipe.upright(as_images([image]))
        length, angle = recipe.gradients(upright)
        cells = {f"{len(h)} × {len(h)} cells": h for (h,) in recipe.histograms(length, angle)}
        return {"upright": upright[0], "gradients": (length * np.exp(1j * angle))[0], **cells}

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Place, then direction: "hog_top_left_0", or by grid, row and column "hog_7x7_2_5_0"."""
        return np.array(choose_recipe(self.recipe, RECIPES).names, dtype=object)
