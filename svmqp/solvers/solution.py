"""Where a run ended, with its certificate."""

from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.operators.operator import Plane
from svmqp.problem.certificate import TABLE, relative_gap
from svmqp.runtime.arrays import EPS, Array
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Goal


class Solution(NamedTuple):
    """Of a stack, each array has one more axis in front."""

    point: Iterate
    error: Array  # of each g
    squared_norm: Any  # ‖w‖²
    plane: Plane | None  # of a linear kernel
    certificate: Array  # with the columns of `certificate.TABLE`
    history: Array  # a row for each round: the problem's place in the stack, iterations, violation


def solution_at(
    point: Iterate, goal: Goal, limit: Any, engines: str, iterations: Any, history: Array
) -> Solution:
    """`limit` is the name of one that has been reached, or ""; of a stack, for each problem."""
    dual, primal = point.objectives()
    violation, error_bound = point.violation, point.worst_violation - point.violation
    checked = "estimated" if point.K.approximate else "all rows"
    if point.is_guess:
        dual, primal, violation, error_bound, checked = -np.inf, np.inf, np.inf, 0, "no"
    status, gap = _status(point, goal, limit), relative_gap(dual, primal)
    values = status, dual, primal, gap, violation, checked, error_bound, engines, iterations
    if point.beta.ndim == 1:
        certificate = np.array(values, TABLE)
    else:
        certificate = np.empty(len(point.beta), TABLE)
        for name, value in zip(TABLE.names or (), values, strict=True):
            certificate[name] = value
    plane = point.K.plane(point.beta, point.w)
    return Solution(point, point.error, point.squared_norm, plane, certificate, history)


def _status(point: Iterate, goal: Goal, limit: Any) -> Any:
    proven, best = np.asarray(point.is_proven(goal.tol)), "optimal" if goal.convex else "stationary"
    stopped = limit != ""
    if goal.margin is not None:  # within tol, but stopped before a thin margin was told from zero
        proven = proven & ~(stopped & (goal.margin_at(point) <= 2 * point.violation))
    if proven.all():
        return best
    # What is left of the violation, or of w − Σβx, may be nothing but rounding.
    error = np.maximum(point.error, point.kernel_error)
    if not point.problem.hard:
        error = np.maximum(error, EPS * point.problem.cap * point.K.magnitude**2)
    rounded = error.max(axis=-1) > goal.tol / tuning.ROUNDING_CAUTION
    return np.where(
        proven, best, np.where(stopped, limit, np.where(rounded, "rounding", "stalled"))
    )
