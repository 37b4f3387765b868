"""The rounds of a stack's problems, in compiled code.

A round tests optimality, and shrinks to the variables that violate it or nearly do. If their rows
of K are not known, the problem waits until Python has fetched those for the whole stack. Then SMO
or the active-set method moves them, whichever promises to be done sooner.
"""

from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.operators.shared_rows import PADDING, Store
from svmqp.runtime.arrays import EPS, TINY, Array
from svmqp.runtime.compiler import in_place, integer, subroutine
from svmqp.runtime.team import Team
from svmqp.solvers.active_set import active_set, factorisation_time
from svmqp.solvers.member import (
    ENGINE,
    MAGNITUDE,
    MOVED,
    NONE,
    PULL,
    SCRATCH_ROWS,
    SLOT,
    TRIAL,
    Member,
    Scratch,
    move,
)
from svmqp.solvers.smo import StoredSource, take_steps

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
        ("stalls", np.int64),  # rounds in a row that came to nothing
        ("active_turns", np.int64),
    ]
)


class Batch(NamedTuple):
    """How many rows a problem asks for at once; see `tuning.FETCH_ROWS` and what follows it."""

    least: int
    growth: float
    reach: float


class Survey(NamedTuple):
    violation: float
    scale: float  # the span of the decisions, or 1 if that is less
    noise: float  # the rounding in the violation
    mass: float  # Σ |β|·magnitude
    free: int
    violators: int  # that are not free
    unknown: float  # the strongest pull of a variable whose row is not known


