"""The decision functions f(x) = Σ coefᵢ k(xᵢ, x) + intercept, for all class pairs at once."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.kernels.choice import make_gram
from svmqp.kernels.custom import PrecomputedGram
from svmqp.kernels.gram import Gram
from svmqp.kernels.kernel import Kernel
from svmqp.kernels.loops import add_dots
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import Array, Rows, dense, row_slices, slices
from svmqp.runtime.team import Team


@dataclass(frozen=True)
class Model:
    """The layout is libsvm's. Support vectors are sorted by class, and the column of `coef` for
    one of class c has its coefficients against the other classes in order, skipping c.

    With two classes or none there is one function, and positive means the second class. With
    more, positive means the first class of the pair.
    """

    kernel: Kernel
    support: Array  # the training rows that are support vectors
    vectors: Rows  # those rows; none for a precomputed kernel
    counts: Array  # support vectors in each class
    coef: Array
    intercept: Array
    w: Rows | None = None  # of a linear kernel, one row for each function
    precision: str = "float64"  # of kernel values in prediction
    sigmoids: Array | None = None  # of each function: P(positive) = expit(slope·f + offset)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def decisions(self, X: Rows, team: Team) -> Array:
        """One column for each function."""
        if self.w is not None:
            w = self._w_by_feature
            parts = slices(X.shape[0], 2**14) if sparse.issparse(X) else row_slices(*X.shape)
            return np.vstack(team.map(lambda rows: dense(X[rows] @ w), parts)) + self.intercept
        if not len(self.support):
            return np.tile(self.intercept, (X.shape[0], 1))
        values = self._expand(self._gram, X, team)
        if self._gram.dtype == np.float32:
            # No sign may depend on rounding, or on which other rows are in the batch.
            doubtful = np.flatnonzero(~(np.abs(values) > self.float32_error).all(axis=1))
            if len(doubtful):
                values[doubtful] = self._expand(self._exact_gram, X[doubtful], team)
        return values

    @cached_property
    def float32_error(self) -> Array:
        """A bound on the error of each function with a float32 RBF kernel.

        A kernel value is off by about 2⁻²⁴·magnitude², and independent errors add as squares.
        """
        terms = np.square(self.coef * self._gram.magnitude**2)
        by_class = np.array([terms[:, rows].sum(axis=1) for rows in self._classes])
        error = 16 * np.sqrt(self._sum_pairs(by_class[None])[0])
        if len(self.coef) > 1:  # these sums run in float32 too
            by_class = np.array([np.abs(self.coef[:, rows]).sum(axis=1) for rows in self._classes])
            error += 2 * self._sum_pairs(by_class[None])[0]
        return 2.0**-24 * error

    def _expand(self, gram: Gram, X: Rows, team: Team) -> Array:
        height, width = gram.tile_shape(X.shape[0])
        coef = self._coef_by_vector(gram.dtype)

        def of_rows(rows: slice) -> Array:
            queries = gram.queries(X[rows])
            sums = np.zeros((rows.stop - rows.start, len(self._classes), len(self.coef)))
            for c, members in enumerate(self._classes):
                for part in slices(members.stop, width, members.start):
                    team.check()
                    K = gram.block(queries, part)
                    if len(self.coef) == 1 and K.dtype == np.float32:
                        add_dots(sums[:, 0, 0], K, self.coef[0, part])
                    else:
                        sums[:, c] += K @ coef[part]
            return self._sum_pairs(sums)

        return np.vstack(team.map(of_rows, slices(X.shape[0], height))) + self.intercept

    def _sum_pairs(self, sums: Array) -> Array:
        """From sums[row, class, opponent] to the two classes' total for each pair."""
        if len(self.coef) == 1:
            return sums[:, 0]
        first, second = class_pairs(len(self.counts))
        return sums[:, first, second - 1] + sums[:, second, first]

    @cached_property
    def _classes(self) -> list[slice]:
        if len(self.coef) == 1:
            return [slice(0, len(self.support))]
        ends = np.cumsum([0, *self.counts]).tolist()
        return [slice(a, b) for a, b in pairwise(ends)]

    def _coef_by_vector(self, dtype: Any) -> Array:
        return self._coef32 if dtype == np.float32 else self.coef.T

    @cached_property
    def _coef32(self) -> Array:
        return np.ascontiguousarray(self.coef.T, dtype=np.float32)

    @cached_property
    def _w_by_feature(self) -> Rows:
        assert self.w is not None
        return self.w.T.tocsr() if sparse.issparse(self.w) else self.w.T

    @cached_property
    def _exact_gram(self) -> Gram:
        if self.kernel.name == "precomputed":
            return PrecomputedGram.of_columns(self.kernel, self.support)
        return make_gram(self.kernel, self.vectors, Team())

    @cached_property
    def _gram(self) -> Gram:
        if self.precision == "float64":
            return self._exact_gram
        return make_gram(self.kernel, self.vectors, Team(), dtype=np.float32)

    def pair_coef(self) -> Any:
        """The coefficients as a sparse matrix with one row for each function."""
        if len(self.coef) == 1:
            return sparse.csr_array(self.coef)
        classes = len(self.counts)
        pair_of = np.zeros((classes, classes), np.intp)
        pair_of[class_pairs(classes)] = np.arange(len(self.intercept))
        slot, vector = np.nonzero(self.coef)
        own = np.repeat(np.arange(classes), self.counts)[vector]
        pair = (pair_of + pair_of.T)[own, slot + (slot >= own)]
        shape = (len(self.intercept), len(self.support))
        return sparse.csr_array((self.coef[slot, vector], (pair, vector)), shape)
