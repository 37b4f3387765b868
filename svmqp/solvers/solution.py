"""Where a run ended, with its certificate."""

from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.operators.linear import Plane
from svmqp.problem.certificate import LIMITS, TABLE, relative_gap
from svmqp.runtime.arrays import EPS, Array
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.nu_margin import NU_TOO_SMALL, margin_at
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
    point: Iterate, goal: Goal, limit: Any, methods: str, iterations: Any, history: Array
) -> Solution:
    """`limit` is the name of one that has been reached, or ""; of a stack, for each problem."""
    dual, primal = point.objectives()
    violation, error_bound = point.violation, point.worst_violation - point.violation
    checked = point.checked
    if point.is_guess:
        dual, primal, violation, error_bound, checked = -np.inf, np.inf, np.inf, 0, "no"
    status, gap = _status(point, goal, limit), relative_gap(dual, primal)
    values = status, dual, primal, gap, violation, checked, error_bound, methods, iterations
    if point.beta.ndim == 1:
        certificate = np.array(values, TABLE)
    else:
        certificate = np.empty(len(point.beta), TABLE)
        for name, value in zip(TABLE.names or (), values, strict=True):
            certificate[name] = value
    return Solution(point, point.error, point.squared_norm, point.plane(), certificate, history)


def _status(point: Iterate, goal: Goal, limit: Any) -> Any:
    proven, best = np.asarray(point.is_proven(goal.tol)), "optimal" if goal.convex else "stationary"
    stopped = limit != ""
    if goal.margin is not None:  # within tol, but stopped before a thin margin was told from zero
        proven = proven & ~(stopped & (margin_at(point, goal) <= 2 * point.violation))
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


def require_clear_margin(solution: Solution, margin: Any) -> None:
    """A ν margin must exceed its own error, unless a limit or an indefinite kernel excuses it."""
    point, certificate = solution.point, solution.certificate
    rounding = point.kernel_error.max(axis=-1)
    if solution.plane is not None:  # a w that is clear of its own rounding resolves more than K
        clear = np.sqrt(solution.squared_norm) > tuning.ROUNDING_CAUTION**2 * EPS * point.mass
        rounding = np.where(clear, solution.error.max(axis=-1), rounding)
    thin = ~(margin > np.maximum(2 * certificate["kkt_violation"], rounding))
    if thin.any() and (thin & ~np.isin(certificate["status"], (*LIMITS, "stationary"))).any():
        raise ValueError(NU_TOO_SMALL)
