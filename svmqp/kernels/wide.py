"""Blocks of a dot-product kernel for very sparse data, such as text."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.functions import DotProductKernel, Linear
from svmqp.kernels.gram import BlockGram
from svmqp.runtime.arrays import Array, Rows, squared_lengths, take_columns
from svmqp.runtime.team import Team


class _Queries(NamedTuple):
    by_feature: Any  # the transposed rows as CSR: what a sparse product walks through
    squares: Array


class WideGram(BlockGram):
    kernel: DotProductKernel

    def __init__(self, kernel: DotProductKernel, X: Rows, dtype: Any) -> None:
        super().__init__(kernel, X)
        self.dtype = dtype
        # Only features that occur get a column, so that 2³² hashed features cost nothing.
        self.features = np.unique(X.indices)
        self.stored, self.squares = self._prepare(X)
        self.magnitude = kernel.magnitude(self.squares)
        self.diagonal = kernel.diagonal(self.squares)
        self.cost = tuning.OUTER_COST + tuning.SPARSE_COST * X.nnz // max(1, len(self))

    @property
    def worth_caching(self) -> bool:
        return not isinstance(self.kernel, Linear)

    def _prepare(self, X: Rows) -> tuple[Any, Array]:
        X = sparse.csr_array(X, dtype=np.float64) * self.kernel.scale
        return take_columns(X, self.features).astype(self.dtype, copy=False), squared_lengths(X)

    def queries(self, X: Rows) -> _Queries:
        prepared, squares = self._prepare(X)
        return _Queries(prepared.T.tocsr(), squares)

    def own(self, rows: Array | slice) -> _Queries:
        return _Queries(self.stored[rows].T.tocsr(), self.squares[rows])

    def block(self, queries: _Queries, columns: slice = slice(None)) -> Array:
        inner = np.ascontiguousarray((self.stored[columns] @ queries.by_feature).toarray().T)
        inner += self.kernel.shift(queries.squares)[:, None]
        inner += self.kernel.shift(self.squares[columns])
        return self.kernel.outer(inner, self.maths)

    def query_magnitude(self, queries: _Queries, K: Array) -> Array:
        return self.kernel.magnitude(queries.squares)

    def sweep(
        self, rows: Array, weights: Array | None, store: Array, slots: Array, team: Team
    ) -> Array:
        if isinstance(self.kernel, Linear) and weights is not None and not len(slots):
            return self.stored @ (weights @ self.stored[rows])  # X(Xᵀβ)
        return super().sweep(rows, weights, store, slots, team)

    def take(self, rows: Array) -> Self:
        part = super().take(rows)
        part.stored, part.squares = self.stored[rows], self.squares[rows]
        return part
