"""A feasible β together with its gradient g = t − Kβ, kept up to date as β moves.

The three kinds differ only in how they multiply by K.
"""

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np

from svmqp.kernels.cache import RowCache
from svmqp.kernels.dense import DenseGram
from svmqp.problem import optimality
from svmqp.problem.certificate import objectives
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import EPS, Array
from svmqp.runtime.team import Team

WHOLE_MATRIX_ROWS = 512


class Point(ABC):
    K: Array  # the kernel between the variables; only a block has it
    w: Array | None = None
    outside = 0.0  # in a block: the share of `weight` from the variables that stay fixed

    def __init__(self, problem: Problem, beta: Array, gradient: Array) -> None:
        self.problem, self.beta, self.gradient = problem, beta, gradient

    @abstractmethod
    def _push(self, variables: Array, step: Array) -> None:
        """g −= K[:, variables] @ step."""

    @abstractmethod
    def restrict(self, variables: Array) -> "Point":
        """The block of some variables, with the others held fixed."""

    def move(self, variables: Array, beta: Array, w: Array | None = None) -> None:
        """Give some variables new values."""
        step = beta - self.beta[variables]
        self.beta[variables] = beta
        moved = step.nonzero()[0]
        if len(moved):
            self._push(variables[moved], step[moved])

    def recompute(self) -> None:
        """Compute g from scratch, which drops the rounding that the moves have piled up."""
        self.gradient = self.problem.target.copy()
        support = self.beta.nonzero()[0]
        if len(support):
            self._push(support, self.beta[support])

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.beta, twin.gradient = self.beta.copy(), self.gradient.copy()
        return twin

    def relocated(self, problem: Problem, beta: Array) -> Self:
        """A feasible point near `beta` of a problem with other caps, on the same kernel rows."""
        twin = self.copy()
        twin.problem = problem
        twin.move(np.arange(len(beta)), problem.feasible(beta))
        return twin

    def violation(self, error: Array | None = None) -> float:
        return optimality.violation(self.problem, self.beta, self.gradient, error)

    def aim(self, tol: float, violation: float) -> float:
        """`tol`, or less where the decisions span less than 1, as with a tiny C, nu or unit."""
        decisions = self.problem.target - self.gradient
        return tol * min(1.0, max(float(decisions.max() - decisions.min()), violation))

    def weight(self) -> float:
        """Σ |β|·magnitude: the size of the terms that add up to g."""
        return self.outside + float(self.problem.magnitude @ np.abs(self.beta))

    def floor(self) -> Array:
        """How far rounding may have moved each g: about eps·|K||β|."""
        return EPS * (self.problem.magnitude * self.weight() + 4 * np.abs(self.problem.target))

    def objectives(self) -> tuple[float, float]:
        return objectives(self.problem, self.beta, self.gradient)

    def consistent(self, tol: float) -> bool:
        """Whether g belongs to β. Only a point that carries its own w can fail this."""
        return True

    def _block(self, variables: Array, K: Array) -> "MatrixPoint":
        problem = self.problem.restrict(variables, self.beta)
        block = MatrixPoint(problem, self.beta[variables], self.gradient[variables], K)
        block.outside = max(0.0, self.weight() - block.weight())
        return block


class MatrixPoint(Point):
    """All of K is at hand: a small problem, or a block of a large one."""

    def __init__(self, problem: Problem, beta: Array, gradient: Array, K: Array) -> None:
        super().__init__(problem, beta, gradient)
        self.K = K

    def _push(self, variables: Array, step: Array) -> None:
        self.gradient -= step @ self.K.take(variables, axis=0)

    def restrict(self, variables: Array) -> Point:
        if len(variables) == len(self.beta):
            return self
        return self._block(variables, submatrix(self.K, variables))


