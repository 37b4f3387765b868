"""The compiled scanner of libsvm text: some plain numbers on each line, then index:value pairs."""

from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import compiled

LARGEST_INDEX = 2**31 - 1  # libsvm's own limit

FINE, BAD_LEAD, BAD_PAIR, BAD_VALUE, BAD_ORDER, HUGE_INDEX = range(6)

TAB, LF, CR, SPACE, HASH, PLUS, MINUS, DOT, ZERO, NINE, COLON, LOWER_E, UPPER_E = (
    b"\t\n\r #+-.09:eE"
)

# 10ᵏ for |k| ≤ REACH, each as the nearest float and what that float leaves over.
REACH = 64
_POWERS = [Fraction(10) ** k for k in range(-REACH, REACH + 1)]
TENS = np.array([float(power) for power in _POWERS])
TENS_REST = np.array([float(power - Fraction(float(power))) for power in _POWERS])

signed: Any = np.int64  # Numba would turn a mix of signed and unsigned integers into a float

# Fused multiply-adds would spoil the exact products below.
strictly_compiled = partial(compiled, fastmath=())


@strictly_compiled
def _halves(x: float) -> tuple[float, float]:
    """x as a sum of two floats of 26 bits, whose products are exact (Veltkamp)."""
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


@strictly_compiled
def _nearest_float(digits: int, exponent: int) -> float:
    """digits·10^exponent, correctly rounded; or NaN in the rare case that this cannot tell."""
    if abs(exponent) > REACH:
        return np.nan
    a, b = float(digits), TENS[REACH + exponent]
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    rest = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2  # exactly a·b − product (Dekker)
    rest += a * TENS_REST[REACH + exponent] + (digits - int(a)) * b
    doubt = product * 2.0**-95
    low, high = product + (rest - doubt), product + (rest + doubt)
    return low if low == high else np.nan


@strictly_compiled
def scan(
    text: Array, lead: int, leads: Array, lines: Array, ends: Array, indices: Array, values: Array
) -> tuple[int, int, int, int, list[tuple[int, int, int]]]:
    """Read `text`, which ends in a line feed, into the arrays.

    A row's first `lead` numbers go to `leads`, its line to `lines`, its pairs to `indices` and
    `values`, and the count of pairs so far to `ends`. Returns a fault or FINE, the position of
    the last word, the numbers of lines and of rows, and the numbers that are left to Python as
    (start, stop, place): place is in `values`, or ~place in `leads`.

    It is one function because a call that takes an array would cost more than a number does.
    """
    one = np.uint64(1)  # unsigned positions spare each access the test for a negative index
    at, size = np.uint64(0), np.uint64(len(text))
    line = rows = pairs = words = 0
    previous = -1
    left = [(0, 0, 0) for _ in range(0)]
    while at < size:
        byte = text[at]
        if byte == SPACE or byte == TAB:  # noqa: SIM109
            at += one
            continue
        if byte == HASH:
            while text[at] != LF and text[at] != CR:
                at += one
            continue
        if byte == LF or byte == CR:  # noqa: SIM109
            if 0 < words < lead:
                return BAD_LEAD, signed(at), line, rows, left
            if words:
                lines[rows], ends[rows] = line, pairs
                rows += 1
            at += one
            if byte == CR and text[at] == LF:
                at += one
            line, words, previous = line + 1, 0, -1
            continue

        word = signed(at)
        if words >= lead:
            index = 0
            while ZERO <= text[at] <= NINE:
                index = min(10 * index + (signed(text[at]) - ZERO), LARGEST_INDEX + 1)
                at += one
            if signed(at) == word or text[at] != COLON:
                return BAD_PAIR, word, line, rows, left
            if not previous < index <= LARGEST_INDEX:
                return HUGE_INDEX if index > previous else BAD_ORDER, word, line, rows, left
            indices[pairs] = previous = index
            at += one
            while text[at] == SPACE or text[at] == TAB:
                at += one

        # A number: sign, digits with at most one point, exponent.
        start, negative = signed(at), text[at] == MINUS
        if negative or text[at] == PLUS:
            at += one
        digits = count = 0
        point, too_long = -1, False
        while True:
            if ZERO <= text[at] <= NINE:
                too_long |= digits >= 9 * 10**17
                digits, count = 10 * digits + (signed(text[at]) - ZERO), count + 1
            elif text[at] == DOT and point < 0:
                point = count
            else:
                break
            at += one
        exponent = 0 if point < 0 else point - count
        if count and (text[at] == LOWER_E or text[at] == UPPER_E):
            at += one
            sign = -1 if text[at] == MINUS else 1
            if sign < 0 or text[at] == PLUS:
                at += one
            power = count = 0
            while ZERO <= text[at] <= NINE:
                power, count = min(10 * power + (signed(text[at]) - ZERO), 2**40), count + 1
                at += one
            exponent += sign * power
        if not count or (text[at] > SPACE and text[at] != HASH):
            return BAD_VALUE if words >= lead else BAD_LEAD, word, line, rows, left

        if too_long:
            value = np.nan
        elif digits < 2**53 and -22 <= exponent <= 0:  # both are exact, so one rounding
            value = digits / TENS[REACH - exponent]
        else:
            value = _nearest_float(digits, exponent)
        if words >= lead:
            place, values[pairs] = pairs, -value if negative else value
            pairs += 1
        else:
            place = ~(rows * lead + words)
            leads[~place] = -value if negative else value
        if np.isnan(value):
            left.append((start, signed(at), place))
        words += 1
    return FINE, 0, line, rows, left
