"""Blocks of the built-in kernels as one matrix product each.

Rows are scaled and get two more columns, so that the product is already the bracket of the
kernel's formula. For the RBF kernel, with u = √(2γ)(x − mean) and v likewise,

    (u, −½‖u‖², 1) · (v, 1, −½‖v‖²) = −½‖u − v‖² = −γ‖x − z‖²

and for the others (u, coef0, 1) · (v, 1, 0) = γ x·z + coef0.
"""

from typing import Any, Self

import numpy as np

from svmqp.kernels.gram import BlockGram
from svmqp.kernels.kernel import Kernel
from svmqp.kernels.moments import Moments
from svmqp.runtime.arrays import Array, Rows, dense, row_slices, slices
from svmqp.runtime.team import Team


class DenseGram(BlockGram):
    """Keeps the prepared rows if they fit in `room` bytes, and prepares them anew if not."""

    def __init__(
        self,
        kernel: Kernel,
        X: Rows,
        moments: Moments,
        centred: bool,
        dtype: Any,
        room: float,
        team: Team,
    ) -> None:
        super().__init__(kernel, X)
        self.dtype, self.room = dtype, room
        # Centring keeps an offset in the data from using up the digits of the product.
        self.origin = moments.mean if centred else np.zeros(X.shape[1])
        # A feature that is 0 in all our rows adds nothing to a product with them.
        self.features = np.flatnonzero((moments.variance > 0) | (moments.mean != self.origin))
        self.typical = (np.abs(moments.mean) + 4 * np.sqrt(moments.variance))[self.features]
        self.width = len(self.features) + (0 if kernel.name == "linear" else 2)
        self.stored = np.empty((len(self), self.width), dtype) if self._fits(len(self)) else None

        def prepare(rows: slice) -> Array:
            return self._prepare(X[rows], None if self.stored is None else self.stored[rows])[1]

        self.magnitude = kernel.magnitude(np.concatenate(team.map(prepare, row_slices(*X.shape))))

    def _fits(self, count: int) -> bool:
        return count * self.width * np.dtype(self.dtype).itemsize <= self.room

    def _prepare(self, X: Rows, out: Array | None = None) -> tuple[Array, Array]:
        """The right-hand form (v, 1, ·) of some samples, and each ‖v‖²."""
        if out is None:
            out = np.empty((X.shape[0], self.width), self.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            v = np.subtract(dense(X), self.origin, dtype=np.float64, order="C")
            v *= self.kernel.scale
            squares = np.vecdot(v, v)
            count = len(self.features)
            out[:, :count] = v if count == v.shape[1] else v.take(self.features, axis=1)
            if self.kernel.name != "linear":
                out[:, -2] = 1
                out[:, -1] = -0.5 * squares if self.kernel.name == "rbf" else 0
        return out, squares

    def _to_left(self, prepared: Array) -> Array:
        if self.kernel.name != "linear":
            prepared[:, -2] = prepared[:, -1] if self.kernel.name == "rbf" else self.kernel.coef0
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
        return self.kernel.finish(queries @ self.prepared(columns).T, self.compiles)

    def take(self, rows: Array) -> Self:
        part = super().take(rows)
        part.stored = self.prepared(rows) if self._fits(len(rows)) else None
        return part

    def combine(self, rows: Array, weights: Array) -> Array:
        """Zᵀβ for the centred features Z of a linear kernel, with β = weights on `rows`."""
        w = np.zeros(self.width)
        for part in row_slices(len(rows), self.width):
            w += weights[part] @ self.prepared(rows[part])
        return w

    def scores(self, w: Array, team: Team) -> Array:
        """Z w."""
        parts = slices(len(self), 2**21 // max(1, self.width))
        return np.concatenate(team.map(lambda rows: self.prepared(rows) @ w, parts))
