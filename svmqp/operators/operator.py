"""All that a solver knows of the data, and the plainest way to provide it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.kernels.panels import PanelSource
from svmqp.runtime.arrays import EPS, Array, lazy, submatrix
from svmqp.runtime.team import Team


class Costs(NamedTuple):
    """What the loop needs to size its blocks."""

    row: float  # of computing one row of K; 0 if a product computes none
    row_length: int  # its distinct values
    whole: bool  # whether all of K costs less than the rounds that would spare us part of it
    lazy_rows: int = 0  # up to this size, SMO gets a block's rows as it needs them
    dear: bool = False  # whether rows are cached that shrinking would compute again


class KernelRows(NamedTuple):
    """K as SMO reads it: row k is values[slots[k]]. If that is −1, `source` can compute it."""

    values: Array
    slots: Array  # with one more entry: the last slot that was handed out
    source: PanelSource | None
    diagonal: Array


class Operator(ABC):
    """K, with a row and a column for each variable."""

    magnitude: Array  # m, such that K[i, j] is computed to about eps·m[i]·m[j]
    diagonal: Array
    costs: Costs
    team: Team
    approximate = False  # whether its values are coarser than float64

    @abstractmethod
    def times(self, step: Array, likely: Array | None = None) -> Array:
        """K @ step, where step is mostly 0. `likely` marks the variables that may move again."""

    @abstractmethod
    def block(self, variables: Array) -> "Operator":
        """K of a few variables, for an engine. It lasts until this thread asks for another."""

    def take(self, variables: Array) -> "Operator":
        """K of any number of variables, for the loop."""
        return self.block(variables)

    @property
    def matrix(self) -> Array:
        """All of K. Only a block has it."""
        raise NotImplementedError

    def rows(self) -> KernelRows:
        K = self.matrix
        return KernelRows(K, np.arange(len(K) + 1), None, K.diagonal().copy())

    def error(self, beta: Array, mass: Any) -> Array:
        """How far rounding may have moved each entry of Kβ, where mass = Σ |β|·m."""
        return float64_error(self.magnitude, mass)

    @lazy
    def factor(self) -> Array | None:
        """Z with K = ZZᵀ, by pivoted Cholesky; None if it would need too many columns.

        Polynomials in few variables, for one, have a low rank.
        """
        n, size = len(self.magnitude), np.square(self.magnitude)
        most = min(self.costs.row_length // 4, tuning.LOW_RANK, tuning.LOW_RANK_VALUES // n)
        Z, left = np.empty((most + 1, n)), self.diagonal.copy()  # the diagonal of K − ZZᵀ
        for rank in range(most + 1):
            significant = left > 8 * EPS * (rank + 1) * size
            if not significant.any():
                return Z[:rank].T if rank else None
            pivot = int(np.where(significant, left, 0).argmax())
            Z[rank] = self.times(np.eye(1, n, pivot)[0]) - Z[:rank, pivot] @ Z[:rank]
            if not Z[rank, pivot] > 0:
                return None
            Z[rank] /= np.sqrt(Z[rank, pivot])
            left -= np.square(Z[rank])
            self.team.check()
        return None


def float64_error(magnitude: Array, mass: Any) -> Array:
    """About eps·|K||β|: no method that works on K gets below it."""
    return magnitude * (EPS * np.asarray(mass)[..., None])


class Held(Operator):
    """All of K as one matrix in memory."""

    def __init__(self, K: Array, magnitude: Array, team: Team) -> None:
        self.K, self.magnitude, self.diagonal, self.team = K, magnitude, K.diagonal(), team
        self.costs = Costs(row=0, row_length=len(K), whole=True)
        self.approximate = K.dtype != np.float64

    @property
    def matrix(self) -> Array:
        return self.K

    def times(self, step: Array, likely: Array | None = None) -> Array:
        moved = (step != 0).nonzero()[0]
        if len(moved) < tuning.GATHER_SHARE * len(step):
            return step[moved] @ self.K.take(moved, axis=0)
        return step @ self.K

    def block(self, variables: Array) -> "Held":
        if len(variables) == len(self.K):
            return self
        return Held(submatrix(self.K, variables), self.magnitude[variables], self.team)


def is_cheap(variables: int, cost: float) -> bool:
    """Whether a K of this size, whose values have this cost, is best held whole."""
    whole = variables**2 * (cost + tuning.OUTER_COST)
    return variables <= tuning.HELD_VARIABLES or whole <= tuning.HELD_COST
