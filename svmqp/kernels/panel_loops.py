"""Compiled kernel values that skip the zeros of the data.

A *panel* is 64 rows stored feature by feature. The products of one sparse row with all 64 are
then a sum of a few lines of the panel, one line for each feature that the row has.
"""

from typing import NamedTuple

import numpy as np

from svmqp.kernels.lanes import LANES, combine
from svmqp.kernels.loops import exp_in_place
from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import compiled, compiled_sum

RBF = -1  # in the place of a polynomial's degree
BATCH = 256  # rows that meet a panel together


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


@compiled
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


@compiled
def copy_rows(table: Table, rows: Array, into: Table) -> None:
    for r in range(len(rows)):
        source, target = np.uintp(table.starts[rows[r]]), np.uintp(into.starts[r])
        for k in range(np.uintp(into.starts[r + 1]) - target):
            into.features[target + k] = table.features[source + k]
            into.values[target + k] = table.values[source + k]


@compiled
def write_panel(panel: Array, table: Table, rows: Array, factor: np.float32) -> int:
    """Scatter rows into a panel of zeros (with factor 0, wipe them out) and count the entries."""
    features, values, written = table.features, table.values, 0
    for lane in range(np.uintp(len(rows))):
        start, stop = table.starts[rows[lane]], table.starts[rows[lane] + 1]
        written += stop - start
        for k in range(np.uintp(start), np.uintp(stop)):
            panel[features[k] * np.uintp(LANES) + lane] = factor * values[k]
    return written


@compiled
def write_panels(panels: Array, table: Table, rows: Array) -> None:
    for top in range(0, len(rows), LANES):
        write_panel(panels[top * table.width :], table, rows[top : top + LANES], np.float32(1))


@compiled
def _outer(inner: Array, degree: int) -> None:
    if degree == RBF:
        exp_in_place(inner)
    elif degree == 2:
        for i in range(len(inner)):
            inner[i] *= inner[i]
    elif degree == 3:
        for i in range(len(inner)):
            inner[i] *= inner[i] * inner[i]


@compiled
def one_row(out: Array, table: Table, row: int, panels: Array, shifts: Array) -> None:
    """The kernel between one row and consecutive panels, whose rows have these shifts."""
    features, values, shift = table.features, table.values, table.shift[row]
    span = table.starts[row], table.starts[row + 1]
    for p in range(len(shifts) // LANES):
        combine((out, p), (shifts, p), shift, (panels, p * table.width), features, values, span)
    _outer(out, table.degree)


@compiled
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


@compiled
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

        if 32 * written > len(panel):
            panel[:] = 0
        else:
            write_panel(panel, others, mine, np.float32(0))
