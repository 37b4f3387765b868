"""Type names for arrays, and small tools for dense and sparse rows alike."""

from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from svmqp import tuning

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = Any  # samples by rows: an array of any numeric type, or a CSR matrix

Value = TypeVar("Value")

EPS = float(np.finfo(np.float64).eps)
EPS32 = float(np.finfo(np.float32).eps)
TINY = 1e-300  # stands in for a 0 that would be divided by
CACHE_LINE = 64  # bytes


def slices(stop: int, step: int, start: int = 0) -> list[slice]:
    """Cut start…stop into nearly equal pieces of at most `step`."""
    length = stop - start
    if 0 < length <= step:
        return [slice(start, stop)]
    count = -(-length // max(step, 1))
    return [
        slice(start + length * k // count, start + length * (k + 1) // count) for k in range(count)
    ]


def row_slices(count: int, width: int) -> list[slice]:
    """Pieces of `count` rows that each fit the processor's cache as float64."""
    return slices(count, tuning.CACHE_VALUES // max(width, 1))


def dense(X: Rows) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def as_float(X: Rows) -> Rows:
    """Rows of numbers in float64. Samples of another kind stay as they are."""
    return X.astype(np.float64, copy=False) if X.ndim == 2 and X.dtype != object else X


def squared_lengths(X: Rows) -> Array:
    """Of the rows of a sparse matrix."""
    return np.asarray(X.multiply(X).sum(axis=1)).ravel()


def is_unscaled(X: Rows) -> bool:
    """Whether some entry is so large that XXᵀ has few digits left for the others."""
    entries = X.data if sparse.issparse(X) else X
    return max(float(entries.max(initial=0)), -float(entries.min(initial=0))) > tuning.UNSCALED


def take_columns(X: Rows, columns: Array) -> Rows:
    """X[:, columns] of a CSR matrix, without the room for every column that SciPy would take."""
    place = np.searchsorted(columns, X.indices)
    known = np.append(columns, -1)[place] == X.indices
    starts = np.append(0, np.cumsum(known))[X.indptr]
    shape = (X.shape[0], len(columns))
    return sparse.csr_array((X.data[known], place[known], starts), shape, dtype=np.float64)


def submatrix(K: Array, rows: Array) -> Array:
    """K[rows][:, rows]"""
    if len(rows) < tuning.GATHER_SHARE * len(K):
        return K.take(rows[:, None] * len(K) + rows)
    return K.take(rows, axis=0).take(rows, axis=1)


def evenly_spread(among: Array, count: int) -> Array:
    """`count` of these, at equal steps."""
    return among[np.arange(count) * len(among) // max(1, count)]


def byte_size(X: Rows) -> int:
    return X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes


def contents(X: Rows) -> bytes:
    """What tells X from other arrays of its shape and type."""
    return X.data.tobytes() + X.indices.tobytes() if sparse.issparse(X) else X.tobytes()


def aligned(make: Callable[..., Array], size: int, dtype: Any) -> Array:
    """An array from `np.zeros` or `np.empty` that starts on a cache line, for vector loads."""
    spare = make(size + CACHE_LINE, dtype)
    skip = -spare.__array_interface__["data"][0] % CACHE_LINE // spare.itemsize
    return spare[skip : skip + size]


def shallow_copy(value: Value) -> Value:
    """`copy.copy` for a plain object, at a fraction of its cost."""
    twin = object.__new__(type(value))
    vars(twin).update(vars(value))
    return twin


class lazy(Generic[Value]):
    """`functools.cached_property` without its lock, which Python 3.11 shares among all objects."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Any, kind: Any = None) -> Value:
        if owner is None:
            return self  # type: ignore[return-value]
        value = vars(owner)[self.compute.__name__] = self.compute(owner)
        return value
