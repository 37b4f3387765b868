"""Compiled kernel values that skip the zeros of the data.

A *panel* is 64 rows stored feature by feature. The products of one sparse row with all 64 are
then a sum of a few lines of the panel, one line for each feature that the row has.
"""

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from svmqp.kernels.loops import exp_in_place
from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import Deferred, compiled_sum, in_place, subroutine

LANES = 64  # in float32: four AVX-512 registers, or eight AVX2 ones
EXPONENTIAL = -1  # in the place of a polynomial's degree
BATCH = 256  # rows that meet a panel together: their values fill 64 kB
WIPE_COST = 32  # zeros that are written in a row in the time of one that is scattered


class Table(NamedTuple):
    """Scaled rows u in compressed form, for which K[i, j] = outer(uᵢ·uⱼ + shift[i] + shift[j])."""

    starts: Array
    features: Array
    values: Array
    shift: Array
    width: int  # the number of features
    degree: int


class Mixing(NamedTuple):
    """The weighted sums of rows that are wanted, batch by batch. With s = batch·outputs + output,
    out[output] += weights[k]·K[batch·BATCH + members[k]] for k from starts[s] to starts[s + 1].
    """

    outputs: int
    starts: Array
    members: Array
    weights: Array


def _combine(
    typing: Any, out: Any, base: Any, plus: Any, lines: Any, which: Any, weights: Any, span: Any
) -> Any:
    """A weighted sum of lines of 64 numbers, held in registers until it is complete:

        out = base + plus + Σ weights[k]·lines[which[k]]    for k in range(*span)

    It is the one loop that Numba cannot vectorise well, so it is spelled out in LLVM's vector
    instructions, for compiled code only. `out`, `base` and `lines` are pairs (flat array, line
    number), and `which` counts from that line. `lines` is float32; the sum has the weights' type.
    """
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils

    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(weights.dtype), LANES)

        def address(kind: Any, array: Any, index: Any) -> Any:
            return code.gep(context.make_array(kind)(context, code, array).data, [index])

        def line(argument: int, further: Any = None) -> Any:
            array, number = cgutils.unpack_tuple(code, arguments[argument])
            number = number if further is None else code.add(number, further)
            start = address(
                signature.args[argument][0], array, code.mul(number, number.type(LANES))
            )
            return code.bitcast(start, ir.VectorType(start.type.pointee, LANES).as_pointer())

        def in_every_lane(value: Any) -> Any:
            first = code.insert_element(vector(None), value, ir.IntType(32)(0))
            return code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        start = code.fadd(code.load(line(1), align=4), in_every_lane(arguments[2]))
        total = cgutils.alloca_once_value(code, start)
        first, last = cgutils.unpack_tuple(code, arguments[6])
        with cgutils.for_range(code, last, start=first) as loop:
            number = code.zext(code.load(address(which, arguments[4], loop.index)), first.type)
            term = code.fpext(code.load(line(3, number), align=4), vector)
            weight = in_every_lane(code.load(address(weights, arguments[5], loop.index)))
            term = code.fmul(weight, term, flags=["contract"])
            code.store(code.fadd(code.load(total), term, flags=["contract"]), total)
        code.store(code.load(total), line(0), align=4)

    return types.void(out, base, weights.dtype, lines, which, weights, span), emit


# It is called without the first argument.
combine: Any = Deferred(lambda: import_module("numba.extending").intrinsic(_combine))


@in_place
def compress(
    X: Array, origin: Array, scale: float, starts: Array, features: Array, values: Array
) -> None:
    """Write the entries of scale·(X − origin) that are not zero."""
    count = np.uintp(0)
    for i in range(len(X)):
        for f in range(X.shape[1]):
            # Always writing, and advancing only on a keeper, avoids an unpredictable branch.
            features[count], values[count] = f, scale * (X[i, f] - origin[f])
            count += np.uintp(X[i, f] != origin[f])
        starts[i] = count


