"""The KKT violation of anyone's answer, on all rows in float64, with none of our code."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from benchmarks.workloads import Workload


def primal_objective(X: Any, y: np.ndarray, C: float, found: dict[str, Any]) -> float:
    margins = (2.0 * y - 1) * (X @ found["w"] + found["intercept"])
    return float(found["w"] @ found["w"] / 2 + C * np.maximum(1 - margins, 0).sum())


def violation(workload: Workload, X: Any, y: np.ndarray, found: dict[str, Any]) -> float:
    X = X.astype(np.float64, copy=False)
    if sparse.issparse(X) and X.shape[1] < 1000:
        X = X.toarray()
    support = np.asarray(found["support"]).ravel().astype(int)
    coef = np.asarray(found["coef"], dtype=np.float64).reshape(-1, len(support))
    C = workload.parameters.get("C", 1.0)
    if workload.estimator not in ("SVC", "NuSVC"):
        beta = np.bincount(support, coef[0], len(y))
        f = _expansion(workload, X, support, np.zeros(len(support), int), coef)[:, 0, 0]
        if workload.estimator == "OneClassSVM":
            return _gap(-f, beta < 1 - 1e-6, beta > 0)
        # Regression has a multiplier for each side of the tube.
        epsilon = workload.parameters.get("epsilon", 0.1) * (workload.estimator == "SVR")
        above = (y - f - epsilon, beta < C * (1 - 1e-6), beta > 0)
        below = (y - f + epsilon, beta < 0, beta > -C * (1 - 1e-6))
        if workload.estimator == "NuSVR":
            return max(_gap(*above), _gap(*below))
        return _gap(*map(np.concatenate, zip(above, below, strict=True)))

    y, alphas, worst = y.astype(int), np.abs(coef), 0.0
    parts = None if "w" in found else _expansion(workload, X, support, y[support], alphas)
    for a, b in combinations(range(y.max() + 1), 2):
        rows = np.flatnonzero((y == a) | (y == b))
        mine = np.where(y[support] == a, alphas[b - 1], alphas[a])
        alpha, positive = np.bincount(support, mine, len(y))[rows], y[rows] == b
        f = X @ found["w"] if parts is None else parts[rows, b, a] - parts[rows, a, b - 1]
        if workload.estimator == "NuSVC":  # undo the division by the margin
            scale = workload.parameters["nu"] * len(rows) / alpha.sum()
            alpha, f = alpha * scale, f * scale
        below_cap = alpha < C * (1 - 1e-5)
        rises = np.where(positive, below_cap, alpha > 0)
        falls = np.where(positive, alpha > 0, below_cap)
        if workload.estimator == "NuSVC":
            worst = max(worst, *(_gap(-f, rises & s, falls & s) for s in (positive, ~positive)))
        else:
            worst = max(worst, _gap(2.0 * positive - 1 - f, rises, falls))
    return worst


def _gap(g: np.ndarray, rises: np.ndarray, falls: np.ndarray) -> float:
    return max(0.0, float(g[rises].max(initial=-np.inf) - g[falls].min(initial=np.inf)))


def _expansion(
    workload: Workload, X: Any, support: np.ndarray, classes: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """sums[row, class, k]: Σ coef[k]·K over the support vectors of that class."""
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    settings = {"kernel": "rbf", "degree": 3, "coef0": 0, **workload.parameters}
    settings["gamma"] = 1 / (X.shape[1] * variance)
    sums = np.zeros((X.shape[0], classes.max() + 1, len(coef)))
    for c in range(classes.max() + 1):
        vectors, weights = X[support[classes == c]], coef[:, classes == c].T
        step = max(64, 2**21 // len(weights))
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            K = pairwise_kernels(
                X[rows], vectors, settings["kernel"], filter_params=True, **settings
            )
            sums[rows, c] = K @ weights
    return sums
