"""Answers that share no code with the package: kernels by definition, in extended precision."""

from itertools import combinations

import numpy as np
from scipy import sparse

import svmqp


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def chi2_terms(x, z):
    return (x - z) ** 2 / np.where(x + z > 0, x + z, 1)


# Of the kernels exp(−γ·distance): what each feature adds to the distance.
TERMS = {"rbf": lambda x, z: (x - z) ** 2, "laplacian": lambda x, z: abs(x - z), "chi2": chi2_terms}


def gamma_of(model, X, weight=None):
    if model.gamma != "scale":
        return 1 / X.shape[1] if model.gamma == "auto" else model.gamma
    X = dense(X).astype(float)
    if model.kernel in ("laplacian", "chi2"):
        distances = TERMS[model.kernel](X, np.average(X, axis=0, weights=weight)).sum(axis=1)
        return 1 / np.average(distances, weights=weight)
    weight = np.broadcast_to(np.ones((len(X), 1)) if weight is None else weight[:, None], X.shape)
    variance = np.average((X - np.average(X, weights=weight)) ** 2, weights=weight)
    return 1 / (X.shape[1] * variance)


def kernel(model, A, B, gamma, dtype=np.longdouble):
    A, B = dense(A).astype(dtype), dense(B).astype(dtype)
    if model.kernel in TERMS:
        return np.exp(-gamma * np.array([TERMS[model.kernel](a, B).sum(axis=1) for a in A]))
    if model.kernel == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + model.coef0
    return np.tanh(inner) if model.kernel == "sigmoid" else inner**model.degree


def coefficients(model, n):
    beta = np.zeros(n)
    beta[model.support_] = dense(model.dual_coef_)[0]
    return beta


def pair_violation(g, rises, falls):
    return float(max(0, g[rises].max(initial=-np.inf) - g[falls].min(initial=np.inf)))


def violation(model, X, y, weight=None, dtype=np.longdouble, gamma=None):
    """The KKT violation of a fitted binary, regression or one-class model, on libsvm's scale.

    Also asserts that its multipliers are feasible. A linear model is judged by its w.
    """
    n = X.shape[0]
    gamma = gamma_of(model, X, weight) if gamma is None else gamma
    weight = np.ones(n) if weight is None else weight
    beta = coefficients(model, n)
    if model.kernel == "linear":
        f = dense(X).astype(dtype) @ dense(model.coef_)[0]
    else:
        f = kernel(model, X, X[model.support_], gamma, dtype) @ beta[model.support_]
    C = getattr(model, "C", 1.0)
    cap = np.where(weight > 0, np.inf, 0) if C is None else C * weight
    if isinstance(model, svmqp.NuSVC):  # undo the division by the margin
        margin = model.nu * weight.sum() / np.abs(beta).sum()
        beta, f = beta * margin, f * margin
    alpha = np.abs(beta)
    assert np.all(alpha <= cap * (1 + 1e-9))
    below = alpha < cap * (1 - 1e-12)

    if isinstance(model, svmqp.OneClassSVM):
        assert abs(beta.sum() - model.nu * weight.sum()) <= 1e-9 * alpha.sum()
        return pair_violation(-f, below, alpha > 0)
    # NuSVR's α and α* may all but cancel in a coefficient; the multipliers add up to C·ν·n.
    total = model.nu * cap.sum() if isinstance(model, svmqp.NuSVR) else alpha.sum()
    assert abs(beta.sum()) <= 1e-9 * total
    if isinstance(model, svmqp.SVR | svmqp.NuSVR):
        r, epsilon = y - f, getattr(model, "epsilon", 0)
        rises = np.concatenate([(below | (beta < 0)) & (cap > 0), beta < 0])
        falls = np.concatenate([beta > 0, (below | (beta > 0)) & (cap > 0)])
        g, first = np.concatenate([r - epsilon, r + epsilon]), np.arange(2 * n) < n
        if isinstance(model, svmqp.SVR):
            return pair_violation(g, rises, falls)
        return max(pair_violation(g, rises & side, falls & side) for side in (first, ~first))
    sign = np.where(y == model.classes_[1], 1, -1)
    assert np.all(sign * beta >= 0)
    rises, falls = np.where(sign > 0, below, alpha > 0), np.where(sign > 0, alpha > 0, below)
    if isinstance(model, svmqp.NuSVC):
        return max(pair_violation(-f, rises & s, falls & s) for s in (sign > 0, sign < 0))
    return pair_violation(sign - f, rises, falls)


def worst_violation(model, X, y, weight=None, dtype=np.longdouble):
    """The same for any model: of several classes, the largest among their pairs."""
    if len(getattr(model, "classes_", ())) <= 2:
        return violation(model, X, y, weight, dtype)
    gamma, weight = gamma_of(model, X, weight), np.ones(len(y)) if weight is None else weight
    return max(
        violation(model.pair(*pair), X, y, weight * np.isin(y, pair), dtype, gamma)
        for pair in combinations(model.classes_, 2)
    )


def dual_objective(model, X, y):
    """The maximised dual of an unweighted fit of ours or scikit-learn's, from public attributes."""
    beta = coefficients(model, X.shape[0])
    name = type(model).__name__
    if name == "NuSVC":
        beta *= model.nu * len(beta) / np.abs(beta).sum()
    quadratic = float(beta @ kernel(model, X, X, gamma_of(model, X)) @ beta) / 2
    if name in ("SVM", "SVC"):
        return np.abs(beta).sum() - quadratic
    if name in ("SVR", "NuSVR"):
        return y @ beta - getattr(model, "epsilon", 0) * np.abs(beta).sum() - quadratic
    return -quadratic
