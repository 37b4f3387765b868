"""The engine "smo": sequential minimal optimisation on one block.

Each step moves β from one variable j to another i. Along that line the objective is a parabola
with slope g[i] − g[j] and curvature K[i,i] + K[j,j] − 2K[i,j], so the best step is their ratio,
cut short at the bounds. As in libsvm (Fan, Chen and Lin, 2005), i has the largest g among the
variables that can rise, and j promises the largest gain, slope²/curvature.
"""

import numpy as np

from svmqp.kernels.loops import add_rows
from svmqp.kernels.panel_loops import one_row
from svmqp.kernels.panels import PanelGram, Source
from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import compiled
from svmqp.solvers.point import Block
from svmqp.solvers.run import Answer, Run

f32, i32 = np.float32, np.int32

INDEX_BITS = i32(2**13 - 1)  # so a block has at most 8,192 variables
NO_KEY = i32(-(2**31))
BARRED = f32(-1e38)  # added to the score of a variable that cannot move that way


def smo(block: Block, aim: float, run: Run, finer: float = 0) -> Answer:
    """Step until the violation is below `aim`, or give up once the QP engine would be cheaper.

    Then spend a few times as many steps on reaching `finer`: an easy problem is exact by then.
    """
    problem, size = block.problem, len(block.beta)
    kernel = block.guide or block.kernel
    if isinstance(kernel, PanelGram):  # most rows are never touched: compute them on demand
        (source, K), diagonal = kernel.source(run.team), kernel.diagonal()
        slots = np.full(size + 1, -1)  # the last entry is the last slot that was handed out
    else:
        source, K, slots = None, block.K, np.arange(size + 1)
        if block.sketch is not None:  # good for five digits; the next round adds five more
            K, aim = block.sketch, max(aim, 1e-5 * block.violation())
        diagonal = K.diagonal().copy()
    beta, g = block.beta.copy(), block.gradient
    # Only differences of g matter. Taking out its level leaves float32 its digits for them.
    g = (g - problem.per_variable(block.conditions.levels)).astype(K.dtype, copy=False)
    bounds = problem.lower, problem.upper, np.array([0, *(group.stop for group in problem.groups)])
    budget = run.budget or 20_000 + size**2 // 4
    while True:
        allowed = run.steps_left(min(budget, 2**26 // size))  # return often, for Ctrl-C
        steps = _steps(K, slots, source, diagonal, beta, g, *bounds, aim, allowed)
        run.iterations += steps
        budget -= steps
        if steps < allowed or not budget or run.limit_reached():
            break
    if finer and steps < allowed:
        more = run.steps_left(3 * steps + 100)
        run.iterations += _steps(K, slots, source, diagonal, beta, g, *bounds, finer, more)
    if problem.hard and not np.abs(beta).max() < 1e150:  # no bound stopped a step
        return Answer(block.beta, reached=False)
    gradient = None
    if block.whole and source is not None:  # these rows are full ones: spare computing them again
        moved, gradient = (beta != block.beta).nonzero()[0], block.gradient.copy()
        add_rows(gradient, K, slots[moved], (block.beta - beta)[moved], 0)
    return Answer(beta, reached=steps < allowed, gradient=gradient)


@compiled
def _key(score: np.float32, index: np.int32) -> np.int32:
    """An integer that sorts like `score` and holds `index` in its lowest bits.

    A loop that tracks where its maximum was does not vectorise; a plain integer maximum does.
    """
    bits = f32(score).view(np.int32)
    ordered = i32(bits ^ ((bits >> 31) & 0x7FFFFFFF))  # negative floats sort backwards
    return i32((ordered & ~INDEX_BITS) | index)


@compiled
def _slot(k: int, K: Array, slots: Array, source: Source | None) -> np.uintp:
    """Where K holds the row of variable k, computed now if this is its first use."""
    if source is not None and slots[k] < 0:
        slots[-1] += 1
        slots[k] = slots[-1]
        one_row(K[slots[k]], source.table, source.rows[k], source.panels, source.shifts)
    return np.uintp(slots[k])


@compiled
def _steps(
    K: Array,
    slots: Array,
    source: Source | None,
    diagonal: Array,
    beta: Array,
    g: Array,
    lower: Array,
    upper: Array,
    ends: Array,
    aim: float,
    allowed: int,
) -> int:
    real = K.dtype.type
    cannot_rise, cannot_fall = np.empty(len(g), f32), np.empty(len(g), f32)
    typical = 1e-300
    for k in range(len(g)):
        cannot_rise[k] = f32(0) if beta[k] < upper[k] else BARRED
        cannot_fall[k] = f32(0) if beta[k] > lower[k] else BARRED
        typical += abs(diagonal[k]) / len(g)
    # Scores are float32 whatever K is, so they are measured in units that keep them near 1.
    per_aim, per_typical = real(1 / aim), real(1 / typical)
    lowest = np.zeros(len(ends), K.dtype)  # of each group's g, as last seen
    i = j = np.intp(0)
    row_i = row_j = _slot(i, K, slots, source)
    step = real(0)

    for count in range(allowed):
        best, worst = NO_KEY, f32(0)
        for group in range(len(ends) - 1):
            start, stop = np.uintp(ends[group]), np.uintp(ends[group + 1])

            # Apply the last step to g, and in the same pass find the largest g that can rise.
            top, low = NO_KEY, lowest[group]
            for k in range(start, stop):
                g[k] -= step * (K[row_i, k] - K[row_j, k])
                top = max(top, _key(f32((g[k] - low) * per_aim) + cannot_rise[k], i32(k)))
            up = np.intp(top & INDEX_BITS)
            if top == NO_KEY or cannot_rise[up]:
                continue

            # Find its best partner, and the steepest slope, which is the violation.
            row, g_up, k_up = _slot(up, K, slots, source), g[up], diagonal[up]
            partner, steepest = NO_KEY, i32(0)
            for k in range(start, stop):
                slope = f32((g_up - g[k]) * per_aim) + cannot_fall[k]
                bend = f32((k_up + diagonal[k] - real(2) * K[row, k]) * per_typical)
                gain = slope * abs(slope) / (bend if bend > f32(1e-20) else f32(1e-20))
                partner = max(partner, _key(gain, i32(k)))
                steepest = max(steepest, f32(slope).view(np.int32))
            violation = i32(steepest).view(np.float32)
            lowest[group] = g_up - violation * aim
            # The keys keep ten bits of g − low, so a far `low` may have hidden the true top.
            worst = max(worst, violation, f32(abs(g_up - low) * per_aim) * f32(1 / 8))
            if violation > 0 and partner > best:
                best, i, j = partner, up, np.intp(partner & INDEX_BITS)
        if not worst > 0.99:
            return count
        if best == NO_KEY:  # nothing to do but look again
            step = real(0)
            continue

        row_i, row_j = _slot(i, K, slots, source), _slot(j, K, slots, source)
        curvature = np.float64(K[row_i, i]) - K[row_i, j] + (K[row_j, j] - K[row_j, i])
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        length = (np.float64(g[i]) - g[j]) / (curvature if curvature > 0 else 1e-16 * typical)
        length = min(length, room_i, room_j)
        beta[i] = upper[i] if length == room_i else min(beta[i] + length, upper[i])
        beta[j] = lower[j] if length == room_j else max(beta[j] - length, lower[j])
        for moved in (i, j):
            cannot_rise[moved] = f32(0) if beta[moved] < upper[moved] else BARRED
            cannot_fall[moved] = f32(0) if beta[moved] > lower[moved] else BARRED
        step = real(length)

    for k in range(len(g)):  # leave g in step with β for the next call
        g[k] -= step * (K[row_i, k] - K[row_j, k])
    return allowed
