"""A fitted LinearSVC or LinearSVR as a plain value: f(x) = w·x + intercept for each function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.runtime.arrays import EPS, Array, Rows, as_float, dense, slices, take_columns
from svmqp.runtime.team import Team

LINEAR_KINDS = ("LinearSVC", "LinearSVR")


@dataclass(frozen=True)
class LinearFitted:
    """As with `Fitted`, a row's class depends on that row alone.

    Nothing is derived from `coef` and kept, for scikit-learn's users may write into it.
    """

    kind: str
    parameters: dict[str, Any]
    coef: Rows  # one row for each function: of each class or label, but just one for two classes
    intercept: Array
    certificates: Array  # with the columns of `certificate.TABLE`
    shape: tuple[int, ...]  # of the training data
    multilabel: bool = False
    classes: Array | None = None
    class_weight: Array | None = None
    feature_names: Array | None = None

    @property
    def product_width(self) -> int:
        return len(self.intercept)

    def weights(self, function: int, bias: float) -> Array:
        """Its w for rows that end in one more feature of this size."""
        last = self.intercept[function] / bias if bias else 0.0
        return np.append(dense(self.coef[function : function + 1]), last)

    def decisions(self, X: Rows, team: Team) -> Array:
        """One column for each function."""
        return self._read(X, team, lambda values: values)

    def predict(self, X: Rows, team: Team) -> Array:
        """Numbers, classes, or a 0 or 1 for each label."""
        if self.classes is None:
            return self.decisions(X, team)[:, 0]
        if self.multilabel:
            return self._read(X, team, lambda values: (values > 0).astype(int))
        if len(self.intercept) == 1:
            return self.classes[self._read(X, team, lambda values: (values[:, 0] > 0).astype(int))]
        return self.classes[self._read(X, team, lambda values: values.argmax(axis=1))]

    def _read(self, X: Rows, team: Team, reading: Callable[[Array], Array]) -> Array:
        n, functions, W = X.shape[0], len(self.intercept), self.coef.T
        is_sparse = sparse.issparse(X)
        if sparse.issparse(W):
            W = W.tocsr()
        elif is_sparse and X.nnz > len(W):
            W = np.ascontiguousarray(W)  # a fit leaves it so; if not, once for all parts

        def read(rows: slice) -> Array:
            part = as_float(X[rows] if rows != slice(0, n) else X)
            values = self._in_order(part, W) if is_sparse else self._by_blas(part, W)
            if not np.isfinite(values.sum()):
                raise ValueError("w·x overflows float64 on X. Scale it as the training data were.")
            return reading(values)

        entries = (X.size or 1) / n
        cost = entries * (tuning.READ_COST + functions * (tuning.SPARSE_COST if is_sparse else 1))
        step = min(tuning.PREDICTED_DECISIONS / functions, tuning.PREDICTED_ENTRIES / entries)
        step = max(min(int(step), team.share(n, cost)), tuning.PREDICTED_ROWS[0])
        found = team.map(read, slices(n, step), n * cost)
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _in_order(self, X: Rows, W: Rows) -> Array:
        """XW + intercept for sparse rows. SciPy adds up each one alone, term by term."""
        if not (sparse.issparse(W) or W.flags.c_contiguous):  # it would copy all of W
            used = np.unique(X.indices)
            X, W = take_columns(X, used), W[used]
        return dense(X @ W) + self.intercept

    def _by_blas(self, X: Array, W: Rows) -> Array:
        """The same for dense rows. How BLAS rounds depends on the other rows, so those whose class
        that could change are done again."""
        values = X @ W + self.intercept
        if self.classes is None:
            return values
        x, w = X.ravel("K"), W.data if sparse.issparse(W) else W.ravel("K")
        size = np.sqrt((x @ x) * (w @ w)) + np.abs(self.intercept).max()
        noise = 4 * EPS * (X.shape[1] + 1) * size
        if self.multilabel or values.shape[1] == 1:
            close = np.abs(values) < noise
        else:
            best = np.arange(len(X)), values.argmax(axis=1)
            close = values > values[best][:, None] - noise
            close[best] = False
        if close.any():
            (rows,) = close.any(axis=1).nonzero()
            values[rows] = self._in_order(sparse.csr_array(X[rows]), W)
        return values
