"""A fitted LinearSVC or LinearSVR as a plain value: f(x) = w·x + intercept for each function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.runtime.arrays import EPS, Array, Rows, as_float, dense, slices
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

    def _read(self, X: Rows, team: Team, reading: Any) -> Array:
        n, functions, W = X.shape[0], len(self.intercept), self.coef.T
        if sparse.issparse(X) and not sparse.issparse(W) and X.nnz > len(W):
            W = np.ascontiguousarray(W)  # once, where SciPy would for each part

        def read(rows: slice) -> Array:
            part = as_float(X[rows] if rows != slice(0, n) else X)
            if sparse.issparse(part) and not sparse.issparse(W) and not W.flags.c_contiguous:
                used, columns = np.unique(part.indices, return_inverse=True)
                shape, mine = (part.shape[0], len(used)), W[used]
                part = sparse.csr_array((part.data, columns, part.indptr), shape)
                return reading(self._settled(part, mine))
            return reading(self._settled(part, W))

        step = min(
            tuning.PREDICTED_DECISIONS // functions, tuning.PREDICTED_ENTRIES * n // (X.size or 1)
        )
        parts = team.map(
            read,
            slices(n, max(step, tuning.PREDICTED_ROWS[0])),
            X.size * (functions + tuning.READ_COST),
        )
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _settled(self, X: Rows, W: Rows) -> Array:
        """XW + intercept. A row that rounding could sway is summed again, term by term."""
        values = dense(X @ W) + self.intercept
        if not np.isfinite(values.sum()):
            raise ValueError("w·x overflows float64 on X. Scale it as the training data were.")
        if self.classes is None:
            return values
        if self.multilabel or values.shape[1] == 1:
            lead = np.abs(values).min(axis=1)
        else:
            lead = np.diff(np.partition(values, -2, axis=1)[:, -2:])[:, 0]
        x, w = (A.data if sparse.issparse(A) else A.ravel("K") for A in (X, W))
        size = np.sqrt((x @ x) * (w @ w)) + np.abs(self.intercept).max()
        for row in (lead < 4 * EPS * (X.shape[1] + 1) * size).nonzero()[0]:
            alone = sparse.csr_array(X[row : row + 1])
            terms = alone.data[:, None] * dense(W[alone.indices])
            values[row] = np.vstack([terms, self.intercept]).cumsum(axis=0)[-1]
        return values
