"""The engine "primal": for a linear kernel, cvxopt solves for w itself.

    minimise    ½‖w‖² + Σ capᵢ ξᵢ + Σ total·level
    subject to  signᵢ (zᵢ·w + level − targetᵢ) + ξᵢ ≥ 0,   ξᵢ ≥ 0

with one level (intercept) for each group. The multipliers of the first constraints are α.
Eliminating ξ leaves a Newton system in w and the levels alone, so a step costs O(nd²), and K,
whose rounding ruins the dual on unscaled data, is never formed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array, row_slices
from svmqp.solvers.interior import Programme, damped_cholesky, minimise
from svmqp.solvers.run import Run


class Plane(NamedTuple):
    w: Array
    levels: list[float]
    beta: Array


def primal(problem: Problem, Z: Array, run: Run, outside: Array | None = None) -> Plane | None:
    """`Z` has the features of each variable; `outside` is Σβz over rows that were left out."""
    (n, d), hard = Z.shape, problem.hard
    unknowns = d + len(problem.groups)

    # Units in which the features, the targets and the caps are all near 1.
    spread = np.sqrt(np.einsum("ij,ij->j", Z, Z) / n)
    spread[spread == 0] = spread.max() or 1
    size = float(spread @ spread)
    offset = float(problem.target.mean())
    pull = float(np.abs(problem.target - offset).mean()) or size * float(np.mean(problem.cap))
    C = pull / size if hard else float(np.mean(problem.cap))

    # Row i of M, times the unknowns u = (w, levels), is signᵢ (zᵢ·w + level).
    M = np.zeros((n, unknowns))
    np.divide(Z, spread, out=M[:, :d])
    for k, group in enumerate(problem.groups):
        M[group, d + k] = 1
    M *= problem.sign[:, None]

    slacks = 0 if hard else n
    P = np.concatenate([pull / (C * spread**2), np.zeros(unknowns - d + slacks)])
    drawn = np.zeros(d) if outside is None else outside / spread
    q = np.concatenate([-drawn, problem.totals, problem.cap[:slacks]]) / C
    h = np.concatenate([-problem.sign * (problem.target - offset) / pull, np.zeros(slacks)])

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

        S = sum(run.team.map(gram, row_slices(n, min(unknowns, 32))), np.zeros((unknowns, 1)))
        inverse = damped_cholesky(S, P[:unknowns], 1e-15 * S.diagonal())

        def solve(r: Array, s: Array) -> tuple[Array, Array]:
            if hard:
                return inverse(r), s
            share = ratio[n:] / both
            u = inverse(r[:unknowns] - (share * r[unknowns:]) @ M)
            return np.concatenate([u, share * (ratio[:n] * r[unknowns:] - M @ u)]), s

        return solve

    no_equality = np.zeros((0, len(q))), np.zeros(0)
    optimum = minimise(Programme(P.__mul__, q, G, G_transposed, h, *no_equality, factor), 1e-8, run)
    if optimum is None:
        return None
    alpha = np.where(optimum.tight[:n], C * optimum.z[:n], 0)
    if not hard:  # a row with slack is at its cap
        alpha = np.where(~optimum.tight[n:] & (alpha > problem.cap / 2), problem.cap, alpha)
    w, levels = pull * optimum.x[:d] / spread, offset + pull * optimum.x[d:unknowns]
    return Plane(w, levels.tolist(), problem.feasible(problem.sign * alpha))
