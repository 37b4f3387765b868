"""Kernels that are not one matrix product: the user's own, and RBF on far-flung data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.kernels.gram import BlockGram, Gram
from svmqp.kernels.kernel import Kernel
from svmqp.kernels.wide import squared_lengths
from svmqp.runtime.arrays import EPS, Array, Rows, dense, slices
from svmqp.runtime.team import Team


class PrecomputedGram(BlockGram):
    """X holds kernel values; `rows` are the columns of it that count."""

    place: Array | None = None  # where each row is in X, if not at its own number

    def __init__(self, kernel: Kernel, X: Array) -> None:
        super().__init__(kernel, X)
        self.magnitude = np.sqrt(np.abs(np.diagonal(X), dtype=np.float64))

    @classmethod
    def of_columns(cls, kernel: Kernel, columns: Array) -> "PrecomputedGram":
        """For prediction, which needs only to know the support vectors' columns."""
        gram = cls(kernel, np.empty((0, 0)))
        gram.rows = columns
        return gram

    @classmethod
    def of(cls, gram: Gram, order: Array, team: Team) -> "PrecomputedGram":
        """All of another Gram matrix, computed now and stored in `order`."""
        whole = cls(gram.kernel, gram.take(order).matrix(team))
        whole.magnitude, whole.place = gram.magnitude, np.argsort(order)
        return whole

    def queries(self, X: Array) -> tuple[Array, Array]:
        return X, np.arange(X.shape[0])

    def own(self, rows: Array | slice) -> tuple[Array, Array]:
        return self.X, self._places(rows)

    def _places(self, rows: Array | slice) -> Array:
        return self.rows[rows] if self.place is None else self.place[self.rows[rows]]

    def block(self, queries: tuple[Array, Array], columns: slice = slice(None)) -> Array:
        values, rows = queries
        return np.ascontiguousarray(values[rows[:, None], self._places(columns)], dtype=np.float64)


class FunctionGram(BlockGram):
    """Every block is one call of `function(A, B)`."""

    width = 256

    def __init__(self, kernel: Kernel, X: Rows, function: Callable[[Rows, Rows], Array]) -> None:
        super().__init__(kernel, X)
        self.function = function
        pieces = slices(len(self), 1 if isinstance(function, OfTwoVectors) else 32)
        diagonal = [np.diagonal(self.block(self.own(rows), rows)) for rows in pieces]
        self.magnitude = np.sqrt(np.abs(np.concatenate([*diagonal, []])))

    def queries(self, X: Rows) -> Rows:
        # Integer rows would overflow in the user's arithmetic.
        return X.astype(np.float64, copy=False) if X.ndim == 2 and X.dtype != object else X

    def block(self, queries: Rows, columns: slice = slice(None)) -> Array:
        return evaluate(self.function, queries, self.own(columns))


def evaluate(function: Callable[[Rows, Rows], Array], A: Rows, B: Rows) -> Array:
    K = np.array(dense(function(A, B)), dtype=np.float64, order="C")
    if K.shape != (A.shape[0], B.shape[0]):
        raise ValueError(
            f"kernel returned shape {K.shape} for {A.shape[0]} and {B.shape[0]} rows; it must "
            f"return shape {(A.shape[0], B.shape[0])}."
        )
    if not np.isfinite(K).all():
        raise ValueError(
            "kernel returned NaN or infinity; it must be finite on every pair of rows."
        )
    return K


@dataclass(frozen=True)
class OfTwoVectors:
    """Makes a Gram function from a textbook kernel k(x, z)."""

    function: Callable[[Any, Any], Any]

    def __call__(self, A: Rows, B: Rows) -> Array:
        A, B = dense(A), dense(B)
        K = np.array([[self.function(x, z) for z in B] for x in A], dtype=np.float64)
        return K.reshape(len(A), len(B)) if K.size == len(A) * len(B) else K


def as_gram_function(function: Callable[..., Any], X: Rows) -> Callable[[Rows, Rows], Array]:
    """Find out whether `function` takes two sets of rows or two single rows.

    The right shape proves little: `np.dot(x, z)` on matrices can give it by accident. So the
    sets differ in size from each other and from the number of features, and each value must
    not depend on the other rows in the call.
    """
    a, b = (4, 5) if X.shape[-1] in (2, 3) else (2, 3)
    rows = np.linspace(0, X.shape[0] - 1, a + b).astype(int)
    sample = X[rows].astype(np.float64) if X.ndim == 2 and X.dtype != object else X[rows]
    A, B = sample[:a], sample[a:]
    reasons = []
    for candidate in (function, OfTwoVectors(function)):
        try:
            K = evaluate(candidate, A, B)
            alone = [evaluate(candidate, A[i : i + 1], B[i : i + 1])[0, 0] for i in range(a)]
            slack = 1e-4 * np.abs(K).max()
            if np.abs(np.diagonal(K) - alone).max() > slack:
                raise ValueError("its values depend on which other rows are in the call")
            if np.abs(evaluate(candidate, B, A).T - K).max() > slack:
                raise ValueError("it is not symmetric")
            return candidate
        except Exception as error:  # whatever the wrong kind of argument provokes
            reasons.append(error)
    raise ValueError(
        "kernel must be k(A, B), which returns a matrix of shape (len(A), len(B)), or k(x, z), "
        f"which returns one number. As k(A, B): {reasons[0]} As k(x, z): {reasons[1]}"
    ) from reasons[0]


@dataclass(frozen=True)
class RbfByDifferences:
    """The RBF kernel where ‖x‖² + ‖z‖² − 2 x·z would cancel too many digits."""

    gamma: float

    def __call__(self, A: Rows, B: Rows) -> Array:
        if not sparse.issparse(B):
            from scipy.spatial.distance import cdist

            return np.exp(-self.gamma * cdist(dense(A), B, "sqeuclidean"))
        A, B = sparse.csr_array(A), sparse.csr_array(B)
        lengths = squared_lengths(A)[:, None] + squared_lengths(B)
        distances = lengths - 2 * (A @ B.T).toarray()
        i, j = np.nonzero(self.gamma * (distances - 16 * EPS * lengths) < 50)
        for near in slices(len(i), 2**14):
            distances[i[near], j[near]] = squared_lengths(A[i[near]] - B[j[near]])
        return np.exp(-self.gamma * distances)
