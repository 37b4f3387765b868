"""The operator of a stack of small problems, which share the rows of one kernel matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.functions import Linear
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import add_rows
from svmqp.operators.cached import float32_bound
from svmqp.operators.linear import Plane, plane_of
from svmqp.operators.operator import Costs, Operator
from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import compiled, subroutine
from svmqp.runtime.team import Team

PADDING = -1  # in the place of a column


class Store(NamedTuple):
    """The Gram matrix for compiled code. Its row i is values[slots[i]], unless that is −1."""

    values: Array
    slots: Array
    diagonal: Array
    magnitude: Array


class SharedRows(Operator):
    """Rows of the Gram matrix are computed once, in batches, when some problem first needs them.

    `column` is the place in that matrix of each variable of each problem. `for_the_loop` makes
    the operator of one problem from its rows and its number of variables.
    """

    def __init__(
        self, gram: Gram, column: Array, team: Team, for_the_loop: Callable[[Gram, int], Operator]
    ) -> None:
        n, self.for_the_loop, self.approximate = len(gram), for_the_loop, gram.dtype != np.float64
        self.gram, self.column, self.team, self.known = gram, column, team, 0
        self.magnitude = np.concatenate([gram.magnitude, [0]]).take(column)
        self.costs = Costs(row=n * gram.value_cost, row_length=n, whole=False)
        self.store = Store(
            np.empty((0, n), gram.dtype), np.full(n, -1), gram.diagonal, gram.magnitude
        )

    def fetch(self, wanted: Array) -> None:
        """Compute the rows that `wanted` marks and, if that adds little, all the others."""
        gram, (values, slots, *_), n = self.gram, self.store, len(self.gram)
        rows = (wanted & (slots < 0)).nonzero()[0]
        if self.known == n:
            return
        most = not self.known and len(rows) > tuning.FETCH_ALL_SHARE * n
        if most or (n - self.known - len(rows)) * self.costs.row < tuning.FETCH_COST:
            if not self.known:  # then K's symmetry can save half of the work
                K = gram.matrix(self.team, self._space())
                self.store, self.known = self.store._replace(values=K, slots=np.arange(n)), n
                return
            rows = (slots < 0).nonzero()[0]
        if not len(rows):
            return
        if not self.known:
            values = self._space()
            self.store = self.store._replace(values=values)
        gram.write_rows(rows, values[self.known : self.known + len(rows)], self.team)
        slots[rows] = np.arange(self.known, self.known + len(rows))
        self.known += len(rows)

    def _space(self) -> Array:
        n = len(self.gram)
        return self.team.workspace("shared rows", n * n, self.gram.dtype).reshape(n, n)

    def times(self, step: Array, likely: Array | None = None) -> Array:
        if self.known < len(self.gram):
            wanted = np.zeros(len(self.gram), bool)
            wanted[self.column[step != 0]] = True
            self.fetch(wanted)
        product = np.zeros(step.shape)
        _products(self.store, *(np.atleast_2d(a) for a in (self.column, step, product)))
        return product

    def block(self, variables: Array) -> Operator:
        raise NotImplementedError("the compiled solver forms its own blocks")

    def alone(self, member: tuple[int, ...], variables: Array) -> Operator:
        """K of one of the problems, for the working-set loop."""
        rows = self.column[member][variables]
        return self.for_the_loop(self.gram.take(rows[: len(np.unique(rows))]), len(rows))

    def error(self, beta: Array, mass: Any) -> Array:
        if self.approximate:
            return float32_bound(self.gram, self.magnitude, beta)
        return super().error(beta, mass)

    def plane(self, beta: Array) -> Plane | None:
        """Of a linear kernel."""
        Z = self.gram
        if not (isinstance(Z, DenseGram) and isinstance(Z.kernel, Linear)):
            return None
        features = Z.prepared(slice(None))
        if beta.ndim == 1:
            return plane_of(Z, np.bincount(self.column, beta, len(Z)) @ features)
        used = beta != 0
        starts = np.concatenate([[0], used.sum(axis=1).cumsum()])
        coef = sparse.csr_array((beta[used], self.column[used], starts), (len(beta), len(Z)))
        return plane_of(Z, coef @ features)


@subroutine
def add_product(
    out: Array, K: Array, column: Array, slots: Array, weights: Array, sums: Array
) -> None:
    """out += weights @ K[slots][:, column], a run of neighbouring columns at a time."""
    start, last = 0, (PADDING, 0)
    for stop in range(1, len(column) + 1):
        if stop < len(column) and (column[stop] == column[stop - 1] + 1) & (
            column[start] != PADDING
        ):
            continue
        run = column[start], stop - start
        if (run[0] != last[0]) | (run[1] != last[1]):  # regression has the same run twice
            for k in range(stop - start):
                sums[k] = 0.0
            add_rows(sums[: (stop - start) * (run[0] != PADDING)], K, slots, weights, run[0])
        for k in range(np.uintp(stop - start)):
            out[np.uintp(start) + k] += sums[k]
        start, last = stop, run


@compiled
def _products(store: Store, columns: Array, steps: Array, out: Array) -> None:
    slots, weights = np.empty(steps.shape[1], np.intp), np.empty(steps.shape[1])
    sums = np.empty(steps.shape[1])
    for p in range(len(steps)):
        count = 0
        for k in range(steps.shape[1]):
            if steps[p, k] != 0:
                slots[count], weights[count] = store.slots[columns[p, k]], steps[p, k]
                count += 1
        add_product(out[p], store.values, columns[p], slots[:count], weights, sums)
