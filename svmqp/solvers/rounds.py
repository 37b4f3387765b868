"""The rounds of a stack's problems, in compiled code.

A round tests optimality, and shrinks to the variables that violate it or nearly do. If their rows
of K are not known, the problem waits until Python has fetched those for the whole stack. Then SMO
or the active-set method moves them, whichever promises to be done sooner.
"""

from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.operators.shared_rows import PADDING, Store
from svmqp.runtime.arrays import EPS, TINY, Array
from svmqp.runtime.compiler import in_place, integer, subroutine
from svmqp.runtime.team import Team
from svmqp.solvers.active_set import active_set, factorisation_time
from svmqp.solvers.member import NONE, Member, Scratch, move
from svmqp.solvers.smo import LARGEST_BLOCK, StoredSource, take_steps

LANES = 8  # float32 numbers in a vector
RUNNING, WAITING, CONVERGED, STOPPED = range(4)
TALLY = np.dtype(
    [
        ("state", np.int64),
        ("iterations", np.int64),
        ("first_violation", np.float64),
        ("violation", np.float64),
        ("moved_mass", np.float64),
        ("time", np.float64),  # spent on it, in about nanoseconds
        ("smo_time", np.float64),  # of that, on SMO since the last turn of the active-set method
        ("time_per_digit", np.float64),  # of the violation, in SMO's last round
        ("strikes", np.int64),  # rounds in a row that came to nothing
        ("active_turns", np.int64),
    ]
)


