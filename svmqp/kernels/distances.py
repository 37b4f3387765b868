"""RBF kernels of several gammas from one matrix of distances."""

import threading
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.kernels.choice import keeps_its_digits
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.functions import RBF
from svmqp.kernels.gram import BlockGram
from svmqp.kernels.loops import NUMPYS, Elementary
from svmqp.kernels.moments import Moments
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team


class _Exponent(RBF):
    """−γ‖x − z‖²"""

    def outer(self, inner: Array, maths: Elementary = NUMPYS) -> Array:
        return inner


class SharedDistances:
    """The exponents of all pairs of rows for one γ, computed once. Any other γ rescales them."""

    def __init__(self, X: Rows, columns: Moments) -> None:
        self.X, self.columns = X, columns
        self._lock = threading.Lock()
        self._made: dict[Any, tuple[DenseGram, Array]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.X, self.columns)

    def gram(self, kernel: Any, dtype: Any, team: Team) -> BlockGram | None:
        """Of an RBF kernel. None if this precision is too coarse for this γ."""
        with self._lock:
            if dtype not in self._made:
                exponent = _Exponent(1 / (self.columns.variance.sum() or 1))
                rows = DenseGram(exponent, self.X, self.columns, True, dtype, np.inf, team)
                self._made[dtype] = rows, rows.matrix(team)
        gram = _Rescaled(kernel, *self._made[dtype])
        return gram if keeps_its_digits(gram) else None


class _Rescaled(BlockGram):
    def __init__(self, kernel: RBF, rows: DenseGram, exponents: Array) -> None:
        super().__init__(kernel, rows.X)
        self.exponents, self.dtype, self.cost = exponents, rows.dtype, tuning.LOOKUP_COST
        self.factor = float(kernel.gamma / rows.kernel.gamma)
        self.magnitude = kernel.magnitude(self.factor * (rows.magnitude**2 - 1))
        self.diagonal, self.error = rows.diagonal, rows.float32_error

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
        return self.maths.exp(inner)
