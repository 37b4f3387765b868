"""Chooses how a kernel is computed on given data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.functions import DotProductKernel, Kernel, Linear, Precomputed, UserKernel
from svmqp.kernels.gram import BlockGram, Gram
from svmqp.kernels.moments import Moments, is_wide, moments
from svmqp.kernels.on_device import on_device
from svmqp.kernels.pairwise import PrecomputedGram, RadialGram, UserGram
from svmqp.kernels.panels import PanelGram, origin_for_panels
from svmqp.kernels.wide import WideGram
from svmqp.runtime.arrays import Array, Rows, byte_size, is_unscaled
from svmqp.runtime.device import current_device
from svmqp.runtime.team import Team

LARGEST_MAGNITUDE = 1e70  # a kernel value's square, times a sum over the rows, then fits in float64


def exact_gram(
    kernel: Kernel,
    X: Rows,
    team: Team,
    columns: Moments | None = None,
    *,
    centre_linear: bool = False,
    room: float = 2 * tuning.PREPARED_BYTES,
) -> BlockGram:
    """The Gram matrix of X in float64.

    A linear kernel may be centred if the multipliers sum to zero: that only moves the intercept.
    `room` is the bytes that prepared rows may take beyond the size of X.
    """
    if isinstance(kernel, Precomputed):
        return PrecomputedGram(X)
    if isinstance(kernel, UserKernel):
        return UserGram(kernel, X)
    if isinstance(kernel, DotProductKernel):
        centred = kernel.radial or (centre_linear and isinstance(kernel, Linear))
        gram = _by_products(kernel, X, team, columns, centred, np.float64, room)
        if keeps_its_digits(gram):
            return on_device(gram)
    return on_device(RadialGram(kernel, X))


def float32_gram(
    kernel: Kernel,
    X: Rows,
    team: Team,
    columns: Moments | None = None,
    room: float = 2 * tuning.PREPARED_BYTES,
    panels: bool = True,
) -> Gram | None:
    """The same in float32, or None if that would be no faster or too coarse."""
    if not isinstance(kernel, DotProductKernel) or isinstance(kernel, Linear):
        return None
    device = None if is_wide(X) else current_device()
    if device and not device.true_float32:
        return None
    origin = origin_for_panels(kernel, X, room + byte_size(X)) if panels and not device else None
    gram: Gram
    if origin is None:
        gram = on_device(_by_products(kernel, X, team, columns, kernel.radial, np.float32, room))
    else:
        gram = PanelGram(kernel, X, origin, team)
    return gram if keeps_its_digits(gram) else None


def _by_products(
    kernel: DotProductKernel,
    X: Rows,
    team: Team,
    columns: Moments | None,
    centred: bool,
    dtype: Any,
    room: float,
) -> BlockGram:
    # Only dense rows lead to the primal engine, which does without the digits that K lacks.
    for_the_primal = isinstance(kernel, Linear) and X.shape[1] <= tuning.PRIMAL_FEATURES
    if is_wide(X) and not (for_the_primal and is_unscaled(X)):
        return WideGram(kernel, X, dtype)
    columns = columns or moments(X, np.ones(X.shape[0]), team)
    return DenseGram(kernel, X, columns, centred, dtype, room + byte_size(X), team)


def keeps_its_digits(gram: Gram) -> bool:
    """Whether the values are in range, and an exponent has enough digits left."""
    largest, radial = gram.magnitude.max(), gram.kernel.radial
    if gram.dtype == np.float32:
        low, high = tuning.FLOAT32_MAGNITUDES
        return bool(low < largest < (tuning.FLOAT32_EXPONENT if radial else high))
    if not largest < LARGEST_MAGNITUDE:
        raise ValueError(
            "The kernel overflows float64 on X. Scale the features, or lower gamma or degree."
        )
    return not radial or bool(largest < tuning.FLOAT64_EXPONENT)


def recipe_of(gram: Any) -> Callable[[Rows, Team], Gram]:
    """How another machine prepares some of its rows in the same way, and with the same rounding."""
    kind, kernel, dtype = type(gram), gram.kernel, gram.dtype
    if kind is PanelGram:
        origin = gram.origin
        return lambda X, team: PanelGram(kernel, X, origin, team)
    if kind is DenseGram:
        columns, centred, room = gram.moments, gram.origin.any(), gram.room
        return lambda X, team: DenseGram(kernel, X, columns, centred, dtype, room, team)
    return lambda X, team: WideGram(kernel, X, dtype) if kind is WideGram else kind(kernel, X)


def in_float64(gram: Gram, rows: Array, team: Team) -> BlockGram:
    """Some rows of a float32 Gram matrix, prepared again from the data."""
    exact = exact_gram(gram.kernel, gram.X[gram.rows[rows]], team)
    exact.X, exact.rows = gram.X, gram.rows[rows]
    return exact
