"""Each kind of SVM as a `Problem`. `weight` is the weight of each row, and y is ±1 for classes."""

import numpy as np

from svmqp.kernels.gram import Gram
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array


def classification(gram: Gram, y: Array, weight: Array, C: float) -> Problem:
    """maximise Σα − ½‖w‖²  subject to  0 ≤ α ≤ C,  Σ yα = 0."""
    n = len(y)
    return Problem(gram, np.arange(n), y, _caps(C, weight), y, (slice(0, n),), (0.0,))


def nu_classification(gram: Gram, y: Array, weight: Array, nu: float) -> Problem:
    """minimise ½‖w‖²  subject to  0 ≤ α ≤ 1,  Σα = νn/2 in each class.

    The rows of one class must all come before those of the other.
    """
    n, split = len(y), np.count_nonzero(y == y[0])
    groups = (slice(0, int(split)), slice(int(split), n))
    # A class that class weights have left too light supplies what it has.
    asked, available = nu * weight.sum() / 2, [weight[group].sum() for group in groups]
    half = min(asked, *available)
    wanting = tuple(asked / half if mine == half else 1.0 for mine in available)
    totals = y[0] * half, y[-1] * half
    return Problem(gram, np.arange(n), y, weight, np.zeros(n), groups, totals, wanting)


def regression(gram: Gram, y: Array, weight: Array, C: float, epsilon: float) -> Problem:
    """maximise yᵀ(α − α*) − εΣ(α + α*) − ½‖w‖²  subject to  0 ≤ α, α* ≤ C,  Σα = Σα*."""
    row, sign = _twice(len(y))
    groups = (slice(0, len(row)),)
    return Problem(gram, row, sign, _caps(C, weight)[row], y[row] - epsilon * sign, groups, (0.0,))


def nu_regression(gram: Gram, y: Array, weight: Array, C: float, nu: float) -> Problem:
    """maximise yᵀ(α − α*) − ½‖w‖²  subject to  0 ≤ α, α* ≤ C,  Σα = Σα* = Cνn/2."""
    n = len(y)
    row, sign = _twice(n)
    half = C * nu * weight.sum() / 2
    groups = (slice(0, n), slice(n, 2 * n))
    return Problem(gram, row, sign, C * weight[row], y[row], groups, (half, -half))


def one_class(gram: Gram, y: Array, weight: Array, nu: float) -> Problem:
    """minimise ½‖w‖²  subject to  0 ≤ α ≤ 1,  Σα = νn."""
    n = len(weight)
    total = nu * weight.sum()
    return Problem(gram, np.arange(n), np.ones(n), weight, np.zeros(n), (slice(0, n),), (total,))


def _caps(C: float, weight: Array) -> Array:
    """C·weight, where weight 0 leaves a row out even of a hard margin."""
    return C * weight if np.inf > C else np.where(weight > 0, np.inf, 0)


def _twice(n: int) -> tuple[Array, Array]:
    """Rows and signs of α, for points above the tube, and then of α*, for those below."""
    return np.tile(np.arange(n), 2), np.repeat([1.0, -1.0], n)
