"""MNIST, 6 against 4: the first 400 training images, and then all of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from svmqp.bench.compare import compare
from svmqp.bench.contenders import Task, gamma_scale, signs
from svmqp.bench.digit_sets import Data, place_names, take
from svmqp.bench.extraction import FrontEnd, pixels, run_available
from svmqp.bench.findings import TEST_SET, Report
from svmqp.bench.handwriting import Handwriting
from svmqp.bench.notices import say
from svmqp.datasets import Digits
from svmqp.features import HOG

POSITIVE, NEGATIVE = 6, 4

# The training rows, the (kernel, C) to fit on them, and how often to time each solver.
Stage = tuple[slice, list[tuple[str, float | None]], dict[str, int]]
STAGES: list[Stage] = [
    (
        slice(400),
        [("linear", None), ("linear", 1)],
        {"textbook": 5, "qp": 5, "smo": 5, "libsvm": 5},
    ),
    # The textbook call needs time n³ and several n × n matrices: too much for all rows.
    (slice(None), [("rbf", 10)], {"qp": 3, "smo": 3, "libsvm": 3}),
]
# The model that best carries over to other writers, added when there is handwriting to read.
FOR_HANDWRITING: list[Stage] = [(slice(400), [("rbf", 10)], {"qp": 3, "smo": 3, "libsvm": 3})]


def run_mnist(data: Data, plug_ins: list[FrontEnd], *, handwriting: Handwriting) -> Report:
    assert data.test is not None
    train, test = _sixes_and_fours(data.digits), _sixes_and_fours(data.test)
    own = handwriting.only((POSITIVE, NEGATIVE))
    scores = {
        "accuracy\nfirst 50": "accuracy_first_50",
        "acc\nall" if own else "accuracy\nall": "accuracy",
    }
    report = Report(
        experiment="mnist",
        data=data.name,
        title=f"6 against 4 on {data.name}, tested on {len(test.labels):,} images",
        scores=scores | own.score_column(),
        notes=list(data.notes),
    )
    if others := len(handwriting) - len(own):
        report.notes.append(f"Not used here: {others} of your pictures that are not of 4 or 6.")
    front_ends = plug_ins or [
        FrontEnd("HOG.classic()", HOG.classic()),
        FrontEnd("HOG()", HOG()),
        pixels("pixels"),
    ]
    run = partial(_run_front_end, report, train, test, own)
    run_available(front_ends, partial(run, STAGES), report)
    if own and not plug_ins:
        run(FOR_HANDWRITING, FrontEnd("HOG.multiscale()", HOG.multiscale()))
    return report


def _run_front_end(
    report: Report,
    train: Digits,
    test: Digits,
    own: Handwriting,
    stages: list[Stage],
    front_end: FrontEnd,
) -> None:
    for rows, settings, runs in stages:
        digits = take(train, rows)
        say(f"mnist: {front_end.name}, {len(digits.labels):,} rows")
        features = front_end.extract(digits, np.concatenate([test.images, own.images]))
        X_test, X_own = np.split(features.test, [len(test.labels)])
        y, y_test = signs(digits.labels, POSITIVE), signs(test.labels, POSITIVE)
        for kernel, C in settings:
            task = Task(features.train, y, X_test, y_test, kernel, C, gamma_scale(features.train))
            if own:
                task = replace(task, X_own=X_own, y_own=signs(own.labels, POSITIVE))
            for trial in compare(report, front_end.name, [task], runs):
                model, read = report.rows[-1].problem, _as_digits(trial.predicted)
                report.keep_if_fewest(TEST_SET, model, *test, read, place_names([(train, test)]))
                own.keep_mistakes(report, model, _as_digits(trial.predicted_own))


def _as_digits(predicted: np.ndarray) -> np.ndarray:
    return np.where(predicted > 0, POSITIVE, NEGATIVE)


def _sixes_and_fours(digits: Digits) -> Digits:
    return take(digits, np.isin(digits.labels, (POSITIVE, NEGATIVE)))
