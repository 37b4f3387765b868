"""The HOG front-end: which way an upright digit's edges point, region by region."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmqp.features.choices import chosen
from svmqp.features.front_end import FixedFrontEnd, Stages
from svmqp.features.hog_recipes import RECIPES, hog_features
from svmqp.features.images import as_images


class HOG(FixedFrontEnd):
    """Histograms of oriented gradients: which way the edges of a digit point, and where.

    It sets each image upright, and sums its gradients in 4 quadrants × 16 directions: 64 values.
    It learns nothing, so `transform` works without `fit`, on images of any size.

    Parameters
    ----------
    recipe : "default", "classic" or "multiscale"
        The default covers the whole image and normalises each row to length 1.
        See `classic` and `multiscale` for the others.

    Examples
    --------
    >>> import numpy as np
    >>> from svmqp.features import HOG
    >>> images = np.zeros((2, 28, 28), np.uint8)
    >>> images[:, 4:24, 13:16] = 255
    >>> HOG().transform(images).shape
    (2, 64)
    >>> HOG.multiscale().transform(images).shape
    (2, 2724)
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
        chosen("recipe", self.recipe, RECIPES)
        as_images(X)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """A row of features for each of the images `X`, given as (n, h, w) or as flat rows."""
        return hog_features(X, self.recipe)

    def stages(self, image: np.ndarray) -> Stages:
        """One image upright, its gradients, and its histograms before they are normalised."""
        recipe = chosen("recipe", self.recipe, RECIPES)
        upright = recipe.upright(as_images([image]))
        length, angle = recipe.gradients(upright)
        cells = {f"{len(h)} × {len(h)} cells": h for (h,) in recipe.histograms(length, angle)}
        return {"upright": upright[0], "gradients": (length * np.exp(1j * angle))[0], **cells}

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Place, then direction: "hog_top_left_0", or by grid, row and column "hog_7x7_2_5_0"."""
        return np.array(chosen("recipe", self.recipe, RECIPES).names, dtype=object)
