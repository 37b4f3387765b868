"""UCI digits, 7 against the rest, pooled over random splits."""

from dataclasses import replace
from functools import partial

import numpy as np

from svmqp.bench.compare import blank_row, compare, scored
from svmqp.bench.contenders import Task, gamma_scale, signs
from svmqp.bench.digit_sets import Data, Split, place_names, pooled_tests, random_halves
from svmqp.bench.extraction import FrontEnd, pixels, run_available
from svmqp.bench.findings import TEST_SET, Report
from svmqp.bench.notices import say
from svmqp.bench.trials import Trial, timed
from svmqp.features import CNN

POSITIVE = 7
C = 0.9
KERNELS = ("linear", "rbf")

# The textbook call is slow and has nothing to warm up, so the splits are repeats enough.
RUNS_PER_SPLIT = {"textbook": 1, "qp": 3, "smo": 3, "libsvm": 3}


def run_uci(data: Data, plug_ins: list[FrontEnd], *, classic: bool, quick: bool) -> Report:
    splits = random_halves(data.digits, quick)
    never_seven = np.mean([test.labels != POSITIVE for _, test in splits])
    report = Report(
        experiment="uci",
        data=data.name,
        title=f"7 against the rest on {data.name}, pooled over {len(splits)} random splits",
        scores={"acc": "accuracy", "prec": "precision", "rec": "recall", "F1": "f1"},
        notes=[
            *data.notes,
            "Over the splits, SVs and objective are means and KKT is the worst. "
            f'Always answering "not 7" has an accuracy of {never_seven:.3f}.',
        ],
    )
    name, cnn = ("CNN.classic()", CNN.classic()) if classic else ("CNN()", CNN())
    front_ends = plug_ins or [FrontEnd(name, cnn)]
    run_front_end = partial(_run_front_end, report, splits, classic)
    run_available(front_ends, run_front_end, report)
    if not (plug_ins or report.rows):
        run_front_end(pixels("pixels / 255", divided_by=255))
    return report


def _run_front_end(report: Report, splits: list[Split], classic: bool, front_end: FrontEnd) -> None:
    tasks: dict[str, list[Task]] = {kernel: [] for kernel in KERNELS}
    softmax = []
    for number, (train, test) in enumerate(splits, start=1):
        say(f"uci: {front_end.name}, split {number} of {len(splits)}")
        # The front-end learns from all ten labels, and only the SVM from two.
        features = front_end.extract(train, test.images)
        y, y_test = signs(train.labels, POSITIVE), signs(test.labels, POSITIVE)
        gamma = 1 / features.train.shape[1] if classic else gamma_scale(features.train)
        for kernel in KERNELS:
            tasks[kernel].append(Task(features.train, y, features.test, y_test, kernel, C, gamma))
        if isinstance(features.transformer, CNN):
            digits, seconds = timed(partial(features.transformer.predict, test.images), runs=1)
            softmax.append(Trial(features.fit_seconds, seconds, signs(digits, POSITIVE)))

    for kernel in KERNELS:
        say(f"uci: {front_end.name}, {kernel} kernel")
        if trials := compare(report, front_end.name, tasks[kernel], RUNS_PER_SPLIT):
            _keep_mistakes(report, splits, np.concatenate([trial.predicted for trial in trials]))
    if softmax:
        truth = [task.y_test for task in tasks["linear"]]
        row = blank_row(report, front_end.name, "cnn", tasks["linear"])
        report.rows.append(scored(replace(row, kernel=None, C=None), softmax, truth))


def _keep_mistakes(report: Report, splits: list[Split], predicted: np.ndarray) -> None:
    images, digits = pooled_tests(splits)
    answers = np.where(predicted > 0, "7", "not 7")
    # A wrong answer is shown with the true digit, which says more than "not 7".
    truth = np.where(predicted == signs(digits, POSITIVE), answers, digits.astype(str))
    model = report.rows[-1].problem
    report.keep_if_fewest(TEST_SET, model, images, truth, answers, place_names(splits))
