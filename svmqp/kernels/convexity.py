"""Tests a kernel that is not known to be positive semi-definite."""

import numpy as np
from scipy.linalg import lapack

from svmqp import tuning
from svmqp.kernels.choice import in_float64
from svmqp.kernels.functions import DotProductKernel
from svmqp.kernels.gram import Gram
from svmqp.runtime.arrays import TINY, Array, evenly_spread
from svmqp.runtime.team import Team

# Shares of the largest value that count as rounding. Users' kernels have often been in float32.
OUR_ROUNDING, THEIR_ROUNDING = 1e-14, 1e-6


def is_convex(gram: Gram, rows: Array, team: Team) -> bool | None:
    """Whether the dual of these rows is convex. None: a sample of them is, which proves nothing."""
    if gram.kernel.definite:
        return True
    ours = isinstance(gram.kernel, DotProductKernel)
    # An indefinite kernel mostly shows on a few rows already.
    for count in sorted({min(len(rows), size) for size in tuning.CONVEXITY_ROWS}):
        some = evenly_spread(rows, count)
        sample = gram.take(some) if gram.dtype == np.float64 else in_float64(gram, some, team)
        K = sample.matrix(team)
        largest = max(K.max(), -K.min())
        ridge = (OUR_ROUNDING if ours else THEIR_ROUNDING) * np.sqrt(count) * largest + TINY
        # The first test is the quicker, and is passed by most kernels that users supply.
        quick = not ours and _factorises(np.divide(K, largest, dtype=np.float32), ridge / largest)
        if not (quick or _factorises(centred(K), ridge)):
            return False
    return True if not ours or count == len(rows) else None


def _factorises(K: Array, ridge: float) -> bool:
    """Whether K + ridge·I is positive definite. It overwrites K."""
    K.reshape(-1)[:: len(K) + 1] += ridge
    cholesky = lapack.spotrf if K.dtype == np.float32 else lapack.dpotrf
    factor, failed = cholesky(K.T, lower=True, clean=False, overwrite_a=True)
    return not failed and bool(np.isfinite(factor.diagonal()).all())


def centred(K: Array) -> Array:
    """A kernel with the same effect on every step whose entries sum to zero.

    It is definite if K is definite along such steps, which is all that convexity needs.
    """
    means = K.mean(axis=0)
    result = K - means - means[:, None] + means.mean()
    return result + abs(result.trace()) / len(K) ** 2
