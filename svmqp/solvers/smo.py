"""The engine "smo": sequential minimal optimisation on one block.

Each step moves β from one variable j to another i. Along that line the objective is a parabola
with slope g[i] − g[j] and curvature K[i,i] + K[j,j] − 2K[i,j], so the best step is their ratio,
cut short at the bounds. As in libsvm (Fan, Chen and Lin, 2005), i has the largest g among the
variables that can rise, and j promises the largest gain, slope²/curvature.
"""

from typing import NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.kernels.panel_loops import one_row
from svmqp.kernels.panels import PanelSource
from svmqp.runtime.arrays import EPS, TINY, Array
from svmqp.runtime.compiler import in_place, subroutine
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Answer, Engine, Run

f32, i32 = np.float32, np.int32

LARGEST_BLOCK = 2**13  # a variable's number must fit in the lowest bits of a key
INDEX_BITS = i32(LARGEST_BLOCK - 1)
NO_KEY = i32(-(2**31))
BARRED = f32(-1e38)  # added to the score of a variable that cannot move that way
FLAT = 1e-20  # of the typical curvature: as good as none
UNBOUNDED = 1e150  # a β that no bound has stopped


class StoredSource(NamedTuple):
    """A block's row k as values[slots[k]][columns] − offset.

    SMO uses only differences of K, so float32 need not spend its digits on what they all share.
    """

    values: Array
    slots: Array
    columns: Array
    offset: float


