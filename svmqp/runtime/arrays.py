"""Type names for arrays, and walking through a large array in pieces."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = Any  # samples by rows: an array of any numeric type, or a CSR matrix

Value = TypeVar("Value")

EPS = float(np.finfo(np.float64).eps)


def slices(stop: int, step: int, start: int = 0) -> list[slice]:
    """Cut start…stop into nearly equal pieces of at most `step`."""
    length = stop - start
    count = -(-length // max(step, 1))
    return [
        slice(start + length * k // count, start + length * (k + 1) // count) for k in range(count)
    ]


def row_slices(count: int, width: int) -> list[slice]:
    """Pieces of `count` rows that each fit the processor's cache as float64."""
    return slices(count, 2**16 // max(width, 1))


def dense(X: Rows) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def byte_size(X: Rows) -> int:
    return X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes


def aligned(make: Callable[..., Array], size: int, dtype: Any) -> Array:
    """An array from `np.zeros` or `np.empty` that starts on a cache line, for vector loads."""
    spare = make(size + 64, dtype)
    skip = -spare.__array_interface__["data"][0] % 64 // spare.itemsize
    return spare[skip : skip + size]


def shallow_copy(value: Value) -> Value:
    """`copy.copy` for a plain object, at a fraction of its cost."""
    twin = object.__new__(type(value))
    vars(twin).update(vars(value))
    return twin
