"""From the decisions of class pairs to probabilities."""

import numpy as np
from scipy.special import expit

from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import Array, row_slices

SMALLEST = 1e-7  # no pair is ever quite sure, which keeps every logarithm finite


def probabilities(decisions: Array, sigmoids: Array, classes: int) -> Array:
    """One column for each class. Each row of `sigmoids` is a pair's (slope, offset)."""
    chance = expit(decisions * sigmoids[:, 0] + sigmoids[:, 1]).clip(SMALLEST, 1 - SMALLEST)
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
