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
"""

from typing import NamedTuple

import numpy as np
from cvxopt import matrix

from svmqp.runtime.arrays import Array


class DualQP(NamedTuple):
    """`cvxopt.solvers.qp(*this)` returns the multipliers α as its "x"."""

    P: matrix
    q: matrix
    G: matrix
    h: matrix
    A: matrix
    b: matrix


def dual_qp(K: Array, y: Array, C: Array | None) -> DualQP:
    """The dual for kernel matrix K, labels ±1 and one C for each row (None: a hard margin)."""
    n = len(y)

    # The objective: ½ Σ Σ αᵢ αⱼ yᵢ yⱼ Kᵢⱼ − Σ αᵢ
    P = np.outer(y, y) * K
    q = -np.ones(n)

    # The bounds: −αᵢ ≤ 0 and, for a soft margin, αᵢ ≤ Cᵢ
    G = -np.eye(n)
    h = np.zeros(n)
    if C is not None:
        G = np.vstack([G, np.eye(n)])
        h = np.concatenate([h, C])

    # The balance of the classes: Σ αᵢ yᵢ = 0
    A = y.reshape(1, n)
    b = np.zeros(1)

    return DualQP(*(matrix(part.astype(np.float64, copy=False)) for part in (P, q, G, h, A, b)))
