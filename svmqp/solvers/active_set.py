"""An active-set method in compiled code, which updates its Cholesky factor as the set changes.

It takes the steps of `polish.py`: Newton's on the free variables, cut short at the first bound,
and after a full one it frees the worst violators. Here each costs the square of the number of
free variables and not the cube, so it also serves where SMO is slow, as with a very large C.

Each group's sum stays fixed because one free variable, its *pivot* p, gives up what the others
gain. Along the directions eᵢ − eₚ the slope is gᵢ − gₚ and the curvature is H = UᵀU.
"""

from typing import NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.runtime.arrays import EPS, EPS32, TINY, Array
from svmqp.runtime.compiler import integer, lapack_routine, subroutine
from svmqp.solvers.member import ENGINE, NONE, TRIAL, Member, Scratch, move

# Where H is singular, a ridge of the size of its rounding makes the step huge. So it runs to a
# bound, as it should. The ridge grows if that does not make H positive definite.
FIRST_DAMPING, MORE_DAMPING, MOST_DAMPING = 8, 100, 1e8  # times the precision of K
HAND_SIZED = 4  # so few free variables are refined to the last digit, as one would get by hand
LOWER = ord("L")

_dpotrf = lapack_routine("dpotrf", arguments=5)


class FreeSet(NamedTuple):
    """Row i of U belongs to variables[i], whose group has the pivot partners[i]."""

    is_free: Array  # of every variable
    pivots: Array  # of every group
    variables: Array
    partners: Array
    ridge: Array
    U: Array


@subroutine
def active_set(
    member: Member,
    tolerance: float,
    allowed: int,
    budget: float,
    room: int,
    scratch: Scratch,
) -> tuple[int, float, float]:
    """Returns its steps, their time in about nanoseconds, and the mass that they moved.

    It stops if more than `room` variables are free.
    """
    reals, integers, n = scratch.reals[ENGINE:], scratch.integers[ENGINE:], len(member.g)
    beta, slope, direction = scratch.reals[TRIAL], reals[0], reals[1]
    U = scratch.factor[: room * room].reshape(room, room)
    free = FreeSet(integers[0], integers[1], integers[2], integers[3], reals[2], U)
    for k in range(n):
        beta[k] = member.beta[k]
        free.is_free[k] = member.lower[k] < beta[k] < member.upper[k]
    size, steps, time, moved = integer(NONE), integer(0), 0.0, 0.0  # NONE: U is out of date
    eps = EPS if member.values.itemsize == 8 else EPS32
    damping, last_residual = FIRST_DAMPING * eps, np.inf

    while steps < allowed and time < budget and damping < min(MOST_DAMPING * eps, 1):
        if size == NONE:
            size = _choose_pivots(member, free)
            if size > room:
                break
            time += factorisation_time(size)
            if not _factorise(member, free, size, damping, integers[4]):
                size, damping = NONE, MORE_DAMPING * damping
                continue

        # Newton steps, each of which either meets a bound or is the last.
        for i in range(size):
            slope[i] = member.g[free.variables[i]] - member.g[free.partners[i]]
        blocked, moving = True, size
        while blocked and size != NONE and steps < allowed:
            steps, time = steps + 1, time + tuning.STEP_TIME + size * size
            size, blocked = _newton_step(member, free, size, beta, slope, direction)
        mass = move(member, beta, scratch)
        moved = np.sqrt(moved * moved + mass * mass)
        time += n * (1 + moving * tuning.UPDATE_TIME)
        if blocked:
            continue

        size, residual = _free_violators(member, free, size, tolerance, damping, slope)
        # With none to free, go on only to refine an inexact solve, and while that helps.
        enough = tolerance / 2 if size > HAND_SIZED else 0.0
        if residual < np.inf and not enough < residual < last_residual / 2:
            break
        last_residual = residual
    return steps, time, moved


@subroutine
def factorisation_time(size: int) -> float:
    return tuning.FACTORISATION_TIME[0] + size * size * (1 + tuning.FACTORISATION_TIME[1] * size)


@subroutine
def _choose_pivots(member: Member, free: FreeSet) -> int:
    """A pivot that meets a bound costs a factorisation, so take the variable farthest from one.

    Lists the other free variables, and returns their number.
    """
    size, beta, ends = 0, member.beta, member.ends
    for group in range(len(ends) - 1):
        pivot, farthest, first = NONE, -1.0, size
        for k in range(ends[group], ends[group + 1]):
            if free.is_free[k]:
                distance, other = min(beta[k] - member.lower[k], member.upper[k] - beta[k]), k
                if distance > farthest:
                    pivot, farthest, other = k, distance, pivot
                free.variables[size] = other
                size += other != NONE
        free.pivots[group] = pivot
        free.partners[first:size] = pivot
    return size


@subroutine
def _curvatures(
    member: Member, free: FreeSet, i: int, start: int, stop: int, damping: float, out: Array
) -> None:
    """Part of row i of H: (eₖ − eₚ)ᵀ K (eⱼ − e_q), with the ridge on its diagonal."""
    k, p, column = free.variables[i], free.partners[i], member.column
    of_k, of_p = member.values[member.slot[k]], member.values[member.slot[p]]
    for other in range(np.uintp(start), np.uintp(stop)):
        j, q = np.uintp(column[free.variables[other]]), np.uintp(column[free.partners[other]])
        out[other] = (np.float64(of_k[j]) - of_p[j]) - (np.float64(of_k[q]) - of_p[q])
    m, n = member.magnitude[k], member.magnitude[p]
    free.ridge[i] = damping * (m * m + n * n) + TINY
    out[i] += free.ridge[i]


