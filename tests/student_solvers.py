"""Solvers as students write them, each from the problem's X, y, K and bounds alone."""

import cvxopt
import numpy as np
from scipy.optimize import minimize


def plain_cvxopt(problem):
    y, n, matrix = problem.y, len(problem.y), cvxopt.matrix
    G, h = -np.eye(n), np.zeros(n)
    if np.isfinite(problem.C):
        G, h = np.vstack([G, np.eye(n)]), np.r_[h, problem.upper]
    matrices = np.outer(y, y) * problem.K, -np.ones(n), G, h, y[None], np.zeros(1)
    return cvxopt.solvers.qp(*map(matrix, matrices), options={"show_progress": False})


def with_w_and_b(problem, only_free=True):
    """b is the mean over the free support vectors or, wrongly, over all of them."""
    alpha, y = np.ravel(plain_cvxopt(problem)["x"]), problem.y
    support = alpha > 1e-3 * alpha.max()
    free = support & (alpha < 0.999 * problem.upper)
    rows = free if only_free and free.any() else support
    return alpha, (alpha * y) @ problem.X, (y - problem.K @ (alpha * y))[rows].mean()


def slsqp(problem):
    y = problem.y
    P = np.outer(y, y) * problem.K
    return minimize(
        lambda alpha: (alpha @ P @ alpha / 2 - alpha.sum(), P @ alpha - 1),
        np.zeros(len(y)),
        jac=True,
        method="SLSQP",
        bounds=[(0, top) for top in problem.upper],
        constraints={"type": "eq", "fun": lambda alpha: alpha @ y, "jac": lambda _: y},
        options={"maxiter": 1000},
    )


def simplified_smo(problem, quiet_passes=20, tol=1e-3):
    """Each row that breaks its condition gets a random partner."""
    K, y, C, n = problem.K, problem.y, problem.upper, len(problem.y)
    alpha, b, quiet, rng = np.zeros(n), 0.0, 0, np.random.default_rng(0)
    while quiet < quiet_passes:
        quiet += 1
        for i in range(n):
            error = K[i] @ (alpha * y) + b - y[i]
            if not ((y[i] * error < -tol and alpha[i] < C[i]) or (y[i] * error > tol and alpha[i])):
                continue
            j = (i + rng.integers(1, n)) % n
            s, curvature = y[i] * y[j], K[i, i] + K[j, j] - 2 * K[i, j]
            ends = sorted([alpha[j] + s * alpha[i], alpha[j] + s * (alpha[i] - C[i])])
            other = K[j] @ (alpha * y) + b - y[j]
            wanted = alpha[j] + y[j] * (error - other) / max(curvature, 1e-12)
            step = min(max(wanted, ends[0], 0), ends[1], C[j]) - alpha[j]
            if abs(step) < 1e-7:
                continue
            alpha[i], alpha[j], quiet = alpha[i] - s * step, alpha[j] + step, 0
            on_margin = [k for k in (i, j) if 1e-9 < alpha[k] < C[k] - 1e-9] or [i, j]
            b = np.mean(y[on_margin] - K[on_margin] @ (alpha * y))
    return alpha, b
