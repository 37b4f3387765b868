"""Compiled loops over rows where they lie, in any number type, with sums in float64.

Row i is values[starts[i] : starts[i + 1]], in the same part of `columns`. Dense rows have None for
`columns`, and Numba then compiles only their branch. Every row ends in one more feature, `bias`.
"""

from typing import Any

import numpy as np

from svmqp.runtime.arrays import CACHE_LINE, Array
from svmqp.runtime.compiler import COMPILING, Deferred, compiled, in_place, subroutine


def _prefetch() -> Any:
    from llvmlite import ir
    from numba import types
    from numba.extending import intrinsic

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(
            builder.gep(array.data, arguments[1:]), ir.IntType(8).as_pointer()
        )
        given = [address, *map(ir.IntType(32), (0, 3, 1))]  # to read, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), given)

    return intrinsic(lambda typing, array, place: (types.void(array, types.intp), code))


# prefetch(array, place) asks for an entry that will be read soon, and does not wait for it.
prefetch: Any = Deferred(_prefetch) if COMPILING else lambda array, place: None


@subroutine
def prefetch_row(values: Array, columns: Any, starts: Array, i: int) -> None:
    """The processor cannot foresee rows that come in a random order."""
    for k in range(np.intp(starts[i]), np.intp(starts[i + 1]), CACHE_LINE // values.itemsize):
        prefetch(values, k)
        if columns is not None:
            prefetch(columns, k)


@in_place
def _sparse_dot(values: Array, columns: Array, w: Array) -> float:
    """Four sums at once, by hand: a compiler that may reorder would gather, which is slower."""
    a = b = c = d = 0.0
    whole = len(values) & -4
    for k in range(0, whole, 4):
        a, b = a + values[k] * w[columns[k]], b + values[k + 1] * w[columns[k + 1]]
        c, d = c + values[k + 2] * w[columns[k + 2]], d + values[k + 3] * w[columns[k + 3]]
    for k in range(whole, len(values)):
        a += values[k] * w[columns[k]]
    return (a + b) + (c + d)


@subroutine
def dot(values: Array, columns: Any, starts: Array, bias: float, i: int, w: Array) -> float:
    """zᵢ·w"""
    start, stop, total = starts[i], starts[i + 1], bias * w[len(w) - 1]
    if columns is None:
        for k in range(stop - start):
            total += values[start + k] * w[k]
    else:
        total += _sparse_dot(values[start:stop], columns[start:stop], w)
    return total


@subroutine
def add(
    values: Array, columns: Any, starts: Array, bias: float, i: int, step: float, w: Array
) -> None:
    """w += step·zᵢ"""
    start, stop = starts[i], starts[i + 1]
    w[len(w) - 1] += step * bias
    if columns is None:
        for k in range(stop - start):
            w[k] += step * values[start + k]
    else:
        for k in range(start, stop):
            w[columns[k]] += step * values[k]


def _lengths(values: Array, starts: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += (1.0 * values[k]) * values[k]
        out[i] = total


squared_lengths = compiled(_lengths, ("contract", "reassoc"), _nrt=False)


@in_place
def scores(
    values: Array, columns: Any, starts: Array, bias: float, rows: Array, w: Array, out: Array
) -> None:
    for r in range(len(rows)):
        out[r] = dot(values, columns, starts, bias, rows[r], w)


@in_place
def add_rows(
    values: Array, columns: Any, starts: Array, bias: float, rows: Array, beta: Array, out: Array
) -> None:
    for r in range(len(rows)):
        if beta[r] != 0:
            add(values, columns, starts, bias, rows[r], beta[r], out)


@in_place
def add_outer_times(
    values: Array,
    columns: Any,
    starts: Array,
    bias: float,
    rows: Array,
    weight: Array,
    v: Array,
    out: Array,
) -> None:
    """out += Σ weight·zzᵀv"""
    for r in range(len(rows)):
        step = weight[r] * dot(values, columns, starts, bias, rows[r], v)
        add(values, columns, starts, bias, rows[r], step, out)


@in_place
def add_squares(
    values: Array, columns: Any, starts: Array, bias: float, rows: Array, weight: Array, out: Array
) -> None:
    """out += the diagonal of Σ weight·zzᵀ"""
    for r in range(len(rows)):
        start = starts[rows[r]]
        out[len(out) - 1] += weight[r] * bias * bias
        for k in range(start, starts[rows[r] + 1]):
            out[k - start if columns is None else columns[k]] += weight[r] * values[k] * values[k]


@in_place
def add_outer(
    values: Array, columns: Array, starts: Array, bias: float, rows: Array, weight: Array, H: Array
) -> None:
    """The lower triangle of H += Σ weight·zzᵀ, for sparse rows with their columns in order."""
    last = len(H) - 1
    for r in range(len(rows)):
        start = starts[rows[r]]
        H[last, last] += weight[r] * bias * bias
        for k in range(start, starts[rows[r] + 1]):
            j, scaled = columns[k], weight[r] * values[k]
            H[last, j] += scaled * bias
            H[j, j] += scaled * values[k]
            for other in range(start, k):
                H[j, columns[other]] += scaled * values[other]


@in_place
def eight_scores(
    values: Array, columns: Array, starts: Array, W: Array, first: int, last: int, out: Array
) -> None:
    """out[:, first:last] = (X[first:last] @ W)ᵀ for sparse rows. A feature's eight weights fill a
    cache line, and their sums stay in registers."""
    for i in range(first, last):
        a = b = c = d = e = f = g = h = 0.0
        for k in range(starts[i], starts[i + 1]):
            x, j = values[k], columns[k]
            a, b, c, d = a + x * W[j, 0], b + x * W[j, 1], c + x * W[j, 2], d + x * W[j, 3]
            e, f, g, h = e + x * W[j, 4], f + x * W[j, 5], g + x * W[j, 6], h + x * W[j, 7]
        out[0, i], out[1, i], out[2, i], out[3, i] = a, b, c, d
        out[4, i], out[5, i], out[6, i], out[7, i] = e, f, g, h
