"""The engine "primal": for a linear kernel, cvxopt solves for w itself.

    minimise    ½‖w‖² + Σ capᵢ ξᵢ + Σ total·level
    subject to  signᵢ (zᵢ·w + level − targetᵢ) + ξᵢ ≥ 0,   ξᵢ ≥ 0

with one level (intercept) for each group. The multipliers of the first constraints are α.
Eliminating ξ leaves a Newton system in w and the levels alone, so a step costs O(nd²), and K,
whose rounding ruins the dual on unscaled data, is never formed.
"""

from collections.abc import Callable

import numpy as np

from svmqp.runtime.arrays import Array, row_slices
from svmqp.solvers.interior import Programme, damped_cholesky, minimise
from svmqp.solvers.point import Block, LinearPoint
from svmqp.solvers.run import Answer, Run


def primal(point: Block, aim: float, run: Run) -> Answer:
    """Solve the whole problem at once."""
    assert isinstance(point, LinearPoint)
    problem, Z = point.problem, point.Z.prepared(slice(None))
    (n, d), hard = Z.shape, problem.hard
    unknowns = d + len(problem.groups)

    # Units in which the features, the targets and the caps are all near 1.
    spread = np.sqrt(np.einsum("ij,ij->j", Z, Z) / n) + 1e-150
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
    q = np.concatenate([np.zeros(d), problem.totals, problem.cap[:slacks]]) / C
    h = np.concatenate([-problem.sign * (problem.target - offset) / pull, np.zeros(slacks)])

    def G(x: Array) -> Array:
        margins, slack = M @ x[:unknowns], x[unknowns:]
        return -margins if hard else -np.concatenate([margins + slack, slack])

    def G_transposed(z: Array) -> Array:
        return -np.concatenate([z[:n] @ M, z[:slacks] + z[n:]])

    def factor(ratio: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        both = ratio.reshape(-1, n).sum(axis=0)

        def gram(rows: slice) -> Array:
            scaled = M[rows] / np.sqrt(both[rows])[:, None]
            return scaled.T @ scaled

        S = np.sum(run.team.map(gram, row_slices(n, min(unknowns, 32))), axis=0)
        inverse = damped_cholesky(S, P[:unknowns], 1e-15 * S.diagonal())

        def solve(r: Array, s: Array) -> tuple[Array, Array]:
            if hard:
                return inverse(r), s
            share = ratio[n:] / both
            u = inverse(r[:unknowns] - (share * r[unknowns:]) @ M)
            return np.concatenate([u, share * (ratio[:n] * r[unknowns:] - M @ u)]), s

        return solve

    none = np.zeros((0, len(q)))
    optimum = minimise(Programme(P.__mul__, q, G, G_transposed, h, none, np.zeros(0), factor), run)
    if optimum is None:
        return Answer(point.beta.copy(), reached=False, w=point.w)
    alpha = np.where(optimum.tight[:n], C * optimum.z[:n], 0)
    if not hard:  # a row with slack is at its cap
        alpha = np.where(~optimum.tight[n:] & (alpha > problem.cap / 2), problem.cap, alpha)
    w = pull * optimum.x[:d] / spread
    return Answer(problem.feasible(problem.sign * alpha), reached=True, w=w)
