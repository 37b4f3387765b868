"""Decides whether a hard margin exists, which an interior-point method cannot.

The classes are inseparable exactly when their convex hulls meet: when some u ≥ 0 has

    Σ uᵢ yᵢ φ(xᵢ) = 0,   Σ uᵢ yᵢ = 0,   Σ uᵢ = 1.

Along such a u the dual grows for ever. Non-negative least squares finds it if it is there, and
the rows with uᵢ > 0 are a proof that anyone can check.
"""

import numpy as np
from scipy.linalg import lapack

from svmqp.errors import NotSeparableError
from svmqp.runtime.arrays import EPS, Array
from svmqp.solvers.linear_point import LinearPoint
from svmqp.solvers.point import Block, Point

WORK = 2**29  # rows times features squared


def require_separable(block: Block) -> None:
    """Raise `NotSeparableError` if the rows of this block already rule out a hard margin."""
    from scipy.optimize import nnls

    problem = block.problem
    if problem.gram.dtype != np.float64:  # too coarse to judge; the fit goes on in float64
        return
    if isinstance(block, LinearPoint):
        features, lengths, resolution = _linear_features(block)
    else:
        features, lengths, resolution = _kernel_features(block)

    # NNLS cannot be interrupted, so give it no more than a fraction of a second's work.
    (present,) = problem.cap.nonzero()
    count = min(len(present), WORK // max(1, features.shape[1]) ** 2)
    if count <= features.shape[1] and (count < len(present) or not isinstance(block, LinearPoint)):
        return
    rows = present[np.linspace(0, len(present) - 1, count).astype(np.intp)]
    features, lengths, sign = features[rows], lengths[rows], problem.sign[rows]
    gain = sign * problem.target[rows]  # for classes, 1

    # Dividing a column by its length only rescales its u, and evens out the rounding.
    system = np.vstack([features.T * sign, sign, gain / (np.abs(gain).max() or 1)]) / lengths
    goal = np.zeros(len(system))
    goal[-1] = 1
    try:
        u, _ = nnls(system, goal, maxiter=30 * len(sign))
    except RuntimeError:  # no verdict
        return
    miss = np.linalg.norm(system[:-1] @ u)
    if system[-1] @ u > 0.5 and miss <= resolution * u.sum():
        raise NotSeparableError(problem.gram.rows[problem.row[rows[u > 1e-14 * u.max()]]])


def require_resolved(point: Point) -> None:
    """The last word on a hard margin that could not be proven.

    If α has grown until rounding is as large as the margin, α itself is such a u.
    """
    if point.floor.min() > 1 / 16 or not point.violation() < np.inf:
        problem = point.problem
        raise NotSeparableError(problem.gram.rows[problem.row[point.beta != 0]])


def _linear_features(block: LinearPoint) -> tuple[Array, Array, float]:
    """Separability does not depend on the features' units, so give them all the same."""
    Z = block.Z.prepared(slice(None))
    Z = Z - Z.mean(axis=0)
    spread = np.abs(Z).max(axis=0)
    Z = Z / np.where(spread > 0, spread, 1)
    return Z, np.ones(len(Z)), 256 * EPS * np.sqrt(1 + Z.shape[1])


def _kernel_features(block: Block) -> tuple[Array, Array, float]:
    """Rows F with FFᵀ = K up to rounding, by pivoted Cholesky."""
    problem, K = block.problem, block.K
    diagonal = K.diagonal()
    gain = problem.sign * problem.target
    same = diagonal[:, None] + diagonal - 2 * K <= 8 * EPS * problem.magnitude**2
    twins = (
        same
        & np.outer(problem.cap > 0, problem.cap > 0)
        & (problem.sign[:, None] != problem.sign)
        & (gain[:, None] + gain > 0)
    )
    if twins.any():  # the shortest proof: one point with two labels
        raise NotSeparableError(problem.gram.rows[problem.row[np.argwhere(twins)[0]]])

    typical = float(np.median(np.abs(diagonal))) or 1.0
    lengths = np.sqrt(1 + np.abs(diagonal) / typical)
    scale = lengths * np.sqrt(typical)
    factor, order, rank, _ = lapack.dpstrf(K / np.outer(scale, scale), tol=4 * EPS, lower=True)
    features = np.empty((len(K), rank))
    features[order - 1] = np.tril(factor[:, :rank])
    # Hulls a distance ρ apart need Σα ≈ 1/ρ², and so put a rounding error of eps/ρ² into g.
    return features * lengths[:, None], lengths, np.sqrt(16 * EPS)