class CachedPoint(Point):
    """Rows of K are computed when their variables move."""

    def __init__(self, problem: Problem, beta: Array, gradient: Array, cache: RowCache) -> None:
        super().__init__(problem, beta, gradient)
        self.cache = cache
        self.measured_floor: Array | None = None  # set by an audit of a float32 kernel

    def _push(self, variables: Array, step: Array) -> None:
        problem = self.problem
        by_row = problem.per_row(step, variables)
        rows = by_row.nonzero()[0]
        wanted = np.zeros(len(by_row), bool)
        wanted[problem.row[problem.free(self.beta)]] = True
        self.gradient -= self.cache.times(rows, by_row[rows], wanted)[problem.row]

    def restrict(self, variables: Array) -> Point:
        return self._block(variables, self.cache.block(self.problem.row[variables]))

    def floor(self) -> Array:
        if self.problem.gram.dtype == np.float64:
            return super().floor()
        if self.measured_floor is not None:
            return self.measured_floor
        # Until then a guess: independent errors of 2⁻²⁴ in the entries add up as squares.
        magnitude = self.problem.magnitude
        return 2.0**-24 * magnitude * float(np.linalg.norm(magnitude * self.beta))


class LinearPoint(Point):
    """The linear kernel K = ZZᵀ on centred features Z, for which g = t − Zw.

    w is carried along and never rebuilt as Zᵀβ: with large features that sum cancels most of
    its digits, and a step too small to show in β still shows in w.
    """

    w: Array

    def __init__(
        self, problem: Problem, beta: Array, gradient: Array, Z: DenseGram, w: Array, team: Team
    ) -> None:
        super().__init__(problem, beta, gradient)
        self.Z, self.w, self.team = Z, w, team  # Z has one row for each variable

    @cached_property
    def K(self) -> Array:  # type: ignore[override]
        return self.Z.matrix(self.team)

    def _push(self, variables: Array, step: Array) -> None:
        self._set_w(self.w + self.Z.combine(variables, step))

    def _set_w(self, w: Array) -> None:
        self.w = w
        self.gradient = self.problem.target - self.Z.scores(w)

    def move(self, variables: Array, beta: Array, w: Array | None = None) -> None:
        if w is None:
            super().move(variables, beta)
        else:
            self.beta[variables] = beta
            self._set_w(w)

    def recompute(self) -> None:
        self._set_w(self._w_of_beta())

    def _w_of_beta(self) -> Array:
        support = self.beta.nonzero()[0]
        return self.Z.combine(support, self.beta[support])

    def restrict(self, variables: Array) -> Point:
        if len(variables) == len(self.beta):
            return self
        problem, Z = self.problem.restrict(variables, self.beta), self.Z.take(variables)
        block = LinearPoint(
            problem, self.beta[variables], self.gradient[variables], Z, self.w, self.team
        )
        block.outside = max(0.0, self.weight() - block.weight())
        return block

    def floor(self) -> Array:
        terms = float(self.Z.typical[self.Z.features] @ np.abs(self.w))
        return EPS * (terms + 4 * np.abs(self.problem.target))

    def objectives(self) -> tuple[float, float]:
        of_beta = self._w_of_beta()
        norms = float(of_beta @ of_beta), float(self.w @ self.w)
        return objectives(self.problem, self.beta, self.gradient, norms)

    def consistent(self, tol: float) -> bool:
        """The last condition, w = Zᵀβ. A mismatch r adds ½‖r‖² to the duality gap."""
        mismatch = float(np.linalg.norm(self.w - self._w_of_beta()))
        shifts_g = mismatch * float(self.problem.magnitude.max())
        return shifts_g <= tol or mismatch**2 <= tol**2 * abs(self.objectives()[0])


def submatrix(K: Array, rows: Array) -> Array:
    return K.take(rows, axis=0).take(rows, axis=1)


def point_at(problem: Problem, beta: Array, cache_bytes: int, team: Team) -> Point:
    """The kind of point that suits the problem, placed at `beta`."""
    gram, gradient = problem.gram, problem.target
    point: Point
    if isinstance(gram, DenseGram) and gram.kernel.name == "linear":
        Z = gram if len(problem) == len(gram) else gram.take(problem.row)
        point = LinearPoint(problem, beta, gradient, Z, np.zeros(gram.width), team)
    elif len(gram) <= WHOLE_MATRIX_ROWS and gram.dtype == np.float64:
        K = gram.matrix(team)
        K = K if len(problem) == len(gram) else submatrix(K, problem.row)
        point = MatrixPoint(problem, beta, gradient, K)
    else:
        point = CachedPoint(problem, beta, gradient, RowCache(gram, cache_bytes, team))
    point.recompute()
    return point
