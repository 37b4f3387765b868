"""The polish: an active-set method that takes a nearly optimal block to the exact optimum.

If we knew which variables are free, the optimum would be one linear solve away: make their g
equal. So take that Newton step, but stop at the first bound in the way and fix that variable.
After a full step, free the fixed variable that violates the conditions most, and repeat.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from svmqp.runtime.arrays import EPS, Array
from svmqp.solvers.interior import damped_cholesky
from svmqp.solvers.linear_point import LinearPoint
from svmqp.solvers.point import Block, Point, submatrix
from svmqp.solvers.run import Answer, Run

FLOP_LIMIT = 3e10


class _Direction(NamedTuple):
    beta: Array  # for the free variables other than the pivots
    length: float = 1.0
    w: Array | None = None


def polish(
    block: Block, aim: float, run: Run, start: Block | None = None, patience: int | None = None
) -> Answer:
    """Go from `start`, or from where the block is, for at most `patience` steps."""
    point, problem = (start or block).copy(), block.problem
    heaviest = point.weight()
    free = problem.free(point.beta)
    full_step, best_residual, strikes, flops = False, np.inf, 0, 0.0
    for _ in range(patience or 50 + 4 * len(free)):
        heaviest = max(heaviest, point.weight())
        if point.w is None and heaviest > 16 * point.weight():  # g still bears that rounding
            beta, point, heaviest = point.beta, block.copy(), point.weight()
            point.move(np.arange(len(beta)), beta)
        noise = point.floor / 16  # the floor is a cautious bound: try to get below it
        if (
            point.violation(-1 / 16) <= 0
            or flops > FLOP_LIMIT
            or run.limit_reached() == "time_limit"
        ):
            break
        if full_step or not free.any():
            excess = _excess(point, free) - noise
            residual = excess[free].max(initial=0)
            worst = np.where(free, -np.inf, excess).argmax()
            if not free[worst] and excess[worst] > residual:
                free[worst], best_residual = True, np.inf
            else:  # the last solve was inexact: refine it for as long as that helps
                strikes += not residual < best_residual / 2
                best_residual = min(best_residual, residual)
                if strikes > 3:
                    break
        try:
            full_step = _newton_step(point, free)
        except ArithmeticError:  # an indefinite kernel
            break
        flops += np.count_nonzero(free) ** 3 / 3
    return Answer(point.beta, reached=point.violation(-1) <= aim, w=point.w)


def _pivots(point: Block, free: Array) -> list[int | None]:
    """In each group, the free variable with the smallest kernel values: its g is the sharpest."""
    size = np.where(free, point.problem.magnitude, np.inf)
    return [
        group.start + int(size[group].argmin()) if free[group].any() else None
        for group in point.problem.groups
    ]


def _excess(point: Block, free: Array) -> Array:
    """How far each g lies on the wrong side of its group's level."""
    problem, g = point.problem, point.gradient
    middles = point.conditions.levels
    pivots = _pivots(point, free)
    level = problem.per_variable(
        [
            middle if pivot is None else g[pivot]
            for middle, pivot in zip(middles, pivots, strict=True)
        ]
    )
    return np.maximum(point.conditions.rising - level, level - point.conditions.falling)


def _newton_step(point: Block, free: Array) -> bool:
    """Move the free variables. Returns False if one met a bound, and takes it out of `free`."""
    problem = point.problem
    # Each group's sum stays fixed because its pivot gives up whatever the others gain.
    chosen = _pivots(point, free)
    pivots = np.array([pivot for pivot in chosen if pivot is not None], dtype=np.intp)
    pivot_of = np.full(len(free), problem.per_variable([pivot or 0 for pivot in chosen]))
    others = np.flatnonzero(free & (pivot_of != np.arange(len(free))))
    if not len(others):
        return True
    partner = pivot_of[others]
    slope = point.gradient[others] - point.gradient[partner]
    if isinstance(point, LinearPoint) and point.kernel_floor().max() > 1e-9:
        direction = _from_features(point, others, partner, slope)
    else:
        direction = _from_kernel(point.K, others, partner, slope)

    variables = np.concatenate([others, pivots])
    step = np.concatenate([direction.beta, [-direction.beta[partner == p].sum() for p in pivots]])
    beta = point.beta[variables]
    bound = np.where(step > 0, problem.upper[variables], problem.lower[variables])
    room = np.where(step != 0, (bound - beta) / step, np.inf)
    length = min(direction.length, float(room.min()))
    if not length < np.inf:
        raise ArithmeticError("unbounded")
    blocked = room <= length
    beta = np.clip(beta + length * step, problem.lower[variables], problem.upper[variables])
    w = None if direction.w is None or point.w is None else point.w + length * direction.w
    point.move(variables, np.where(blocked, bound, beta), w)
    free[variables[blocked]] = False
    return not blocked.any()


def _from_kernel(K: Array, others: Array, partner: Array, slope: Array) -> _Direction:
    """Solve H d = slope, where H is the curvature along the directions e[other] − e[partner]."""
    H = submatrix(K, others)
    for pivot in np.unique(partner):  # subtract the partner's row, and then its column
        mine = partner == pivot
        cross = K[pivot, others] - K[pivot, partner] / 2
        blas.dger(-1.0, mine, cross, a=H.T, overwrite_a=True)
        blas.dger(-1.0, cross, mine, a=H.T, overwrite_a=True)
    # Where H is singular the dust makes the step huge, and so it runs to a bound, as it should.
    dust = 8 * EPS * (np.abs(K[others, others]) + np.abs(K[partner, partner])) + 1e-200
    return _Direction(damped_cholesky(H, np.zeros(len(H)), dust)(slope))


def _from_features(point: LinearPoint, others: Array, partner: Array, slope: Array) -> _Direction:
    """The same step for H = DDᵀ, from an SVD of D, which has twice the digits that H would."""
    D = point.Z.prepared(others) - point.Z.prepared(partner)
    try:
        U, S, Vt = np.linalg.svd(D, full_matrices=False)
    except np.linalg.LinAlgError as error:
        raise ArithmeticError from error
    rank = np.count_nonzero(4 * EPS * S.max(initial=0) < S)
    U, S, Vt = U[:, :rank], S[:rank], Vt[:rank]
    inside = slope @ U
    flat = slope - U @ inside  # the part along which β can slide without changing w
    flat -= U @ (flat @ U)
    if np.abs(flat).max() > 8 * point.floor.max() + 1e-9 * np.abs(slope).max():
        return _Direction(flat, np.inf, None if not rank else np.zeros_like(point.w))
    return _Direction(U @ (inside / S**2), 1.0, (inside / S) @ Vt)


def snap(point: Point) -> None:
    """Put multipliers that only rounding keeps off a bound onto it.

    Otherwise one of them could pass for free and decide the intercept.
    """
    problem, beta = point.problem, point.beta
    bound = problem.nearest_bound(beta)
    distance = np.abs(beta - bound)
    dust = np.flatnonzero((distance > 0) & (distance <= 64 * EPS * np.abs(beta).sum()))
    if len(dust):
        trial = point.copy()
        trial.move(dust, bound[dust], point.w)
        if trial.violation() <= point.violation() + 128 * point.floor.min():
            point.place(trial.beta, trial.gradient)