@compiled_sum
def squared_rows(starts: Array, values: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for k in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            total += np.float64(values[k]) ** 2
        out[i] = total


@in_place
def copy_rows(table: Table, rows: Array, into: Table) -> None:
    for r in range(len(rows)):
        source, target = np.uintp(table.starts[rows[r]]), np.uintp(into.starts[r])
        for k in range(np.uintp(into.starts[r + 1]) - target):
            into.features[target + k] = table.features[source + k]
            into.values[target + k] = table.values[source + k]


@subroutine
def write_panel(panel: Array, table: Table, rows: Array, factor: np.float32) -> int:
    """Scatter rows into a panel of zeros (with factor 0, wipe them out) and count the entries."""
    features, values, written = table.features, table.values, 0
    for lane in range(np.uintp(len(rows))):
        start, stop = table.starts[rows[lane]], table.starts[rows[lane] + 1]
        written += stop - start
        for k in range(np.uintp(start), np.uintp(stop)):
            panel[features[k] * np.uintp(LANES) + lane] = factor * values[k]
    return written


@in_place
def write_panels(panels: Array, table: Table, rows: Array) -> None:
    for top in range(0, len(rows), LANES):
        write_panel(panels[top * table.width :], table, rows[top : top + LANES], np.float32(1))


@subroutine
def _outer(inner: Array, degree: int) -> None:
    if degree == EXPONENTIAL:
        exp_in_place(inner)
    elif degree == 2:
        for i in range(len(inner)):
            inner[i] *= inner[i]
    elif degree == 3:
        for i in range(len(inner)):
            inner[i] *= inner[i] * inner[i]


@subroutine
def one_row(out: Array, table: Table, row: int, panels: Array, shifts: Array) -> None:
    """The kernel between one row and consecutive panels, whose rows have these shifts."""
    features, values, shift = table.features, table.values, table.shift[row]
    span = table.starts[row], table.starts[row + 1]
    for p in range(len(shifts) // LANES):
        combine((out, p), (shifts, p), shift, (panels, p * table.width), features, values, span)
    _outer(out, table.degree)


@in_place
def cut_rows(cuts: Array, table: Table, rows: Array) -> None:
    """Cut each row where its features pass from one equal share of all features to the next."""
    shares = len(cuts) - 1
    for r in range(len(rows)):
        k, stop = table.starts[rows[r]], table.starts[rows[r] + 1]
        for share in range(shares):
            while k < stop and table.features[k] * shares < share * table.width:
                k += 1
            cuts[share, r] = k
        cuts[shares, r] = stop


@in_place
def sweep(
    table: Table,
    rows: Array,
    cuts: Array,
    others: Table,
    columns: Array,
    mixing: Mixing,
    out: Array,
    store: Array,
    slots: Array,
    first: int,
    last: int,
    scratch: Array,
) -> None:
    """Compute K[rows, columns] for the panels first…last, mix it into `out`, which has a line
    for each panel and output, and store the rows that have a slot.
    """
    tile, shifts = scratch[: BATCH * LANES], scratch[BATCH * LANES : (BATCH + 1) * LANES]
    panel = scratch[(BATCH + 1) * LANES :]
    features, values, shift = table.features, table.values, table.shift
    outputs, starts, members, weights = mixing
    for p in range(first, last):
        mine = columns[p * LANES : (p + 1) * LANES]
        written = write_panel(panel, others, mine, np.float32(1))
        for lane in range(len(mine)):
            shifts[lane] = others.shift[mine[lane]]

        for top in range(0, len(rows), BATCH):
            height = min(BATCH, len(rows) - top)
            # One share of the features at a time: that much of the panel stays in the L1 cache.
            for r in range(height):
                span = cuts[0, top + r], cuts[1, top + r]
                combine(
                    (tile, r), (shifts, 0), shift[rows[top + r]], (panel, 0), features, values, span
                )
            for share in range(1, len(cuts) - 1):
                for r in range(height):
                    span = cuts[share, top + r], cuts[share + 1, top + r]
                    combine((tile, r), (tile, r), 0, (panel, 0), features, values, span)
            _outer(tile[: height * LANES], table.degree)

            for output in range(outputs):
                s, line = top // BATCH * outputs + output, (out, p * outputs + output)
                combine(line, line, 0, (tile, 0), members, weights, (starts[s], starts[s + 1]))
            for r in range(min(height, len(slots) - top)):
                slot, left, base = (
                    np.uintp(slots[top + r]),
                    np.uintp(p * LANES),
                    np.uintp(r * LANES),
                )
                for k in range(np.uintp(len(mine))):
                    store[slot, left + k] = tile[base + k]

        if WIPE_COST * written > len(panel):
            panel[:] = 0
        else:
            write_panel(panel, others, mine, np.float32(0))
