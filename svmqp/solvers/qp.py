"""The engine "qp": the dual of one block, solved by `cvxopt.solvers.qp` and then polished.

The matrices are those of `problem/textbook.py`. But G is only ±I, so each Newton system comes
down to one Cholesky factorisation of P plus a diagonal, where cvxopt's own solver would
multiply dense 2n x n matrices.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas

from svmqp.runtime.arrays import Array
from svmqp.solvers.interior import Programme, damped_cholesky, minimise
from svmqp.solvers.point import Block
from svmqp.solvers.polish import polish
from svmqp.solvers.run import Answer, Run


def qp(block: Block, aim: float, run: Run) -> Answer:
    problem, size = block.problem, len(block.beta)
    programme, unit = dual_programme(block)
    inside = np.minimum(0.3, problem.cap / unit / 2)
    # The polish needs only to be told which bounds hold, and four digits usually settle that.
    for accuracy, start in ((1e-4, inside), (1e-9, None)):
        optimum = minimise(programme, accuracy, run, start)
        point = block.copy()
        if optimum is not None:
            # An interior point only nears its bounds. Put it on them, for exact zeros.
            alpha = np.clip(unit * optimum.x, 0, problem.cap)
            at_zero = optimum.tight[:size] & (alpha < 0.1 * alpha.max())
            at_cap = optimum.tight[-size:] & (alpha > 0.9 * problem.cap)
            alpha = np.where(at_cap, problem.cap, np.where(at_zero, 0, alpha))
            point.move(np.arange(size), problem.feasible(problem.sign * alpha))
        if run.limit_reached():
            return Answer(point.beta, reached=False, w=point.w)
        answer = polish(block, aim, run, point, patience=30 if start is not None else 4 * size)
        if answer.reached:
            break
    return answer


def dual_programme(block: Block) -> tuple[Programme, float]:
    """The block's dual in x = α / unit, and that unit."""
    problem, K, size = block.problem, block.K, len(block.beta)
    sign, hard = problem.sign, problem.hard
    if not problem.gram.kernel.surely_definite:
        K = centred(K)

    # The fixed variables act through the gradient: the block's own target is g + Kβ.
    target = problem.target
    if block.outside:
        target = block.gradient + K @ block.beta - problem.per_variable(block.conditions.levels)
    elif K is not block.K:
        target = block.gradient + K @ block.beta

    # cvxopt has absolute floors in its tolerances, so choose units in which α and the objective
    # are near 1. α is near C if the classes overlap, and near 1/curvature if they do not.
    diagonal = K.diagonal()
    curvature = max(float(diagonal.mean() - K.mean()), 1e-16 * diagonal.max(), 1e-200)
    C = float(problem.cap.mean())
    pull = float(np.abs(target).mean()) or curvature * float(np.abs(block.beta).mean()) or 1.0
    if hard:
        unit = max(pull / curvature, float(np.abs(block.beta).max()))
    else:
        unit = min(C, np.sqrt(C * pull / curvature))

    P = K * (sign * (unit / pull))
    P *= sign[:, None]
    q = -sign * target / pull
    h = np.zeros(size) if hard else np.concatenate([np.zeros(size), problem.cap / unit])
    A = np.zeros((len(problem.groups), size))
    for k, group in enumerate(problem.groups):
        A[k, group] = sign[group]
    b = np.array(problem.totals) / unit

    def G(x: Array) -> Array:
        return -x if hard else np.concatenate([-x, x])

    def G_transposed(z: Array) -> Array:
        return -z if hard else z[size:] - z[:size]

    dust, space = 1e-14 * np.abs(P.diagonal()), np.empty_like(P)

    def factor(d: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        barrier = (1 / d).reshape(-1, size).sum(axis=0)  # Gᵀ diag(1/d) G is diagonal
        inverse = damped_cholesky(P, barrier, dust, space)
        through_A = np.array([inverse(row) for row in A])
        schur = through_A @ A.T
        schur_inverse = 1 / schur if len(A) == 1 else np.linalg.inv(schur)

        def solve(r: Array, s: Array) -> tuple[Array, Array]:
            y = schur_inverse @ (through_A @ r - s)
            return inverse(r) - y @ through_A, y

        return solve

    return Programme(partial(blas.dsymv, 1.0, P.T), q, G, G_transposed, h, A, b, factor), unit


def centred(K: Array) -> Array:
    """A kernel with the same effect on every step whose entries sum to zero.

    It is definite if K is definite along such steps, which is all that convexity needs.
    """
    means = K.mean(axis=0)
    result = K - means - means[:, None] + means.mean()
    return result + abs(result.trace()) / len(K) ** 2
