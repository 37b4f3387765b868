"""The engine "qp": the dual of one block, solved by `cvxopt.solvers.qp` and then polished.

The matrices are those of `problem/textbook.py`. But G is only ±I, so each Newton system comes
down to one Cholesky factorisation of P plus a diagonal, where cvxopt's own solver would
multiply dense 2n x n matrices.
"""

from collections.abc import Callable

import numpy as np

from svmqp.runtime.arrays import Array
from svmqp.solvers.interior import Programme, damped_cholesky, minimise
from svmqp.solvers.point import Block
from svmqp.solvers.polish import polish
from svmqp.solvers.run import Answer, Run


def qp(block: Block, aim: float, run: Run) -> Answer:
    problem, size = block.problem, len(block.beta)
    programme, unit = dual_programme(block)
    optimum = minimise(programme, run)
    start = block.copy()
    if optimum is not None:
        # An interior point only nears its bounds. Put it on them, for exact zeros.
        alpha = np.clip(unit * optimum.x, 0, problem.cap)
        at_zero = optimum.tight[:size] & (alpha < 0.01 * alpha.max())
        at_cap = optimum.tight[-size:] & (alpha > 0.99 * problem.cap)
        alpha = np.where(at_cap, problem.cap, np.where(at_zero, 0, alpha))
        start.move(np.arange(size), problem.feasible(problem.sign * alpha))
    if run.limit_reached():
        return Answer(start.beta, reached=False, w=start.w)
    return polish(start, aim, run)


def dual_programme(block: Block) -> tuple[Programme, float]:
    """The block's dual in x = α / unit, and that unit."""
    problem, K, size = block.problem, block.K, len(block.beta)
    sign, hard = problem.sign, problem.hard
    if not problem.gram.kernel.surely_definite:
        K = centred(K)

    # The fixed variables act through the gradient: the block's own target is g + Kβ.
    target = block.gradient + K @ block.beta
    if block.outside:
        target -= problem.per_variable(block.conditions.levels)

    # cvxopt starts from numbers near 1 and has absolute floors in its tolerances, so choose
    # units in which α and the objective are near 1 too.
    curvature = max(float(np.mean(K.diagonal()) - np.mean(K)), 1e-16 * K.max(), 1e-200)
    C = float(np.mean(problem.cap))
    pull = float(np.abs(target).mean()) or curvature * float(np.abs(block.beta).mean()) or 1.0
    if hard:
        unit = max(pull / curvature, float(np.abs(block.beta).max()))
    else:
        unit = min(C, np.sqrt(C * pull / curvature))

    P = K * np.outer(sign * (unit / pull), sign)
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

    def factor(d: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        barrier = (1 / d).reshape(-1, size).sum(axis=0)  # Gᵀ diag(1/d) G is diagonal
        inverse = damped_cholesky(P, barrier, 1e-14 * np.abs(P.diagonal()))
        through_A = inverse(A.T)
        schur_inverse = np.linalg.inv(A @ through_A)

        def solve(r: Array, s: Array) -> tuple[Array, Array]:
            y = schur_inverse @ (r @ through_A - s)
            return inverse(r) - through_A @ y, y

        return solve

    return Programme(P.__matmul__, q, G, G_transposed, h, A, b, factor), unit


def centred(K: Array) -> Array:
    """A kernel with the same effect on every step whose entries sum to zero.

    It is definite if K is definite along such steps, which is all that convexity needs.
    """
    means = K.mean(axis=0)
    result = K - means - means[:, None] + means.mean()
    return result + abs(result.trace()) / len(K) ** 2
