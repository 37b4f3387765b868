"""Each kind of SVM: the `Problem` that it poses, and how its model follows from the answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from svmqp.problem.dual import Problem
from svmqp.problem.optimality import Conditions
from svmqp.runtime.arrays import Array


class Formulation(ABC):
    """Its model is f(x) = (Σ coefᵢ k(xᵢ, x) + intercept) / scale."""

    variables_per_row: ClassVar[int] = 1
    sums_to_zero: ClassVar[bool] = True  # whether Σβ = 0
    finds_margin: ClassVar[bool] = False  # whether the margin is an unknown, and not 1

    @abstractmethod
    def problem(self, rows: Array, y: Array, weight: Array) -> Problem:
        """Of these training rows, their weights, and their y, which is ±1 for classes."""

    def per_row(self, values: Array) -> Array:
        """Add up the values of the variables that share a row. Of β, these are the coefficients."""
        if self.variables_per_row == 1:
            return values
        return values.reshape(self.variables_per_row, -1).sum(axis=0)

    def group_intercepts(self, problem: Problem, b: list[Any]) -> list[Any]:
        """The b that each group's margin is measured from."""
        return b

    def intercept(self, problem: Problem, b: list[Any]) -> Any:
        """With two groups, the boundary lies midway between their margins."""
        return sum(self.group_intercepts(problem, b)) / len(b)

    def final_intercept(self, conditions: Conditions, error: Array, solved: bool) -> Any:
        """The one for the model, where rounding may have moved each g by `error`."""
        return self.intercept(conditions.problem, conditions.intercepts)

    def margin(self, problem: Problem, b: list[Any]) -> Any:
        return 1.0

    def scale(self, problem: Problem, b: list[Any]) -> Array:
        """What f is divided by."""
        return np.array(1.0)

    def decisions(self, problem: Problem, gradient: Array, b: list[Any]) -> Array:
        """f(x) of each variable, held out or not: Kβ is t − g."""
        f = problem.target - gradient + np.asarray(self.intercept(problem, b))[..., None]
        return f / self.scale(problem, b)[..., None]

    def slack(self, beta: Array, conditions: Conditions) -> Array:
        """ξ of each row, before f is scaled. Only a row whose α is at its cap has any."""
        inside = np.maximum(self.shortfall(conditions), 0)
        return self.per_row(inside * conditions.problem.capped(beta))

    def shortfall(self, conditions: Conditions) -> Array:
        """How far each variable's row is inside its margin, or outside its tube."""
        return conditions.shortfall


@dataclass(frozen=True)
class Classification(Formulation):
    """maximise Σα − ½‖w‖²  subject to  0 ≤ α ≤ C,  Σ yα = 0."""

    C: float

    def problem(self, rows: Array, y: Array, weight: Array) -> Problem:
        return Problem(rows, y, _caps(self.C, weight), y, (slice(0, len(y)),), (0.0,))


@dataclass(frozen=True)
class NuClassification(Formulation):
    """minimise ½‖w‖²  subject to  0 ≤ α ≤ 1,  Σα = νn/2 in each class.

    The rows of the class −1 must come first.
    """

    nu: float
    finds_margin = True

    def problem(self, rows: Array, y: Array, weight: Array) -> Problem:
        split = int(np.count_nonzero(y < 0))
        groups = (slice(0, split), slice(split, len(y)))
        # A class that class weights have left too light supplies what it has.
        first, second = (weight[..., group].sum(axis=-1) for group in groups)
        half = np.minimum(self.nu * (first + second) / 2, np.minimum(first, second))
        return Problem(rows, y, weight, np.zeros(len(y)), groups, (-half, half))

    def group_intercepts(self, problem: Problem, b: list[Any]) -> list[Any]:
        """A class with every row at its cap may have its b as far out as we like. A ν beyond what
        it can supply sends it there in proportion, as a smaller C would.
        """
        supply = problem.sums(problem.cap)
        demand = self.nu * sum(supply) / 2
        beyond = [np.maximum(demand / mine - 1, 0) for mine in supply]
        return [b[0] + beyond[0] * (b[0] - b[1]), b[1] + beyond[1] * (b[1] - b[0])]

    def margin(self, problem: Problem, b: list[Any]) -> Any:
        """ρ: the two margins are where Kβ = −b of either class."""
        first, second = self.group_intercepts(problem, b)
        return (first - second) / 2

    def scale(self, problem: Problem, b: list[Any]) -> Array:
        """The margin, unless a fit was stopped before it had one."""
        margin = np.abs(self.margin(problem, b))
        return np.asarray(margin + (margin == 0))

    def shortfall(self, conditions: Conditions) -> Array:
        problem = conditions.problem
        b = self.group_intercepts(problem, conditions.intercepts)
        return problem.sign * (conditions.gradient - problem.per_variable(b))


@dataclass(frozen=True)
class Regression(Formulation):
    """maximise yᵀ(α − α*) − εΣ(α + α*) − ½‖w‖²  subject to  0 ≤ α, α* ≤ C,  Σα = Σα*."""

    C: float
    epsilon: float
    variables_per_row = 2

    def problem(self, rows: Array, y: Array, weight: Array) -> Problem:
        sign, cap = _above_and_below(len(y)), _twice(_caps(self.C, weight))
        target = _twice(y) - self.epsilon * sign
        return Problem(_twice(rows), sign, cap, target, (slice(0, len(sign)),), (0.0,))


@dataclass(frozen=True)
class NuRegression(Formulation):
    """maximise yᵀ(α − α*) − ½‖w‖²  subject to  0 ≤ α, α* ≤ C,  Σα = Σα* = Cνn/2."""

    C: float
    nu: float
    variables_per_row = 2

    def problem(self, rows: Array, y: Array, weight: Array) -> Problem:
        n, half = len(y), self.C * self.nu * weight.sum() / 2
        sign, groups = _above_and_below(n), (slice(0, n), slice(n, 2 * n))
        return Problem(
            _twice(rows), sign, _twice(self.C * weight), _twice(y), groups, (half, -half)
        )


@dataclass(frozen=True)
class OneClass(Formulation):
    """minimise ½‖w‖²  subject to  0 ≤ α ≤ 1,  Σα = νn."""

    nu: float
    sums_to_zero = False

    def problem(self, rows: Array, y: Array, weight: Array) -> Problem:
        n, total = len(rows), self.nu * weight.sum()
        return Problem(rows, np.ones(n), weight, np.zeros(n), (slice(0, n),), (total,))

    def final_intercept(self, conditions: Conditions, error: Array, solved: bool) -> Any:
        if not solved:  # then just leave out a share ν of the rows
            weights = conditions.problem.cap
            return np.quantile(
                conditions.gradient, 1 - self.nu, weights=weights, method="inverted_cdf"
            )
        # The free rows lie on the boundary, where the solver's error alone would decide their
        # side. Moving it out by a few times that keeps them in, so that ν holds.
        return max(conditions.intercepts[0], (conditions.rising + 4 * error).max())


def _caps(C: float, weight: Array) -> Array:
    """C·weight, where weight 0 leaves a row out even of a hard margin."""
    return C * weight if np.inf > C else np.where(weight > 0, np.inf, 0)


def _twice(values: Array) -> Array:
    return np.concatenate([values, values])


def _above_and_below(n: int) -> Array:
    """The signs of α, for points above the tube, and then of α*, for those below."""
    return np.array([1.0, -1.0]).repeat(n)
