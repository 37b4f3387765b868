"""The engine "descent": dual coordinate descent (Hsieh and others, 2008).

With w = Σ βz at hand, the best β of one row takes one dot product, and w follows with one more.

The constant feature ties every row to every other, and so slows the steps down. They use a smaller
one, whose weight is its part of Σ βz plus a shift, and after each pass the shift takes a share of
that weight. This is an augmented Lagrangian: the optimum is the same, and a share of 1 leaves the
intercept without any penalty.
"""

import numpy as np

from svmqp import tuning
from svmqp.operators.feature_loops import Stored, add, dot, prefetch, prefetch_row
from svmqp.operators.features import Features
from svmqp.problem.losses import LinearProblem, Losses, best_multiplier, row_terms
from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import in_place, subroutine
from svmqp.solvers.run import Run


class Descent:
    name = "descent"

    def __init__(
        self, problem: LinearProblem, Z: Features, run: Run, budget: float = np.inf
    ) -> None:
        """`budget` is the cost that it may spend in all."""
        self.problem, self.Z, self.run, self.budget = problem, Z, run, budget
        self.seed = np.ones(1, np.uint64)
        small = np.sqrt(tuning.DESCENT_BIAS * Z.squared_lengths.mean())
        self.bias = float(min(Z.bias, small) or Z.bias)

    def improve(
        self, rows: Array, beta: Array, w: Array, image: Array, f: Array, gap: float
    ) -> tuple[Array, Array]:
        """Move the β of these rows until their part of the duality gap is about `gap`.

        Returns the new w and Σ βz.
        """
        Z, ratio = self.Z, self.bias / self.Z.bias if self.bias else 1.0
        keep = 1.0 if self.problem.free_intercept else 1 - ratio**2
        shift = np.array([keep * w[-1] / ratio])
        w, order = np.append(image[:-1], ratio * image[-1] + shift), rows.copy()
        given = (*Z.stored[:3], self.bias), Z.squared_lengths, self.problem.losses, self.seed
        visit = 2 * Z.row_cost
        most = max(1, min(tuning.DESCENT_PASSES * len(rows), self.budget / visit))
        # A round on few rows still scores them all. Such rounds may do no more than nudge b.
        left_at_most = self.budget - Z.count * Z.row_cost
        while most > 0 and len(order):
            at_once = 1 + int(min(most, tuning.TASK_COST[1] / visit))
            left, visits = _passes(*given, order, beta, w, shift, keep, ratio, gap, at_once)
            order, most, self.budget = order[:left], most - visits, self.budget - visits * visit
            if self.run.limit_reached():
                break
        self.budget = min(self.budget, left_at_most)
        image = np.append(w[:-1], (w[-1] - shift) / ratio)
        w[-1] *= ratio
        return w, image


@in_place
def _passes(
    Z: Stored,
    lengths: Array,
    losses: Losses,
    seed: Array,
    order: Array,
    beta: Array,
    w: Array,
    shift: Array,
    keep: float,
    ratio: float,
    wanted_gap: float,
    budget: int,
) -> tuple[int, int]:
    """Passes over the rows in `order`. Returns how many are still in play, at its front, or 0
    if the gap is reached; and the number of visits."""
    _, _, starts, bias = Z
    count, visits, reach, last_gap = len(order), 0, np.inf, 0.0
    while visits < budget and count:
        _shuffle(order[:count], seed)  # a fixed order can take a hundred times as many passes
        kept, gap, largest = 0, 0.0, 0.0
        for k in range(count):
            i, far = order[k], order[min(k + 2 * tuning.ROWS_AHEAD, count - 1)]
            prefetch(starts, far)
            for array in lengths, losses.low, losses.high, losses.cost, beta:
                prefetch(array, far)
            prefetch_row(order[min(k + tuning.ROWS_AHEAD, count - 1)], *Z)
            f, old = dot(i, w, *Z), beta[i]
            loss, gain, ridge, violation = row_terms(losses, i, old, f)
            gap += loss - gain + ridge + old * f
            if violation > 0:
                beta[i] = best_multiplier(losses, i, old, f, lengths[i] + bias**2)
                add(i, beta[i] - old, w, *Z)
                largest = max(largest, violation)
            if violation > -reach:  # shrinking: the others are held firmly at their bounds
                order[kept] = i
                kept += 1
        move = keep * w[len(w) - 1] - shift[0]
        gap += (move / ratio) ** 2 / 2  # the intercept's distance from its part of Σ βz
        shift[0] += move
        w[len(w) - 1] += move
        count, visits, reach = kept, visits + count, largest
        # That gap is from before each step, so half a pass of progress is yet to show in it.
        if gap <= wanted_gap or gap**3 <= wanted_gap**2 * last_gap:
            return 0, visits
        last_gap = gap
    return count, visits


@subroutine
def _shuffle(order: Array, seed: Array) -> None:
    """Of many rows, short runs stay together, for memory is read fastest in its own order."""
    fewest, longest = tuning.DESCENT_RUNS
    length = min(1 + len(order) // fewest, longest)
    runs = len(order) // length
    for k in range(runs - 1):  # Fisher and Yates's shuffle, with Knuth's random numbers
        seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = k + (np.int64(seed[0] >> np.uint64(33)) * (runs - k) >> 31)
        for t in range(length):
            a, b = k * length + t, other * length + t
            order[a], order[b] = order[b], order[a]
