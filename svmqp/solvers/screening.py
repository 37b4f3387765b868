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
from svmqp.solvers.primal import PrimalAnswer, primal
from svmqp.solvers.run import Run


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
