"""Where solving begins."""

import numpy as np

from svmqp.kernels.cache import RowCache
from svmqp.kernels.dense import DenseGram
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array
from svmqp.runtime.team import Team
from svmqp.solvers.cached_point import CachedPoint
from svmqp.solvers.linear_point import LinearPoint
from svmqp.solvers.point import Block, Point, submatrix


def point_at(
    problem: Problem, beta: Array, cache_bytes: int, team: Team, hold: bool = False
) -> Point:
    """The kind of point that suits the problem, placed at `beta`. `hold` asks for all of K."""
    gram, gradient = problem.gram, problem.target
    twice = len(problem) > len(gram)
    point: Point
    if isinstance(gram, DenseGram) and gram.kernel.name == "linear":
        Z = gram.take(problem.row) if twice else gram
        point = LinearPoint(problem, beta, gradient, Z, np.zeros(gram.width), team)
    elif (hold or problem.small) and gram.dtype == np.float64:
        K = gram.matrix(team)
        point = Block(problem, beta, gradient, submatrix(K, problem.row) if twice else K, team)
        if hold and gram.compiles and gram.kernel.name == "rbf":
            point = point.sketched()
    else:
        memory = team.workspace("rows", min(cache_bytes, 8 * len(gram) ** 2), np.uint8)
        point = CachedPoint(problem, beta, gradient, RowCache(gram, memory, team))
    if beta.any():
        point.recompute()
    return point
