"""What all front-ends share."""

from collections.abc import Mapping
from typing import TypeVar

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

Recipe = TypeVar("Recipe")


class FrontEnd(TransformerMixin, BaseEstimator):
    """A transformer from images, (n, h, w) or flat square rows, to features, (n, d)."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        return tags


def choose_recipe(name: object, recipes: Mapping[str, Recipe]) -> Recipe:
    if not isinstance(name, str) or name not in recipes:
        raise ValueError(f"recipe must be one of {list(recipes)}, got {name!r}.")
    return recipes[name]
