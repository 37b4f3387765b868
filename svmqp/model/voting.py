"""From the decisions of class pairs to one class, or to a probability for each."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.runtime.arrays import Array, row_slices

SMALLEST = 1e-7  # no pair is ever quite sure, which keeps every logarithm finite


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
    return sides.toarray() if classes <= tuning.MANY_CLASSES else sides


def votes(decisions: Array, classes: int) -> Array:
    """How many of its pairs each class wins. A positive decision is a win for the first class."""
    # Class c is second in c pairs. Count those as won, and let each positive one move a vote.
    return np.arange(classes) + (decisions > 0).astype(np.float32) @ _sides(classes)


def may_be_caught(tally: Array, decisions: Array, unsure: Array) -> Array:
    """Whether each row's leader could be equalled, if its `unsure` decisions went the other way."""
    rows, pairs = np.divmod(np.flatnonzero(unsure), unsure.shape[1])
    first, second = (side[pairs] for side in class_pairs(tally.shape[1]))
    winner, loser = np.where(decisions[rows, pairs] > 0, (first, second), (second, first))
    leader, most = tally.argmax(axis=1), tally.copy()
    np.add.at(most, (rows, loser), 1)
    most[np.arange(len(tally)), leader] = 0
    least = tally.max(axis=1) - np.bincount(rows, winner == leader[rows], len(tally))
    return most.max(axis=1) >= least


def class_scores(decisions: Array, classes: int) -> Array:
    """Votes, plus the summed decisions squeezed into (−⅓, ⅓) so that they only break ties."""
    confidence = decisions @ _sides(classes)
    return votes(decisions, classes) + confidence / (3 * (np.abs(confidence) + 1))


def probabilities(decisions: Array, sigmoids: Array, classes: int) -> Array:
    """One column for each class. Each row of `sigmoids` is a pair's (slope, offset)."""
    chance = 1 / (1 + np.exp(-decisions * sigmoids[:, 0] - sigmoids[:, 1]))
    chance = chance.clip(SMALLEST, 1 - SMALLEST)
    if classes == 2:
        return np.hstack([1 - chance, chance])
    parts = row_slices(len(chance), classes**2)
    return np.vstack([_couple(chance[rows], classes) for rows in parts])


def _couple(chance: Array, classes: int) -> Array:
    """Pairwise coupling (Wu, Lin and Weng, 2004).

    r[i, j] estimates pᵢ / (pᵢ + pⱼ). The p that fits best minimises Σ (r[j, i] pᵢ − r[i, j] pⱼ)²
    = 2pᵀQp subject to Σp = 1. So Qp is constant, and p is (Q + 11ᵀ)⁻¹1, normalised.
    """
    first, second = class_pairs(classes)
    r = np.zeros((len(chance), classes, classes))
    r[:, first, second], r[:, second, first] = chance, 1 - chance
    Q = -r * r.transpose(0, 2, 1)
    Q[:, np.arange(classes), np.arange(classes)] = np.square(r).sum(axis=1)
    p = np.linalg.solve(Q + 1, np.ones(classes)).clip(SMALLEST**2)
    return p / p.sum(axis=1, keepdims=True)


def function_count(classes: int) -> int:
    """One decision function for each pair of classes; a model without classes has one too."""
    return max(1, classes * (classes - 1) // 2)
