"""The HOG front-end: which way an upright digit's edges point, quadrant by quadrant."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, gen_batches

from svmqp.features.base import FrontEnd, choose_recipe
from svmqp.features.gradients import (
    DIRECTIONS,
    QUADRANTS,
    deskew,
    hellinger,
    polar_gradients,
    quadrant_histograms,
)
from svmqp.features.images import Images, as_images

BATCH_PIXELS = 200_000  # enough to make each call worth its cost, few enough to stay in cache


def _default(images: Images) -> NDArray[np.float64]:
    upright = deskew(images, *images.shape[1:])
    return hellinger(quadrant_histograms(*polar_gradients(upright)))


def _classic(images: Images) -> NDArray[np.float64]:
    upright = deskew(images, 20, 20)
    return quadrant_histograms(*polar_gradients(upright))


RECIPES = {"default": _default, "classic": _classic}


class HOG(FrontEnd):
    """Deskew each image, then sum its gradients in 4 quadrants × 16 directions: 64 values.

    It learns nothing, so `transform` works without `fit`, on images of any size.

    Parameters
    ----------
    recipe : "default" or "classic"
        The default covers the whole image and normalises each row to length 1. See `classic`.
    """

    def __init__(self, recipe: str = "default") -> None:
        self.recipe = recipe

    @classmethod
    def classic(cls) -> Self:
        """The coursework recipe: only the top-left 20 × 20 pixels, and no normalisation."""
        return cls(recipe="classic")

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Check the recipe and the images `X`. The labels `y` are not used."""
        choose_recipe(self.recipe, RECIPES)
        as_images(X)
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """The (n, 64) features of the images `X`, given as (n, h, w) or as flat square rows."""
        describe = choose_recipe(self.recipe, RECIPES)
        images = as_images(X)
        batches = gen_batches(len(images), max(1, BATCH_PIXELS // images[0].size))
        return np.concatenate([describe(images[batch]) for batch in batches])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Names from "hog_top_left_0" to "hog_bottom_right_15": quadrant, then direction."""
        names = [f"hog_{quadrant}_{k}" for quadrant in QUADRANTS for k in range(DIRECTIONS)]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
