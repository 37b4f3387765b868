"""The mean and variance of each feature, in one pass and without a copy of X."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp.runtime.arrays import Array, Rows, dense, row_slices
from svmqp.runtime.team import Team


class Moments(NamedTuple):
    mean: Array
    variance: Array  # exactly 0 for a constant feature


def is_wide(X: Rows) -> bool:
    """Whether X is so sparse that dense BLAS would lose to sparse products."""
    return sparse.issparse(X) and X.shape[0] * X.shape[1] > max(40 * X.nnz, 2**20)


def moments(X: Rows, weights: Array, team: Team) -> Moments:
    """Weighted moments of the columns of an X that is not wide."""
    # Measuring from a row, not from 0, keeps a large offset from cancelling the variance.
    origin = dense(X[weights.argmax(), None])[0].astype(np.float64)

    def sums(rows: slice) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            shifted = np.subtract(dense(X[rows]), origin, dtype=np.float64, order="C")
            first = weights[rows] @ shifted
            return np.array([first, weights[rows] @ np.square(shifted, out=shifted)])

    with np.errstate(over="ignore", invalid="ignore"):
        first, second = sum(team.map(sums, row_slices(*X.shape))) / weights.sum()
        return Moments(origin + first, np.maximum(second - first**2, 0))


def overall_variance(X: Rows, weights: Array, columns: Moments | None) -> float:
    """The variance of all entries of X together, as `gamma="scale"` needs it."""
    with np.errstate(over="ignore", invalid="ignore"):
        if columns is not None:
            spread = columns.mean - columns.mean.sum() / len(columns.mean)
            return float(columns.variance.sum() + spread @ spread) / len(spread)
        share = np.repeat(weights, np.diff(X.indptr)) / (weights.sum() * X.shape[1])
        mean, zeros = share @ X.data, max(0.0, 1 - share.sum()) * (X.nnz < X.shape[0] * X.shape[1])
        return float(share @ np.square(X.data - mean) + zeros * mean**2)
