"""The kernel functions k(x, z), one class each.

A new kernel needs its `pairwise` and an entry in `KERNELS`. One that is a function of a dot
product states its parts instead, and is then computed by matrix products. `outer` and `terms` also
get the arrays of a GPU, so they use only operators and `maths`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.loops import NUMPYS, Elementary, chi2_distances, city_block_distances
from svmqp.runtime.arrays import (
    EPS,
    TINY,
    Array,
    Rows,
    dense,
    row_slices,
    slices,
    squared_lengths,
    take_columns,
)
from svmqp.runtime.device import call


@dataclass(frozen=True)
class Kernel(ABC):
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0

    name: ClassVar[str]
    has_gamma: ClassVar[bool] = True
    radial: ClassVar[bool] = False  # whether it is exp(−γ·distance): 1 at z = x, and 0 far away

    @property
    def definite(self) -> bool:
        """Whether every matrix of this kernel is known to be positive semi-definite."""
        return True

    @abstractmethod
    def pairwise(self, A: Rows, B: Rows) -> Array:
        """k(x, z) for each row x of A and z of B, which are both dense or both sparse."""

    def check(self, X: Rows) -> None:  # noqa: B027  (most kernels take any rows)
        """Raise a ValueError if the kernel is not defined on these rows."""


class DotProductKernel(Kernel):
    """k(x, z) = outer(u·v + shift(u) + shift(v)), where u = scale·x and v = scale·z."""

    @property
    def scale(self) -> float:
        return self.gamma**0.5

    def shift(self, squares: Array) -> Array:
        """Of rows with these ‖u‖²."""
        return np.full(len(squares), self.coef0 / 2)

    @abstractmethod
    def outer(self, inner: Array, maths: Elementary = NUMPYS) -> Array:
        """It may overwrite `inner`."""

    def magnitude(self, squares: Array) -> Array:
        """m such that K[i, j] is at most m[i]·m[j], and is computed to about eps·m[i]·m[j]."""
        return np.sqrt(squares + abs(self.coef0))

    def diagonal(self, squares: Array) -> Array:
        return self.outer(squares + 2 * self.shift(squares))

    def pairwise(self, A: Rows, B: Rows) -> Array:
        return self.outer(self.scale**2 * dot_products(A, B) + self.coef0)


def dot_products(A: Rows, B: Rows) -> Array:
    """A Bᵀ, each sum in one fixed order. BLAS is faster, but its order varies with the shapes."""
    if sparse.issparse(B):
        features = np.unique(A.indices)
        return (take_columns(B, features) @ take_columns(A, features).T).toarray().T
    return np.array([np.multiply(B, x, order="C").sum(axis=1) for x in A])


class Linear(DotProductKernel):
    """x·z"""

    name, has_gamma, scale = "linear", False, 1.0

    def shift(self, squares: Array) -> Array:
        return np.zeros(len(squares))

    def outer(self, inner: Array, maths: Elementary = NUMPYS) -> Array:
        return inner

    def magnitude(self, squares: Array) -> Array:
        return np.sqrt(squares)

    def pairwise(self, A: Rows, B: Rows) -> Array:
        return dot_products(A, B)


class Polynomial(DotProductKernel):
    """(γ x·z + coef0)^degree"""

    name = "poly"

    @property
    def definite(self) -> bool:
        return self.coef0 >= 0

    def outer(self, inner: Array, maths: Elementary = NUMPYS) -> Array:
        # By repeated squaring: NumPy's general power is ten times slower.
        power = inner if self.degree else inner**0
        for bit in bin(self.degree)[3:]:
            if power is inner:
                power = inner * inner
            else:
                power *= power
            if bit == "1":
                power *= inner
        return power

    def magnitude(self, squares: Array) -> Array:
        return (squares + abs(self.coef0)) ** (self.degree / 2)


class Sigmoid(DotProductKernel):
    """tanh(γ x·z + coef0)"""

    name, definite = "sigmoid", False

    def outer(self, inner: Array, maths: Elementary = NUMPYS) -> Array:
        return maths.tanh(inner)


class RBF(DotProductKernel):
    """exp(−γ‖x − z‖²). With u = √(2γ)·x, the exponent is u·v − ½‖u‖² − ½‖v‖²."""

    name, radial = "rbf", True
    NEGLIGIBLE = 50  # an exponent that makes the value as good as 0

    @property
    def scale(self) -> float:
        return (2 * self.gamma) ** 0.5

    def shift(self, squares: Array) -> Array:
        return -0.5 * squares

    def outer(self, inner: Array, maths: Elementary = NUMPYS) -> Array:
        return maths.exp(inner)

    def magnitude(self, squares: Array) -> Array:
        return np.sqrt(1 + squares)  # the exponent is a difference of terms this large

    def diagonal(self, squares: Array) -> Array:
        return np.ones(len(squares))

    def pairwise(self, A: Rows, B: Rows) -> Array:
        """From the differences, which keep the digits that far-flung data lose in a product."""
        if not sparse.issparse(B):
            from scipy.spatial.distance import cdist

            return np.exp(-self.gamma * cdist(A, B, "sqeuclidean"))
        lengths = squared_lengths(A)[:, None] + squared_lengths(B)
        distances = lengths - 2 * dot_products(A, B)
        i, j = np.nonzero(self.gamma * (distances - 16 * EPS * lengths) < self.NEGLIGIBLE)
        for near in slices(len(i), tuning.CACHE_VALUES):
            distances[i[near], j[near]] = squared_lengths(A[i[near]] - B[j[near]])
        return np.exp(-self.gamma * distances)


class DistanceKernel(Kernel):
    """exp(−γ Σ d(xᵢ, zᵢ)), for a distance d between two numbers with d(0, z) = |z|."""

    radial = True
    dense_distances: ClassVar[Callable[[Array, Array], Array]]

    def pairwise(self, A: Rows, B: Rows, maths: Elementary = NUMPYS) -> Array:
        few = maths is NUMPYS and A.shape[0] < tuning.UNCOMPILED_ROWS
        exponents = self.distances(A, B, plainly=few)
        exponents *= -self.gamma
        return maths.exp(exponents)

    @abstractmethod
    def terms(self, x: Array, Z: Array) -> Array:
        """d(xᵢ, zᵢ) for each row z of Z."""

    def distances(self, A: Rows, B: Rows, plainly: bool = False) -> Array:
        """`plainly` is several times slower, and compiles nothing."""
        if plainly and not sparse.issparse(B):
            out = np.empty((len(A), len(B)))
            for rows in row_slices(*B.shape):
                Z = np.ascontiguousarray(B[rows], float)
                out[:, rows] = [self.terms(x, Z).sum(axis=1) for x in A]
            return out
        if not sparse.issparse(B):
            return type(self).dense_distances(*(np.require(M, float, ["C", "W"]) for M in (A, B)))
        # A few sparse rows are dense on their own features. On the others, z adds just |z|.
        parts, lengths = [], np.ravel(abs(B).sum(axis=1))
        for rows in slices(A.shape[0], tuning.SPARSE_QUERY_ROWS):
            features = np.unique(A[rows].indices)
            x, z = (dense(take_columns(M, features)) for M in (A[rows], B))
            others = np.maximum(lengths - np.abs(z).sum(axis=1), 0)
            parts.append(self.distances(x, z, plainly) + others)
        return np.vstack(parts)


class Laplacian(DistanceKernel):
    """exp(−γ Σ |xᵢ − zᵢ|)"""

    name, dense_distances = "laplacian", city_block_distances

    def terms(self, x: Array, Z: Array) -> Array:
        return abs(x - Z)


class Chi2(DistanceKernel):
    """exp(−γ Σ (xᵢ − zᵢ)² / (xᵢ + zᵢ)), for histograms."""

    name, dense_distances = "chi2", chi2_distances

    def terms(self, x: Array, Z: Array) -> Array:
        difference = x - Z
        return difference * (difference / (x + Z + TINY))

    def check(self, X: Rows) -> None:
        if (smallest := (X.data if sparse.issparse(X) else X).min(initial=0)) < 0:
            raise ValueError(
                f'Negative values in data: kernel="chi2" is for counts and histograms, but X has '
                f"{smallest:g}. Scale the features to [0, 1], or use another kernel."
            )


class Precomputed(Kernel):
    """A sample is a row of kernel values already, with a column for each training row."""

    name, has_gamma, definite = "precomputed", False, False

    def pairwise(self, A: Array, B: Array) -> Array:
        """B holds the numbers of training rows."""
        return A.take(B, axis=1).astype(np.float64, copy=False)


@dataclass(frozen=True)
class UserKernel(Kernel):
    """function(A, B), the matrix between two sets of samples of any kind."""

    function: Any = field(kw_only=True)

    name, has_gamma, definite = "callable", False, False

    def pairwise(self, A: Rows, B: Rows) -> Array:
        K = np.array(dense(call(self.function, A, B)), dtype=np.float64, order="C")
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


KERNELS: dict[str, type[Kernel]] = {
    kind.name: kind for kind in (Linear, Polynomial, RBF, Sigmoid, Laplacian, Chi2, Precomputed)
}
