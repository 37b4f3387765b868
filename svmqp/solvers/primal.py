"""The engine "primal": for a linear kernel, cvxopt solves for w itself.

    minimise    ½‖w‖² + Σ capᵢ ξᵢ + Σ total·b
    subject to  signᵢ (zᵢ·w + b − targetᵢ) + ξᵢ ≥ 0,   ξᵢ ≥ 0

with one intercept b for each group. The multipliers of the first constraints are α.
Eliminating ξ leaves a Newton system in w and b alone, so a step costs O(nd²), and K,
whose rounding ruins the dual on unscaled data, is never formed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from svmqp import tuning
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import EPS, Array, row_slices
from svmqp.solvers.interior import cholesky, minimise
from svmqp.solvers.run import Run


class PrimalAnswer(NamedTuple):
    w: Array
    intercepts: list[float]
    beta: Array


def primal(
    problem: Problem, Z: Array, run: Run, outside: Array | None = None
) -> PrimalAnswer | None:
    """`Z` has the features of each variable; `outside` is Σβz over rows that were left out."""
    (n, d), hard = Z.shape, problem.hard
    unknowns = d + len(problem.groups)

    # Units in which the features, the targets and the caps are all near 1.
    spread = np.sqrt(np.einsum("ij,ij->j", Z, Z) / n)
    spread[spread == 0] = spread.max() or 1
    size = float(spread @ spread)
    offset = float(problem.target.mean())
    scale = float(np.abs(problem.target - offset).mean()) or size * float(np.mean(problem.cap))
    C = scale / size if hard else float(np.mean(problem.cap))

    # Row i of M, times the unknowns u = (w, b), is signᵢ (zᵢ·w + b).
    M = np.zeros((n, unknowns))
    np.divide(Z, spread, out=M[:, :d])
    for k, group in enumerate(problem.groups):
        M[group, d + k] = 1
    M *= problem.sign[:, None]

    slacks = 0 if hard else n
    P = np.concatenate([scale / (C * spread**2), np.zeros(unknowns - d + slacks)])
    drawn = np.zeros(d) if outside is None else outside / spread
    q = np.concatenate([-drawn, problem.totals, problem.cap[:slacks]]) / C
    h = np.concatenate([-problem.sign * (problem.target - offset) / scale, np.zeros(slacks)])

    def G(x: Array) -> Array:
        margins, slack = M @ x[:unknowns], x[unknowns:]
        return -margins if hard else -np.concatenate([margins + slack, slack])

    def G_transposed(z: Array) -> Array:
        return -np.concatenate([z[:n] @ M, z[:slacks] + z[n:]])

    def factor(ratio: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        both = ratio.reshape(-1, n).sum(axis=0)

        def gram(rows: slice) -> Array:
            scaled = M[rows] * (both[rows] ** -0.5)[:, None]
            return scaled.T @ scaled

        parts = row_slices(n, min(unknowns, tuning.PRIMAL_TASK_FEATURES))
        S = sum(run.team.map(gram, parts), np.zeros((unknowns, 1)))
        inverse = cholesky(S, P[:unknowns], 4 * EPS * S.diagonal())

        def solve(r: Array, s: Array) -> tuple[Array, Array]:
            if hard:
                return inverse(r), s
            share = ratio[n:] / both
            u = inverse(r[:unknowns] - (share * r[unknowns:]) @ M)
            return np.concatenate([u, share * (ratio[:n] * r[unknowns:] - M @ u)]), s

        return solve

    no_equality = np.zeros((0, len(q))), np.zeros(0)
    inequalities = LinearOperator((len(h), len(q)), G, G_transposed, dtype=float)
    matrices = sparse.diags_array(P), q, inequalities, h, *no_equality
    optimum = minimise(matrices, factor, tuning.PRIMAL_ACCURACY, run)
    if optimum is None:
        return None
    alpha = np.where(optimum.tight[:n], C * optimum.z[:n], 0)
    if not hard:  # a row with slack is at its cap
        alpha = np.where(~optimum.tight[n:] & (alpha > problem.cap / 2), problem.cap, alpha)
    w, b = scale * optimum.x[:d] / spread, offset + scale * optimum.x[d:unknowns]
    return PrimalAnswer(w, b.tolist(), problem.feasible(problem.sign * alpha))
