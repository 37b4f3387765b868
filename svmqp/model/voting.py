"""From the decisions of class pairs to one class."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.runtime.arrays import Array


@cache
def class_pairs(classes: int) -> tuple[Array, Array]:
    """The first and the second class of each pair, in the order (0, 1), (0, 2), …, (1, 2), …"""
    first, second = np.triu_indices(classes, 1)
    return first, second


@cache
def _sides(classes: int) -> Any:
    """A row for each pair: +1 in the column of its first class, −1 in that of its second."""
    first, second = class_pairs(classes)
    identity = sparse.eye_array(classes, format="csr", dtype=np.float32)
    sides = identity[first] - identity[second]
    return sides.toarray() if classes <= 64 else sides


def votes(decisions: Array, classes: int) -> Array:
    """How many of its pairs each class wins. A positive decision is a win for the first class."""
    # Class c is second in c pairs. Count those as won, and let each positive one move a vote.
    return np.arange(classes) + (decisions > 0).astype(np.float32) @ _sides(classes)


def class_scores(decisions: Array, classes: int) -> Array:
    """Votes, plus the summed decisions squeezed into (−⅓, ⅓) so that they only break ties."""
    confidence = decisions @ _sides(classes)
    return votes(decisions, classes) + confidence / (3 * (np.abs(confidence) + 1))
