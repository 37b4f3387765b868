"""Small seeded data sets, and fresh interpreters, for the tests of the estimators."""

import os
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import sparse

import svmqp

KINDS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]  # the names that scikit-learn has too
SOLVERS = ["auto", "qp", "smo"]
PACKAGE = Path(svmqp.__file__).parent


def overlap(n=60, d=2, apart=0.7, seed=0):
    """Two unit Gaussians at ±apart, labelled −1 and +1 in turns."""
    y = np.resize([-1, 1], n)
    return np.random.default_rng(seed).normal(size=(n, d)) + apart * y[:, None], y


def blobs(n=120, d=3, classes=4, apart=1.5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % classes)
    return rng.normal(size=(n, d)) + apart * rng.normal(size=(classes, d))[y], y


def data_for(kind, n=80, d=3, seed=0):
    """Overlapping classes, or for a regressor a noisy curve."""
    X, y = overlap(n, d, 0.8 / d**0.5, seed)
    return (X, np.sin(X[:, 0]) + 0.3 * y) if kind.endswith("SVR") else (X, y)


def spread_over(X, width):
    """The same features, as a few columns of a very wide matrix."""
    X, columns = sparse.csr_array(X), np.linspace(0, width - 1, X.shape[1]).astype(np.int64)
    return sparse.csr_array((X.data, columns[X.indices], X.indptr), (X.shape[0], width))


def decisions(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def peak_bytes(action):
    action()  # compile first
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def environment(**variables):
    """For a child process that imports the same svmqp as we do."""
    paths = os.pathsep.join([str(PACKAGE.parent), str(Path(__file__).parent)])
    return {**os.environ, "PYTHONPATH": paths, **variables}


def run_python(code, cwd=None, **variables):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=600,
        cwd=cwd,
        env=environment(**variables),
    )
    assert done.returncode == 0, done.stderr
    return done
