"""Solves one problem: engines take turns until the answer is proven."""

from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.solvers import plan
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.loop import descend, move_in_time
from svmqp.solvers.polish import POLISH, snapped
from svmqp.solvers.qp import QP
from svmqp.solvers.run import Goal, Run
from svmqp.solvers.screening import screened_primal
from svmqp.solvers.separability import (
    require_resolved,
    require_separable,
    require_separable_where_densest,
)
from svmqp.solvers.smo import SMO
from svmqp.solvers.solution import Solution, solution_at
from svmqp.solvers.through_w import through_w
from svmqp.solvers.working_set import choose, slacks_of


def solve(point: Iterate, run: Run, refinement: float = 1.0) -> Solution:
    """Go from `point` to the optimum within `tol`, times `refinement`."""
    goal, tol, done, tried = run.goal, refinement * run.goal.tol, False, False
    before = point.violation
    if point.K.approximate:
        point, done = _approximately(point, tol, run)

    turns = set()
    for name in () if done else plan.engines(point, run):
        if (name, point.violation) in turns:  # from the same point, it would fail in the same way
            continue
        turns.add((name, point.violation))
        point = point.but(K=plan.for_engine(name, point))
        if name == "primal":
            point = _by_primal(point, tol, run)
        elif name == "through w":
            point = through_w(point, tol, run)
        else:
            run.engines.append(name)
            finer = tuning.POLISHED_SMO if goal.exact else 1
            point, converged = descend(point, QP if name == "qp" else SMO, finer * tol, run)
            point = _finished(snapped(point), converged, tol, run)
        if done := bool(point.is_proven(tol) or run.limit_reached()):
            break
        if point.problem.hard and not tried and run.seconds_left() > tuning.CROWDED_SECONDS:
            tried = True
            require_separable_where_densest(point)

    if point.problem.hard and not done:
        require_separable(point.block(choose(point, slacks_of(point), *tuning.SEPARABILITY_BLOCK)))
        require_resolved(point)
    refinable = (done or point.violation < before / 2) and refinement > tuning.NU_FINEST
    if refinable and not (is_sharp(point, goal) or run.limit_reached()):
        return solve(point, run, refinement * tuning.NU_REFINEMENT)
    engines = "+".join(dict.fromkeys(run.engines))
    history = np.array([(0, *entry) for entry in run.history]).reshape(-1, 3)
    return solution_at(point, goal, run.limit_reached(), engines, run.iterations, history)


def is_sharp(point: Iterate, goal: Goal) -> Any:
    """False while a margin that is itself an unknown is so thin that the violation blurs it."""
    if goal.margin is None:
        return np.True_
    resolved = tuning.NU_RESOLUTION * goal.margin_at(point)
    return point.violation < np.maximum(resolved, point.kernel_error.max(axis=-1))


def _approximately(point: Iterate, tol: float, run: Run) -> tuple[Iterate, bool]:
    """SMO on coarse kernel values, and whether that was enough. If not, K becomes exact."""
    run.engines.append("smo")
    for _ in range(tuning.AUDITS):
        point, converged = descend(point, SMO, tuning.FLOAT32_SHARE * tol, run)
        if point.error[0] == np.inf:
            return point, True
        point = snapped(point)
        tolerance, product = point.tolerance(tol), point.problem.target - point.gradient
        for error in point.K.error_bounds(point.beta, product):
            point = point.but(known_error=error)
            if point.worst_violation <= tolerance:
                return point, True
        if run.limit_reached():
            return point, True
        if not converged or point.error.min() > tuning.HOPELESS_ERROR * tolerance:
            break
    exact = move_in_time(Iterate.at_zero(point.problem, point.K.exact()), point.beta, run)
    return (point, True) if exact.error[0] == np.inf else (exact, False)


def _finished(point: Iterate, converged: bool, tol: float, run: Run) -> Iterate:
    """The point where an engine left it, polished if that is wanted and can help."""
    goal = run.goal
    if point.is_proven(tol):
        sharp = point.error.max() < tuning.SHARP_ERROR
        wanted = goal.exact and not (sharp and point.violation <= point.tolerance(tuning.EXACT))
    else:
        wanted = converged or goal.convex is False
    return _polished(point, tol, run) if wanted and not run.limit_reached() else point


def _by_primal(point: Iterate, tol: float, run: Run) -> Iterate:
    """For a linear kernel, or any whose matrix is the product of a few features."""
    problem, trial = point.problem, point
    if not 0 < (point.K.rank or 0) <= tuning.PRIMAL_FEATURES:
        return point
    run.engines.append("primal")
    variables = (problem.cap > 0).nonzero()[0]
    Z = point.K.features(variables if len(variables) < len(problem) else slice(None))
    if answer := screened_primal(problem.part(variables, problem.totals), Z, run):
        trial = point.moved(point.beta_with(variables, answer.beta), answer.w).refreshed()
    if run.limit_reached():
        return trial
    if point.w is not None and problem.hard and not trial.is_proven(tol):
        require_separable(point.block(variables))
    return _better(_polished(trial, tol, run), point, tol)


def _polished(point: Iterate, tol: float, run: Run) -> Iterate:
    """The better of the point and its polished self, if there are few enough free variables."""
    roomy = point.K.costs.row_length <= tuning.EXACT_ROWS or point.w is not None
    if np.count_nonzero(point.conditions.free) > tuning.POLISH_FREE[not roomy]:
        return point
    trial, _ = descend(point if point.w is None else point.recomputed(), POLISH, 0.0, run)
    return snapped(_better(trial, point, tol))


def _better(first: Iterate, second: Iterate, tol: float) -> Iterate:
    def faults(point: Iterate) -> tuple[bool, float, float]:
        # Between two good w, prefer the one that its multipliers reproduce, beyond rounding.
        shift = min(point.drift * point.K.magnitude.max() - point.kernel_error.max(), tol)
        violation = point.worst_violation
        return not point.is_consistent(tol), max(violation, shift), violation

    return min(first, second, key=faults)
