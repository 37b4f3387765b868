"""From the decisions of class pairs to one class."""

from functools import cache

import numpy as np

from svmqp.runtime.arrays import Array


@cache
def class_pairs(classes: int) -> tuple[Array, Array]:
    """The first and the second class of each pair, in the order (0, 1), (0, 2), …, (1, 2), …"""
    first, second = np.triu_indices(classes, 1)
    return first, second


@cache
def _columns_of_classes(classes: int) -> tuple[Array, Array]:
    """For each class, the pairs that it is in, and +1 where it is their first class, else −1."""
    first, second = class_pairs(classes)
    columns = np.array([np.flatnonzero((first == c) | (second == c)) for c in range(classes)])
    return columns, np.where(first[columns] == np.arange(classes)[:, None], 1.0, -1.0)


def votes(decisions: Array, classes: int) -> Array:
    """How many of its pairs each class wins. A positive decision is a win for the first class."""
    columns, side = _columns_of_classes(classes)
    return ((decisions > 0)[:, columns] == (side > 0)).sum(axis=2)


def class_scores(decisions: Array, classes: int) -> Array:
    """Votes, plus the summed decisions squeezed into (−⅓, ⅓) so that they only break ties."""
    columns, side = _columns_of_classes(classes)
    confidence = np.einsum("ick,ck->ic", decisions[:, columns], side)
    return votes(decisions, classes) + confidence / (3 * (np.abs(confidence) + 1))
