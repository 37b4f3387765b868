"""The method "primal": for a linear kernel, cvxopt solves for w itself.

    minimise    ½‖w‖² + Σ capᵢ ξᵢ + Σ total·b
    subject to  signᵢ (zᵢ·w + b − targetᵢ) + ξᵢ ≥ 0,   ξᵢ ≥ 0

with one intercept b for each group. The multipliers of the first constraints are α.
Eliminating ξ leaves a Newton system in w and b alone, so a step costs O(nd²), and K,
whose rounding ruins the dual on unscaled data, is never formed.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from svmqp import tuning
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import EPS, Array, row_slices
from svmqp.solvers.finishing import better, polished
from svmqp.solvers.interior import cholesky, minimise
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Run
from svmqp.solvers.separability import require_separable


class PrimalAnswer(NamedTuple):
    w: Array
    intercepts: list[float]
    beta: Array


def by_primal(point: Iterate, tol: float, run: Run) -> Iterate:
    """For a linear kernel, or any whose matrix is the product of a few features."""
    problem, trial, Z = point.problem, point, point.K.factor
    if Z is None or not 0 < Z.shape[1] <= tuning.PRIMAL_FEATURES:
        return point
    run.methods.append("primal")
    variables = (problem.cap > 0).nonzero()[0]
    Z = Z[variables] if len(variables) < len(problem) else Z
    if answer := screened_primal(problem.part(variables, problem.totals), Z, run):
        trial = point.moved(point.beta_with(variables, answer.beta), answer.w).refreshed()
    if run.limit_reached():
        return trial
    if point.w is not None and problem.hard and not trial.is_proven(tol):
        require_separable(point.block(variables))
    return better(polished(trial, tol, run), point, tol)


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


def screened_primal(
    problem: Problem, Z: Array, run: Run, exact: bool = True
) -> PrimalAnswer | None:
    """`primal` on very many rows, few of which lie near the margin.

    A quarter of the rows give a rough plane. Rows far from its margin are fixed at the bound that
    it predicts, and only the rest go to cvxopt. If no fixed row ends up on the wrong side, the
    answer is that of the whole problem; otherwise those rows join and it is solved again.
    """
    n, d = Z.shape
    every = tuning.SCREENING_SAMPLE
    size = tuning.SCREENED_ROWS + int(every * np.sqrt(n * d))  # the plane is off by about √(d/n)
    if problem.hard or n < every * size:
        return primal(problem, Z, run)
    sample = np.sort(np.random.default_rng(0).choice(n, n // every, replace=False))
    quarter = problem.part(sample, problem.totals)
    quarter = replace(quarter, cap=every * quarter.cap)
    plane = screened_primal(quarter, Z[sample], run, exact=False) if _can_sum(quarter) else None
    if plane is None:
        return primal(problem, Z, run)

    rough = _shortfall(problem, Z, plane)
    nearest = np.argsort(np.abs(rough))
    fixed = np.where(rough > 0, problem.sign * problem.cap, 0)
    chosen = np.zeros(n, bool)
    while size < n / 2 and not run.limit_reached():
        chosen[nearest[:size]] = True
        variables, beta = chosen.nonzero()[0], np.where(chosen, 0, fixed)
        block = problem.part(variables, np.subtract(problem.totals, problem.sums(beta)))
        found = primal(block, Z[variables], run, outside=beta @ Z) if _can_sum(block) else None
        wrong = ~chosen if found is None else ~chosen & (rough * _shortfall(problem, Z, found) < 0)
        if found is None or np.count_nonzero(wrong) > tuning.SCREENING_MISSES * size:
            size *= 2
            continue
        beta[variables] = found.beta
        if not (exact and wrong.any()):
            return found._replace(beta=beta)
        chosen |= wrong
        plane = found
    if run.limit_reached():
        return plane._replace(beta=problem.feasible(fixed))
    return primal(problem, Z, run)


def _shortfall(problem: Problem, Z: Array, plane: PrimalAnswer) -> Array:
    return problem.sign * (problem.target - Z @ plane.w - problem.per_variable(plane.intercepts))


def _can_sum(problem: Problem) -> bool:
    return all(
        problem.lower[group].sum() < total < problem.upper[group].sum()
        for group, total in zip(problem.groups, problem.totals, strict=True)
    )
