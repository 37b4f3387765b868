"""The data sets of the suite, read from the folder that SVMQP_DATA names, or generated."""

import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.workloads import Workload
from svmqp.datasets import load_mnist

BATCH = 5000  # the most rows to predict at once


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray | None = None


@lru_cache(maxsize=8)
def load(name: str) -> Split:
    return SETS[name]()


def path(name: str) -> Path:
    """The file, whether or not it is compressed."""
    base = Path(os.environ.get("SVMQP_DATA", "data")) / name
    for ending in ("", ".gz", ".bz2"):
        if (found := Path(f"{base}{ending}")).exists():
            return found
    raise FileNotFoundError(f"{base} is missing; docs/benchmarks.md says where to get it")


def libsvm(name: str, test: str | None = None) -> Split:
    files = [path(f"libsvm/{file}") for file in (name, test) if file]
    X, y, *rest = datasets.load_svmlight_files(files)
    for matrix in (X, *rest[:1]):  # libsvm takes no 64-bit indices
        matrix.indices, matrix.indptr = np.int32(matrix.indices), np.int32(matrix.indptr)
    return Split(X, y, rest[0] if rest else X)


def densely(split: Split) -> Split:
    X, y, X_test, _ = split
    return Split(X.toarray(), y, X_test.toarray()) if sparse.issparse(X) else split


def scaled(split: Split) -> Split:
    """To [−1, 1] by the training ranges, as svm-scale does."""
    X, y, X_test, _ = densely(split)
    low, width = X.min(axis=0), np.ptp(X, axis=0).clip(1e-300)
    return Split(2 * (X - low) / width - 1, y, 2 * (X_test - low) / width - 1)


def standardised(split: Split) -> Split:
    X, y, X_test, _ = densely(split)
    varies = np.ptp(X, axis=0) > 0
    scaler = StandardScaler().fit(X[:, varies])
    return Split(scaler.transform(X[:, varies]), y, scaler.transform(X_test[:, varies]))


def pca_scores(split: Split, components: int) -> Split:
    pca = PCA(components, svd_solver="covariance_eigh").fit(split.X[:10_000])
    return Split(pca.transform(split.X), split.y, pca.transform(split.X_test))


def above_median(split: Split, clip: float = np.inf) -> Split:
    X, y, X_test, _ = split
    return Split(X.clip(-clip, clip), y > np.median(y), X_test.clip(-clip, clip))


def one_or_not(split: Split, label: int) -> Split:
    return split._replace(y=split.y == label)


def half(name: str) -> Split:
    """The even rows, with the odd ones and their labels to test on."""
    X, y, *_ = load(name)
    return Split(X[::2], y[::2], X[1::2], y[1::2])


def table(name: str, **options: Any) -> Split:
    """The numeric columns, of which the last is the target."""
    values = pd.read_csv(path(f"{name}.csv"), **options).select_dtypes("number").dropna().to_numpy()
    return standardised(Split(values[:, :-1], values[:, -1], values[:, :-1]))


def bundled(name: str) -> Split:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return Split(X, y, X)


def caltech() -> Split:
    """Digits by their intensity and symmetry: Learning From Data, homework 8."""
    train, test = (np.loadtxt(path(f"other/caltech_digits.{part}")) for part in ("train", "test"))
    return Split(train[:, 1:], train[:, 0], test[:, 1:])


def pendigits() -> Split:
    X, y, X_test, _ = densely(libsvm("pendigits", "pendigits.t"))
    return Split(X / 100, y, X_test / 100)  # from 0 to 1, since chi2 takes no negative values


def mnist(*digits: int) -> Split:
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


