"""The decision functions f(x) = Σ coefᵢ k(xᵢ, x) + intercept, for all class pairs at once."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.kernels.choice import make_gram
from svmqp.kernels.custom import PrecomputedGram
from svmqp.kernels.gram import BlockGram, Gram
from svmqp.kernels.kernel import Kernel
from svmqp.kernels.loops import add_dots
from svmqp.kernels.panel_loops import Mixing
from svmqp.kernels.panels import PanelGram, mixing_of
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
        if self._gram.dtype == np.float64:
            return self._expand(self._exact_gram, X, team)
        parts = slices(X.shape[0], min(2**16, 2**22 // len(self.intercept)))
        return np.vstack([self._in_float32(X[rows], team) for rows in parts])

    def _in_float32(self, X: Rows, team: Team) -> Array:
        gram, error = self._gram, self._float32_error
        if isinstance(gram, PanelGram):
            values, magnitude = gram.expand(X, self._mixing, team)
            values += self.intercept
            if self.kernel.name != "rbf":  # far from the support vectors an RBF fades instead
                error = error * magnitude[:, None]
        else:
            assert isinstance(gram, BlockGram)
            values = self._expand(gram, X, team)
        # No sign may depend on rounding, or on which other rows are in the batch.
        doubtful = np.flatnonzero(~(np.abs(values) > error).all(axis=1))
        if len(doubtful):
            values[doubtful] = self._expand(self._exact_gram, X[doubtful], team)
        return values

    @cached_property
    def _float32_error(self) -> Array:
        """A bound for each function. Independent errors in the terms add up as squares."""
        size = self._gram.magnitude ** (2 if self.kernel.name == "rbf" else 1)
        coef = abs(self.pair_coef())
        error = 16 * np.sqrt(coef.power(2) @ size**2)
        if len(self.coef) > 1 and not isinstance(self._gram, PanelGram):
            error += 2 * coef.sum(axis=1)  # BLAS sums them in float32 too
        return 2.0**-24 * error

    @cached_property
    def _mixing(self) -> Mixing:
        return mixing_of(self.pair_coef())

    def _expand(self, gram: BlockGram, X: Rows, team: Team) -> Array:
        n = X.shape[0]
        height = min(
            max(64, team.share(n, len(gram) * (gram.width + 64))), 2**20 // len(self.intercept)
        )
        height, width = gram.tile_shape(min(n, height))
        coef = self._coef_by_vector(gram.dtype)

        def of_rows(rows: slice) -> Array:
            queries = gram.queries(X[rows])
            sums = np.zeros((rows.stop - rows.start, len(self._classes), len(self.coef)))
            for part in slices(len(gram), width):
                team.check()
                K = gram.block(queries, part)
                if len(self.coef) == 1 and K.dtype == np.float32:
                    add_dots(sums[:, 0, 0], K, self.coef[0, part])
                    continue
                for c, members in enumerate(self._classes):
                    start, stop = max(members.start, part.start), min(members.stop, part.stop)
                    if start < stop:
                        sums[:, c] += (
                            K[:, start - part.start : stop - part.start] @ coef[start:stop]
                        )
            return self._sum_pairs(sums)

        return np.vstack(team.map(of_rows, slices(n, height))) + self.intercept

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
    def _exact_gram(self) -> BlockGram:
        if self.kernel.name == "precomputed":
            return PrecomputedGram.of_columns(self.kernel, self.support)
        gram = make_gram(self.kernel, self.vectors, Team())
        assert isinstance(gram, BlockGram)
        return gram

    @cached_property
    def _gram(self) -> Gram:
        if self.precision == "float64":
            return self._exact_gram
        gram = make_gram(self.kernel, self.vectors, Team(), dtype=np.float32)
        bounded = self.kernel.name == "rbf" or isinstance(gram, PanelGram)  # see _in_float32
        return gram if bounded else self._exact_gram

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
