"""Anyone's KKT violation or objective, on all rows in float64, with none of our code."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from threadpoolctl import threadpool_limits

from benchmarks import linear_peers
from benchmarks.workloads import Workload

Solution = dict[str, Any]  # see peers.solution
BLOCK_VALUES = 2**21
AT_CAP = 1 - 1e-5  # of C; a float32 peer cannot land on it exactly


def primal_objective(X: Any, y: np.ndarray, C: float, found: Solution) -> float:
    margins = (2.0 * y - 1) * (X @ found["w"] + found["intercept"])
    return float(found["w"] @ found["w"] / 2 + C * np.maximum(1 - margins, 0).sum())


def linear_objective(workload: Workload, X: Any, y: np.ndarray, weights: np.ndarray) -> float:
    """That of `LinearSVC` or `LinearSVR`, summed over the functions. The intercept is a weight."""
    problem = linear_peers.settings(workload)
    f = X @ weights[:, :-1].T + weights[:, -1]
    if workload.estimator == "LinearSVR":
        shortfall = np.abs(y[:, None] - f) - problem["epsilon"]
    else:
        positives = np.arange(len(weights)) if len(weights) > 1 else 1
        shortfall = 1 - np.where(y[:, None] == positives, f, -f)
    loss = np.maximum(shortfall, 0) ** (2 if "squared" in problem["loss"] else 1)
    penalty = np.abs(weights) if problem["penalty"] == "l1" else weights**2 / 2
    return float(penalty.sum() + problem["C"] * loss.sum())


def violations(workload: Workload, X: Any, y: np.ndarray, answers: list[Solution]) -> list[float]:
    """One for each answer. They share a single pass over the kernel, which is the slow part."""
    X = X.astype(np.float64, copy=False)
    if sparse.issparse(X) and X.shape[1] < 1000:
        X = X.toarray()
    settings = {"C": 1.0, "nu": 0.5, "epsilon": 0.1, "degree": 3, "coef0": 0}
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    settings |= {"kernel": "rbf", "gamma": 1 / (X.shape[1] * variance)} | workload.parameters
    if "SVC" in workload.estimator:
        labels = y.astype(int)
        alphas = np.array([multipliers(labels, found) for found in answers])
        if settings["kernel"] == "linear" and labels.max() == 1:
            margins = [
                _linear_margins(X, labels, *both) for both in zip(alphas, answers, strict=True)
            ]
        else:
            margins = list(_margins(settings, X, labels, alphas))
        both = zip(alphas, margins, strict=True)
        return [_classifier(workload.estimator, settings, labels, *each) for each in both]

    betas = np.array([np.bincount(each["support"], each["coef"][0], len(y)) for each in answers])
    support, f = np.flatnonzero(betas.any(axis=0)), np.empty_like(betas)

    def expand(rows: np.ndarray, K: np.ndarray) -> None:
        f[:, rows] = betas[:, support] @ K.T

    _for_blocks(settings, X, [np.arange(len(y))], support, expand)
    return [_other(workload.estimator, settings, y, *each) for each in zip(betas, f, strict=True)]


def multipliers(labels: np.ndarray, found: Solution) -> np.ndarray:
    """α[i, d]: row i's multiplier in the pair of its own class and class d."""
    alpha = np.zeros((len(labels), labels.max() + 1))
    support, slots = found["support"][:, None], np.arange(labels.max())
    alpha[support, slots + (slots >= labels[support])] = np.abs(found["coef"].T)
    return alpha


def _linear_margins(X: Any, labels: np.ndarray, alpha: np.ndarray, found: Solution) -> np.ndarray:
    signs = 2.0 * labels - 1
    w = found["w"] if "w" in found else X.T @ (signs * alpha.sum(axis=1))
    return np.broadcast_to((signs * (X @ w))[:, None], alpha.shape)


def _margins(settings: dict, X: Any, labels: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """y·f without the intercept, for each answer, row and other class."""
    support = np.flatnonzero(alphas.any(axis=(0, 2)))
    support = support[np.argsort(labels[support], kind="stable")]
    starts = np.searchsorted(labels[support], np.arange(labels.max() + 1))
    margins = np.empty_like(alphas)

    def expand(rows: np.ndarray, K: np.ndarray) -> None:
        c = labels[rows[0]]
        own = labels[support] == c
        K_own = K[:, own]
        for alpha, margin in zip(alphas, margins, strict=True):
            others = np.add.reduceat(K * alpha[support, c], starts, axis=1)
            margin[rows] = K_own @ alpha[support[own]] - others

    classes = [np.flatnonzero(labels == c) for c in range(labels.max() + 1)]
    _for_blocks(settings, X, classes, support, expand)
    return margins


def _for_blocks(
    settings: dict, X: Any, groups: list[np.ndarray], support: np.ndarray, use: Callable
) -> None:
    """Call `use(rows, K[rows, support])` on blocks of rows, each from within one group."""
    vectors, step = X[support], max(256, BLOCK_VALUES // len(support))

    def block(rows: np.ndarray) -> None:
        if settings["kernel"] == "precomputed":
            return use(rows, X[np.ix_(rows, support)])
        K = pairwise_kernels(X[rows], vectors, settings["kernel"], filter_params=True, **settings)
        return use(rows, K)

    blocks = [rows[at : at + step] for rows in groups for at in range(0, len(rows), step)]
    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(block, blocks))


def _classifier(
    estimator: str, settings: dict, labels: np.ndarray, alpha: np.ndarray, margin: np.ndarray
) -> float:
    """The worst pair's violation. Entry [c, d] of a square array is about c's rows against d."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    pairs = ~np.eye(len(sizes), dtype=bool)

    def by_class(reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        return reduction.reduceat(values[order], np.cumsum(sizes) - sizes)

    if estimator == "NuSVC":  # undo the division by the margin
        sums = by_class(np.add, alpha)
        scale = settings["nu"] * (sizes + sizes[:, None]) / np.where(pairs, sums + sums.T, 1)
        alpha, margin = alpha * scale[labels], margin * scale[labels]
    C = settings["C"] or np.inf
    rise = by_class(np.maximum, np.where(alpha < C * AT_CAP, 1 - margin, -np.inf))
    fall = by_class(np.minimum, np.where(alpha > 0, 1 - margin, np.inf))
    if estimator != "NuSVC":  # a row of one class can then trade with a row of the other
        rise, fall = np.maximum(rise, -fall.T), np.minimum(fall, -rise.T)
    return float(np.max(rise[pairs] - fall[pairs], initial=0))


def _other(estimator: str, settings: dict, y: np.ndarray, beta: np.ndarray, f: np.ndarray) -> float:
    cap = settings["C"] * AT_CAP
    if estimator == "OneClassSVM":
        return _gap(-f, beta < cap, beta > 0)
    # Regression has a multiplier for each side of the tube.
    above = (y - f - settings["epsilon"], beta < cap, beta > 0)
    below = (y - f + settings["epsilon"], beta < 0, beta > -cap)
    if estimator == "NuSVR":
        return max(_gap(*above), _gap(*below))
    return _gap(*map(np.concatenate, zip(above, below, strict=True)))


def _gap(g: np.ndarray, rises: np.ndarray, falls: np.ndarray) -> float:
    return float(np.maximum(0, g[rises].max(initial=-np.inf) - g[falls].min(initial=np.inf)))
