"""The engine "descent": dual coordinate descent (Hsieh and others, 2008).

With w = Σ βz at hand, the best β of one row takes one dot product, and w follows with one more.
"""

from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.operators.feature_loops import add, dot
from svmqp.operators.features import Features
from svmqp.problem.linear import LinearProblem, best_multiplier, row_terms
from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import in_place
from svmqp.solvers.run import Run


class Descent:
    name = "descent"

    def __init__(self, problem: LinearProblem, Z: Features, run: Run) -> None:
        self.problem, self.Z, self.run = problem, Z, run
        self.spent = 0.0  # the cost of all steps so far
        self.seed = np.ones(1, np.uint64)

    def improve(
        self, rows: Array, beta: Array, w: Array, image: Array, f: Array, gap: float
    ) -> tuple[Array, Array]:
        """Move the β of these rows until their part of the duality gap is about `gap`.

        Returns the new w and Σ βz.
        """
        Z, free_intercept = self.Z, self.problem.free_intercept
        # A free intercept is the multiplier of Σβ = 0, in an augmented Lagrangian: it is the
        # last weight of the image plus a shift, which each pass moves by that weight.
        shift = np.array([w[-1] - image[-1] if free_intercept else 0.0])
        w, order = image.copy(), rows.copy()
        w[-1] += shift[0]
        most = max(tuning.DESCENT_PASSES * len(rows), 1)
        at_once = int(min(most, tuning.TASK_COST[1] / Z.row_cost))
        given = *Z.arrays, Z.squared_lengths, *self.problem.losses, free_intercept, self.seed
        while most > 0 and len(order):
            left, visits = _passes(*given, order, beta, w, shift, gap, at_once)
            order, most = order[:left], most - visits
            self.spent += 2 * visits * Z.row_cost
            if self.run.limit_reached():
                break
        return w, np.append(w[:-1], w[-1] - shift[0]) if free_intercept else w


@in_place
def _passes(
    values: Array,
    columns: Any,
    starts: Array,
    bias: float,
    curvature: Array,
    low: Array,
    high: Array,
    cost: Array,
    squared: bool,
    free_intercept: bool,
    seed: Array,
    order: Array,
    beta: Array,
    w: Array,
    shift: Array,
    wanted_gap: float,
    budget: int,
) -> tuple[int, int]:
    """Passes over the rows in `order`. Returns how many are still in play, at its front, or 0
    if the gap is reached; and the number of visits."""
    count, visits, reach, last_gap = len(order), 0, np.inf, 0.0
    while visits < budget and count:
        for k in range(count - 1):  # in a fixed order it can take a hundred times as many passes
            seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = k + (np.int64(seed[0] >> np.uint64(33)) * (count - k) >> 31)
            order[k], order[other] = order[other], order[k]
        kept, gap, largest = 0, 0.0, 0.0
        for k in range(count):
            i = order[k]
            f, old = dot(values, columns, starts, bias, i, w), beta[i]
            loss, gain, ridge, violation = row_terms(old, f, low[i], high[i], cost[i], squared)
            gap += loss - gain + ridge + old * f
            if violation > 0:
                beta[i] = best_multiplier(old, f, curvature[i], low[i], high[i], cost[i], squared)
                add(values, columns, starts, bias, i, beta[i] - old, w)
                largest = max(largest, violation)
            if violation > -reach:  # shrinking: the others are held firmly at their bounds
                order[kept] = i
                kept += 1
        if free_intercept:
            total = w[len(w) - 1] - shift[0]
            shift[0] += total
            w[len(w) - 1] += total
        count, visits, reach = kept, visits + count, largest
        # That gap is from before each step, so half a pass of progress is yet to show in it.
        if gap <= wanted_gap or gap**3 <= wanted_gap**2 * last_gap:
            return 0, visits
        last_gap = gap
    return count, visits
