"""Gram matrices that are no matrix product: their blocks come from the kernel, or from the user."""

from typing import Self

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.functions import DistanceKernel, Kernel, Precomputed, UserKernel
from svmqp.kernels.given import OfTwoVectors
from svmqp.kernels.gram import BlockGram
from svmqp.kernels.moments import is_wide
from svmqp.runtime.arrays import Array, Rows, as_float, dense, slices


class RadialGram(BlockGram):
    """A kernel exp(−γ·distance) of ours, by its definition."""

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        super().__init__(kernel, X)
        self.diagonal = self.magnitude = np.ones(len(self))
        self.wide = is_wide(X)
        entries = tuning.SPARSE_QUERY_ROWS * X.nnz // len(self) if self.wide else X.shape[1]
        self.cost = 1 + tuning.DIFFERENCE_COST * entries

    def queries(self, X: Rows) -> Rows:
        return sparse.csr_array(X, dtype=np.float64) if self.wide else as_float(dense(X))

    def block(self, queries: Rows, columns: slice = slice(None)) -> Array:
        if isinstance(self.kernel, DistanceKernel):
            return self.kernel.pairwise(queries, self.own(columns), self.maths)
        return self.kernel.pairwise(queries, self.own(columns))


class UserGram(BlockGram):
    """Every block is one call of the user's function."""

    def __init__(self, kernel: UserKernel, X: Rows) -> None:
        super().__init__(kernel, X)
        self.cost = tuning.FUNCTION_COST
        step = 1 if isinstance(kernel.function, OfTwoVectors) else tuning.DIAGONAL_ROWS
        parts = [np.diagonal(self.block(self.own(rows), rows)) for rows in slices(len(self), step)]
        self.diagonal = np.concatenate([*parts, []])
        self.magnitude = np.sqrt(np.abs(self.diagonal))

    def queries(self, X: Rows) -> Rows:
        return as_float(X)  # integer rows would overflow in the user's arithmetic

    def block(self, queries: Rows, columns: slice = slice(None)) -> Array:
        return self.kernel.pairwise(queries, self.own(columns))


class PrecomputedGram(BlockGram):
    """X holds the kernel values, and `rows` are also the columns of it that count."""

    def __init__(self, X: Array) -> None:
        super().__init__(Precomputed(), X)
        self.diagonal = np.diagonal(X).astype(np.float64)
        self.magnitude = np.sqrt(np.abs(self.diagonal))

    @classmethod
    def of_columns(cls, columns: Array) -> Self:
        """For prediction, which needs only to know the support vectors' columns."""
        gram = cls(np.empty((0, 0)))
        gram.rows, gram.magnitude = columns, np.ones(len(columns))
        return gram

    def queries(self, X: Array) -> tuple[Array, Array]:
        return X, np.arange(X.shape[0])

    def own(self, rows: Array | slice) -> tuple[Array, Array]:
        return self.X, self.rows[rows]

    def block(self, queries: tuple[Array, Array], columns: slice = slice(None)) -> Array:
        (values, rows), wanted = queries, self.rows[columns]
        if tuning.GATHER_SHARE * values.shape[1] <= len(wanted):
            return self.kernel.pairwise(values[rows], wanted)
        return np.ascontiguousarray(values[rows[:, None], wanted], dtype=np.float64)
