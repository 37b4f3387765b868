"""A kernel matrix that is never built whole: blocks of it are computed on request."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from svmqp.kernels.kernel import Kernel
from svmqp.runtime.arrays import Array, Rows, slices
from svmqp.runtime.team import Team

TILE = 2**18  # kernel values in one task: about what a core's cache holds


class Gram(ABC):
    """K[i, j] = k(X[rows[i]], X[rows[j]]), and the kernel between other samples and those.

    Samples first become *queries*, the form in which `block` multiplies them.
    """

    dtype: Any = np.float64
    magnitude: Array  # see Kernel.magnitude
    width = 1  # about how many multiplications one kernel value costs

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self.kernel, self.X = kernel, X
        self.rows = np.arange(X.shape[0])

    def __len__(self) -> int:
        return len(self.rows)

    @abstractmethod
    def queries(self, X: Rows) -> Any:
        """New samples as queries."""

    @abstractmethod
    def block(self, queries: Any, columns: slice = slice(None)) -> Array:
        """The kernel between the queries and some of our rows, as a new C-ordered array."""

    def own(self, rows: Array | slice) -> Any:
        """Some of our own rows as queries."""
        return self.queries(self.X[self.rows[rows]])

    def take(self, rows: Array) -> Self:
        """The Gram matrix of some of our rows."""
        part = copy.copy(self)
        part.rows, part.magnitude = self.rows[rows], self.magnitude[rows]
        return part

    def tile_shape(self, queries: int) -> tuple[int, int]:
        """Rows and columns of one task. With many features, BLAS wants larger tiles."""
        values = TILE * (4 if self.width > 256 else 1)
        height = max(1, min(queries, values // 1024))
        return height, max(64, min(values // height, 2**24 // self.width, 8192))

    def matrix(self, team: Team) -> Array:
        """All of K."""
        if len(self) ** 2 * (self.width + 32) < 2**24:
            return self.block(self.own(slice(None)))
        K = np.empty((len(self), len(self)), self.dtype)

        def fill(rows: slice) -> None:
            K[rows, : rows.stop] = strip = self.block(self.own(rows), slice(rows.stop))
            K[: rows.start, rows] = strip[:, : rows.start].T

        team.map(fill, slices(len(self), 128)[::-1])
        return K
