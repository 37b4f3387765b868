"""Linear scaling of each feature from its range in the training data, as svm-scale does it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmqp.runtime.arrays import Array, Rows, dense, take_columns


@dataclass(frozen=True)
class Ranges:
    """Maps [low, high] of each listed column to [lower, upper], and all other columns to 0."""

    lower: float
    upper: float
    columns: Array  # increasing
    low: Array
    high: Array
    clip: bool = False  # whether values beyond the range count as its ends

    def scaled(self, values: Array, which: Array | slice = slice(None)) -> Array:
        """Scale values that belong to `columns[which]`."""
        low, high = self.low[which], self.high[which]
        values = values.clip(low, high) if self.clip else values
        inside = self.lower + (self.upper - self.lower) * (values - low) / (high - low)
        return np.where(values == high, self.upper, inside)

    @property
    def filled(self) -> Array:
        """Which of the columns turn their zeros into other numbers."""
        return self.scaled(np.zeros(len(self.columns))) != 0

    def apply(self, X: Rows) -> Rows:
        """The scaled X, in the same shape. It must have all the listed columns."""
        if not sparse.issparse(X):
            result = np.zeros(X.shape)
            result[:, self.columns] = self.scaled(X[:, self.columns])
            return result
        part, filled = take_columns(X, self.columns), self.filled
        kept = np.flatnonzero(~filled)
        sparse_part = part[:, kept]
        sparse_part.data = self.scaled(sparse_part.data, kept[sparse_part.indices])
        full_part = sparse.csr_array(self.scaled(dense(part[:, filled]), filled))
        both = sparse.hstack([sparse_part, full_part], format="csr")
        column = np.concatenate([self.columns[kept], self.columns[filled]])
        result = sparse.csr_array((both.data, column[both.indices], both.indptr), X.shape)
        result.eliminate_zeros()
        return result.sorted_indices()


def measure_ranges(X: Rows, lower: float, upper: float, clip: bool = False) -> Ranges:
    """The ranges of the columns that are not constant. An entry left out counts as 0."""
    columns = np.arange(0 if sparse.issparse(X) else X.shape[1])
    if sparse.issparse(X) and X.nnz:
        columns = np.unique(X.indices).astype(np.int64)
        X = take_columns(X, columns).tocsc()
    if not len(columns):
        return Ranges(lower, upper, columns, np.empty(0), np.empty(0), clip)
    low, high = (dense(end).ravel().astype(np.float64) for end in (X.min(axis=0), X.max(axis=0)))
    with np.errstate(over="ignore"):
        if not np.isfinite((upper - lower) * (high - low)).all():
            raise ValueError("The range of a feature is too large for float64.")
    varies = low < high
    return Ranges(lower, upper, columns[varies], low[varies], high[varies], clip)
