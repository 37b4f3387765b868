"""Which variables a round works on."""

import numpy as np

from svmqp.problem.optimality import pulls
from svmqp.runtime.arrays import Array
from svmqp.solvers.point import Point


def choose(point: Point, most_free: int, per_end: int) -> Array:
    """The free variables, and the fixed ones that pull hardest upwards and downwards, sorted."""
    problem, g = point.problem, point.gradient
    free = problem.free(point.beta)
    rising, falling = pulls(problem, point.beta, g)
    chosen = []
    share = len(problem.groups)
    for group in problem.groups:
        inside = group.start + np.flatnonzero(free[group])
        if len(inside) > most_free // share:  # too many: those farthest from agreeing
            order, half = np.argsort(g[inside]), most_free // share // 2
            inside = inside[np.concatenate([order[:half], order[-half:]])]
        chosen.append(inside)
        for pull in (rising[group], -falling[group]):
            fixed = np.flatnonzero((pull > -np.inf) & ~free[group])
            if len(fixed) > per_end // share:
                fixed = fixed[np.argpartition(-pull[fixed], per_end // share)[: per_end // share]]
            chosen.append(group.start + fixed)
    return np.sort(np.concatenate(chosen))
