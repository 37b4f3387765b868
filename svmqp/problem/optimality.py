"""The optimality (KKT) conditions.

Moving a little of β from row j to row i of the same group gains g[i] − g[j] per unit. So β is
optimal exactly when, in each group, no row that can rise has a larger g than a row that can
fall. The level that separates the two kinds is the multiplier of the sum: the intercept.
"""

import numpy as np

from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array

_BARRED = np.array([np.inf, 0.0])  # looking this up is faster than np.where, which branches


class Conditions:
    """Where one β, with its gradient, stands."""

    def __init__(self, problem: Problem, beta: Array, gradient: Array) -> None:
        self.groups, self.gradient = problem.groups, gradient
        can_rise, can_fall = beta < problem.upper, beta > problem.lower
        self.free = can_rise & can_fall
        self.rising = gradient - _BARRED.take(can_rise)  # g, or −∞ for a row that cannot rise
        self.falling = gradient + _BARRED.take(can_fall)  # g, or +∞ for one that cannot fall
        self.ends = self._ends(self.rising, self.falling)
        self.violation = _widest(self.ends)
        self._levels: list[float] = []

    def _ends(self, rising: Array, falling: Array) -> list[tuple[float, float]]:
        return [
            (float(rising[group].max(initial=-np.inf)), float(falling[group].min(initial=np.inf)))
            for group in self.groups
        ]

    def violation_with(self, error: Array) -> float:
        """The violation at its worst if each g may be off by `error`; at its best for −error."""
        return _widest(self._ends(self.rising + error, self.falling - error))

    @property
    def levels(self) -> list[float]:
        """For each group the mean g of its free rows, else the middle of what is allowed."""
        if not self._levels:
            for group, ends in zip(self.groups, self.ends, strict=True):
                known = self.gradient[group][self.free[group]]
                if not len(known):
                    known = np.array([end for end in ends if abs(end) < np.inf])
                self._levels.append(float(known.sum()) / max(1, len(known)))
        return self._levels


def _widest(ends: list[tuple[float, float]]) -> float:
    gaps = [top - bottom for top, bottom in ends]
    return max(0.0, *gaps) if all(gap == gap for gap in gaps) else np.inf  # NaN is no proof
