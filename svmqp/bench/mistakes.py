"""The images that an experiment's most accurate model misread."""

from collections.abc import Iterable

import numpy as np

from svmqp.bench.handwriting import Handwriting
from svmqp.bench.rows import HANDWRITING, Mistake, Mistakes, Report


def keep_if_fewest(
    report: Report,
    test_set: str,
    model: str,
    images: np.ndarray,
    truth: np.ndarray,
    predicted: np.ndarray,
    names: Iterable[object],
) -> None:
    """Give `report` this model's mistakes on a test set, unless an earlier model made fewer."""
    found = [
        Mistake(image, str(true), str(read), str(name))
        for image, true, read, name in zip(images, truth, predicted, names, strict=True)
        if true != read
    ]
    earlier = report.mistakes.get(test_set)
    if len(truth) and (earlier is None or len(found) <= len(earlier.found)):
        report.mistakes[test_set] = Mistakes(model, found, len(truth))


def keep_handwriting(report: Report, model: str, own: Handwriting, predicted: np.ndarray) -> None:
    keep_if_fewest(report, HANDWRITING, model, own.images, own.labels, predicted, own.files)
