"""The problem of a linear SVM, in which the primal is as easy to work with as the dual.

Each row z wants its f = w·z in an interval: [1, ∞) or (−∞, −1] for a class, y ± ε for a target.

    minimise  ½‖w‖² + Σ costᵢ ξᵢ              ξ is the distance from f to the interval
    maximise  Σ βᵢ edgeᵢ − ½‖Σ βᵢzᵢ‖²         |β| ≤ cost; edge is `low` if β > 0, else `high`

With ξ² for ξ, β has no cap, and the dual loses Σ βᵢ²/(4 costᵢ). This is the dual of `Problem` with
one variable for each row and no equality: the intercept is the weight of a constant last feature.
"""

from typing import NamedTuple

import numpy as np

from svmqp.runtime.arrays import TINY, Array
from svmqp.runtime.compiler import compiled_sum, inlined


class Losses(NamedTuple):
    low: Array
    high: Array
    cost: Array  # C times the row's weight; 0 holds it out
    squared: bool

    @classmethod
    def of_classes(cls, positive: Array, cost: Array, squared: bool) -> "Losses":
        side = positive.view(np.uint8)
        low, high = np.array([-np.inf, 1.0]).take(side), np.array([-1.0, np.inf]).take(side)
        return cls(low, high, cost, squared)

    def take(self, rows: Array) -> "Losses":
        if len(rows) == len(self.cost):
            return self
        return Losses(self.low[rows], self.high[rows], self.cost[rows], self.squared)

    def shortfall(self, f: Array) -> Array:
        """What f lacks to be in its interval: ±ξ."""
        return np.minimum(np.maximum(f, self.low), self.high) - f


class LinearProblem(NamedTuple):
    losses: Losses
    l1: bool = False  # whether the penalty is ‖w‖₁; the dual then has |Σ βz| ≤ 1 for its ½‖Σ βz‖²
    free_intercept: bool = False  # whether the last weight has no penalty, so that Σβ = 0


class Standing(NamedTuple):
    """Sums over the rows, of one β and one f."""

    loss: float
    gain: float  # Σ β·edge
    ridge: float  # Σ β²/(4 cost), if the loss is squared
    typical_violation: float  # Σv²/Σv, which the many rows that have next to none do not sway

    def objectives(self, problem: LinearProblem, w: Array, image: Array) -> tuple[float, float]:
        """The dual's, of the β whose `image` is Σ βz, and the primal's, of w."""
        if problem.l1:
            share = 1 / max(1.0, float(np.abs(image).max()))  # of β, that is feasible
            return share * self.gain - share**2 * self.ridge, self.loss + float(np.abs(w).sum())
        dual = self.gain - self.ridge
        if problem.free_intercept:  # which is the price of Σβ, for as long as that is not 0
            dual, w, image = dual - w[-1] * image[-1], w[:-1], image[:-1]
        return float(dual - image @ image / 2), self.loss + float(w @ w) / 2


@inlined
def best_multiplier(losses: Losses, i: int, beta: float, f: float, curvature: float) -> float:
    """The best β of row i, if each unit that it moves adds `curvature` to the row's f."""
    low, high, cost = losses.low[i], losses.high[i], losses.cost[i]
    rest = f - curvature * beta
    wanted = min(max(0.0, low - rest), high - rest)
    if losses.squared:
        return wanted * 2 * cost / (2 * cost * curvature + 1)
    return min(max(wanted / max(curvature, TINY), -cost), cost)


@inlined
def row_terms(losses: Losses, i: int, beta: float, f: float) -> tuple[float, float, float, float]:
    """A row's part of the loss, the gain and the ridge, and its violation: the slope of the dual
    where β has room to move. That is negative if a bound holds β back."""
    low, high, cost, squared = losses.low[i], losses.high[i], losses.cost[i], losses.squared
    slack = max(max(low - f, f - high), 0.0)
    gain = beta * (low if beta > 0 else high if beta < 0 else 0.0)
    pull, cap = (beta / (2 * cost + TINY), np.inf) if squared else (0.0, cost)
    up = (low if beta >= 0 else high) - f - pull if beta < cap else -np.inf
    down = f + pull - (high if beta <= 0 else low) if beta > -cap else -np.inf
    violation = max(up, down) if cost > 0 else -np.inf
    return cost * slack * (slack if squared else 1.0), gain, beta * pull / 2, violation


@compiled_sum
def assess(losses: Losses, beta: Array, f: Array, violations: Array) -> Standing:
    """It also fills in `violations`."""
    loss = gain = ridge = total = squares = 0.0
    for i in range(len(f)):
        a, b, c, violation = row_terms(losses, i, beta[i], f[i])
        loss, gain, ridge, violations[i] = loss + a, gain + b, ridge + c, violation
        total, squares = total + max(violation, 0.0), squares + max(violation, 0.0) ** 2
    return Standing(loss, gain, ridge, squares / (total + TINY))
