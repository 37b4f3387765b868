"""Tests a kernel that is not known to be positive semi-definite."""

import numpy as np

from svmqp.kernels.choice import in_float64
from svmqp.kernels.gram import Gram
from svmqp.runtime.team import Team
from svmqp.solvers.interior import cholesky
from svmqp.solvers.qp import centred

SAMPLE = 1000


def is_convex(gram: Gram, team: Team) -> bool | None:
    """Whether the dual is convex. None: a sample of the rows is, which proves nothing."""
    if gram.kernel.surely_definite:
        return True
    theirs = gram.kernel.name in ("precomputed", "callable")
    rows = np.linspace(0, len(gram) - 1, min(len(gram), SAMPLE)).astype(np.intp)
    sample = gram.take(rows) if gram.dtype == np.float64 else in_float64(gram, rows, team)
    K = sample.matrix(team)
    # Users' matrices have often been through float32.
    rounding = (1e-6 if theirs else 1e-14) * np.sqrt(len(K)) * np.abs(K).max() + 1e-300
    try:
        cholesky(centred(K), np.full(len(K), rounding))
    except ArithmeticError:
        return False
    return True if theirs or len(gram) <= SAMPLE else None
