"""The working-set loop: choose rows, solve their block, update the gradient, test optimality."""

from collections.abc import Callable
from typing import NamedTuple

from svmqp.runtime.arrays import Array
from svmqp.solvers.cached_point import CachedPoint
from svmqp.solvers.linear_point import LinearPoint
from svmqp.solvers.point import Block, Point
from svmqp.solvers.run import Answer, Run
from svmqp.solvers.separability import require_separable
from svmqp.solvers.working_set import WorkingSet, contenders


class Engine(NamedTuple):
    solve: Callable[[Block, float, Run], Answer]
    attempts: int  # setbacks that it may have before another engine takes over
    factorises: bool  # then a block's cost grows with the cube of its size


def descend(point: Point, engine: Engine, tol: float, run: Run, inner: bool = False) -> bool:
    """Move `point` until it is optimal within `tol`, or as nearly as rounding allows.

    Returns False if a limit or the engine's failure ended it sooner.
    """
    working_set = WorkingSet(point, engine.factorises)
    setbacks = 0
    while True:
        if not inner:
            point.refresh()
        violation, aim = point.violation(), tol if inner else point.aim(tol)
        run.record(violation, point.beta)
        if _settled(point, aim):
            return True
        setbacks += engine.attempts * working_set.is_stuck(point)
        # Even a run that is out of time gets one round, so that its model is usable.
        if setbacks >= engine.attempts or (run.limit_reached() and run.iterations):
            return False
        noise = float(point.floor.min())
        aim = max(0.6 * aim - 2 * noise, noise / 2, 1e-300)  # with room to spare, to save a round

        if isinstance(point, CachedPoint | LinearPoint) and working_set.may_shrink(violation, aim):
            variables = contenders(point)
            if len(variables) < 0.3 * len(point.beta):
                # Shrinking: the other rows look settled, so their g can wait for these.
                part = point.narrowed(variables)
                setbacks += 0 if descend(part, engine, aim, run, inner=True) else engine.attempts
                point.move(variables, part.beta, part.w)
                continue

        variables, depth = working_set.choose(point)
        block, iterations = point.restrict(variables), run.iterations
        run.budget = working_set.budget
        answer = engine.solve(block, max(depth * violation, aim), run)
        gave_up = not (answer.reached or working_set.falls_back())
        if block.problem.hard and gave_up and not run.limit_reached():
            require_separable(block)
        step = answer.beta - block.beta
        working_set.adapt(point, step, run.iterations - iterations)
        if _accept(point, block, variables, answer, step):
            setbacks += gave_up * (engine.attempts if working_set.whole else 1)
        else:
            setbacks = engine.attempts


def _settled(point: Point, aim: float) -> bool:
    violation, doubt = point.violation(), 2 * point.floor.max()
    if abs(violation - aim) > doubt:
        return violation < aim
    return point.violation(+1) <= aim or point.violation(-1) <= 0


def _accept(point: Point, block: Block, variables: Array, answer: Answer, step: Array) -> bool:
    """Move to the engine's answer, unless that is no better."""
    before, level = point.copy(), block.problem.per_variable(block.conditions.levels)
    if answer.gradient is None:
        point.move(variables, answer.beta, answer.w)
    else:
        point.tally(variables, step)
        point.place(answer.beta, answer.gradient)
    # For a quadratic, the gain is the step times the mean of the two gradients.
    gain = step @ ((before.gradient[variables] + point.gradient[variables]) / 2 - level)
    if gain > 0 or point.violation() < before.violation():
        return True
    vars(point).update(vars(before))
    return False
