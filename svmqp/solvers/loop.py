"""The working-set loop: test optimality, choose a block, solve it, update the gradient."""

import numpy as np

from svmqp import tuning
from svmqp.runtime.arrays import TINY, Array
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.nu_margin import require_some_margin
from svmqp.solvers.run import Answer, Engine, Run
from svmqp.solvers.separability import require_separable
from svmqp.solvers.working_set import WorkingSet


def descend(point: Iterate, engine: Engine, tol: float, run: Run) -> Iterate:
    """Move until the point is optimal within `tol`, the engine is stuck, or a limit is reached."""
    working_set = WorkingSet(point, engine)
    while True:
        # 1. Test optimality.
        point = point.refreshed()
        run.record_point(point)
        if point.has_converged(tol):
            return point
        require_some_margin(point, run.goal)
        if working_set.is_stuck(point) or run.must_stop():
            return point

        # 2. Choose a block or, if most variables look settled, go on without those for a while.
        aim = _aim(point, tol)
        if unsettled := working_set.unsettled(point, aim):
            point = _by_shrinking(point, *unsettled, working_set, run)
            continue
        variables, depth = working_set.choose(point)
        block, before = point.block(variables), run.iterations

        # 3. Solve it.
        answer = engine.solve(block, max(depth * block.violation, aim), working_set.budget, run)
        failed = working_set.learn(point, block, answer, run.iterations - before)
        if failed and point.problem.hard and not run.limit_reached():
            require_separable(block)

        # 4. Update the gradient.
        if improved := _improved(point, variables, block, answer):
            point = improved
        else:
            working_set.give_up()


def _aim(point: Iterate, tol: float) -> float:
    """The violation that an engine may leave: within the tolerance, but not within rounding."""
    noise = float(point.error.min())
    return max(tuning.TOLERANCE_SHARE * point.tolerance(tol) - 2 * noise, noise / 2, TINY)


def _improved(point: Iterate, variables: Array, block: Iterate, answer: Answer) -> Iterate | None:
    """The point at the engine's answer, or None if that is no better."""
    whole = len(variables) == len(point.beta)  # then the block has all the rows that g needs
    new = point.moved(point.beta_with(variables, answer.beta), answer.w, block.K if whole else None)
    # For a quadratic, the gain is the step times the mean of the two gradients.
    slope = block.conditions.residual + (new.gradient[variables] - block.gradient) / 2
    gain = (answer.beta - block.beta) @ slope
    return new if gain > 0 or new.violation < point.violation else None


def _by_shrinking(
    point: Iterate, variables: Array, tol: float, working_set: WorkingSet, run: Run
) -> Iterate:
    """Solve for these variables alone, and only then update the g of the others."""
    part = descend(point.shrunk_to(variables), working_set.engine, tol, run)
    if not part.has_converged(tol):
        working_set.give_up()
    moved = move_in_time(point, point.beta_with(variables, part.beta), run, part.w)
    if not (moved.is_guess or part.is_guess):
        return moved
    gradient = point.gradient.copy()  # the settled rows' has hardly changed
    gradient[variables] = part.gradient
    return point.guessed(moved.beta, gradient)


def move_in_time(point: Iterate, beta: Array, run: Run, w: Array | None = None) -> Iterate:
    """`point.moved` for a step so long that `time_limit` may end it.

    The step is taken in interleaved parts. If time runs out, those that were taken stand for the
    rest, and g is a guess.
    """
    if run.seconds_left() == np.inf or beta.ndim > 1:
        return point.moved(beta, w)
    # A row's two variables in a regression may cancel, so they go in the same part.
    moves = np.bincount(point.problem.row, beta - point.beta) != 0
    parts = int(np.count_nonzero(moves) * min(1, point.K.costs.row / tuning.TASK_COST[1]))
    if parts < 2:
        return point.moved(beta, w)
    start, part = point, moves.cumsum()[point.problem.row] % parts
    for done in range(1, parts + 1):
        some = (part == done - 1).nonzero()[0]
        point = point.moved(point.beta_with(some, beta[some]))
        if done < parts and run.limit_reached() and run.overdue():
            gradient = start.gradient + (point.gradient - start.gradient) * parts / done
            return start.guessed(beta, gradient)
    return point