def smo(block: Iterate, tolerance: float, budget: int | None, run: Run) -> Answer:
    """Step until the violation is below `tolerance`, or the QP engine would be cheaper."""
    problem, size = block.problem, len(block.beta)
    K, slots, source, diagonal = block.K.rows()
    # Only differences of g matter. Taking b out leaves float32 its digits for them.
    beta, g = block.beta.copy(), block.conditions.residual.astype(K.dtype)
    bounds = problem.lower, problem.upper, np.array([0, *(group.stop for group in problem.groups)])
    barred = np.empty((2, size), f32)
    left = budget or int(tuning.SMO_STEPS[0] + tuning.SMO_STEPS[1] * size**2)
    while True:
        allowed = run.steps_left(min(left, tuning.SMO_CALL_VALUES // size))
        steps, _ = take_steps(
            K, slots, source, None, diagonal, beta, g, *bounds, tolerance, allowed, barred
        )
        run.iterations += steps
        left -= steps
        if steps < allowed or not left or run.limit_reached():
            break
    if problem.hard and not np.abs(beta).max() < UNBOUNDED:
        return Answer(block.beta, reached=False)
    return Answer(beta, reached=steps < allowed)


SMO = Engine(smo, LARGEST_BLOCK, attempts=1, factorises=False)


@subroutine
def _key(score: np.float32, index: np.int32) -> np.int32:
    """An integer that sorts like `score` and holds `index` in its lowest bits.

    A loop that tracks where its maximum was does not vectorise; a plain integer maximum does.
    """
    bits = f32(score).view(np.int32)
    ordered = i32(bits ^ ((bits >> 31) & 0x7FFFFFFF))  # negative floats sort backwards
    return i32((ordered & ~INDEX_BITS) | index)


@subroutine
def _barred(beta: float, lower: float, upper: float) -> tuple[np.float32, np.float32]:
    return f32(0) if beta < upper else BARRED, f32(0) if beta > lower else BARRED


@subroutine
def _make_row(
    k: int, K: Array, slots: Array, panels: PanelSource | None, stored: StoredSource | None
) -> None:
    """Put the row of variable k into the next free slot of K."""
    slots[-1] += 1
    slots[k] = slots[-1]
    row = K[slots[k]]
    if panels is not None:
        one_row(row, panels.table, panels.rows[k], panels.panels, panels.shifts)
    if stored is not None:
        values, columns = stored.values[stored.slots[k]], stored.columns
        for j in range(len(row)):
            row[j] = values[np.uintp(columns[j])] - stored.offset


@in_place
def take_steps(
    K: Array,
    slots: Array,
    panels: PanelSource | None,
    stored: StoredSource | None,
    diagonal: Array,
    beta: Array,
    g: Array,
    lower: Array,
    upper: Array,
    ends: Array,
    tolerance: float,
    allowed: int,
    barred: Array,
) -> tuple[int, float]:
    """Change β and g in place. Returns the number of steps, and about the violation left."""
    real, cannot_rise, cannot_fall = K.dtype.type, barred[0], barred[1]
    i = j = np.intp(0)
    if slots[i] < 0:
        _make_row(i, K, slots, panels, stored)
    row_i = row_j = np.uintp(slots[i])
    typical = TINY  # curvature
    for k in range(len(g)):
        cannot_rise[k], cannot_fall[k] = _barred(beta[k], lower[k], upper[k])
        typical += abs(diagonal[0] + diagonal[k] - 2 * K[row_i, k])
    typical /= len(g)
    # Scores are float32 whatever K is, so they are measured in units that keep them near 1.
    per_tolerance, per_typical = real(1 / tolerance), real(1 / typical)
    low = other_low = real(0)  # the least g of this group and of the other one, as last seen
    step, worst = real(0), f32(1)

    for count in range(allowed):
        best, worst = NO_KEY, f32(0)
        for group in range(len(ends) - 1):
            start, stop = np.uintp(ends[group]), np.uintp(ends[group + 1])

            # Apply the last step to g, and in the same pass find the largest g that can rise.
            if len(ends) > 2:
                low, other_low = other_low, low
            top = NO_KEY
            for k in range(start, stop):
                g[k] -= step * (K[row_i, k] - K[row_j, k])
                top = max(top, _key(f32((g[k] - low) * per_tolerance) + cannot_rise[k], i32(k)))
            up = np.intp(top & INDEX_BITS)
            if top == NO_KEY or cannot_rise[up]:
                continue

            # Find its best partner, and the steepest slope, which is the violation.
            if slots[up] < 0:
                _make_row(up, K, slots, panels, stored)
            row, g_up, k_up = np.uintp(slots[up]), g[up], diagonal[up]
            partner, steepest = NO_KEY, i32(0)
            for k in range(start, stop):
                slope = f32((g_up - g[k]) * per_tolerance) + cannot_fall[k]
                bend = f32((k_up + diagonal[k] - real(2) * K[row, k]) * per_typical)
                gain = slope * abs(slope) / (bend if bend > f32(FLAT) else f32(FLAT))
                partner = max(partner, _key(gain, i32(k)))
                steepest = max(steepest, f32(slope).view(np.int32))
            violation = i32(steepest).view(np.float32)
            # The keys keep ten bits of g − low, so a far `low` may have hidden the true top.
            worst = max(worst, violation, f32(abs(g_up - low) * per_tolerance) * f32(1 / 8))
            low = real(g_up - violation * tolerance)
            if violation > 0 and partner > best:
                best, i, j = partner, up, np.intp(partner & INDEX_BITS)
        if not worst > 0.99:  # the tolerance, less what the keys' ten bits may hide
            return count, tolerance
        if best == NO_KEY:  # nothing to do but look again
            step = real(0)
            continue

        if slots[j] < 0:
            _make_row(j, K, slots, panels, stored)
        row_i, row_j = np.uintp(slots[i]), np.uintp(slots[j])
        curvature = np.float64(K[row_i, i]) - K[row_i, j] + (K[row_j, j] - K[row_j, i])
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        length = (np.float64(g[i]) - g[j]) / (curvature if curvature > 0 else EPS * typical)
        length = min(length, room_i, room_j)
        beta[i] = upper[i] if length == room_i else min(beta[i] + length, upper[i])
        beta[j] = lower[j] if length == room_j else max(beta[j] - length, lower[j])
        cannot_rise[i], cannot_fall[i] = _barred(beta[i], lower[i], upper[i])
        cannot_rise[j], cannot_fall[j] = _barred(beta[j], lower[j], upper[j])
        step = real(length)

    for k in range(len(g)):  # leave g in step with β for the next call
        g[k] -= step * (K[row_i, k] - K[row_j, k])
    return allowed, np.float64(worst) * tolerance
