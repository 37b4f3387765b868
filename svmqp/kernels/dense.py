"""Blocks of a dot-product kernel as one matrix product each.

Scaled rows get two more columns, so that the product is already all that the outer function needs:

    (u, shift(u), 1) · (v, 1, shift(v)) = u·v + shift(u) + shift(v)
"""

from typing import Any, Self

import numpy as np

from svmqp import tuning
from svmqp.kernels.functions import DotProductKernel, Linear
from svmqp.kernels.gram import BlockGram
from svmqp.kernels.moments import Moments
from svmqp.runtime.arrays import Array, Rows, dense, row_slices
from svmqp.runtime.team import Team


def most_prepared_bytes(X: Rows) -> int:
    """In float64, with the two more columns, and with each row twice, as a regression has it."""
    return 8 * (X.shape[-1] + 2) * 2 * X.shape[0]


class DenseGram(BlockGram):
    """Keeps the prepared rows if they fit in `room` bytes, and prepares them anew if not."""

    kernel: DotProductKernel

    def __init__(
        self,
        kernel: DotProductKernel,
        X: Rows,
        moments: Moments,
        centred: bool,
        dtype: Any,
        room: float,
        team: Team,
    ) -> None:
        super().__init__(kernel, X)
        self.dtype, self.room, self.moments = dtype, room, moments
        # Centring keeps an offset in the data from using up the digits of the product.
        self.origin = moments.mean if centred else np.zeros(X.shape[1])
        # A feature that is 0 in all our rows adds nothing to a product with them.
        self.features = ((moments.variance > 0) | (moments.mean != self.origin)).nonzero()[0]
        self.shifted = not isinstance(kernel, Linear)
        self.width = len(self.features) + 2 * self.shifted
        self.cost = max(1, self.width)
        self.stored = np.empty((len(self), self.width), dtype) if self._fits(len(self)) else None

        def prepare(rows: slice) -> Array:
            return self._prepare(X[rows], None if self.stored is None else self.stored[rows])[1]

        squares = np.concatenate(
            team.map(prepare, row_slices(*X.shape), X.shape[0] * X.shape[1] * tuning.PASS_COST)
        )
        self.magnitude, self.diagonal = kernel.magnitude(squares), kernel.diagonal(squares)

    def _fits(self, count: int) -> bool:
        return count * self.width * np.dtype(self.dtype).itemsize <= self.room

    def _prepare(self, X: Rows, out: Array | None = None) -> tuple[Array, Array]:
        """The right-hand form (v, 1, shift(v)) of some samples, and each ‖v‖²."""
        if out is None:
            out = np.empty((X.shape[0], self.width), self.dtype)
        v = np.subtract(dense(X), self.origin, dtype=np.float64, order="C")
        if self.shifted:
            v *= self.kernel.scale
        squares, count = np.vecdot(v, v), len(self.features)
        out[:, :count] = v if count == v.shape[1] else v.take(self.features, axis=1)
        if self.shifted:
            out[:, -2], out[:, -1] = 1, self.kernel.shift(squares)
        return out, squares

    def _to_left(self, prepared: Array) -> Array:
        if self.shifted:
            prepared[:, -2] = prepared[:, -1]
            prepared[:, -1] = 1
        return prepared

    def prepared(self, rows: Array | slice) -> Array:
        """Our rows in right-hand form. For the linear kernel these are the centred features."""
        if self.stored is None:
            return self._prepare(self.X[self.rows[rows]])[0]
        return self.stored[rows] if isinstance(rows, slice) else self.stored.take(rows, axis=0)

    def queries(self, X: Rows) -> Array:
        return self._to_left(self._prepare(X)[0])

    def own(self, rows: Array | slice) -> Array:
        prepared = self.prepared(rows)
        return self._to_left(prepared.copy() if isinstance(rows, slice) else prepared)

    def block(self, queries: Array, columns: slice = slice(None)) -> Array:
        return self.kernel.outer(queries @ self.prepared(columns).T, self.maths)

    def _block_into(self, queries: Array, out: Array) -> None:
        if self.stored is None:
            super()._block_into(queries, out)
        elif (
            K := self.kernel.outer(np.matmul(queries, self.stored.T, out=out), self.maths)
        ) is not out:
            out[:] = K

    def query_magnitude(self, queries: Array, K: Array) -> Array:
        u = queries[:, : len(self.features)]
        return self.kernel.magnitude(np.vecdot(u, u))

    def take(self, rows: Array) -> Self:
        part = super().take(rows)
        part.stored = self.prepared(rows) if self._fits(len(rows)) else None
        return part
