"""A feasible β together with its gradient g = t − Kβ, kept up to date as β moves.

The kinds of point differ only in how they multiply by K. No array of a point is ever changed
in place, so a copy costs nothing.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from math import hypot
from typing import Self

import numpy as np

from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import add_rows
from svmqp.problem.certificate import objectives
from svmqp.problem.dual import Problem
from svmqp.problem.optimality import Conditions
from svmqp.runtime.arrays import EPS, Array, shallow_copy
from svmqp.runtime.team import Team


class Point(ABC):
    w: Array | None = None
    guide: Gram | None = None  # a float32 kernel for SMO to use where g is kept by other means
    whole = False  # whether this is a block of all the variables of a cached problem
    outside = 0.0  # in a block: the share of `weight` from the variables that stay fixed
    travel = 0.0  # like `weight`, for the terms that were added to g since it was last recomputed

    def __init__(self, problem: Problem, beta: Array, gradient: Array) -> None:
        self.problem = problem
        self.place(beta, gradient)

    def place(self, beta: Array, gradient: Array) -> None:
        self.beta, self.gradient = beta, gradient
        self._conditions: Conditions | None = None
        self._floor: Array | None = None

    @abstractmethod
    def _gradient_after(self, gradient: Array, variables: Array, step: Array, beta: Array) -> Array:
        """gradient − K[:, variables] @ step, for a step that ends at `beta`."""

    @abstractmethod
    def restrict(self, variables: Array) -> "Block":
        """The block of some variables, with the others held fixed."""

    def move(self, variables: Array, values: Array, w: Array | None = None) -> None:
        """Give some variables new values."""
        beta, step = self.beta.copy(), values - self.beta[variables]
        beta[variables] = values
        moved = (step != 0).nonzero()[0]
        if len(moved):
            variables, step = variables[moved], step[moved]
            self.tally(variables, step)
            self.place(beta, self._gradient_after(self.gradient, variables, step, beta))

    def tally(self, variables: Array, step: Array) -> None:
        self.travel = hypot(self.travel, self.problem.magnitude[variables] @ np.abs(step))

    def refresh(self) -> None:
        """Recompute g if the moves have left more rounding in it than `floor` allows for.

        Not for a block of a larger problem, whose g has terms from outside.
        """
        if self.w is None and self.travel > 2 * self.weight():
            self.recompute()

    def recompute(self) -> None:
        """Compute g from scratch, which drops the rounding that the moves have piled up."""
        beta, gradient = self.beta, self.problem.target
        support = (beta != 0).nonzero()[0]
        if len(support):
            gradient = self._gradient_after(gradient, support, beta[support], beta)
        self.travel = 0.0
        self.place(beta, gradient)

    def copy(self) -> Self:
        return shallow_copy(self)

    def relocated(self, problem: Problem, growth: float = 1.0) -> Self:
        """A start for the same rows with other caps, which have mostly grown by `growth`."""
        twin = self.copy()
        twin.problem = (
            problem
            if problem.gram is self.problem.gram
            else replace(problem, gram=self.problem.gram)
        )
        beta, gradient = self.beta, self.gradient
        capped = (np.abs(beta) == self.problem.cap) & (beta != 0)
        if growth != 1 and 2 * np.count_nonzero(capped) > np.count_nonzero(beta):
            # Scaling β keeps the capped rows at their caps, and costs no kernel value.
            beta, gradient = growth * beta, problem.target - growth * (problem.target - gradient)
            twin.w = None if self.w is None else growth * self.w
            # The rounding in g grows too, and that includes the last digit of the target.
            of_target = np.abs(problem.target).max() / (problem.magnitude.max() or 1)
            twin.travel = growth * hypot(self.travel, of_target)
        else:
            capped[:] = False
        twin.place(beta, gradient)
        wanted = np.where(capped, problem.sign * problem.cap, beta)
        twin.move(np.arange(len(beta)), problem.feasible(wanted))
        return twin

    @property
    def lazy_rows(self) -> int:
        return (self.guide or self.problem.gram).lazy_rows

    @property
    def conditions(self) -> Conditions:
        self._conditions = self._conditions or Conditions(self.problem, self.beta, self.gradient)
        return self._conditions

    @property
    def floor(self) -> Array:
        """How far rounding may have moved each g."""
        if self._floor is None:
            self._floor = self._rounding()
        return self._floor

    def _rounding(self) -> Array:
        return self.kernel_floor()

    def kernel_floor(self) -> Array:
        """About eps·|K||β|: no method that works on K in float64 gets below it."""
        return self.problem.magnitude * (EPS * self.weight()) + 4 * EPS * abs(self.problem.target)

    def weight(self) -> float:
        """Σ |β|·magnitude: the size of the terms that add up to g."""
        return self.outside + float(self.problem.magnitude @ np.abs(self.beta))

    def violation(self, floors: float = 0) -> float:
        """The KKT violation; with floors=1 the most, and with −1 the least, that it can be."""
        if not floors:
            return self.conditions.violation
        return self.conditions.violation_with(self.floor if floors == 1 else floors * self.floor)

    def aim(self, tol: float) -> float:
        """`tol`, or less where the decisions span less than 1, as with a tiny C, nu or unit."""
        if self.violation() >= 1:
            return tol
        decisions = self.problem.target - self.gradient
        return tol * min(1.0, max(float(decisions.max() - decisions.min()), self.violation()))

    def objectives(self) -> tuple[float, float]:
        return objectives(self.problem, self.beta, self.conditions)

    def drift(self) -> float:
        """How far g may be from that of β, beyond rounding."""
        return 0.0

    def consistent(self, tol: float) -> bool:
        """Whether g belongs to β. Only a point that carries its own w can fail this."""
        return True

    def _weigh(self, block: "Block") -> "Block":
        block.outside = max(0.0, self.weight() - block.weight())
        return block


class Block(Point):
    """A small problem, or part of a large one: few enough variables to hold all their K."""

    sketch: Array | None = None  # K in float32, on which SMO's steps take half the time

    def __init__(
        self, problem: Problem, beta: Array, gradient: Array, kernel: Array | Gram, team: Team
    ) -> None:
        super().__init__(problem, beta, gradient)
        self.kernel, self.team = kernel, team  # one row for each variable; K itself once needed

    @property
    def K(self) -> Array:
        if isinstance(self.kernel, Gram):
            self.kernel = self.kernel.matrix(self.team)
        return self.kernel

    def _gradient_after(self, gradient: Array, variables: Array, step: Array, beta: Array) -> Array:
        if self.sketch is not None:  # one of many fits, which repay compiling
            gradient = gradient.copy()
            add_rows(gradient, self.K, variables, -step, 0)
            return gradient
        if 4 * len(variables) < len(beta):
            return gradient - step @ self.K.take(variables, axis=0)
        return gradient - np.bincount(variables, step, len(beta)) @ self.K

    def restrict(self, variables: Array) -> "Block":
        if len(variables) == len(self.beta):
            return self
        problem, K = self.problem.restrict(variables, self.beta), submatrix(self.K, variables)
        block = Block(problem, self.beta[variables], self.gradient[variables], K, self.team)
        return self._weigh(block if self.sketch is None else block.sketched())

    def sketched(self) -> Self:
        """SMO uses only differences of K, so float32 need not spend its digits on the level."""
        self.sketch = np.subtract(self.K, self.K[0].mean(), out=np.empty_like(self.K, np.float32))
        return self


def submatrix(K: Array, rows: Array) -> Array:
    if 4 * len(rows) < len(K):
        return K.take(rows[:, None] * len(K) + rows)
    return K.take(rows, axis=0).take(rows, axis=1)
