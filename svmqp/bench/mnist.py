"""MNIST, 6 against 4: the first 400 training images, and then all of them."""

from functools import partial

import numpy as np

from svmqp.bench.compare import compare
from svmqp.bench.data import Data, take
from svmqp.bench.front_ends import FrontEnd, pixels, run_available
from svmqp.bench.messages import say
from svmqp.bench.rows import Report
from svmqp.bench.task import Task, gamma_scale, signs
from svmqp.datasets import Digits
from svmqp.features import HOG

POSITIVE, NEGATIVE = 6, 4

# The training rows, the (kernel, C) to fit on them, and how often to time each solver.
STAGES: list[tuple[slice, list[tuple[str, float | None]], dict[str, int]]] = [
    (
        slice(400),
        [("linear", None), ("linear", 1)],
        {"textbook": 5, "qp": 5, "smo": 5, "libsvm": 5},
    ),
    # The textbook call needs time n³ and several n × n matrices: too much for all rows.
    (slice(None), [("rbf", 10)], {"qp": 3, "smo": 3, "libsvm": 3}),
]


def run_mnist(data: Data, plug_ins: list[FrontEnd]) -> Report:
    assert data.test is not None
    train, test = _sixes_and_fours(data.digits), _sixes_and_fours(data.test)
    report = Report(
        experiment="mnist",
        data=data.name,
        title=f"6 against 4 on {data.name}, tested on {len(test.labels):,} images",
        scores={"accuracy\nfirst 50": "accuracy_first_50", "accuracy\nall": "accuracy"},
        notes=list(data.notes),
    )
    front_ends = plug_ins or [
        FrontEnd("HOG.classic()", HOG.classic()),
        FrontEnd("HOG()", HOG()),
        pixels("pixels"),
    ]
    run_available(front_ends, partial(_run_front_end, report, train, test), report)
    return report


def _run_front_end(report: Report, train: Digits, test: Digits, front_end: FrontEnd) -> None:
    for rows, settings, runs in STAGES:
        digits = take(train, rows)
        say(f"mnist: {front_end.name}, {len(digits.labels):,} rows")
        features = front_end.extract(digits, test.images)
        y, y_test = signs(digits.labels, POSITIVE), signs(test.labels, POSITIVE)
        for kernel, C in settings:
            gamma = gamma_scale(features.train)
            task = Task(features.train, y, features.test, y_test, kernel, C, gamma)
            compare(report, front_end.name, [task], runs)


def _sixes_and_fours(digits: Digits) -> Digits:
    return take(digits, np.isin(digits.labels, (POSITIVE, NEGATIVE)))
