"""The dual of the SVM as the six matrices of a quadratic programme.

The widest margin between the classes y = ±1 solves the primal problem

    minimise    ½‖w‖² + C Σ ξᵢ
    subject to  yᵢ (w·φ(xᵢ) + b) ≥ 1 − ξᵢ,   ξᵢ ≥ 0

Give the i-th margin constraint the multiplier αᵢ ≥ 0. The Lagrangian is stationary where

    in w:   w = Σ αᵢ yᵢ φ(xᵢ)
    in b:   Σ αᵢ yᵢ = 0
    in ξ:   αᵢ ≤ C

and putting these back leaves a problem in α alone, which sees the data only through the
kernel Kᵢⱼ = φ(xᵢ)·φ(xⱼ):

    maximise    Σ αᵢ − ½ Σ Σ αᵢ αⱼ yᵢ yⱼ Kᵢⱼ
    subject to  0 ≤ αᵢ ≤ C,   Σ αᵢ yᵢ = 0

A hard margin allows no slack ξ, and so has no upper bound C. With the sign of the objective
turned, this is the standard form that `cvxopt.solvers.qp` takes:

    minimise    ½ αᵀPα + qᵀα
    subject to  Gα ≤ h,   Aα = b

The other formulations differ only in q, and in the sums that A and b fix.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array


class DualQP(NamedTuple):
    """`cvxopt.solvers.qp(*this)` returns the multipliers α as its "x"."""

    P: Any
    q: Any
    G: Any
    h: Any
    A: Any
    b: Any


def six_matrices(problem: Problem, K: Array) -> DualQP:
    """The dual of a problem with the kernel matrix K, in NumPy's arrays."""
    y, n = problem.sign, len(problem)

    # The objective: ½ Σ Σ αᵢ αⱼ yᵢ yⱼ Kᵢⱼ − Σ αᵢ. For classes the target is y, so q is all −1.
    P = np.outer(y, y) * K
    q = -y * problem.target

    # The bounds: −αᵢ ≤ 0 and, for a soft margin, αᵢ ≤ Cᵢ
    identity = sparse.eye_array(n, format="csr")
    if problem.hard:
        G, h = -identity, np.zeros(n)
    else:
        G, h = sparse.vstack([-identity, identity]), np.concatenate([np.zeros(n), problem.cap])

    # The balance of the classes: Σ αᵢ yᵢ = 0. The ν forms have one such sum for each group.
    A = np.zeros((len(problem.groups), n))
    for row, group in zip(A, problem.groups, strict=True):
        row[group] = y[group]
    b = np.array(problem.totals, dtype=np.float64)

    return DualQP(P, q, G, h, A, b)
