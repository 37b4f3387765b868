"""The Gram matrix K[i, j] = k(xᵢ, xⱼ), of which parts are computed on request."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np

from svmqp import tuning
from svmqp.kernels.functions import Kernel
from svmqp.kernels.loops import COMPILED, Elementary, add_rows
from svmqp.runtime.arrays import EPS32, Array, Rows, shallow_copy, slices
from svmqp.runtime.team import Team


class Gram(ABC):
    """Its own row i is X[rows[i]]."""

    dtype: Any = np.float64
    diagonal: Array
    magnitude: Array  # m, such that K[i, j] is computed to about eps·m[i]·m[j]
    cost = 1  # of one value, before its outer function
    lazy_rows = 0  # up to this size, a block's rows are best computed one by one, on demand

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self.kernel, self.X = kernel, X
        self.rows = np.arange(X.shape[0])
        self.maths: Elementary = COMPILED

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def value_cost(self) -> float:
        """Of one value in all. BLAS does half as much in float64."""
        return (self.cost + tuning.OUTER_COST / 2) * np.dtype(self.dtype).itemsize / 4

    @property
    def terms(self) -> int:
        """At most so many are added up for one value."""
        return self.cost

    @property
    def worth_caching(self) -> bool:
        return self.dtype == np.float64 or self.cost > tuning.CACHING_COST

    @property
    def float32_error(self) -> float:
        """Times ‖weights·magnitudes‖₂, a bound on the error of a sum of float32 kernel values:
        independent errors add as squares, in that sum and in the long products alike."""
        return EPS32 / 2 * max(16, self.terms**0.5)

    def take(self, rows: Array) -> Self:
        """The Gram matrix of some of our rows."""
        part = shallow_copy(self)
        part.rows = self.rows[rows]
        part.magnitude, part.diagonal = self.magnitude[rows], self.diagonal[rows]
        return part

    @abstractmethod
    def sweep(
        self, rows: Array, weights: Array | None, store: Array, slots: Array, team: Team
    ) -> Array:
        """Return weights @ K[rows], and write the first few of those rows to store[slots]."""

    @abstractmethod
    def sweep_samples(
        self, X: Rows, weights: Array, store: Array, slots: Array, team: Team
    ) -> Array:
        """The same for the rows that new samples would add to K."""

    def write_rows(self, rows: Array, out: Array, team: Team) -> None:
        """out[:] = K[rows]"""
        self.sweep(rows, None, out, np.arange(len(rows)), team)

    def matrix(self, team: Team, out: Array | None = None) -> Array:
        """All of K, possibly in `out`."""
        K = np.empty((len(self), len(self)), self.dtype) if out is None else out
        self.write_rows(np.arange(len(self)), K, team)
        return K


class BlockGram(Gram):
    """Computes rectangular blocks. Samples first become *queries*, the form that `block` takes."""

    @abstractmethod
    def queries(self, X: Rows) -> Any:
        """New samples as queries."""

    @abstractmethod
    def block(self, queries: Any, columns: slice = slice(None)) -> Array:
        """The kernel between the queries and some of our rows, as a new C-ordered array."""

    def own(self, rows: Array | slice) -> Any:
        """Some of our own rows as queries."""
        return self.queries(self.X[self.rows[rows]])

    def query_magnitude(self, queries: Any, K: Array) -> Array:
        """The m of each query, given its block. By default, just enough to bound those values."""
        return np.abs(K).max(axis=1, initial=0) / (self.magnitude.min(initial=np.inf) or 1.0)

    def tile_shape(self, queries: int) -> tuple[int, int]:
        """Rows and columns of one task."""
        larger = 4 if self.cost > tuning.DEAR_COST else 1
        values = larger * tuning.TILE_BYTES // np.dtype(self.dtype).itemsize
        height, (least, most) = max(1, min(queries, larger * tuning.TILE_ROWS)), tuning.TILE_COLUMNS
        return height, max(least, min(values // height, tuning.TILE_FEATURES // self.cost, most))

    def sweep(
        self, rows: Array, weights: Array | None, store: Array, slots: Array, team: Team
    ) -> Array:
        return self._sweep(self.own, rows, weights, store, slots, team)

    def sweep_samples(
        self, X: Rows, weights: Array, store: Array, slots: Array, team: Team
    ) -> Array:
        every = np.arange(X.shape[0])
        return self._sweep(lambda rows: self.queries(X[rows]), every, weights, store, slots, team)

    def _sweep(
        self, as_queries: Any, rows: Array, weights: Any, store: Array, slots: Array, team: Team
    ) -> Array:
        product = np.zeros(len(self))

        def tile(part: slice, queries: Any, columns: slice) -> None:
            K = self.block(queries, columns)
            store[slots[part], columns] = K[: len(slots[part])]
            if weights is not None and K.dtype == np.float64:
                product[columns] += weights[part] @ K
            elif weights is not None:
                add_rows(product[columns], K, np.arange(len(K)), weights[part], 0)

        height, width = self.tile_shape(len(rows))
        share = team.share(len(self), height * (self.cost + tuning.OUTER_COST))
        width = min(width, max(2 * tuning.TILE_ROWS, share))
        for part in slices(len(rows), height):
            team.map(partial(tile, part, as_queries(rows[part])), slices(len(self), width))
        return product

    def write_rows(self, rows: Array, out: Array, team: Team) -> None:
        cost = len(self) * self.value_cost
        step = min(team.share(len(rows), cost), self.tile_shape(len(rows))[0])
        parts = slices(len(rows), step)

        def write(part: slice) -> None:
            self._block_into(self.own(rows[part]), out[part])

        team.map(write, parts, len(rows) * cost)

    def _block_into(self, queries: Any, out: Array) -> None:
        out[:] = self.block(queries)

    def matrix(self, team: Team, out: Array | None = None) -> Array:
        n = len(self)
        K = np.empty((n, n), self.dtype) if out is None else out
        if n <= 2 * tuning.TILE_ROWS or self.cost * K.itemsize / 4 < tuning.MIRROR_COST:
            self.write_rows(np.arange(n), K, team)
            return K

        def fill(rows: slice) -> None:
            K[rows, : rows.stop] = strip = self.block(self.own(rows), slice(rows.stop))
            K[: rows.start, rows] = strip[:, : rows.start].T

        strips = slices(n, min(tuning.TILE_ROWS, n // 4))[::-1]
        team.map(fill, strips, n * n * self.value_cost / 2)
        return K
