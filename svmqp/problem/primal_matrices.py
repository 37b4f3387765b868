"""The primal of a linear SVM as the six matrices of a quadratic programme.

With a linear kernel, w is a plain vector, and can be solved for directly:

    minimise    ½‖w‖² + C Σ ξᵢ
    subject to  yᵢ (w·xᵢ + b) ≥ 1 − ξᵢ,   ξᵢ ≥ 0

The unknowns are x = (w, b, ξ), and a hard margin has no ξ. The other formulations put their own
target in the place of the 1. Each sum that their dual fixes is one more unknown beside b.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array


class PrimalQP(NamedTuple):
    """`cvxopt.solvers.qp(*this)` returns w at the start of its "x". A and b are empty."""

    P: Any
    q: Any
    G: Any
    h: Any
    A: Any
    b: Any


def primal_matrices(problem: Problem, X: Array, cost: Array, squared: bool, l1: bool) -> PrimalQP:
    """X has the row of each variable of the dual. A unit of ξ, or of ξ², has the price `cost`."""
    y, (n, d) = problem.sign, X.shape
    offsets, prices = _offsets(problem)
    slacks = 0 if cost.max() == np.inf else n
    sizes = d if l1 else 0  # for the penalty ‖w‖₁, the unknowns end in one u ≥ |w| for each w

    # The objective, as the diagonal of P and as q, over w, the offsets, ξ and u
    nothing, cost = np.zeros(slacks), cost[:slacks]
    diagonal = [np.full(d, float(not l1)), 0 * prices, 2 * cost if squared else nothing]
    P = sparse.diags_array(np.concatenate([*diagonal, np.zeros(sizes)]))
    q = np.concatenate([np.zeros(d), prices, nothing if squared else cost, np.ones(sizes)])

    # The margins, −yᵢ (w·xᵢ + b) − ξᵢ ≤ −1; then −ξᵢ ≤ 0; then ±w − u ≤ 0
    unknowns = sparse.eye_array(len(q), format="csr")
    xi, u = unknowns[d + len(prices) :][:slacks], unknowns[len(q) - sizes :]
    margins = y[:, None] * np.hstack([X, offsets]) @ unknowns[: d + len(prices)]
    w = unknowns[:sizes]
    G = sparse.vstack([sparse.csr_array(-margins - xi if slacks else -margins), -xi, w - u, -w - u])
    h = np.concatenate([-y * problem.target, np.zeros(slacks + 2 * sizes)])

    return PrimalQP(P, q, G, h, np.zeros((0, len(q))), np.zeros(0))


def _offsets(problem: Problem) -> tuple[Array, Array]:
    """What each unknown between w and ξ adds to each f(x), and its price in the objective.

    These are b and, with two groups, an r that puts the first at b + r and the second at b − r.
    That r is the margin ρ of a ν-classifier, and the tube ε of a ν-regression.
    """
    count = len(problem.groups)
    of_group = np.array([[1.0, 1.0], [1.0, -1.0]])[:count, :count]
    offsets = np.zeros((len(problem), count))
    for group, values in zip(problem.groups, of_group, strict=True):
        offsets[group] = values
    return offsets, np.array(problem.totals) @ of_group
