"""Chooses how a kernel is computed on given data."""

from typing import Any

import numpy as np

from svmqp.kernels.custom import FunctionGram, PrecomputedGram, RbfByDifferences
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.gram import BlockGram, Gram
from svmqp.kernels.kernel import Kernel
from svmqp.kernels.moments import Moments, is_wide, moments
from svmqp.kernels.panels import PanelGram, origin_for_panels
from svmqp.kernels.wide import WideGram
from svmqp.runtime.arrays import Array, Rows, byte_size
from svmqp.runtime.team import Team

LARGEST_VALUE = 1e140  # its square, times a sum over the rows, still fits in float64


def make_gram(
    kernel: Kernel,
    X: Rows,
    team: Team,
    *,
    dtype: Any = np.float64,
    balanced: bool = False,
    columns: Moments | None = None,
    room: float = 2**28,
) -> Gram:
    """The Gram matrix of X. `dtype` is a wish: float32 is refused where it would be too coarse.

    `balanced` promises that the multipliers sum to zero, so that a linear kernel may be
    centred. `room` is the bytes that prepared rows may take beyond the size of X.
    """
    if kernel.name == "precomputed":
        return PrecomputedGram(kernel, X)
    if kernel.function is not None:
        return FunctionGram(kernel, X, kernel.function)
    if kernel.name == "linear":
        dtype = np.float64
    gram: Gram
    room += byte_size(X)
    if dtype == np.float32 and (origin := origin_for_panels(kernel, X, room)) is not None:
        gram = PanelGram(kernel, X, origin, team)
    elif is_wide(X):
        gram = WideGram(kernel, X, dtype)
    else:
        columns = columns or moments(X, np.ones(X.shape[0]), team)
        centred = kernel.name == "rbf" or (kernel.name == "linear" and balanced)
        gram = DenseGram(kernel, X, columns, centred, dtype, room, team)

    if not gram.magnitude.max() < LARGEST_VALUE**0.5:
        raise ValueError(
            "The kernel overflows float64 on X. Scale the features, or lower gamma or degree."
        )
    if fits_precision(gram):
        return gram
    if dtype == np.float32:
        return make_gram(
            kernel, X, team, balanced=balanced, columns=columns, room=room - byte_size(X)
        )
    return FunctionGram(kernel, X, RbfByDifferences(kernel.gamma))


def fits_precision(gram: Gram) -> bool:
    """Whether the values are in range, and an RBF's exponent keeps enough of its digits."""
    largest, rbf = gram.magnitude.max(), gram.kernel.name == "rbf"
    if gram.dtype == np.float32:
        return bool(1e-6 < largest < (100 if rbf else 1e6))
    return not rbf or bool(largest < 1e3)


def in_float64(gram: Gram, rows: Array, team: Team) -> BlockGram:
    """Some rows of a float32 Gram matrix, prepared again from the data."""
    exact = make_gram(gram.kernel, gram.X[gram.rows[rows]], team)
    assert isinstance(exact, BlockGram)
    exact.X, exact.rows = gram.X, gram.rows[rows]
    return exact
