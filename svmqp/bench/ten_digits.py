"""All ten digits: the front-ends compared under one SVM, on MNIST and on Semeion."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean, median
from typing import Any, Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

from svmqp import SVM, Certificate
from svmqp.bench.digit_sets import Data, Split, place_names, pooled_tests, random_halves, take
from svmqp.bench.extraction import Features, FrontEnd, pixels, run_available
from svmqp.bench.findings import TEST_SET, Report, Row
from svmqp.bench.handwriting import Handwriting
from svmqp.bench.notices import say
from svmqp.bench.trials import timed
from svmqp.datasets import Digits
from svmqp.features import CNN, HOG
from svmqp.features.mnist_form import BOX, SIDE
from svmqp.features.pictures import resized
from svmqp.runtime.arrays import slices

MULTISCALE, CNN_NAME, JOINED = "HOG.multiscale() + PCA", "CNN()", "multiscale + CNN"

# Chosen by training on MNIST's first 50,000 rows and scoring on the other 10,000 training rows.
C = 10
GAMMA_TIMES_VARIANCE = 1.5

QUICK_ROWS = 10_000

COMPONENTS = 200
PCA_ROWS = 10_000  # enough to find the main directions
CNN_WEIGHT = 0.25  # chosen on the same validation rows as C and gamma


class Reduced:
    """A front-end followed by a PCA that has seen only the first images."""

    def __init__(self, *steps: Any) -> None:
        pca = PCA(COMPONENTS, svd_solver="randomized", iterated_power=2, random_state=0)
        self.pipeline = make_pipeline(*steps, pca)

    def fit(self, images: np.ndarray, labels: np.ndarray) -> Self:
        self.pipeline.fit(images[:PCA_ROWS])
        return self

    def transform(self, images: np.ndarray) -> np.ndarray:
        # In parts, so that the 2,724 values of every image are never in memory together.
        parts = slices(len(images), PCA_ROWS)
        return np.concatenate([self.pipeline.transform(images[part]) for part in parts])


def built_in(side: int) -> list[FrontEnd]:
    enlarge = [] if side == SIDE else [FunctionTransformer(_enlarged)]
    return [
        pixels("pixels"),
        FrontEnd("HOG.classic()", HOG.classic()),
        FrontEnd("HOG()", HOG()),
        FrontEnd(MULTISCALE, Reduced(*enlarge, HOG.multiscale())),
        FrontEnd(CNN_NAME, CNN()),
    ]


def _enlarged(images: np.ndarray) -> np.ndarray:
    """The finest cells need the size and the margin of MNIST: 20 × 20 within 28 × 28."""
    return np.array([np.pad(resized(image, BOX), (SIDE - BOX) // 2) for image in images])


def joined(hog: Features, cnn: Features) -> Features:
    """Both sets of features side by side, with the network's rows scaled to a short length."""
    train = np.hstack([hog.train, CNN_WEIGHT * normalize(cnn.train)])
    test = np.hstack([hog.test, CNN_WEIGHT * normalize(cnn.test)])
    return Features(train, test, None, hog.fit_seconds + cnn.fit_seconds)


@dataclass(frozen=True)
class Outcome:
    """One front-end on one split."""

    n_features: int
    feature_seconds: float
    fit_seconds: float
    predict_seconds: float
    n_support: int
    certificate: Certificate
    predicted: np.ndarray  # the test images, and then the user's own


