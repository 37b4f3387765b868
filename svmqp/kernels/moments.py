"""The mean and variance of each feature, and the gamma that suits them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.functions import DistanceKernel, Kernel
from svmqp.runtime.arrays import Array, Rows, dense, row_slices, take_columns
from svmqp.runtime.team import Team


class Moments(NamedTuple):
    mean: Array
    variance: Array  # exactly 0 for a constant feature


def is_wide(X: Rows) -> bool:
    """Whether X is so sparse that dense BLAS would lose to sparse products."""
    return is_large_sparse(X) and X.shape[0] * X.shape[1] > tuning.WIDE_ZEROS * X.nnz


def is_large_sparse(X: Rows) -> bool:
    return sparse.issparse(X) and X.shape[0] * X.shape[1] > tuning.WIDE_ENTRIES


def moments(X: Rows, weights: Array, team: Team) -> Moments:
    """Weighted moments of the columns of an X that is not wide, without a copy of it."""
    # Measuring from a row, not from 0, keeps a large offset from cancelling the variance.
    origin = dense(X[weights.argmax(), None])[0].astype(np.float64)

    def sums(rows: slice) -> Array:
        shifted = np.subtract(dense(X[rows]), origin, dtype=np.float64, order="C")
        first = weights[rows] @ shifted
        return np.array([first, weights[rows] @ np.square(shifted, out=shifted)])

    cost = X.shape[0] * X.shape[1] * tuning.PASS_COST
    first, second = sum(team.map(sums, row_slices(*X.shape), cost)) / weights.sum()
    return Moments(origin + first, np.maximum(second - first**2, 0))


def scale_gamma(kernel: Kernel, X: Rows, weights: Array, columns: Moments | None) -> float:
    """`gamma="scale"`, which makes the kernel independent of the unit of X.

    It is 1/(features·variance), as in scikit-learn, and so about 1/(the mean ‖x − mean‖²). A
    kernel of another distance gets 1/(the mean of that distance from the mean row).
    """
    if isinstance(kernel, DistanceKernel):
        spread = _mean_distance(kernel, X, weights, columns)
    else:
        spread = X.shape[1] * _overall_variance(X, weights, columns)
    return 1 / spread if spread != 0 else 1.0


def _overall_variance(X: Rows, weights: Array, columns: Moments | None) -> float:
    if columns is not None:
        spread = columns.mean - columns.mean.sum() / len(columns.mean)
        return float(columns.variance.sum() + spread @ spread) / len(spread)
    share = np.repeat(weights, np.diff(X.indptr)) / (weights.sum() * X.shape[1])
    mean, zeros = share @ X.data, max(0.0, 1 - share.sum()) * (X.nnz < X.shape[0] * X.shape[1])
    return float(share @ np.square(X.data - mean) + zeros * mean**2)


def _mean_distance(
    kernel: DistanceKernel, X: Rows, weights: Array, columns: Moments | None
) -> float:
    share = weights / weights.sum()
    if columns is not None:
        mean = columns.mean[None]
        parts = [kernel.distances(dense(X[rows]), mean) for rows in row_slices(*X.shape)]
    else:
        X = take_columns(X, np.unique(X.indices))
        parts = [kernel.distances(X, sparse.csr_array((share @ X)[None]))]
    return float(share @ np.vstack(parts)[:, 0])
