"""The engine "qp": the dual of one block, solved by `cvxopt.solvers.qp` and then polished."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from svmqp import tuning
from svmqp.kernels.convexity import centred
from svmqp.problem.dual import Problem
from svmqp.problem.matrices import DualQP, six_matrices
from svmqp.runtime.arrays import EPS, Array
from svmqp.solvers.interior import Optimum, cholesky, minimise
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.polish import LEAST_CURVATURE, polish
from svmqp.solvers.run import Answer, Engine, Run


def qp(block: Iterate, tolerance: float, budget: int | None, run: Run) -> Answer:
    # 1. State the dual as P, q, G, h, A, b.
    problem, K = _on_its_own(block, run.goal.definite)
    dual, unit = _in_units_near_one(six_matrices(problem, K), block, K)
    factor = partial(_newton_system, dual, np.empty_like(K))

    # The polish needs only to be told which bounds hold. A rough solve mostly settles that.
    inside = np.minimum(tuning.QP_START, problem.cap / unit / 2)
    rough, fine = tuning.QP_ACCURACIES
    for accuracy, start, steps in (rough, inside, tuning.QP_FIRST_POLISH), (fine, None, None):
        # 2. Have cvxopt find α.
        optimum = minimise(dual, factor, accuracy, run, start)
        point = block if optimum is None else block.moved(_on_bounds(problem, optimum, unit))
        if run.limit_reached():
            return Answer(point.beta, reached=False, w=point.w)

        # 3. Make it exact.
        answer = polish(block, tolerance, steps, run, start=point)
        if answer.reached:
            break
    return answer


QP = Engine(qp, np.inf, attempts=2, factorises=True)


def _on_its_own(block: Iterate, definite: bool) -> tuple[Problem, Array]:
    """The block as a convex problem in itself, and its K. A small fit is one already."""
    problem, K = block.problem, block.K.matrix
    if not definite:
        K = centred(K)
    elif not block.fixed_mass:
        return problem, K
    # The variables outside act through the gradient: the block's own target is g + Kβ.
    gradient = block.conditions.residual if block.fixed_mass else block.gradient
    return replace(problem, target=gradient + K @ block.beta), K


def _in_units_near_one(dual: DualQP, block: Iterate, K: Array) -> tuple[DualQP, float]:
    """The same programme in x = α / unit, and that unit.

    cvxopt has absolute floors in its tolerances, so α and the objective had best be near 1.
    α is near C if the classes overlap, and near slope/curvature if they do not.
    """
    P, q, G, h, A, b = dual
    diagonal, size = K.diagonal(), np.abs(block.beta)
    curvature = max(diagonal.mean() - K.mean(), EPS * diagonal.max(), LEAST_CURVATURE)
    slope = np.abs(q).mean() or curvature * size.mean() or 1.0
    C = block.problem.cap.mean()
    if block.problem.hard:
        unit = max(slope / curvature, size.max())
    else:
        unit = min(C, np.sqrt(C * slope / curvature))
    P *= unit / slope
    return DualQP(P, q / slope, G, h / unit, A, b / unit), float(unit)


def _newton_system(
    dual: DualQP, space: Array, d: Array
) -> Callable[[Array, Array], tuple[Array, Array]]:
    """G is only ±I, so Gᵀ diag(1/d) G is diagonal, and one Cholesky factorisation does what
    cvxopt's own solver would multiply dense 2n x n matrices for."""
    P, A = dual.P, dual.A
    barrier = (1 / d).reshape(-1, len(P)).sum(axis=0)
    inverse = cholesky(P, barrier, 64 * EPS * np.abs(P.diagonal()), space)
    through_A = np.array([inverse(row) for row in A])
    schur = through_A @ A.T
    schur_inverse = 1 / schur if len(A) == 1 else np.linalg.inv(schur)

    def solve(r: Array, s: Array) -> tuple[Array, Array]:
        y = schur_inverse @ (through_A @ r - s)
        return inverse(r) - y @ through_A, y

    return solve


def _on_bounds(problem: Problem, optimum: Optimum, unit: float) -> Array:
    """β from cvxopt's x. An interior point only nears its bounds, so put it on them."""
    alpha, n = np.clip(unit * optimum.x, 0, problem.cap), len(problem)
    at_zero = optimum.tight[:n] & (alpha < tuning.AT_BOUND * alpha.max())
    at_cap = optimum.tight[-n:] & (alpha > (1 - tuning.AT_BOUND) * problem.cap)
    return problem.feasible(
        problem.sign * np.where(at_cap, problem.cap, np.where(at_zero, 0, alpha))
    )
