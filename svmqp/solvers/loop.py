"""The working-set loop: choose rows, solve their block, update the gradient, test optimality."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmqp.runtime.arrays import Array
from svmqp.solvers.point import Point
from svmqp.solvers.run import Answer, Run
from svmqp.solvers.separability import require_separable
from svmqp.solvers.working_set import choose

ONE_BLOCK = 512  # a problem with no more variables is solved whole
MOST_FREE = 1536  # free variables in a block; doubled while progress is slow, up to:
MOST_FREE_EVER = 3072
PATIENCE = 12  # rounds in which the violation should halve


class Engine(NamedTuple):
    name: str
    solve: Callable[[Point, float, Run], Answer]
    per_end: int  # fixed variables in a block from either end of the ranking
    attempts: int  # blocks that it may fail on before another engine takes over


def descend(point: Point, engine: Engine, tol: float, run: Run) -> bool:
    """Move `point` until it is optimal within `tol`, or as nearly as rounding allows.

    Returns False if a limit or the engine's failure ended it sooner.
    """
    problem = point.problem
    most_free, per_end, failures = MOST_FREE, min(128, engine.per_end), 0
    mark, rounds_since_mark, last_support, travel = np.inf, 0, -np.inf, 0.0
    while True:
        violation, floor = point.violation(), point.floor()
        run.history.append((run.iterations, violation))
        aim = point.aim(tol, violation)
        if _settled(point, violation, floor, aim):
            return True
        run.state = f"violation {violation:.2g}, {np.count_nonzero(point.beta)} support vectors"
        # Even a run that is out of time gets one round, so that its model is usable.
        if failures >= engine.attempts or (run.limit_reached() and run.iterations):
            return False

        if violation < mark / 2:
            mark, rounds_since_mark = violation, 0
        elif (rounds_since_mark := rounds_since_mark + 1) % PATIENCE == 0:
            support = np.count_nonzero(point.beta)
            crowded = np.count_nonzero(problem.free(point.beta)) > most_free
            # Neither is the support still growing, nor would a larger block help.
            failures += not crowded and abs(support - last_support) < per_end
            most_free, last_support = min(2 * most_free, MOST_FREE_EVER), support

        whole = len(problem) <= ONE_BLOCK
        variables = problem.cap.nonzero()[0] if whole else choose(point, most_free, per_end)
        per_end = min(2 * per_end, engine.per_end)
        block = point.restrict(variables)
        # Rows outside the block will pull it away again, so solving it finely would be wasted.
        least = float(floor.min())
        block_aim = max(0 if whole else 0.15 * violation, 0.9 * aim - 2 * least, least, 1e-300)
        answer = engine.solve(block, block_aim, run)
        if problem.hard and not answer.reached and problem.gram.dtype == np.float64:
            require_separable(block)

        step, before = answer.beta - block.beta, point.copy()
        point.move(variables, answer.beta, answer.w)
        improved = _gain(before, point, variables, step) > 0 or point.violation() < violation
        if not improved:
            point.beta, point.gradient, point.w = before.beta, before.gradient, before.w
        failures += engine.attempts if not improved else not answer.reached

        travel = np.hypot(travel, problem.magnitude[variables] @ np.abs(step))
        if point.w is None and travel > 2 * point.weight():  # its rounding is no longer dust
            point.recompute()
            travel = 0.0


def _settled(point: Point, violation: float, floor: Array, aim: float) -> bool:
    if violation > aim + 2 * floor.max():
        return False
    return point.violation(floor) <= aim or point.violation(-floor) <= 0


def _gain(before: Point, after: Point, variables: Array, step: Array) -> float:
    """How much the dual rose: for a quadratic, the step times the mean of the two gradients."""
    slope = (before.gradient[variables] + after.gradient[variables]) / 2
    # The step sums to zero only up to rounding, so leave out the level that g shares.
    for group in before.problem.restrict(variables, before.beta).groups:
        size = np.abs(step[group])
        slope[group] -= slope[group] @ size / (size.sum() or 1)
    return float(step @ slope)
