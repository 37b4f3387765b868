"""One solved problem, in the caller's terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmqp.kernels.gram import Gram
from svmqp.problem.certificate import Certificate, squared_norm
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array
from svmqp.solvers.linear_point import LinearPoint
from svmqp.solvers.point import Point
from svmqp.solvers.route import improve
from svmqp.solvers.run import Run
from svmqp.solvers.verdict import certificate_of, status_of

Formulation = Callable[[Gram, Array, Array], Problem]  # from the kernel, y and row weights


@dataclass(frozen=True)
class Machine:
    """f(x) = Σ coef·k(X[support], x) + intercept, and what is known about it."""

    support: Array
    coef: Array
    intercept: float
    w: Array | None  # of a linear kernel, if the solver carried it
    slack: Array  # of each support vector
    margin: float  # 1/‖w‖
    certificate: Certificate
    scale: float = 1.0  # the solver's β is coef·scale
    sigmoid: tuple[float, float] | None = None  # P(f's positive class) = expit(slope·f + offset)
    history: tuple[tuple[int, float], ...] = ()  # iterations and violation after each round

    def negated(self) -> "Machine":
        w = None if self.w is None else -self.w
        sigmoid = self.sigmoid and (self.sigmoid[0], -self.sigmoid[1])
        return replace(self, coef=-self.coef, intercept=-self.intercept, w=w, sigmoid=sigmoid)


def _levels(point: Point) -> list[float]:
    """The levels. A class with every row at its cap may have its own as far out as we like.

    A nu beyond what it can supply sends it there in proportion, as a smaller C would.
    """
    level = list(point.conditions.levels)
    for k, times in enumerate(point.problem.wanting):
        if times > 1:
            level[k] = level[1 - k] + times * (level[k] - level[1 - k])
    return level


def _nu_margin(point: Point) -> float | None:
    """nu-classification finds its own margin, half the distance between its two levels."""
    problem = point.problem
    if len(problem.groups) == 2 and len(problem) <= len(problem.gram):
        level = _levels(point)
        return problem.sign[0] * (level[1] - level[0]) / 2
    return None


def decisions_at(point: Point) -> Array:
    """f(x) of each row, held out or not: Kβ is t − g."""
    problem = point.problem
    level = _levels(point)
    values = (problem.target - point.gradient)[: len(problem.gram)] + sum(level) / len(level)
    return values / abs(_nu_margin(point) or 1)


def solved(point: Point, solver: str, tol: float, run: Run, exact: bool = True) -> Point:
    """`improve`, and again more finely while a nu margin is so thin that `tol` would blur it."""
    for _ in range(4):
        point = improve(point, solver, tol, run, exact)
        margin = _nu_margin(point)
        if margin is None or run.limit_reached():
            break
        if point.violation() < max(margin / 50, point.kernel_floor().min()):
            break
        tol /= 100
    return point


def machine_at(point: Point, tol: float, run: Run) -> Machine:
    problem, limit, margin = point.problem, run.limit_reached(), _nu_margin(point)
    status = status_of(point, tol, run.convex, limit)
    if limit and margin is not None and margin <= 2 * point.violation():
        status = limit  # within tol, but stopped before a thin nu margin could be told from zero
    engines = "+".join(dict.fromkeys(run.engines))
    certificate = certificate_of(point, status, engines, run.iterations)
    level = _levels(point)
    intercept = sum(level) / len(level)
    scale = 1.0 if margin is None else _usable_margin(margin, point, certificate)
    if any(problem.totals) and len(level) == 1:
        # One class: the free rows lie on the boundary, where the solver's error alone would
        # decide their side. Moving it out by that much keeps them in, so that nu holds.
        inside = np.where(point.beta < problem.upper, point.gradient + 4 * point.floor, -np.inf)
        intercept = max(intercept, float(inside.max()))

    norm = squared_norm(problem, point.beta, point.conditions)
    w = None
    if isinstance(point, LinearPoint):
        w = np.zeros(len(point.Z.origin))
        w[point.Z.features] = point.w
        norm = float(w @ w)
        intercept -= float(w @ point.Z.origin)

    at_cap = np.abs(point.beta) == problem.cap
    shortfall = problem.sign * (point.gradient - problem.per_variable(level))
    slack = problem.per_row(np.maximum(shortfall, 0) * at_cap)
    coef = problem.per_row(point.beta)
    rows = coef.nonzero()[0]
    return Machine(
        support=problem.gram.rows[rows],
        coef=coef[rows] / scale,
        intercept=intercept / scale,
        w=None if w is None else w / scale,
        slack=slack[rows] / scale,
        margin=float(scale / np.sqrt(norm)) if norm > 0 else np.inf,
        certificate=certificate,
        scale=float(scale),
        history=tuple(run.history),
    )


def _usable_margin(margin: float, point: Point, certificate: Certificate) -> float:
    if certificate.status in ("max_iter", "time_limit", "stationary"):
        return abs(margin) or 1.0
    if not margin > max(2 * certificate.kkt_violation, point.kernel_floor().min()):
        raise ValueError(
            "nu is too small for these data: the classes overlap so much that the best margin "
            "is zero, and every decision would be rounding noise. Raise nu, or use SVM."
        )
    return margin