def run_digits(data: Data, plug_ins: list[FrontEnd], *, own: Handwriting, quick: bool) -> Report:
    if data.test is None:
        splits, own = random_halves(data.digits, quick), Handwriting()
        title = f"Ten digits on {data.name}, pooled over {len(splits)} random splits"
    else:
        splits = [(take(data.digits, slice(QUICK_ROWS if quick else None)), data.test)]
        sizes = [len(digits.labels) for digits in splits[0]]
        title = f"Ten digits on {data.name}: {sizes[0]:,} images to train and {sizes[1]:,} to test"
    report = Report("digits", data.name, title, scores=own.score_column(), notes=list(data.notes))

    front_ends = plug_ins or built_in(side=data.digits.images.shape[1])
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for number, (train, test) in enumerate(splits, start=1):
        where = data.name + (f", split {number} of {len(splits)}" if len(splits) > 1 else "")
        unseen = np.concatenate([test.images, own.images]) if own else test.images
        for name, outcome in _run_split(report, where, front_ends, train, unseen).items():
            outcomes[name].append(outcome)
    for name, results in outcomes.items():
        _add_row(report, name, results, splits, own)
    return report


def _run_split(
    report: Report, where: str, front_ends: list[FrontEnd], train: Digits, unseen: np.ndarray
) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    parts: dict[str, Features] = {}

    def run(front_end: FrontEnd) -> None:
        say(f"digits: {where}, {front_end.name}")
        features, seconds = timed(partial(front_end.extract, train, unseen), runs=1)
        outcomes[front_end.name] = _classify(features, seconds, train.labels)
        if front_end.name in (MULTISCALE, CNN_NAME):
            parts[front_end.name] = features

    run_available(front_ends, run, report)
    if len(parts) == 2:
        # The network is not trained again, but its time counts again.
        features, seconds = timed(partial(joined, parts[MULTISCALE], parts[CNN_NAME]), runs=1)
        seconds += sum(outcomes[name].feature_seconds for name in parts)
        outcomes[JOINED] = _classify(features, seconds, train.labels)
    return outcomes


def _classify(features: Features, feature_seconds: float, labels: np.ndarray) -> Outcome:
    def fit() -> SVM:
        variance = float(features.train.var(axis=0).sum()) or 1.0
        return SVM(C=C, gamma=GAMMA_TIMES_VARIANCE / variance).fit(features.train, labels)

    model, fit_seconds = timed(fit, runs=1)
    predicted, predict_seconds = timed(partial(model.predict, features.test), runs=1)
    return Outcome(
        n_features=features.train.shape[1],
        feature_seconds=feature_seconds,
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        n_support=len(model.support_),
        certificate=model.certificate_,
        predicted=predicted,
    )


def _add_row(
    report: Report,
    name: str,
    outcomes: list[Outcome],
    splits: Sequence[Split],
    own: Handwriting,
) -> None:
    n_train, n_test = (len(digits.labels) for digits in splits[0])
    images, truth = pooled_tests(splits)
    predicted = np.concatenate([outcome.predicted[:n_test] for outcome in outcomes])
    certificates = [outcome.certificate for outcome in outcomes]
    worst = max(certificates, key=lambda certificate: certificate.status != "optimal")
    row = Row(
        experiment=report.experiment,
        data=report.data,
        features=name,
        solver="auto",
        kernel="rbf",
        C=C,
        n_train=n_train,
        n_test=n_test,
        splits=len(splits),
        status=worst.status,
        n_features=outcomes[0].n_features,
        feature_seconds=median(outcome.feature_seconds for outcome in outcomes),
        fit_seconds=median(outcome.fit_seconds for outcome in outcomes),
        predict_seconds=median(outcome.predict_seconds for outcome in outcomes),
        n_support=round(fmean(outcome.n_support for outcome in outcomes)),
        kkt_violation=max(certificate.kkt_violation for certificate in certificates),
        accuracy=fmean(predicted == truth),
    )
    report.keep_if_fewest(TEST_SET, name, images, truth, predicted, place_names(splits))
    if own:
        own_predicted = outcomes[0].predicted[n_test:]
        row = replace(row, accuracy_handwriting=fmean(own_predicted == own.labels))
        own.keep_mistakes(report, name, own_predicted)
    report.rows.append(row)
    if worst.status != "optimal":
        report.failures.append(f"{report.data}, {name}: missed its certificate: {worst.status}")
