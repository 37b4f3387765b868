"""The data sets of the suite, read from the folder that SVMQP_DATA names, or generated."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any


def path(name: str) -> Path:
    """The file, whether or not it is compressed."""
    base = Path(os.environ.get("SVMQP_DATA", "data")) / name
    for ending in ("", ".gz", ".bz2"):
        if (found := Path(f"{base}{ending}")).exists():
            return found
    raise FileNotFoundError(f"{base} is missing; docs/benchmarks.md says where to get it")


def libsvm(name: str, test: str | None = None) -> Split:
    from sklearn.datasets import load_svmlight_files

    X, y, *rest = load_svmlight_files([path(f"libsvm/{file}") for file in (name, test) if file])
    for matrix in (X, *rest[:1]):  # libsvm takes no 64-bit indices
        matrix.indices, matrix.indptr = np.int32(matrix.indices), np.int32(matrix.indptr)
    return Split(X, y, rest[0] if rest else X[:10_000])


def densely(split: Split) -> Split:
    X, y, X_test = split
    return Split(X.toarray(), y, X_test.toarray()) if sparse.issparse(X) else split


def scaled(split: Split) -> Split:
    """To [−1, 1] by the training ranges, as svm-scale does."""
    X, y, X_test = densely(split)
    low, width = X.min(axis=0), np.ptp(X, axis=0).clip(1e-300)
    return Split(2 * (X - low) / width - 1, y, 2 * (X_test - low) / width - 1)


def standardised(X: np.ndarray, y: np.ndarray) -> Split:
    X = np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0))
    return Split(X, (y - y.mean()) / y.std(), X[:10_000])


def table(name: str, target: int, **options: Any) -> Split:
    import pandas as pd

    numbers = pd.read_csv(path(f"other/{name}.csv"), **options).select_dtypes("number").dropna()
    values = numbers.to_numpy(float)
    return standardised(np.delete(values, target, axis=1), values[:, target])


def mnist(*digits: int) -> Split:
    from svmqp.datasets import load_mnist

    (X, y), (X_test, y_test) = load_mnist("train"), load_mnist("test")
    train, test = (np.isin(labels, digits or range(10)) for labels in (y, y_test))
    return Split(X[train].reshape(-1, 784) / 255, y[train], X_test[test].reshape(-1, 784) / 255)


def usps() -> Split:
    stored = np.load(path("other/usps.npz"))
    return Split(stored["X_train"].astype(float), stored["y_train"], stored["X_test"].astype(float))


def generated(rows: int, features: int, curved: bool, noise: float, classes: int = 2) -> Split:
    """Gaussian rows, labelled by a noisy linear or quadratic score."""
    rng = np.random.default_rng(rows + features)
    X = rng.normal(size=(rows + 10_000, features))
    score = (X * np.roll(X, 1, axis=1) + X if curved else X) @ rng.normal(size=features)
    score = score / score.std() + noise * rng.normal(size=len(X))
    y = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
    return Split(X[:rows], y[:rows], X[rows:])


def first(rows: int, split: Split) -> Split:
    return Split(split.X[:rows], split.y[:rows], split.X_test)


SETS = {
    "svmguide1": lambda: scaled(libsvm("svmguide1", "svmguide1.t")),
    "svmguide1 unscaled": lambda: densely(libsvm("svmguide1", "svmguide1.t")),
    "svmguide3": lambda: scaled(libsvm("svmguide3")),
    "ijcnn1": lambda: densely(libsvm("ijcnn1.val")),
    "usps": usps,
    "letter": lambda: densely(libsvm("letter.scale", "letter.scale.t")),
    "MNIST 6-vs-4": lambda: mnist(4, 6),
    "MNIST": mnist,
    "a9a": lambda: densely(load("a9a sparse")),
    "w8a": lambda: densely(load("w8a sparse")),
    "a9a sparse": lambda: libsvm("a9a", "a9a.t"),
    "w8a sparse": lambda: libsvm("w8a"),
    "sector sparse": lambda: libsvm("sector.scale", "sector.t.scale"),
    "cpusmall": lambda: standardised(*densely(libsvm("cpusmall"))[:2]),
    "California": lambda: table("california_housing", -1),
    "abalone": lambda: table("abalone", -1, header=None),
    "splice": lambda: densely(libsvm("splice", "splice.t")),
    "phishing": lambda: densely(libsvm("phishing")),
    "mushrooms": lambda: densely(libsvm("mushrooms")),
    "pendigits": lambda: scaled(libsvm("pendigits", "pendigits.t")),
    "heart 100 rows": lambda: first(100, densely(libsvm("heart_scale"))),
    "splice 400 rows": lambda: first(400, load("splice")),
    "MNIST 6-vs-4 400 rows": lambda: first(400, mnist(4, 6)),
    "generated 1,000,000 x 50": lambda: generated(1_000_000, 50, False, 0.3),
    "generated 500,000 x 10": lambda: generated(500_000, 10, True, 0.05),
    "generated 40,000 x 5": lambda: generated(40_000, 5, True, 0.2),
    "generated 6,000 x 1,500": lambda: generated(6_000, 1_500, False, 0.3),
    "generated 12,000 x 40, 5 classes": lambda: generated(12_000, 40, True, 0.1, 5),
}


@lru_cache(maxsize=2)
def load(name: str) -> Split:
    return SETS[name]()
