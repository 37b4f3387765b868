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


def solve(point: Iterate, run: Run, refinement: float = 1.0) -> Solution:
    """Go from `point` to the optimum within `tol`, times `refinement`."""
    start, tol = point, refinement * run.goal.tol
    if point.K.approximate:
        point = _approximately(point, tol, run)
    engines = () if point.K.approximate else plan.engines(point, run)

    started_from: dict[str, float] = {}
    for name in engines:
        if started_from.get(name) == point.violation:  # it would fail again in the same way
            continue
        started_from[name] = point.violation
        point = point.but(K=plan.for_engine(name, point))
        if name in BLOCK_ENGINES:
            run.engines.append(name)
            finer = tuning.POLISHED_SMO if run.goal.exact else 1
            point, converged = descend(point, BLOCK_ENGINES[name], finer * tol, run)
            point = _finished(snapped(point), converged, tol, run)
        else:
            point = LINEAR_ENGINES[name](point, tol, run)
        if point.is_proven(tol) or run.limit_reached():
            break
        if point.problem.hard and len(started_from) == 1:  # perhaps there is no margin to find
            require_separable_where_densest(point, run.seconds_left())
    else:
        if point.problem.hard and not point.K.approximate:
            require_resolved(point)

    if _needs_refining(start, point, refinement, run):
        return solve(point, run, refinement * tuning.NU_REFINEMENT)
    names = "+".join(dict.fromkeys(run.engines))
    history = np.array([(0, *entry) for entry in run.history]).reshape(-1, 3)
    return solution_at(point, run.goal, run.limit_reached(), names, run.iterations, history)


def _needs_refining(start: Iterate, point: Iterate, refinement: float, run: Run) -> bool:
    """Whether a ν margin is too thin for this tolerance, and a finer one has a chance."""
    if is_sharp(point, run.goal) or refinement <= tuning.NU_FINEST or run.limit_reached():
        return False
    proven = point.is_proven(refinement * run.goal.tol)
    return bool(proven or point.violation < tuning.NU_PROGRESS * start.violation)


def is_sharp(point: Iterate, goal: Goal) -> Any:
    """False while a margin that is itself an unknown is so thin that the violation blurs it."""
    if goal.margin is None:
        return np.True_
    resolved = tuning.NU_RESOLUTION * goal.margin_at(point)
    return point.violation < np.maximum(resolved, point.kernel_error.max(axis=-1))


def _approximately(point: Iterate, tol: float, run: Run) -> Iterate:
    """SMO on coarse kernel values. If that proves nothing, and there is time, K becomes exact."""
    run.engines.append("smo")
    for _ in range(tuning.AUDITS):
        point, converged = descend(point, SMO, tuning.FLOAT32_SHARE * tol, run)
        if point.is_guess:
            return point
        point = snapped(point)
        tolerance, product = point.tolerance(tol), point.problem.target - point.gradient
        for error in point.K.error_bounds(point.beta, product):
            point = point.but(known_error=error)
            if point.worst_violation <= tolerance:
                return point
        if run.limit_reached():
            return point
        if not converged or point.error.min() > tuning.HOPELESS_ERROR * tolerance:
            break
    exact = move_in_time(Iterate.at_zero(point.problem, point.K.exact()), point.beta, run)
    return point if exact.is_guess else exact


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


BLOCK_ENGINES = {"qp": QP, "smo": SMO}  # which the loop gives a block at a time
LINEAR_ENGINES = {"primal": _by_primal, "through w": through_w}  # which find w, from all rows
