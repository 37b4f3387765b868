"""RBF kernels of several gammas from one matrix of distances."""

import threading
from typing import Any

import numpy as np

from svmqp.kernels.choice import fits_precision
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.gram import BlockGram
from svmqp.kernels.kernel import Kernel
from svmqp.kernels.moments import Moments
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team


class _Bracket(Kernel):
    """The RBF kernel up to its exponential."""

    def finish(self, inner: Array, compiles: bool) -> Array:
        return inner


class Exponents:
    """−γ₀‖x − z‖² for all pairs of rows, computed once. Any other γ only rescales it."""

    def __init__(self, X: Rows, columns: Moments | None) -> None:
        self.X, self.columns = X, columns
        self.reserved = 0
        self._lock = threading.Lock()
        self._made: tuple[DenseGram, Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.X, self.columns), {"reserved": self.reserved}

    def reserve(self, most_bytes: int) -> int:
        """The bytes that it will take: none where distances are as quickly computed as read."""
        n, d = self.X.shape
        if self.columns is not None and d > 200 and 8 * n**2 <= most_bytes:
            self.reserved = 8 * n**2
        return self.reserved

    def gram(self, kernel: Kernel, dtype: Any, team: Team) -> BlockGram | None:
        if not self.reserved or self.columns is None:
            return None
        with self._lock:
            if self._made is None:
                bracket = _Bracket("rbf", 1 / (self.columns.variance.sum() or 1))
                rows = DenseGram(bracket, self.X, self.columns, True, dtype, np.inf, team)
                self._made = rows, rows.matrix(team)
        gram = _Rescaled(kernel, *self._made)
        return gram if fits_precision(gram) else None


class _Rescaled(BlockGram):
    width = 130  # reading scattered entries costs about this

    def __init__(self, kernel: Kernel, rows: DenseGram, exponents: Array) -> None:
        super().__init__(kernel, rows.X)
        self.exponents, self.dtype = exponents, rows.dtype
        self.factor = float(kernel.gamma / rows.kernel.gamma)
        self.magnitude = kernel.magnitude(self.factor * (rows.magnitude**2 - 1))
        self.error = rows.float32_error

    @property
    def float32_error(self) -> float:
        return self.error

    def queries(self, X: Rows) -> Any:
        raise NotImplementedError("only the training rows have stored distances")

    def own(self, rows: Array | slice) -> Array:
        return self.rows[rows]

    def block(self, queries: Array, columns: slice = slice(None)) -> Array:
        wanted = self.rows[columns]
        inner = np.empty((len(queries), len(wanted)), self.dtype)
        for row, out in zip(queries, inner, strict=True):
            self.exponents[row].take(wanted, out=out, mode="clip")
        inner *= self.factor
        return self.kernel.finish(inner, self.compiles)
