"""The decision functions f(x) = Σ coefᵢ k(xᵢ, x) + intercept, for all class pairs at once."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.kernels.kernel import Kernel
from svmqp.model.expansion import Expansion, expansion_of
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import Array, Rows, slices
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

    def decisions(
        self,
        X: Rows,
        team: Team,
        then: Callable[[Array], Array] = lambda values: values,
        to_classify: bool = False,
    ) -> Array:
        """One column for each function. `then` reduces them while they are still in the cache.

        With `to_classify`, they need only be accurate enough to give the same winners.
        """
        n = X.shape[0]
        many = n * len(self.support) >= 2**19  # fewer would not repay loading compiled code
        way = (True, True) if self.precision == "float32" else (many, many and to_classify)
        if way not in self._expansions:
            self._expansions[way] = expansion_of(self, *way)
        expansion = self._expansions[way]
        step = min(max(64, team.share(n, expansion.cost)), max(64, 2**18 // len(self.intercept)))
        step = min(step, max(1, 2**20 * n // max(1, X.size)))

        def decide(rows: slice) -> Array:
            with np.errstate(over="ignore", invalid="ignore"):
                values = expansion(X[rows], team).astype(np.float64, copy=False)
            if not np.isfinite(values).all():  # a NaN would pass for a vote
                raise ValueError(
                    "The kernel overflows float64 on X. Scale it as the training data were."
                )
            return then(values)

        parts = team.map(decide, slices(n, step))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def _expansions(self) -> dict[tuple[bool, bool], Expansion]:
        return {}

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
