"""Blocks of the built-in kernels for very sparse data, such as text."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from svmqp.kernels.gram import BlockGram
from svmqp.kernels.kernel import Kernel
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team


class _Queries(NamedTuple):
    by_feature: Any  # the transposed rows as CSR: what a sparse product walks through
    squares: Array


def squared_lengths(X: Rows) -> Array:
    return np.asarray(X.multiply(X).sum(axis=1)).ravel()


class WideGram(BlockGram):
    def __init__(self, kernel: Kernel, X: Rows, dtype: Any) -> None:
        super().__init__(kernel, X)
        self.dtype = dtype
        # Only features that occur get a column, so that 2³² hashed features cost nothing.
        self.features = np.unique(X.indices)
        self.stored, self.squares = self._prepare(X)
        self.magnitude = kernel.magnitude(self.squares)
        self.width = 64 + 4 * X.nnz // max(1, len(self))

    def _prepare(self, X: Rows) -> tuple[Any, Array]:
        X = sparse.csr_array(X, dtype=np.float64) * self.kernel.scale
        place = np.searchsorted(self.features, X.indices)
        known = np.append(self.features, -1)[place] == X.indices
        starts = np.append(0, np.cumsum(known))[X.indptr]
        with np.errstate(over="ignore"):
            values = X.data[known].astype(self.dtype)
        shape = (X.shape[0], len(self.features))
        return sparse.csr_array((values, place[known], starts), shape), squared_lengths(X)

    def queries(self, X: Rows) -> _Queries:
        prepared, squares = self._prepare(X)
        return _Queries(prepared.T.tocsr(), squares)

    def own(self, rows: Array | slice) -> _Queries:
        return _Queries(self.stored[rows].T.tocsr(), self.squares[rows])

    def block(self, queries: _Queries, columns: slice = slice(None)) -> Array:
        inner = np.ascontiguousarray((self.stored[columns] @ queries.by_feature).toarray().T)
        if self.kernel.name == "rbf":
            inner -= 0.5 * queries.squares[:, None]
            inner -= 0.5 * self.squares[columns]
        elif self.kernel.name != "linear":
            inner += self.kernel.coef0
        return self.kernel.finish(inner, self.compiles)

    def sweep(
        self, rows: Array, weights: Array | None, store: Array, slots: Array, team: Team
    ) -> Array:
        if self.kernel.name == "linear" and weights is not None and not len(slots):
            return self.stored @ (weights @ self.stored[rows])  # X(Xᵀβ)
        return super().sweep(rows, weights, store, slots, team)

    def take(self, rows: Array) -> Self:
        part = super().take(rows)
        part.stored, part.squares = self.stored[rows], self.squares[rows]
        return part
