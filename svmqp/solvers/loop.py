"""The working-set loop: test optimality, choose a block, solve it, update the gradient."""

import numpy as np

from svmqp import tuning
from svmqp.runtime.arrays import TINY, Array
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Answer, Engine, Run
from svmqp.solvers.separability import require_nu_margin, require_separable
from svmqp.solvers.working_set import WorkingSet


def descend(
    point: Iterate, engine: Engine, tol: float, run: Run, shrunk: bool = False
) -> tuple[Iterate, bool]:
    """Move until the point is optimal within `tol`, or as nearly as rounding allows.

    Also returns whether it got there, and was not stopped by a limit or the engine's failure.
    """
    working_set, setbacks = WorkingSet(point, engine), 0
    while True:
        # 1. Test optimality.
        point = point if shrunk else point.refreshed()
        tolerance = tol if shrunk else point.tolerance(tol)
        run.record(point.violation, point.beta)
        if not shrunk:
            run.whole = point  # from which progress tells the time that is left
        if _has_converged(point, tolerance):
            return point, True
        if run.goal.margin and run.goal.definite and not shrunk:
            require_nu_margin(point)
        stuck = working_set.is_stuck(point) or setbacks >= engine.attempts
        # Even a run that is out of time gets one round, so that its model is usable.
        if stuck or (run.limit_reached() and (run.iterations or run.overdue())):
            return point, False
        noise = float(point.error.min())
        tolerance = max(tuning.TOLERANCE_SHARE * tolerance - 2 * noise, noise / 2, TINY)

        # Shrinking: where most variables look settled, their g can wait for the others.
        if shrinking := working_set.unsettled(point, tolerance):
            variables, tolerance = shrinking
            part, converged = descend(point.shrunk(variables), engine, tolerance, run, shrunk=True)
            point = _unshrunk(point, variables, part, run)
            setbacks += 0 if converged else engine.attempts
            continue

        # 2. Choose a block, and 3. solve it.
        variables, depth = working_set.choose(point)
        block, before = point.block(variables), run.iterations
        tolerance = max(depth * block.violation, tolerance)
        answer = engine.solve(block, tolerance, working_set.budget, run)
        setback = working_set.learn(point, block, answer, run.iterations - before)
        if setback and point.problem.hard and not run.limit_reached():
            require_separable(block)

        # 4. Update the gradient.
        better = _improved(point, variables, block, answer)
        setbacks += setback if better else engine.attempts
        point = better or point


def _has_converged(point: Iterate, tolerance: float) -> bool:
    doubt = 2 * point.error.max()
    if abs(point.violation - tolerance) > doubt:
        return point.violation < tolerance
    return doubt < np.inf and (point.worst_violation <= tolerance or point.least_violation <= 0)


def _improved(point: Iterate, variables: Array, block: Iterate, answer: Answer) -> Iterate | None:
    """The point at the engine's answer, or None if that is no better."""
    whole = len(variables) == len(point.beta)  # then the block has all the rows that g needs
    new = point.moved(point.beta_with(variables, answer.beta), answer.w, block.K if whole else None)
    # For a quadratic, the gain is the step times the mean of the two gradients.
    slope = block.conditions.residual + (new.gradient[variables] - block.gradient) / 2
    return (
        new if (answer.beta - block.beta) @ slope > 0 or new.violation < point.violation else None
    )


def _unshrunk(point: Iterate, variables: Array, part: Iterate, run: Run) -> Iterate:
    """The whole point, after these variables have moved to where `part` has them."""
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
    if run.seconds_left() == np.inf or point.w is not None or beta.ndim > 1:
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
