"""The optimality (KKT) conditions, and the intercept that follows from them.

Moving a little of β from row j to row i of the same group gains g[i] − g[j] per unit. So β is
optimal exactly when, in each group, no row that can rise has a larger g than a row that can fall.
"""

from functools import reduce
from typing import Any

import numpy as np

from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import EPS, Array, lazy

_BARRED = np.array([np.inf, 0.0])  # looking this up is faster than np.where, which branches


class Conditions:
    """Where one β, with its gradient, stands."""

    def __init__(self, problem: Problem, beta: Array, gradient: Array) -> None:
        self.problem, self.gradient = problem, gradient
        can_rise, can_fall = beta < problem.upper, beta > problem.lower
        self.free = can_rise & can_fall
        self.rising = gradient - _BARRED.take(can_rise)  # g, or −∞ for a row that cannot rise
        self.falling = gradient + _BARRED.take(can_fall)  # g, or +∞ for one that cannot fall
        self.extremes = self._extremes(self.rising, self.falling)
        self.violation = _widest(self.extremes)

    def _extremes(self, rising: Array, falling: Array) -> list[tuple[Any, Any]]:
        return [
            (
                rising[..., group].max(-1, initial=-np.inf),
                falling[..., group].min(-1, initial=np.inf),
            )
            for group in self.problem.groups
        ]

    def violation_with(self, error: Array) -> Any:
        """The violation at its worst if each g may be off by `error`; at its best for −error."""
        return _widest(self._extremes(self.rising + error, self.falling - error))

    @lazy
    def intercepts(self) -> list[Any]:
        """The b of each group: the Lagrange multiplier of its sum."""
        return [
            intercept(self.gradient[..., group], self.free[..., group], *extremes)
            for group, extremes in zip(self.problem.groups, self.extremes, strict=True)
        ]

    @lazy
    def residual(self) -> Array:
        """g − b = target − f(x), of each variable."""
        return self.gradient - self.problem.per_variable(self.intercepts)

    @lazy
    def reduced_costs(self) -> list[Array]:
        """What a variable at a bound would lose by rising, and by falling. Below 0 it would gain,
        and is a *violator*. They are ∞ for a free variable, and where a bound is in the way."""
        b, free = self.problem.per_variable(self.intercepts), self.free.nonzero()[0]
        costs = [b - self.rising, self.falling - b]
        for cost in costs:
            cost[free] = np.inf
        return costs

    @property
    def shortfall(self) -> Array:
        """How far each row is inside its margin or outside its tube; for classes, 1 − y·f(x)."""
        return self.problem.sign * self.residual


def intercept(gradient: Array, free: Array, at_least: Any, at_most: Any) -> Any:
    """A free row lies on its margin, where f(x) = (Kβ)ᵢ + b = targetᵢ. So b = gᵢ; take their mean.

    With no free row the conditions only bound b, and it is the middle of what they allow.
    """
    count = free.sum(axis=-1)
    mean = np.vecdot(gradient, free) / np.maximum(count, 1)
    if count.all():
        return mean
    ends = np.array([at_least, at_most])
    finite = np.isfinite(ends)
    middle = np.where(finite, ends, 0).sum(axis=0) / np.maximum(finite.sum(axis=0), 1)
    return np.where(count > 0, mean, middle)[()]


def best_intercepts(sign: Array, cap: Array, kinks: Array, total: float = 0.0) -> Array:
    """The least and the largest b that minimise CΣξ + total·b. A row is on its margin at its kink.

    The slope in b starts at total − ΣC of the positive rows. Each row adds its own C as b passes
    its kink. The best b are where the slope is zero.
    """
    order = np.argsort(kinks)
    slope = total + cap[order].cumsum() - cap @ (sign > 0)
    level = 4 * EPS * cap.sum()
    flat = [np.count_nonzero(slope < -level), np.count_nonzero(slope <= level)]
    return kinks[order].take(flat, mode="clip")


def _widest(extremes: list[tuple[Any, Any]]) -> Any:
    widest = reduce(np.maximum, (top - bottom for top, bottom in extremes), 0.0)
    return np.fmin(widest, np.inf)  # which turns NaN into ∞: it proves nothing
