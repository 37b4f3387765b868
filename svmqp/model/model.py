"""The decision functions f(x) = Σ coefᵢ k(xᵢ, x) + intercept, for all class pairs at once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.functions import Kernel, Precomputed
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import Array, Rows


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

    def by_function(self, values: Array) -> Any:
        """Values in the layout of `coef` as a sparse matrix with one row for each function, and
        an entry wherever that has a support vector."""
        slot, vector = np.nonzero(self.coef)
        classes, function = len(self.counts), slot
        if classes > 2:
            pair_of = np.zeros((classes, classes), np.intp)
            pair_of[class_pairs(classes)] = np.arange(len(self.intercept))
            own = np.repeat(np.arange(classes), self.counts)[vector]
            function = (pair_of + pair_of.T)[own, slot + (slot >= own)]
        shape = (len(self.intercept), len(self.support))
        return sparse.csr_array((values[slot, vector], (function, vector)), shape)

    def pair_coef(self) -> Any:
        return self.by_function(self.coef)

    def with_w(self) -> Self:
        """With w = Σ coef·x of a linear kernel, unless all pairs' w together would be huge."""
        V = self.vectors  # a sparse product also needs room for every column, used or not
        if sparse.issparse(V) and max(V.nnz * len(self.coef), V.shape[1]) > tuning.SPARSE_W_ENTRIES:
            return self
        return replace(self, w=self.pair_coef() @ V)

    def pair(self, index: int) -> tuple[Self, tuple[Array, Array]]:
        """One function of several as a binary model, and the places in `coef` that it came from."""
        a, b = (side[index] for side in class_pairs(len(self.counts)))
        own = np.repeat(np.arange(len(self.counts)), self.counts)
        slots = np.where(own == a, b - 1, a)
        vectors = np.flatnonzero(
            ((own == a) | (own == b)) & (self.coef[slots, range(len(own))] != 0)
        )
        places = slots[None, vectors], vectors[None]
        binary = replace(
            self,
            support=self.support[vectors],
            vectors=self.vectors if isinstance(self.kernel, Precomputed) else self.vectors[vectors],
            counts=np.bincount(own[vectors] == b, minlength=2).astype(np.int32),
            coef=-self.coef[places],
            intercept=-self.intercept[[index]],
            w=None if self.w is None else -self.w[[index]],
            sigmoids=None if self.sigmoids is None else self.sigmoids[[index]] * [1, -1],
        )
        return binary, places