@subroutine
def _factorise(member: Member, free: FreeSet, size: int, damping: float, numbers: Array) -> bool:
    """U from scratch. To LAPACK, which reads by columns, it is the lower triangle."""
    for i in range(size):
        _curvatures(member, free, i, i, size, damping, free.U[i])
    # It reads each of these at its address, where a little-endian integer has its low bytes.
    numbers[0], numbers[1], numbers[2], numbers[3] = LOWER, size, len(free.U), 0
    at = integer(numbers.ctypes.data)
    _dpotrf(at, at + 8, integer(free.U.ctypes.data), at + 16, at + 24)
    return numbers[3] == 0


@subroutine
def _solve_transposed(U: Array, size: int, x: Array) -> None:
    """x ← U⁻ᵀx"""
    for i in range(size):
        row = U[i]
        x[i] = known = x[i] / row[i]
        for j in range(np.uintp(i + 1), np.uintp(size)):
            x[j] -= known * row[j]


@subroutine
def _newton_step(
    member: Member, free: FreeSet, size: int, beta: Array, slope: Array, direction: Array
) -> tuple[int, bool]:
    """Move `beta` along H⁻¹·slope. Returns the new size, and whether a bound was in the way."""
    U, variables, lower, upper = free.U, free.variables, member.lower, member.upper
    for i in range(size):
        direction[i] = slope[i]
    _solve_transposed(U, size, direction)
    for i in range(size - 1, -1, -1):
        row, total = U[i], 0.0
        for j in range(np.uintp(i + 1), np.uintp(size)):
            total += row[j] * direction[j]
        direction[i] = (direction[i] - total) / row[i]

    moving = size  # the pivots join the list for this step
    for group in range(len(member.ends) - 1):
        variables[moving], direction[moving] = free.pivots[group], 0.0
        for i in range(size):
            if free.partners[i] == variables[moving]:
                direction[moving] -= direction[i]
        moving += variables[moving] != NONE
    length, place, bound = 1.0, integer(NONE), 0.0
    for i in range(moving):
        k = variables[i]
        end = upper[k] if direction[i] > 0 else lower[k]
        if abs(end - beta[k]) < length * abs(direction[i]):
            length, place, bound = (end - beta[k]) / direction[i], i, end
    for i in range(moving):
        k = variables[i]
        beta[k] = min(max(beta[k] + length * direction[i], lower[k]), upper[k])
    if place == NONE:
        return size, False

    beta[variables[place]], free.is_free[variables[place]] = bound, False
    if place >= size:
        return NONE, True
    _remove_column(U, size, place)
    for i in range(size - 1):
        j = i + (i >= place)
        slope[i] = slope[j] - length * (slope[j] - free.ridge[j] * direction[j])
        variables[i], free.partners[i], free.ridge[i] = (
            variables[j],
            free.partners[j],
            free.ridge[j],
        )
    return size - 1, True


@subroutine
def _remove_column(U: Array, size: int, place: int) -> None:
    """Close the gap, and rotate neighbouring rows (Givens) until U is triangular again."""
    for i in range(size):
        row, above = U[i], U[i - 1]
        for j in range(np.uintp(max(place, i - 1)), np.uintp(size - 1)):
            row[j] = row[j + np.uintp(1)]
        if i > place:
            a, b = above[i - 1], row[i - 1]
            length = np.sqrt(a * a + b * b)
            cosine, sine = a / length, b / length
            for j in range(np.uintp(i - 1), np.uintp(size - 1)):
                a, b = above[j], row[j]
                above[j], row[j] = cosine * a + sine * b, cosine * b - sine * a


@subroutine
def _free_violators(
    member: Member, free: FreeSet, size: int, tolerance: float, damping: float, column: Array
) -> tuple[int, float]:
    """Free the worst few of the variables whose rows are known.

    Returns the new size, and ∞ if there was any; else how far the free variables' g disagree.
    """
    _, slot, _, _, lower, upper, ends, beta, g = member
    residual, entered, U = 0.0, False, free.U
    for group in range(len(ends) - 1):
        top, bottom, pivot = -np.inf, np.inf, free.pivots[group]
        for k in range(ends[group], ends[group + 1]):
            if free.is_free[k]:
                residual = max(residual, abs(g[k] - g[pivot]))
            elif slot[k] != NONE:
                top = g[k] if beta[k] < upper[k] and g[k] > top else top
                bottom = g[k] if beta[k] > lower[k] and g[k] < bottom else bottom
        b = (top + bottom) / 2 if pivot == NONE else g[pivot]
        worst, places = max(top - b, b - bottom), tuning.ENTERING
        if not worst > max(tolerance / 2, residual):
            continue
        for k in range(ends[group], ends[group + 1]):
            pulls = beta[k] < upper[k] if g[k] > b else beta[k] > lower[k]
            if free.is_free[k] or slot[k] == NONE or not pulls or abs(g[k] - b) < worst / 2:
                continue
            # The worst in either direction always gets a place, once.
            if g[k] == top:
                top = np.inf
            elif g[k] == bottom:
                bottom = np.inf
            elif places <= 0:
                continue
            free.is_free[k], entered, places = True, True, places - 1
            if pivot == NONE or not 0 <= size < len(U):
                size = NONE
                continue
            # One more column of H gives one more of U.
            free.variables[size], free.partners[size] = k, pivot
            _curvatures(member, free, size, integer(0), size + 1, damping, column)
            _solve_transposed(U, size, column)
            left = column[size]
            for i in range(size):
                U[i, size] = column[i]
                left -= column[i] * column[i]
            U[size, size] = np.sqrt(left)
            size = size + 1 if left > 0 else NONE
    return size, np.inf if entered else residual
