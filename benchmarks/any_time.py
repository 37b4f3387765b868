"""Times one large fit on noisy labels, and scores what `time_limit` leaves of a larger one.

python -m benchmarks.any_time
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from benchmarks.device import WARMING_ROWS, noisy
from svmqp import SVM

TEST_ROWS = 20_000
GROWTH = 1.2  # of a sample, until it takes long enough


def seconds_to_fit(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, y)
    return time.perf_counter() - start


def against_a_sample(model: Any, X: np.ndarray, y: np.ndarray, limits: list[float]) -> None:
    """Beside the first sample whose finished fit takes a quarter of the limit or more."""
    test, X, y = (X[-TEST_ROWS:], y[-TEST_ROWS:]), X[:-TEST_ROWS], y[:-TEST_ROWS]
    rows, sample, spent = 1000, clone(model), 0.0
    for limit in sorted(limits):
        while spent < limit / 4 and rows < len(y):
            rows = min(len(y), int(rows * max(GROWTH, (limit / 4 / (spent or np.inf)) ** (1 / 3))))
            spent = seconds_to_fit(sample, X[:rows], y[:rows])
        took = seconds_to_fit(stopped := clone(model).set_params(time_limit=limit), X, y)
        print(
            f"time_limit={limit:g}: {took:.1f} s, {len(stopped.support_):,} support vectors, score "
            f"{stopped.score(*test):.4f}; a sample of {rows:,} rows: {spent:.2f} s, score "
            f"{sample.score(*test):.4f}",
            flush=True,
        )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.any_time", description=__doc__)
    parser.add_argument("--exact", type=int, default=200_000, help="rows of the finished fit")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the stopped ones")
    parser.add_argument("--limits", type=float, nargs="*", default=[1, 4, 15], help="in seconds")
    options = parser.parse_args(arguments)
    for rows in WARMING_ROWS // 5, WARMING_ROWS:
        SVM().fit(*noisy(rows))
    seconds = seconds_to_fit(model := SVM(), *noisy(options.exact))
    print(f"{options.exact:,} rows: {seconds:.1f} s, {model.certificate_.status}", flush=True)
    against_a_sample(SVM(), *noisy(options.rows + TEST_ROWS), options.limits)


if __name__ == "__main__":
    main()
