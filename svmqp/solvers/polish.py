"""The polish: an active-set method that takes a nearly optimal block to the exact optimum.

If we knew which variables are free, the optimum would be one linear solve away: make their g
equal. So take that Newton step, but stop at the first bound in the way and fix that variable.
After a full step, free the fixed variable that violates the conditions most, and repeat.

This one takes every care, and compiles nothing. `active_set.py` is the quick one of stacks.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from svmqp import tuning
from svmqp.runtime.arrays import EPS, Array, submatrix
from svmqp.solvers.interior import cholesky
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Answer, Engine, Run

LEAST_CURVATURE = 1e-200  # a step divided by it still fits in float64
NEGLIGIBLE = 64 * EPS  # of Σ|β|: rounding alone can leave a multiplier this far from its bound


class _Direction(NamedTuple):
    beta: Array  # for the free variables other than the pivots
    length: float = 1.0
    w: Array | None = None


def polish(
    block: Iterate, tolerance: float, budget: int | None, run: Run, start: Iterate | None = None
) -> Answer:
    """Go from `start`, or from where the block is."""
    point = start or block
    heaviest, free = point.mass, block.problem.free(point.beta)
    full_step, best_residual, stalls, flops = False, np.inf, 0, 0.0
    for _ in range(budget or tuning.POLISH_STEPS[0] + tuning.POLISH_STEPS[1] * len(free)):
        heaviest = max(heaviest, point.mass)
        if heaviest > tuning.ROUNDING_CAUTION * point.mass:  # g still bears that one's rounding
            point, heaviest = block.moved(point.beta, point.w), point.mass
        noise = point.error / tuning.ROUNDING_CAUTION
        exact = point.conditions.violation_with(-noise) <= 0
        if exact or flops > tuning.POLISH_FLOPS or run.limit_reached() == "time_limit":
            break
        if full_step or not free.any():
            excess = _excess(point, free) - noise
            residual = excess[free].max(initial=0)
            worst = np.where(free, -np.inf, excess).argmax()
            if not free[worst] and excess[worst] > residual:
                free[worst], best_residual = True, np.inf
            else:  # the last solve was inexact: refine it for as long as that helps
                stalls += not residual < best_residual / 2
                best_residual = min(best_residual, residual)
                if stalls > tuning.STALLS:
                    break
        try:
            point, full_step = _newton_step(point, free)
        except ArithmeticError:  # an indefinite kernel
            break
        flops += np.count_nonzero(free) ** 3 / 3
    return Answer(point.beta, reached=point.least_violation <= tolerance, w=point.w)


POLISH = Engine(polish, np.inf, attempts=2, factorises=True)


def _pivots(point: Iterate, free: Array) -> list[int | None]:
    """In each group, the free variable with the smallest kernel values: its g is the sharpest."""
    size = np.where(free, point.K.magnitude, np.inf)
    return [
        group.start + int(size[group].argmin()) if free[group].any() else None
        for group in point.problem.groups
    ]


def _excess(point: Iterate, free: Array) -> Array:
    """How far each g lies on the wrong side of its group's b."""
    problem, g = point.problem, point.gradient
    middles = point.conditions.intercepts
    pivots = _pivots(point, free)
    b = problem.per_variable(
        [
            middle if pivot is None else g[pivot]
            for middle, pivot in zip(middles, pivots, strict=True)
        ]
    )
    return np.maximum(point.conditions.rising - b, b - point.conditions.falling)


def _newton_step(point: Iterate, free: Array) -> tuple[Iterate, bool]:
    """Move the free variables, and say if all the way. One that meets a bound leaves `free`."""
    problem = point.problem
    # Each group's sum stays fixed because its pivot gives up whatever the others gain.
    chosen = _pivots(point, free)
    pivots = np.array([pivot for pivot in chosen if pivot is not None], dtype=np.intp)
    pivot_of = np.full(len(free), problem.per_variable([pivot or 0 for pivot in chosen]))
    others = np.flatnonzero(free & (pivot_of != np.arange(len(free))))
    if not len(others):
        return point, True
    partner = pivot_of[others]
    slope = point.gradient[others] - point.gradient[partner]
    if (Z := point.sharper_features(np.concatenate([others, partner]))) is None:
        direction = _from_kernel(point.K.matrix, others, partner, slope)
    else:
        direction = _from_features(Z[: len(others)] - Z[len(others) :], slope, point.error.max())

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
    w = None if direction.w is None else point.w + length * direction.w
    free[variables[blocked]] = False
    beta = point.beta_with(variables, np.where(blocked, bound, beta))
    return point.moved(beta, w), not blocked.any()


def _from_kernel(K: Array, others: Array, partner: Array, slope: Array) -> _Direction:
    """Solve H d = slope, where H is the curvature along the directions e[other] − e[partner]."""
    H = submatrix(K, others)
    for pivot in np.unique(partner):  # subtract the partner's row, and then its column
        mine = partner == pivot
        cross = K[pivot, others] - K[pivot, partner] / 2
        blas.dger(-1.0, mine, cross, a=H.T, overwrite_a=True)
        blas.dger(-1.0, cross, mine, a=H.T, overwrite_a=True)
    # Where H is singular the damping makes the step huge, and so it runs to a bound, as it should.
    rounding = 8 * EPS * (np.abs(K[others, others]) + np.abs(K[partner, partner]))
    return _Direction(cholesky(H, 0, rounding + LEAST_CURVATURE)(slope))


def _from_features(D: Array, slope: Array, error: float) -> _Direction:
    """The same step for H = DDᵀ, from an SVD of D, which has twice the digits that H would."""
    try:
        U, S, Vt = np.linalg.svd(D, full_matrices=False)
    except np.linalg.LinAlgError as failure:
        raise ArithmeticError from failure
    rank = np.count_nonzero(4 * EPS * S.max(initial=0) < S)
    U, S, Vt = U[:, :rank], S[:rank], Vt[:rank]
    inside = slope @ U
    flat = slope - U @ inside  # the part along which β can slide without changing w
    flat -= U @ (flat @ U)
    if np.abs(flat).max() > 8 * error + tuning.BLURRED_ERROR * np.abs(slope).max():
        return _Direction(flat, np.inf, None if not rank else np.zeros(D.shape[1]))
    return _Direction(U @ (inside / S**2), 1.0, (inside / S) @ Vt)
