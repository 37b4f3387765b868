"""`solver="qp"` against the textbook cvxopt call and libsvm, and the time to a first fit.

python -m benchmarks.engines
"""

import os
import subprocess
import sys
import tempfile
from statistics import median
from typing import Any

import cvxopt
from sklearn.svm import SVC

from benchmarks.data import first, load
from benchmarks.report import number, table
from benchmarks.worker import seconds
from svmqp import SVM

FIT = "import numpy; X = numpy.random.default_rng(0).normal(size=({}, 5)); {}.fit(X, X[:, 0] > 0)"


def textbook(X: Any, y: Any, **settings: Any) -> None:
    cvxopt.solvers.qp(*SVM(**settings).dual_qp(X, y), options={"show_progress": False})


def libsvm(X: Any, y: Any, **settings: Any) -> None:
    SVC(**settings).fit(X, y)


def qp_row(rows: int, other: Any, **settings: Any) -> list[str]:
    X, y, _ = first(rows, load("MNIST 6-vs-4"))
    turns = [
        (
            seconds(lambda: SVM(solver="qp", **settings).fit(X, y), 0.1),
            seconds(lambda: other(X, y, **settings)),
        )
        for _ in range(7 if rows < 1000 else 3)
    ]
    ours, theirs = map(median, zip(*turns, strict=True))
    name = ", ".join([f"{rows:,} rows", *(f"{key}={value}" for key, value in settings.items())])
    return [
        name,
        other.__name__,
        number(1e3 * ours),
        number(1e3 * theirs),
        f"**{number(theirs / ours)}x**",
    ]


def new_process(code: str, cold: bool = False) -> str:
    def run() -> None:
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            subprocess.run([sys.executable, "-c", code], check=True, env=environment)

    if not cold:
        run()
    return f"{seconds(run, 3):.2f}"


def main() -> None:
    rows = [
        qp_row(400, textbook, kernel="linear"),
        qp_row(400, textbook, C=10),
        qp_row(2000, textbook, C=10),
        qp_row(11_760, libsvm, C=10),
    ]
    print(table(["", "against", "qp, ms", "theirs, ms", "ratio"], rows))
    ours, theirs = "from svmqp import SVM; " + FIT, "from sklearn.svm import SVC; " + FIT
    starts = [
        ["scikit-learn, 100 rows", new_process(theirs.format(100, "SVC()")), ""],
        *(
            [
                f"`{call}`, {rows:,} rows",
                *(new_process(ours.format(rows, call), cold) for cold in (False, True)),
            ]
            for rows, call in ((100, "SVM()"), (100, 'SVM(solver="qp")'), (5000, "SVM()"))
        ),
    ]
    print(table(["import and fit", "seconds", "the first time ever"], starts))


if __name__ == "__main__":
    main()
