"""Decides whether a hard margin exists, which an interior-point method cannot.

The classes are inseparable exactly when their convex hulls meet: when some u ≥ 0 has

    Σ uᵢ yᵢ φ(xᵢ) = 0,   Σ uᵢ yᵢ = 0,   Σ uᵢ = 1.

Along such a u the dual grows for ever. Non-negative least squares finds it if it is there, and
the rows with uᵢ > 0 are a proof that anyone can check.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from svmqp import tuning
from svmqp.errors import NotSeparableError
from svmqp.operators.linear import ThroughW
from svmqp.runtime.arrays import EPS, Array, evenly_spread
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Run
from svmqp.solvers.working_set import choose

NNLS_ITERATIONS = 30  # for each row; SciPy's three give up on degenerate data
SHORT_PROOF = 32  # rows: nobody checks a longer one by hand
SWAMPED = 1 / 16  # rounding in g, beside a margin of 1


def require_separable_where_densest(point: Iterate, tol: float, run: Run) -> Iterate:
    """Try the rows around the place where the multipliers crowd most.

    A radial kernel tells any rows apart in theory. In float64 it fails on close ones first.
    """
    K, count = point.K, tuning.DENSEST_ROWS
    if len(point.beta) > count and run.seconds_left() > tuning.DENSEST_SECONDS:
        centre = int(K.times(np.abs(point.beta)).argmax())
        distances = K.diagonal - 2 * K.times(np.eye(1, len(point.beta), centre)[0])
        require_separable(point.block(np.sort(distances.argsort()[:count])), count**3)
    return point


def require_separable(block: Iterate, cost: int | None = None) -> None:
    """Raise `NotSeparableError` if the rows of this block already rule out a hard margin."""
    problem, K = block.problem, block.K
    if K.approximate:  # too coarse to judge; the fit goes on in float64
        return
    linear = isinstance(K, ThroughW)
    features, lengths, resolution = (_linear_features if linear else _kernel_features)(block)

    # NNLS cannot be interrupted, so give it no more than a fraction of a second's work.
    (present,) = problem.cap.nonzero()
    count = min(len(present), (cost or tuning.SEPARABILITY_COST) // max(1, features.shape[1]) ** 2)
    if count <= features.shape[1] and (count < len(present) or not linear):
        return
    rows = evenly_spread(present, count)
    features, lengths, sign = features[rows], lengths[rows], problem.sign[rows]
    gain = sign * problem.target[rows]  # for classes, 1

    # Dividing a column by its length only rescales its u, and evens out the rounding.
    system = np.vstack([features.T * sign, sign, gain / (np.abs(gain).max() or 1)]) / lengths
    if (proof := _proof(system, np.arange(count), resolution)) is None:
        return
    raise NotSeparableError(problem.row[rows[_shortened(system, proof, resolution)]])


def _shortened(system: Array, proof: Array, resolution: float) -> Array:
    """Some rows may only be making up for rounding."""
    for k in reversed(range(len(proof) if 2 < len(proof) <= SHORT_PROOF else 0)):
        if (shorter := _proof(system, np.delete(proof, k), resolution)) is not None:
            return _shortened(system, shorter, resolution)
    return proof


def _proof(system: Array, columns: Array, resolution: float) -> Array | None:
    """The columns with u > 0, the largest first, if system·u = (0, …, 0, 1) for some u ≥ 0."""
    from scipy.optimize import nnls

    part, goal = system[:, columns], np.eye(len(system))[-1]
    try:
        u, _ = nnls(part, goal, maxiter=NNLS_ITERATIONS * len(columns))
    except RuntimeError:  # no verdict
        return None
    if not (part[-1] @ u > 0.5 and np.linalg.norm(part[:-1] @ u) <= resolution * u.sum()):
        return None
    return columns[np.argsort(-u)[: np.count_nonzero(u)]]


def require_resolved(point: Iterate, tol: float, run: Run) -> Iterate:
    """The last word on a hard margin that could not be proven.

    The proof may lie among the support vectors and the worst violators. And if α has grown until
    rounding is as large as the margin, α itself is such a u.
    """
    require_separable(point.block(choose(point, *tuning.SEPARABILITY_BLOCK)))
    if point.error.min() > SWAMPED or not point.violation < np.inf:
        raise NotSeparableError(point.problem.row[point.beta != 0])
    return point


def _linear_features(block: Any) -> tuple[Array, Array, float]:
    """Separability does not depend on the features' units, so give them all the same."""
    Z = block.K.features(slice(None))
    Z = Z - Z.mean(axis=0)
    spread = np.abs(Z).max(axis=0)
    Z = Z / np.where(spread > 0, spread, 1)
    return Z, np.ones(len(Z)), 256 * EPS * np.sqrt(1 + Z.shape[1])


def _kernel_features(block: Iterate) -> tuple[Array, Array, float]:
    """Rows F with FFᵀ = K up to rounding, by pivoted Cholesky."""
    problem, K = block.problem, block.K.matrix
    diagonal = K.diagonal()
    gain = problem.sign * problem.target
    same = diagonal[:, None] + diagonal - 2 * K <= 8 * EPS * block.K.magnitude**2
    twins = (
        same
        & np.outer(problem.cap > 0, problem.cap > 0)
        & (problem.sign[:, None] != problem.sign)
        & (gain[:, None] + gain > 0)
    )
    if twins.any():  # the shortest proof: one point with two labels
        raise NotSeparableError(problem.row[np.argwhere(twins)[0]])

    typical = float(np.median(np.abs(diagonal))) or 1.0
    lengths = np.sqrt(1 + np.abs(diagonal) / typical)
    scale = lengths * np.sqrt(typical)
    factor, order, rank, _ = lapack.dpstrf(K / np.outer(scale, scale), tol=4 * EPS, lower=True)
    features = np.empty((len(K), rank))
    features[order - 1] = np.tril(factor[:, :rank])
    # Hulls a distance ρ apart need Σα ≈ 1/ρ², and so put a rounding error of eps/ρ² into g.
    return features * lengths[:, None], lengths, np.sqrt(16 * EPS)