def scratch_for(variables: int, team: Team) -> Scratch:
    length, room = variables + LANES, min(variables, tuning.MOST_FREE + tuning.ACTIVE_SET_ROOM)
    square = team.workspace("square", max(room**2, length**2 // 2 + 1), np.float64)
    rows = np.empty((8, length)), np.empty((4, length), np.float32), np.empty((7, length), np.int64)
    return Scratch(*rows, square.view(np.float32), square)


@in_place
def advance(
    store: Store,
    columns: Array,
    lowers: Array,
    uppers: Array,
    betas: Array,
    gradients: Array,
    tallies: Array,
    target: Array,
    ends: Array,
    tol: float,
    max_iter: int,
    batch: tuple[int, float, float],
    wanted: Array,
    scratch: Scratch,
) -> int:
    """Work on the problems for a while, and mark the rows that are wanted. Returns how many of the
    problems are not finished."""
    n, unfinished, time = len(target), 0, 0.0
    slot, magnitude = scratch.integers[6], scratch.reals[7]
    pull, trial = scratch.reals[5], scratch.reals[1]
    for p in range(len(tallies)):
        tally, column, beta, g = tallies[p], columns[p], betas[p], gradients[p]
        member = Member(store.values, slot, column, magnitude, lowers[p], uppers[p], ends, beta, g)
        for k in range(n if tally["state"] < CONVERGED else 0):
            slot[k] = NONE if column[k] == PADDING else store.slots[column[k]]
            magnitude[k] = 0.0 if column[k] == PADDING else store.magnitude[column[k]]

        while tally["state"] < CONVERGED and time < tuning.STACK_CALL_TIME:
            # 1. Test optimality.
            violation, span, noise, mass, free, violators, unknown = _survey(member, target, pull)
            if tally["moved_mass"] > tuning.RECOMPUTE_RATIO * mass:  # g holds too much rounding
                for k in range(n):
                    trial[k], beta[k], g[k] = beta[k], 0.0, target[k]
                move(member, trial, scratch)
                tally["moved_mass"] = 0.0
                continue
            tolerance = tuning.TOLERANCE_SHARE * tol * min(1.0, max(span, violation)) - noise
            tolerance = max(tolerance, noise / tuning.ROUNDING_CAUTION + TINY)
            state = _verdict(tally, violation, tolerance, noise, max_iter, n)

            # 2. Wait for the rows that are missing.
            if state == RUNNING and tally["state"] == RUNNING and unknown > violation / 4:
                _want(member, pull, violation, batch, wanted, scratch.integers[0])
                state = WAITING
            tally["state"] = state
            if state == CONVERGED and not tally["iterations"]:  # a start may be a hair off a bound
                for k in range(n):
                    trial[k] = beta[k]
                move(member, trial, scratch)
            if state != RUNNING:
                break

            # 3. Move, by the engine that promises to be done sooner.
            allowed, settled = (
                max_iter - tally["iterations"],
                tuning.SETTLED_VIOLATION * min(1.0, span),
            )
            by_smo = tuning.ROUND_TIME + tally["time_per_digit"] * np.log10(violation / tolerance)
            by_active_set = _active_set_time(free, violators, n) * (1 + tally["active_turns"])
            ripe = (violation < settled) | (tally["smo_time"] > tuning.SMO_FIRST * by_active_set)
            if ripe & (by_smo > by_active_set) & (4 * unknown < violation):
                budget = min(8 * by_active_set + 2 * tally["time"], 8 * tuning.STACK_CALL_TIME)
                room = min(n, free + tuning.ACTIVE_SET_ROOM)
                steps, spent, moved = active_set(member, tolerance, allowed, budget, room, scratch)
                tally["smo_time"] = tally["time_per_digit"] = 0.0
                tally["active_turns"] += 1
            else:
                aim = max(tuning.SMO_DIGITS * violation, tuning.COARSE_DEPTH * unknown)
                if (violation > settled) & (tol <= tuning.EXACT) & (free < tuning.FEW_FREE):
                    aim = max(aim, settled / 2)  # from there the active-set method is the quicker
                aim = max(aim, tolerance)
                steps, spent, left = _smo(
                    member, store.diagonal, violation, aim, free, allowed, scratch
                )
                moved = move(member, trial, scratch)
                tally["smo_time"] += spent
                tally["time_per_digit"] = spent / max(
                    np.log10(violation / left), tuning.FEWEST_DIGITS
                )
            tally["violation"], tally["strikes"] = (
                violation,
                (tally["strikes"] + 1) * (not moved > 0),
            )
            tally["moved_mass"] = np.sqrt(tally["moved_mass"] * tally["moved_mass"] + moved * moved)
            tally["iterations"] += steps
            tally["time"] += spent
            time += spent
        unfinished += tally["state"] < CONVERGED
    return unfinished


@subroutine
def _survey(
    member: Member, target: Array, pull: Array
) -> tuple[float, float, float, float, int, int, float]:
    """Write each variable's pull: g − b if it would rise, b − g if it would fall, and below 0 if it
    is content where it is.

    Returns the violation, the span of the decisions, the rounding in that violation, Σ|β|·m, the
    numbers of free variables and of other violators, and the strongest pull of a row not known.
    """
    _, slot, _, magnitude, lower, upper, ends, beta, g = member
    violation, least, most, mass, unknown = 0.0, np.inf, -np.inf, 0.0, 0.0
    free = violators = i = j = integer(0)  # i and j violate most
    for group in range(len(ends) - 1):
        top, bottom, up, down, total, count = -np.inf, np.inf, i, j, 0.0, 0
        start, stop = np.uintp(ends[group]), np.uintp(ends[group + 1])
        for k in range(start, stop):
            can_rise, can_fall = beta[k] < upper[k], beta[k] > lower[k]
            if can_rise & (g[k] > top):
                top, up = g[k], integer(k)
            if can_fall & (g[k] < bottom):
                bottom, down = g[k], integer(k)
            least, most = min(least, target[k] - g[k]), max(most, target[k] - g[k])
            mass += magnitude[k] * abs(beta[k])
            total, count = total + g[k] * (can_rise & can_fall), count + (can_rise & can_fall)
        b = total / count if count else (top + bottom) / 2
        for k in range(start, stop):
            rising = g[k] - b if beta[k] < upper[k] else -np.inf
            pull[k] = (
                max(rising, b - g[k] if beta[k] > lower[k] else -np.inf)
                if top > bottom
                else -np.inf
            )
            violators += (pull[k] > 0) & ((beta[k] == upper[k]) | (beta[k] == lower[k]))
            unknown = max(unknown, pull[k] if slot[k] == NONE else 0.0)
        free += count
        if top - bottom > violation:
            violation, i, j = top - bottom, up, down
    noise = EPS * (mass * (magnitude[i] + magnitude[j]) + 4 * (abs(target[i]) + abs(target[j])))
    return violation, most - least, noise, mass, free, violators, unknown


@subroutine
def _active_set_time(free: int, violators: int, n: int) -> float:
    """A step costs about free², and a pass over g serves the few violators that enter together."""
    steps = tuning.ACTIVE_SET_PASSES + 2 * violators
    passes = tuning.ACTIVE_SET_PASSES + violators / 2
    time = (
        factorisation_time(free)
        + steps * (tuning.STEP_TIME + free * free)
        + passes * n * (4 + free / 4)
    )
    return time if free <= tuning.MOST_FREE else np.inf


@subroutine
def _verdict(
    tally: Any, violation: float, tolerance: float, noise: float, max_iter: int, n: int
) -> int:
    if not tally["iterations"]:
        tally["first_violation"] = violation
    only_rounding = (violation < noise) & (2 * violation > tally["violation"])
    if (violation <= tolerance) | only_rounding:
        tally["violation"] = violation
        return CONVERGED
    patience = (tuning.SMO_STEPS[0] + tuning.SMO_STEPS[1] * n * n) * (tuning.STEP_TIME + n / 2)
    hopeful = (
        (noise < tuning.HOPELESS_NOISE)
        & (tally["time"] < patience)
        & (tally["strikes"] <= tuning.POLISH_STRIKES)
    )
    return RUNNING if hopeful & (tally["iterations"] < max_iter) else STOPPED


@subroutine
def _want(
    member: Member,
    pull: Array,
    violation: float,
    batch: tuple[int, float, float],
    wanted: Array,
    best: Array,
) -> None:
    """Deal the candidates that have no row into heaps, and want the strongest of each heap.

    That takes most of the strongest and a spread of the others, and sorts nothing.
    """
    known, ends = 0, member.ends
    for k in range(len(member.g)):
        known += member.slot[k] != NONE
    kinds = 2 * len(ends) - 2  # rising and falling, in each group; they are all at 0
    heaps = max(batch[0], integer(batch[1] * known)) // kinds
    for kind in range(kinds):
        seen = heap = 0
        for k in range(ends[kind // 2], ends[kind // 2 + 1]):
            if (
                (member.slot[k] == NONE)
                & (pull[k] > -batch[2] * violation)
                & ((member.upper[k] > 0) == kind % 2)
            ):
                if seen < heaps or pull[k] > pull[best[heap]]:
                    best[heap] = k
                seen, heap = seen + 1, heap + 1 if heap + 1 < heaps else 0
        for heap in range(min(seen, heaps)):
            wanted[member.column[best[heap]]] = True


@subroutine
def _smo(
    member: Member,
    diagonal: Array,
    violation: float,
    aim: float,
    free: int,
    allowed: int,
    scratch: Scratch,
) -> tuple[int, float, float]:
    """SMO on a float32 block of the variables that violate or nearly do. It leaves the new β in
    the scratch, and returns the steps, their time, and the violation that is left in the block."""
    values, slot, column, _, lower, upper, ends, beta, g = member
    reals, singles, integers = scratch.reals, scratch.singles, scratch.integers
    trial, pull = reals[1], reals[5]
    part, part_lower, part_upper, part_g, part_diagonal = (
        reals[2],
        reals[3],
        reals[4],
        singles[0],
        singles[1],
    )
    chosen, slots, rows, columns, part_ends = (
        integers[1],
        integers[2],
        integers[3],
        integers[4],
        integers[5],
    )
    size = part_ends[0] = integer(0)
    offset = 0.0
    for group in range(len(ends) - 1):
        b = 0.0
        for k in range(ends[group], ends[group + 1]):
            trial[k] = beta[k]
            if (slot[k] == NONE) | (pull[k] <= -tuning.STACK_REACH * violation):
                continue
            if size == part_ends[group]:  # float32 gets differences from this variable's numbers
                b, offset = g[k], offset if size else np.float64(values[slot[k], column[0]])
            part[size], part_lower[size], part_upper[size] = beta[k], lower[k], upper[k]
            part_g[size], part_diagonal[size] = g[k] - b, diagonal[column[k]] - offset
            chosen[size], slots[size], rows[size], columns[size] = k, NONE, slot[k], column[k]
            size += 1
        part_ends[group + 1] = size
    real = size
    while (
        size % LANES and size < LARGEST_BLOCK
    ):  # variables that cannot move fill up the last vector
        part[size] = part_lower[size] = part_upper[size] = part_g[size] = part_diagonal[size] = 0
        slots[size], rows[size], columns[size] = NONE, rows[0], columns[0]
        size = part_ends[len(ends) - 1] = size + 1
    slots[-1] = NONE

    if size > 2 * free + tuning.SHRINKABLE:
        aim = max(aim, tuning.SHRINK_DEPTH * violation)
    allowed = min(allowed, tuning.SMO_ROUND[0] + tuning.SMO_ROUND[1] * size)
    K, source = (
        scratch.square[: size * size].reshape(size, size),
        StoredSource(values, rows, columns, offset),
    )
    steps, left = take_steps(
        K,
        slots,
        None,
        source,
        part_diagonal,
        part,
        part_g[:size],
        part_lower,
        part_upper,
        part_ends[: len(ends)],
        aim,
        allowed,
        singles[2],
        singles[3],
    )
    for i in range(real):
        trial[chosen[i]] = part[i]
    return (
        steps,
        steps * (tuning.STEP_TIME + 0.7 * size) + len(g) * (10 + min(steps, size) / 2),
        left,
    )
