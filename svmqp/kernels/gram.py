"""A kernel matrix that is never built whole: parts of it are computed on request."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np

from svmqp.kernels.kernel import Kernel
from svmqp.kernels.loops import add_rows
from svmqp.runtime.arrays import Array, Rows, shallow_copy, slices
from svmqp.runtime.team import Team

TILE_BYTES = 2**19  # of kernel values in one task: half of what a core's cache holds
NO_SLOTS = np.empty(0, np.intp)


class Gram(ABC):
    """K[i, j] = k(X[rows[i]], X[rows[j]])."""

    dtype: Any = np.float64
    magnitude: Array  # see Kernel.magnitude
    width = 1  # what one kernel value costs, in multiplications by BLAS
    compiles = True  # whether the job repays loading compiled code that it could do without
    lazy_rows = 0  # up to this size, a block's rows are best computed one by one, on demand

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self.kernel, self.X = kernel, X
        self.rows = np.arange(X.shape[0])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def worth_caching(self) -> bool:
        """A linear kernel needs no rows, and a cheap value is faster computed than stored."""
        return self.kernel.name != "linear" and (self.dtype == np.float64 or self.width > 64)

    @property
    def float32_error(self) -> float:
        """Times ‖weights·magnitudes‖₂, a bound on the error of a sum of float32 kernel values:
        independent errors add as squares, in that sum and in the long products alike."""
        return 2.0**-24 * max(16, self.width**0.5)

    def take(self, rows: Array) -> Self:
        """The Gram matrix of some of our rows."""
        part = shallow_copy(self)
        part.rows, part.magnitude = self.rows[rows], self.magnitude[rows]
        return part

    @abstractmethod
    def sweep(
        self, rows: Array, weights: Array | None, store: Array, slots: Array, team: Team
    ) -> Array:
        """Return weights @ K[rows], and write the first few of those rows to store[slots]."""

    def matrix(self, team: Team, out: Array | None = None) -> Array:
        """All of K, possibly in `out`."""
        K = np.empty((len(self), len(self)), self.dtype) if out is None else out
        every = np.arange(len(self))
        self.sweep(every, None, K, every, team)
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

    def tile_shape(self, queries: int) -> tuple[int, int]:
        """Rows and columns of one task. With many features, BLAS wants larger tiles."""
        values = (TILE_BYTES if self.width <= 128 else 4 * TILE_BYTES) // np.dtype(
            self.dtype
        ).itemsize
        height = max(1, min(queries, 128 if self.width <= 128 else 512))
        return height, max(64, min(values // height, 2**22 // self.width, 4096))

    def sweep(
        self, rows: Array, weights: Array | None, store: Array, slots: Array, team: Team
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
        width = min(width, max(256, team.share(len(self), height * (self.width + 64))))
        for part in slices(len(rows), height):
            team.map(partial(tile, part, self.own(rows[part])), slices(len(self), width))
        return product

    def matrix(self, team: Team, out: Array | None = None) -> Array:
        if len(self) ** 2 * (self.width + 64) < 2**25:
            return self.block(self.own(slice(None)))
        if self.width < 128:  # copying the mirror image would cost more than computing it
            return super().matrix(team, out)
        K = np.empty((len(self), len(self)), self.dtype) if out is None else out

        def fill(rows: slice) -> None:
            K[rows, : rows.stop] = strip = self.block(self.own(rows), slice(rows.stop))
            K[: rows.start, rows] = strip[:, : rows.start].T

        team.map(fill, slices(len(self), 128)[::-1])
        return K
