"""Compiled loops over rows where they lie, in any number type, with sums in float64."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np

from svmqp.runtime.arrays import CACHE_LINE, Array
from svmqp.runtime.compiler import COMPILING, Deferred, compiled_sum, in_place, inlined

ONE = np.uint64(1)

# values, columns, starts, bias. Row i is values[starts[i] : starts[i + 1]], in the same part of
# `columns`, and then one more feature, `bias`. Dense rows have None for `columns`, and Numba then
# compiles only their branch. Places are unsigned, so that none can count from the end.
Stored: TypeAlias = tuple[Array, Any, Array, float]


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


@inlined
def prefetch_row(i: int, values: Array, columns: Any, starts: Array, bias: float) -> None:
    """The processor cannot foresee rows that come in a random order."""
    for k in range(np.intp(starts[i]), np.intp(starts[i + 1]), CACHE_LINE // values.itemsize):
        prefetch(values, k)
        if columns is not None:
            prefetch(columns, k)


@partial(inlined, reorder=False)
def _sparse_dot(values: Array, columns: Array, k: Any, stop: Any, w: Array) -> float:
    """Two sums at once, by hand: a compiler that may reorder would gather, which is slower."""
    a = b = 0.0
    while k + ONE < stop:
        a, b = a + values[k] * w[columns[k]], b + values[k + ONE] * w[columns[k + ONE]]
        k += ONE + ONE
    return a + b + (values[k] * w[columns[k]] if k < stop else 0.0)


@inlined
def dot(i: int, w: Array, values: Array, columns: Any, starts: Array, bias: float) -> float:
    """zᵢ·w"""
    start, stop, total = starts[i], starts[i + 1], bias * w[len(w) - 1]
    if columns is None:
        for k in range(stop - start):
            total += values[start + k] * w[k]
    else:
        total += _sparse_dot(values, columns, start, stop, w)
    return total


@inlined
def add(
    i: int, step: float, w: Array, values: Array, columns: Any, starts: Array, bias: float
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


@inlined
def _column(k: int, start: int, columns: Any) -> int:
    return k - start if columns is None else columns[k]


@compiled_sum
def squared_lengths(values: Array, starts: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += (1.0 * values[k]) * values[k]
        out[i] = total


@in_place
def scores(Z: Stored, rows: Array, w: Array, out: Array) -> None:
    for r in range(len(rows)):
        out[r] = dot(rows[r], w, *Z)


@in_place
def add_rows(Z: Stored, rows: Array, beta: Array, out: Array) -> None:
    for r in range(len(rows)):
        if beta[r] != 0:
            add(rows[r], beta[r], out, *Z)


@in_place
def copy_rows(Z: Stored, rows: Array, scale: Array, out: Array) -> None:
    for r in range(len(rows)):
        add(rows[r], scale[r], out[r], *Z)


@in_place
def add_outer_times(Z: Stored, rows: Array, weight: Array, v: Array, out: Array) -> None:
    """out += Σ weight·zzᵀv"""
    for r in range(len(rows)):
        add(rows[r], weight[r] * dot(rows[r], v, *Z), out, *Z)


@in_place
def add_squares(Z: Stored, rows: Array, weight: Array, out: Array) -> None:
    """out += the diagonal of Σ weight·zzᵀ"""
    values, columns, starts, bias = Z
    for r in range(len(rows)):
        start = starts[rows[r]]
        out[len(out) - 1] += weight[r] * bias * bias
        for k in range(start, starts[rows[r] + 1]):
            out[_column(k, start, columns)] += weight[r] * values[k] * values[k]


# The rest are for sparse rows only.


@in_place
def add_outer(Z: Stored, rows: Array, weight: Array, H: Array) -> None:
    """The lower triangle of H += Σ weight·zzᵀ, for rows with their columns in order."""
    (values, columns, starts, bias), last = Z, len(H) - 1
    for r in range(len(rows)):
        start = starts[rows[r]]
        H[last, last] += weight[r] * bias * bias
        for k in range(start, starts[rows[r] + 1]):
            j, scaled = columns[k], weight[r] * values[k]
            H[last, j] += scaled * bias
            for other in range(start, k + ONE):
                H[j, columns[other]] += scaled * values[other]


@in_place
def eight_scores(Z: Stored, W: Array, first: int, last: int, out: Array) -> None:
    """out[:, first:last] = (X[first:last] @ W)ᵀ. A feature's eight weights fill a cache line, and
    their sums stay in registers."""
    values, columns, starts, _ = Z
    for i in range(first, last):
        a = b = c = d = e = f = g = h = 0.0
        for k in range(starts[i], starts[i + 1]):
            x, j = values[k], columns[k]
            a, b, c, d = a + x * W[j, 0], b + x * W[j, 1], c + x * W[j, 2], d + x * W[j, 3]
            e, f, g, h = e + x * W[j, 4], f + x * W[j, 5], g + x * W[j, 6], h + x * W[j, 7]
        out[0, i], out[1, i], out[2, i], out[3, i] = a, b, c, d
        out[4, i], out[5, i], out[6, i], out[7, i] = e, f, g, h


@in_place
def count_columns(Z: Stored, rows: Array, place: Array, sizes: Array) -> None:
    """sizes[place[j]] += the entries that these rows have of feature j"""
    _, columns, starts, _ = Z
    sizes[place[len(place) - 1]] += len(rows)
    for i in rows:
        for k in range(starts[i], starts[i + 1]):
            sizes[place[columns[k]]] += ONE


@in_place
def transpose(
    Z: Stored, rows: Array, scale: Array, first: int, place: Array, ends: Array, out: Any
) -> None:
    """Appends each entry of feature j to `out` at ends[place[j]], with its row's number counted
    from `first`. The last of `ends` stays where it is, and takes the unwanted features: that is
    quicker than a branch which cannot be foreseen."""
    (values, columns, starts, bias), (entries, numbers) = Z, out
    unwanted, of_bias = len(ends) - 1, place[len(place) - 1]
    for r in range(len(rows)):
        factor = scale[r]
        for k in range(starts[rows[r]], starts[rows[r] + 1]):
            j = place[columns[k]]
            end = ends[j]
            entries[end], numbers[end] = factor * values[k], first + r
            ends[j] = end + np.uint64(j != unwanted)
        entries[ends[of_bias]], numbers[ends[of_bias]] = factor * bias, first + r
        ends[of_bias] += np.uint64(of_bias != unwanted)
