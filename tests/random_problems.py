"""Seeded problems of every kind, many of them nasty. `python tests/random_problems.py 10000`
audits that many, and `--help` lists the variations; the test suite runs the first few hundred.
"""

import argparse
import time
import warnings
from collections import Counter

import numpy as np
import oracle
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import svmqp


def random_problem(seed, most_rows=120, kernel=None, classes=2):
    """`kernel` replaces the one that is drawn, and `classes` splits a classifier's two."""
    rng = np.random.default_rng(seed)
    n, d = int(rng.integers(max(4, most_rows // 30), most_rows)), int(rng.choice([1, 2, 3, 8, 30]))
    y = np.where(rng.random(n) < rng.uniform(0.2, 0.8), 1, -1)
    y[:2] = 1, -1
    X = rng.normal(size=(n, d)) + rng.choice([0, 0.7, 3]) * y[:, None]
    quirk = rng.choice(["none", "none", "grid", "twins", "offset", "units", "outlier"])
    if quirk == "grid":
        X = X.round()
    elif quirk == "twins":
        X[n // 2 :] = X[: n - n // 2] + rng.choice([0, 1e-7]) * rng.normal(size=(n - n // 2, d))
    elif quirk == "offset":
        X += 10.0 ** rng.uniform(0, 5)
    elif quirk == "units":
        X *= 10.0 ** rng.uniform(-3, 3, d)
    elif quirk == "outlier":
        X[-1] *= 1e3
    X *= 10.0 ** (rng.uniform(-6, 6) if rng.random() < 0.5 else 0)

    settings = {
        "kernel": str(rng.choice(["linear", "rbf", "poly", "sigmoid"], p=[0.35, 0.35, 0.2, 0.1])),
        "gamma": "scale" if rng.random() < 0.7 and X.var() else 10.0 ** rng.uniform(-3, 1),
        "degree": int(rng.integers(2, 5)),
        "coef0": float(rng.choice([0, 1])),
        "solver": str(rng.choice(["auto", "qp", "smo"])),
    }
    settings["kernel"] = kernel or settings["kernel"]
    X = np.abs(X) if kernel == "chi2" else X
    C, nu = 10.0 ** rng.uniform(-3, 4), rng.uniform(0.02, 1)
    weight = None
    if rng.random() < 0.3:
        weight = rng.integers(0, 4, n).astype(float)
        weight[:2] = 1
    kind = rng.choice(["svm", "svm", "hard", "nu", "svr", "nusvr", "one"])
    if classes > 2 and kind in ("svm", "hard", "nu"):  # by the second feature, or else the first
        y = y * (1 + X[:, min(1, d - 1)].argsort().argsort() ** 2 * ((classes + 1) // 2) // n**2)
    if kind in ("svr", "nusvr"):
        unit = 10.0 ** rng.choice([0, 0, -4, 3])
        y = unit * (y + rng.normal(size=n))
        tube = {"epsilon": unit * rng.choice([0, 0.1, 1])} if kind == "svr" else {"nu": nu}
        model = (svmqp.SVR if kind == "svr" else svmqp.NuSVR)(C=C, **tube, **settings)
    elif kind == "nu":
        sizes = np.bincount(np.unique(y, return_inverse=True)[1], weight)
        share = sizes[sizes > 0].min() / (sizes[sizes > 0].min() + sizes.max())
        share = share if classes > 2 else np.average(y > 0, weights=weight)
        model = svmqp.NuSVC(nu=nu * 2 * min(share, 1 - share), **settings)
    elif kind == "one":
        model = svmqp.OneClassSVM(nu=nu if rng.random() < 0.8 else 1e-6, **settings)
    else:
        model = svmqp.SVM(C=None if kind == "hard" else C, **settings)
    return model, sparse.csr_array(X) if rng.random() < 0.1 else X, y, weight


def audit(seed, most_rows=120, kernel=None, classes=2):
    """Fit one problem, check what the fit claims, and return how it ended."""
    model, X, y, weight = random_problem(seed, most_rows, kernel, classes)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.filterwarnings("ignore", "The targets span only")  # advice, on a right answer
            model.fit(X, y, sample_weight=weight)
    except svmqp.NotSeparableError:
        return "not separable"
    except ValueError as error:
        for reason in ("indefinite", "nu is too small", "overflows"):
            if reason in str(error):
                return reason
        raise
    status = model.certificate_.status
    assert np.isfinite(getattr(model, "decision_function", model.predict)(X)).all()
    if status in ("optimal", "stationary"):
        assert not caught, caught[0]
        assert oracle.worst_violation(model, X, y, weight) <= model.tol
    else:
        assert [warning.category for warning in caught] == [ConvergenceWarning]
    return status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Audit seeded random problems.")
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--rows", type=int, default=120, help="the most in a problem")
    parser.add_argument("--kernel", help="for all problems, such as laplacian or chi2")
    parser.add_argument("--classes", type=int, default=2, help="the most, an even number")
    given = parser.parse_args()
    endings, slowest = Counter(), 0.0
    for seed in range(given.first, given.first + given.count):
        start = time.perf_counter()
        endings[audit(seed, given.rows, given.kernel, given.classes)] += 1
        slowest = max(slowest, time.perf_counter() - start)
    print(dict(endings), f"slowest: {slowest:.2f} s")
