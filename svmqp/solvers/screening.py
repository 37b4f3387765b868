"""The primal engine on very many rows, few of which lie near the margin.

A quarter of the rows give a rough plane. Rows far from its margin are fixed at the bound that
it predicts, and only the rest go to cvxopt. If no fixed row ends up on the wrong side, the
answer is that of the whole problem; otherwise those rows join and it is solved again.
"""

from dataclasses import replace

import numpy as np

from svmqp import tuning
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array
from svmqp.solvers.finishing import better, polished
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.primal import PrimalAnswer, primal
from svmqp.solvers.run import Run
from svmqp.solvers.separability import require_separable


def by_primal(point: Iterate, tol: float, run: Run) -> Iterate:
    """For a linear kernel, or any whose matrix is the product of a few features."""
    problem, trial, Z = point.problem, point, point.K.factor()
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


def screened_primal(
    problem: Problem, Z: Array, run: Run, exact: bool = True
) -> PrimalAnswer | None:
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