def scratch_for(variables: int, team: Team) -> Scratch:
    length, room = (
        variables + LANES,
        min(variables, tuning.ACTIVE_SET_FREE + tuning.ACTIVE_SET_ROOM),
    )
    square = team.workspace("square", max(room**2, length**2 // 2 + 1), np.float64)
    rows = (np.empty((SCRATCH_ROWS, length), kind) for kind in (np.float64, np.float32, np.int64))
    return Scratch(*rows, square.view(np.float32), square)  # type: ignore[call-arg]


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
    batch: Batch,
    wanted: Array,
    scratch: Scratch,
) -> int:
    """Work on the problems for a while, and mark the rows that are wanted. Returns how many of the
    problems are not finished."""
    n, unfinished, time = len(target), 0, 0.0
    slot, magnitude, trial = scratch.integers[SLOT], scratch.reals[MAGNITUDE], scratch.reals[TRIAL]
    for p in range(len(tallies)):
        tally, column, beta, g = tallies[p], columns[p], betas[p], gradients[p]
        member = Member(store.values, slot, column, magnitude, lowers[p], uppers[p], ends, beta, g)
        for k in range(n if tally["state"] < CONVERGED else 0):
            slot[k] = NONE if column[k] == PADDING else store.slots[column[k]]
            magnitude[k] = 0.0 if column[k] == PADDING else store.magnitude[column[k]]

        while tally["state"] < CONVERGED and time < tuning.STACK_CALL_TIME:
            # 1. Test optimality.
            now = _survey(member, target, scratch.reals[PULL])
            if tally["moved_mass"] > tuning.RECOMPUTE_RATIO * now.mass:  # too much rounding in g
                for k in range(n):
                    trial[k], beta[k], g[k] = beta[k], 0.0, target[k]
                move(member, trial, scratch)
                tally["moved_mass"] = 0.0
                continue
            tolerance = tuning.TOLERANCE_SHARE * tol * min(1.0, max(now.scale, now.violation))
            tolerance = max(tolerance - now.noise, now.noise / tuning.ROUNDING_CAUTION + TINY)
            state = _verdict(tally, now, tolerance, max_iter, n)
            if state == CONVERGED and not tally["iterations"]:  # a start may be a hair off a bound
                for k in range(n):
                    trial[k] = beta[k]
                move(member, trial, scratch)

            # 2. Wait for the rows that are missing, unless we just have.
            lacking = now.unknown > tuning.MISSING_PULL * now.violation
            if lacking & (state == RUNNING) & (tally["state"] == RUNNING):
                _want(member, now.violation, batch, wanted, scratch)
                state = WAITING
            tally["state"] = state
            if state != RUNNING:
                break

            # 3. Move, by the engine that promises to be done sooner.
            allowed, expected = max_iter - tally["iterations"], _active_set_time(tally, now, n)
            if _active_set_is_due(tally, now, tolerance, expected) and not lacking:
                budget = tuning.ACTIVE_SET_OVERRUN * min(
                    expected + tally["time"] / 4, tuning.STACK_CALL_TIME
                )
                room = min(n, now.free + tuning.ACTIVE_SET_ROOM)
                steps, spent, moved = active_set(member, tolerance, allowed, budget, room, scratch)
                tally["smo_time"] = tally["time_per_digit"] = 0.0
                tally["active_turns"] += 1
            else:
                aim = max(tolerance, _aim_of_smo(now, tol <= tuning.EXACT))
                steps, spent, left = _smo(member, store.diagonal, now, aim, allowed, scratch)
                moved = move(member, trial, scratch)
                digits = max(np.log10(now.violation / left), tuning.FEWEST_DIGITS)
                tally["time_per_digit"] = spent / digits
                tally["smo_time"] += spent
            tally["violation"] = now.violation
            tally["stalls"] = 0 if moved > 0 else tally["stalls"] + 1
            tally["moved_mass"] = np.sqrt(tally["moved_mass"] * tally["moved_mass"] + moved * moved)
            tally["iterations"] += steps
            tally["time"] += spent
            time += spent
        unfinished += tally["state"] < CONVERGED
    return unfinished


@subroutine
def _survey(member: Member, target: Array, pull: Array) -> Survey:
    """Also writes each variable's *pull*: g − b if it can rise, and b − g if it can fall. Below 0,
    the variable is content where it is."""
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
            rising = g[k] - b if (beta[k] < upper[k]) & (top > bottom) else -np.inf
            falling = b - g[k] if (beta[k] > lower[k]) & (top > bottom) else -np.inf
            pull[k] = max(rising, falling)
            violators += (pull[k] > 0) & ((beta[k] == upper[k]) | (beta[k] == lower[k]))
            unknown = max(unknown, pull[k] if slot[k] == NONE else 0.0)
        free += count
        if top - bottom > violation:
            violation, i, j = top - bottom, up, down
    noise = EPS * (mass * (magnitude[i] + magnitude[j]) + 4 * (abs(target[i]) + abs(target[j])))
    return Survey(violation, min(1.0, most - least), noise, mass, free, violators, unknown)


@subroutine
def _verdict(tally: Any, now: Survey, tolerance: float, max_iter: int, n: int) -> int:
    """The problem's next state."""
    if not tally["iterations"]:
        tally["first_violation"] = now.violation
    only_rounding = (now.violation < now.noise) & (2 * now.violation > tally["violation"])
    if (now.violation <= tolerance) | only_rounding:
        tally["violation"] = now.violation
        return CONVERGED
    patience = (tuning.SMO_STEPS[0] + tuning.SMO_STEPS[1] * n * n) * _step_time(n)
    stuck = (tally["time"] > patience) | (tally["stalls"] > tuning.STALLS)
    hopeful = (now.noise < tuning.HOPELESS_NOISE) & (tally["iterations"] < max_iter)
    return RUNNING if hopeful and not stuck else STOPPED


@subroutine
def _want(member: Member, violation: float, batch: Batch, wanted: Array, scratch: Scratch) -> None:
    """Deal the candidates that have no row into heaps, and want the strongest of each heap.

    That takes most of the strongest and a spread of the others, and sorts nothing.
    """
    known, ends, pull, best = 0, member.ends, scratch.reals[PULL], scratch.integers[MOVED]
    for k in range(len(member.g)):
        known += member.slot[k] != NONE
    kinds = 2 * len(ends) - 2  # those that would rise and those that would fall, in each group
    heaps = max(batch.least, integer(batch.growth * known)) // kinds
    for kind in range(kinds):
        seen = heap = 0
        for k in range(ends[kind // 2], ends[kind // 2 + 1]):
            is_candidate = (member.slot[k] == NONE) & (pull[k] > -batch.reach * violation)
            if is_candidate & ((member.upper[k] > 0) == kind % 2):
                if seen < heaps or pull[k] > pull[best[heap]]:
                    best[heap] = k
                seen, heap = seen + 1, heap + 1 if heap + 1 < heaps else 0
        for heap in range(min(seen, heaps)):
            wanted[member.column[best[heap]]] = True


# Choosing the engine. Times are in about nanoseconds.


@subroutine
def _step_time(size: int) -> float:
    return tuning.STEP_TIME + tuning.VARIABLE_TIME * size


@subroutine
def _active_set_time(tally: Any, now: Survey, n: int) -> float:
    """A violator may enter and another leave, each for about free². A pass over g serves a few.

    Each turn that has not finished the problem makes the next one less promising.
    """
    steps = (tuning.ACTIVE_SET_PASSES + 2 * now.violators) * (
        tuning.STEP_TIME + now.free * now.free
    )
    passes = (tuning.ACTIVE_SET_PASSES + now.violators / 2) * n
    time = (
        factorisation_time(now.free)
        + steps
        + passes * (tuning.PASS_TIME + tuning.UPDATE_TIME * now.free)
    )
    return time * (1 + tally["active_turns"]) if now.free <= tuning.ACTIVE_SET_FREE else np.inf


@subroutine
def _active_set_is_due(tally: Any, now: Survey, tolerance: float, expected: float) -> bool:
    """Once the free set has settled or SMO has had its chance, and if it should be the quicker."""
    settled = now.violation < tuning.SETTLED_VIOLATION * now.scale
    by_smo = tuning.ROUND_TIME + tally["time_per_digit"] * np.log10(now.violation / tolerance)
    return (settled | (tally["smo_time"] > tuning.SMO_FIRST * expected)) & (by_smo > expected)


@subroutine
def _aim_of_smo(now: Survey, exact: bool) -> float:
    """The violation at which a round ends, if the tolerance has not ended it."""
    aim = max(tuning.SMO_DIGITS * now.violation, tuning.COARSE_DEPTH * now.unknown)
    settled = tuning.SETTLED_VIOLATION * now.scale
    hand_over = exact & (now.violation > settled) & (now.free < tuning.FEW_FREE)
    return max(aim, settled / 2) if hand_over else aim


@subroutine
def _smo(
    member: Member, diagonal: Array, now: Survey, aim: float, allowed: int, scratch: Scratch
) -> tuple[int, float, float]:
    """SMO on a float32 block of the variables that violate or nearly do.

    The new β is left in the row TRIAL. Returns the steps, their time, and the violation left.
    """
    values, slot, column, _, _, _, ends, _, _ = member
    reals, singles, integers = scratch.reals[ENGINE:], scratch.singles, scratch.integers[ENGINE:]
    trial, pull = scratch.reals[TRIAL], scratch.reals[PULL]
    beta, lower, upper, g, own_diagonal = reals[0], reals[1], reals[2], singles[0], singles[1]
    chosen, slots, rows, columns = integers[0], integers[1], integers[2], integers[3]
    own_ends, size, offset = integers[4, : len(ends)], integer(0), 0.0
    own_ends[0], slots[-1] = 0, NONE
    for group in range(len(ends) - 1):
        b = 0.0
        for k in range(ends[group], ends[group + 1]):
            trial[k] = member.beta[k]
            if (slot[k] == NONE) | (pull[k] <= -tuning.STACK_REACH * now.violation):
                continue
            if size == own_ends[group]:  # float32 gets differences from this variable's numbers
                b, offset = member.g[k], offset if size else np.float64(values[slot[k], column[0]])
            beta[size], lower[size], upper[size] = trial[k], member.lower[k], member.upper[k]
            g[size], own_diagonal[size] = member.g[k] - b, diagonal[column[k]] - offset
            chosen[size], slots[size], rows[size], columns[size] = k, NONE, slot[k], column[k]
            size += 1
        own_ends[group + 1] = size
    count = size
    if not count:
        return count, _step_time(count), now.violation
    while size % LANES:  # variables that cannot move fill up the last vector
        beta[size] = lower[size] = upper[size] = g[size] = own_diagonal[size] = 0
        slots[size], rows[size], columns[size] = NONE, rows[0], columns[0]
        size = own_ends[-1] = size + 1

    if size > 2 * now.free + tuning.SHRINKABLE:
        aim = max(aim, tuning.SHRINK_DEPTH * now.violation)
    allowed = min(allowed, tuning.SMO_ROUND[0] + tuning.SMO_ROUND[1] * size)
    K = scratch.square[: size * size].reshape(size, size)
    source, barred = StoredSource(values, rows, columns, offset), singles[2:]
    steps, left = take_steps(
        K,
        slots,
        None,
        source,
        own_diagonal,
        beta,
        g[:size],
        lower,
        upper,
        own_ends,
        aim,
        allowed,
        barred,
    )
    for i in range(count):
        trial[chosen[i]] = beta[i]
    updating = len(member.g) * (tuning.PASS_TIME + tuning.UPDATE_TIME * min(steps, size)) * 2
    return steps, steps * _step_time(size) + updating, left