def noise(features: int) -> Split:
    """100,000 Gaussian rows. A quarter of the labels are wrong, whatever the model."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, features))
    return Split(X, X[:, 0] + rng.normal(size=len(X)) > 0, X)


def clusters(classes: int, each: int, features: int, spread: float, tests: int = 200) -> Split:
    """A Gaussian cloud around a Gaussian centre for each class."""
    rng, rows = np.random.default_rng(1), classes * each
    y = np.arange(rows + tests) % classes
    X = rng.normal(size=(classes, features))[y] + rng.normal(0, spread, (len(y), features))
    return Split(X[:rows], y[:rows], X[rows:])


def embeddings(rows: int, features: int, outliers: int = 0, classes: int = 10) -> Split:
    """Overlapping classes of unit vectors, in which a few directions carry most variance."""
    latent = clusters(classes, rows // classes, 64, 2.5, tests=2000)
    rng = np.random.default_rng(features)
    mixing = rng.normal(size=(64, features)) / np.sqrt(np.arange(1, 65))[:, None]
    X, X_test = (normalize(np.tanh(part @ mixing / 5)) for part in (latent.X, latent.X_test))
    for part in X, X_test:
        part[rng.choice(len(part), outliers, replace=False)] *= 30
    return Split(X, latent.y, X_test)


def text(rows: int, classes: int, words: int = 120_000, length: int = 60) -> Split:
    """TF-IDF of documents whose words follow Zipf's law.

    Most words come from one ranking. The rest come from the ranking of the document's topic,
    which is its label nine times in ten, and otherwise any.
    """
    rng, total = np.random.default_rng(classes), rows + BATCH
    topics = rng.integers(classes, size=total)
    y = np.where(rng.random(total) < 0.9, topics, rng.integers(classes, size=total))
    # words^u, for a uniform u, is at rank r with a chance that falls as 1/r.
    tokens = np.exp(np.log(words, dtype="f") * rng.random((total, length), "f")).astype(np.int32)
    tokens[:, : length // 6] += rng.integers(words, size=classes, dtype=np.int32)[topics, None]
    tokens %= words
    tokens = rng.permutation(words).astype(np.int32)[tokens]  # a vocabulary is alphabetical
    tokens.sort(axis=1)
    starts = np.arange(0, tokens.size + 1, length, dtype=np.int32)
    counts = sparse.csr_matrix((np.ones(tokens.size), tokens.ravel(), starts), (total, words))
    counts.sum_duplicates()
    X = TfidfTransformer().fit(counts[:100_000]).transform(counts, copy=False)
    return Split(X[:rows], y[:rows], X[rows:])


SETS: dict[str, Callable[[], Split]] = {
    "iris": lambda: bundled("iris"),
    "digits": lambda: bundled("digits"),
    "wine": lambda: standardised(bundled("wine")),
    "breast cancer": lambda: standardised(bundled("breast_cancer")),
    "diabetes": lambda: standardised(bundled("diabetes")),
    "heart": lambda: densely(libsvm("heart_scale")),
    "svmguide1": lambda: scaled(load("svmguide1 unscaled")),
    "svmguide1 unscaled": lambda: densely(libsvm("svmguide1", "svmguide1.t")),
    "svmguide3": lambda: scaled(libsvm("svmguide3")),
    "ijcnn1": lambda: densely(libsvm("ijcnn1.val")),
    "letter": lambda: densely(libsvm("letter.scale", "letter.scale.t")),
    "splice": lambda: densely(libsvm("splice", "splice.t")),
    "phishing": lambda: densely(libsvm("phishing")),
    "mushrooms": lambda: densely(libsvm("mushrooms")),
    "pendigits": pendigits,
    "a9a": lambda: densely(load("a9a sparse")),
    "w8a": lambda: densely(load("w8a sparse")),
    "a9a sparse": lambda: libsvm("a9a", "a9a.t"),
    "w8a sparse": lambda: libsvm("w8a"),
    "sector sparse": lambda: libsvm("sector.scale", "sector.t.scale"),
    "cpusmall": lambda: standardised(libsvm("cpusmall")),
    "abalone": lambda: table("other/abalone", header=None),
    "mammography": lambda: table("tables/mammography", header=None, quotechar="'"),
    "California": lambda: table("other/california_housing"),
    "California, dear or cheap": lambda: above_median(load("California")),
    "California, dear or cheap, clipped": lambda: above_median(load("California"), clip=3),
    "usps": usps,
    "usps, 40 PCA scores": lambda: pca_scores(load("usps"), 40),
    "MNIST": mnist,
    "MNIST 6-vs-4": lambda: mnist(4, 6),
    "MNIST, 30 PCA scores, 0 or not": lambda: one_or_not(pca_scores(load("MNIST"), 30), 0),
    "MNIST, 50 PCA scores": lambda: pca_scores(load("MNIST"), 50),
    # A pixel that is hardly ever inked puts its few images very far out.
    "MNIST, standardised": lambda: standardised(sample(load("MNIST"), 3000)),
    "Caltech digits, 3 or not": lambda: one_or_not(caltech(), 3),
    "Caltech digits, 8 or not": lambda: one_or_not(caltech(), 8),
    "embeddings 5,000 x 384": lambda: embeddings(5000, 384),
    "embeddings 4,000 x 256, with outliers": lambda: embeddings(4000, 256, outliers=5),
    "embeddings 10,000 x 384, 30 classes": lambda: embeddings(10_000, 384, classes=30),
    "embeddings 10,000 x 128, 1,000 classes": lambda: embeddings(10_000, 128, classes=1000),
    "embeddings 20,000 x 256, 10 classes": lambda: embeddings(20_000, 256),
    **{
        f"text {rows:,}, {classes} classes": partial(text, rows, classes)
        for rows in (100_000, 1_000_000)
        for classes in (2, 20)
    },
    "100 classes of 20 x 128": lambda: clusters(100, 20, 128, 0.2),
    "100 classes of 50 x 64": lambda: clusters(100, 50, 64, 1.5),
    "150 classes of 8 x 64": lambda: clusters(150, 8, 64, 1),
    "200 classes of 15 x 256": lambda: clusters(200, 15, 256, 2),
    "300 classes of 10 x 20": lambda: clusters(300, 10, 20, 0.5),
    "600 classes of 6 x 48": lambda: clusters(600, 6, 48, 0.7),
    "1,000 classes of 5 x 32": lambda: clusters(1000, 5, 32, 0.5),
    "generated 1,000,000 x 50": lambda: generated(1_000_000, 50, False, 0.3),
    "generated 40,000 x 5": lambda: generated(40_000, 5, True, 0.2),
    "generated 6,000 x 1,500": lambda: generated(6_000, 1_500, False, 0.3),
    "generated 12,000 x 40, 5 classes": lambda: generated(12_000, 40, True, 0.1, 5),
    **{f"noise x {features}": partial(noise, features) for features in (2, 4, 50)},
}
SETS |= {f"half of {name}": partial(half, name) for name in SETS}


def sample(split: Split, rows: int) -> Split:
    """That many training rows, and no more than that to predict. Some files are sorted by class."""
    chosen = np.random.default_rng(0).permutation(len(split.y))[:rows]
    return Split(split.X[chosen], split.y[chosen], split.X_test[:rows])


def prepared(workload: Workload) -> Split:
    """The arrays that every solver is given."""
    split = load(workload.data)
    X, y, X_test, y_test = sample(split, workload.rows) if workload.rows else split
    X_test = X_test[:BATCH]
    if "SVR" in workload.estimator:
        y = (y - y.mean()) / y.std()
    else:  # AOCL-DA needs the labels 0 to k − 1
        classes, y = np.unique(y, return_inverse=True)
        y_test = None if y_test is None else np.searchsorted(classes, y_test[:BATCH])
    if workload.kernel == "precomputed":
        X, X_test = (rbf_kernel(rows, X, gamma=1 / (X.shape[1] * X.var())) for rows in (X, X_test))
    X, y, X_test = (
        part.astype(workload.dtype)
        if sparse.issparse(part)
        else np.ascontiguousarray(part, workload.dtype)
        for part in (X, y, X_test)
    )
    return Split(X, y, X_test, y_test)
