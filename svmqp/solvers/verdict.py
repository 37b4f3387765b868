"""The certificate of where a run ended."""

import numpy as np

from svmqp.problem.certificate import Certificate, relative_gap
from svmqp.runtime.arrays import EPS
from svmqp.solvers.point import Point


def is_proven(point: Point, tol: float) -> bool:
    """Whether the violation is within `tol` even if rounding did its worst."""
    sure = point.violation() + 2 * point.floor.max() <= tol or point.violation(+1) <= tol
    return bool(sure) and point.consistent(tol)


def status_of(point: Point, tol: float, convex: bool | None, limit: str | None) -> str:
    if is_proven(point, tol):
        return "optimal" if convex else "stationary"
    # What is left of the violation, or of w − Σβx, may be nothing but rounding.
    problem = point.problem
    at_cap = 0 if problem.hard else EPS * (problem.cap * problem.magnitude**2).max()
    rounded = max(point.floor.max(), point.kernel_floor().max(), at_cap) > tol / 16
    return limit or ("rounding" if rounded else "stalled")


def certificate_of(point: Point, status: str, solver: str, iterations: int) -> Certificate:
    dual, primal = point.objectives()
    return Certificate(
        status=status,
        dual_objective=dual,
        primal_objective=primal,
        gap=relative_gap(dual, primal),
        kkt_violation=point.violation(),
        checked="all rows" if point.problem.gram.dtype == np.float64 else "estimated",
        error_bound=point.violation(+1) - point.violation(),
        solver=solver,
        iterations=iterations,
    )
