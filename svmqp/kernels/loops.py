"""The compiled loops over blocks of kernel values."""

from collections.abc import Callable
from math import factorial
from typing import NamedTuple

import numpy as np

from svmqp.runtime.arrays import TINY, Array
from svmqp.runtime.compiler import compiled, compiled_sum, in_place

f32 = np.float32

_TAYLOR = tuple((1 / factorial(power), 1 / factorial(power + 1)) for power in range(12, 0, -2))
_LN2_HEAD, _LN2_TAIL = 0.693359375, -2.1219444005469058e-4  # k times the head is exact


class Elementary(NamedTuple):
    """Functions that overwrite their argument."""

    exp: Callable[[Array], Array]
    tanh: Callable[[Array], Array]


def _exp(x: Array) -> Array:
    (exp_in_place if x.dtype == np.float32 else exp64_in_place)(x.reshape(-1))
    return x


def _tanh(x: Array) -> Array:
    if x.dtype == np.float32:
        return np.tanh(x, out=x)
    tanh64_in_place(x.reshape(-1))
    return x


# NumPy's compile nothing, but without AVX-512 they take several times as long in float64.
NUMPYS = Elementary(lambda x: np.exp(x, out=x), lambda x: np.tanh(x, out=x))
COMPILED = Elementary(_exp, _tanh)


@in_place
def exp_in_place(x: Array) -> None:
    """The float32 exponential of values up to about 0, written so that it vectorises.

    exp(x) = 2ᵏ·exp(r) with k = round(x / ln 2) and |r| ≤ ½ ln 2. A Taylor polynomial gives
    exp(r), and adding k to its exponent bits multiplies it by 2ᵏ.
    """
    for i in range(len(x)):
        value = max(x[i], f32(-50))  # e⁻⁵⁰ is as good as 0, and subnormal numbers are slow
        k = np.rint(value * f32(1 / np.log(2)))
        r = value - k * f32(np.log(2))
        p = f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040))
        p = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * (f32(1 / 24) + r * p))))
        x[i] = np.int32(f32(p).view(np.int32) + (np.int32(k) << 23)).view(np.float32)


@compiled
def _exp64_parts(x: float) -> tuple[float, float]:
    """2ᵏ and exp(r) − 1 in float64."""
    k = np.rint(x * (1 / np.log(2)))
    r = x - k * _LN2_HEAD - k * _LN2_TAIL
    even = odd = 0.0  # two chains of products, which the processor works on at once
    for of_even, of_odd in _TAYLOR:
        even, odd = even * (r * r) + of_even, odd * (r * r) + of_odd
    # Adding 2⁵² leaves an integer in the lowest bits, from where it becomes the exponent.
    power = np.int64(np.float64(k + (1023 + 2.0**52)).view(np.int64) << 52).view(np.float64)
    return power, r + r * r * (even + r * odd)


@in_place
def exp64_in_place(x: Array) -> None:
    for i in range(len(x)):
        power, rest = _exp64_parts(x[i])
        x[i] = 0.0 if x[i] < -700 else power + power * rest


@in_place
def tanh64_in_place(x: Array) -> None:
    """tanh(x) = e / (e + 2) with e = exp(2x) − 1, which keeps its digits near 0."""
    for i in range(len(x)):
        power, rest = _exp64_parts(40.0 if x[i] > 20 else -40.0 if x[i] < -20 else 2 * x[i])
        e = (power - 1) + power * rest
        x[i] = e / (e + 2)


@in_place
def add_rows(out: Array, matrix: Array, rows: Array, weights: Array, start: int) -> None:
    """out += weights @ matrix[rows, start : start + len(out)], summed in float64."""
    stop = start + len(out)
    whole = len(rows) - len(rows) % 4
    for r in range(0, whole, 4):  # four rows for each pass over `out`
        a, b = matrix[rows[r], start:stop], matrix[rows[r + 1], start:stop]
        c, d = matrix[rows[r + 2], start:stop], matrix[rows[r + 3], start:stop]
        wa, wb, wc, wd = weights[r], weights[r + 1], weights[r + 2], weights[r + 3]
        for i in range(len(out)):
            out[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for r in range(whole, len(rows)):
        a, wa = matrix[rows[r], start:stop], weights[r]
        for i in range(len(out)):
            out[i] += wa * a[i]


@compiled_sum
def add_dots(out: Array, matrix: Array, weights: Array) -> None:
    """out += matrix @ weights, summed in float64."""
    for r in range(len(matrix)):
        total = 0.0
        for i in range(len(weights)):
            total += matrix[r, i] * weights[i]
        out[r] += total


@in_place
def gather_rows(out: Array, which: Array, matrix: Array, rows: Array, columns: Array) -> None:
    """out[which] = matrix[rows[which]][:, columns]."""
    for k in which:
        source, target = matrix[rows[k]], out[k]
        for i in range(len(columns)):
            target[i] = source[np.uintp(columns[i])]


@in_place
def mirror_rows(K: Array, missing: Array, known: Array, among_missing: Array) -> None:
    """Fill in the missing rows of a symmetric matrix."""
    for first in range(0, len(known), 16):  # a cache line of each missing row at a time
        for i in missing:
            for j in known[first : first + 16]:
                K[i, j] = K[j, i]
    for a, i in enumerate(missing):
        for b, j in enumerate(missing):
            K[i, j] = among_missing[a, b]


@compiled_sum
def city_block_distances(A: Array, B: Array) -> Array:
    """Σ |xᵢ − zᵢ| for each row x of A and z of B."""
    distances = np.empty((len(A), len(B)))
    for b in range(len(B)):
        for a in range(len(A)):
            total = 0.0
            for i in range(A.shape[1]):
                total += abs(A[a, i] - B[b, i])
            distances[a, b] = total
    return distances


@compiled_sum
def chi2_distances(A: Array, B: Array) -> Array:
    """Σ (xᵢ − zᵢ)² / (xᵢ + zᵢ) for each row x of A and z of B, where 0/0 counts as 0."""
    distances = np.empty((len(A), len(B)))
    for b in range(len(B)):
        for a in range(len(A)):
            total = 0.0
            for i in range(A.shape[1]):
                difference = A[a, i] - B[b, i]
                total += difference * (difference / max(A[a, i] + B[b, i], TINY))
            distances[a, b] = total
    return distances
