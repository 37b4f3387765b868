"""From images to the feature matrices that every solver is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array

from svmqp.bench.findings import Report
from svmqp.bench.notices import BenchError
from svmqp.bench.trials import timed
from svmqp.datasets import Digits
from svmqp.runtime.optional import MissingPackageError


@dataclass(frozen=True)
class Features:
    train: np.ndarray
    test: np.ndarray
    transformer: Any  # fitted
    fit_seconds: float


@dataclass(frozen=True)
class FrontEnd:
    name: str
    transformer: Any  # never fitted itself, so that nothing leaks from one split to the next

    def extract(self, train: Digits, test_images: np.ndarray) -> Features:
        """Fit a copy on the training digits alone, and transform both sets."""
        fitted = clone(self.transformer, safe=False)
        _, seconds = timed(lambda: fitted.fit(train.images, train.labels), runs=1)
        matrices = _matrix(fitted, train.images), _matrix(fitted, test_images)
        return Features(*matrices, fitted, seconds)


class PlugIn(FrontEnd):
    """The user's transformer, which may want images or, like scikit-learn's own, flat rows."""

    def extract(self, train: Digits, test_images: np.ndarray) -> Features:
        failures = []
        for form, arrange in (("(n, h, w) images", np.asarray), ("flat rows", _flat)):
            # Copies, in case the transformer works in place.
            digits = Digits(arrange(train.images).copy(), train.labels.copy())
            try:
                return super().extract(digits, arrange(test_images).copy())
            except MissingPackageError:
                raise
            except Exception as error:  # the user's code may raise anything
                failures.append(f"on {form} with {type(error).__name__}: {error}")
        raise BenchError(f"front-end {self.name} failed {', and '.join(failures)}")


def pixels(name: str, *, divided_by: float = 1) -> FrontEnd:
    return FrontEnd(name, FunctionTransformer(lambda images: images / divided_by))


def run_available(
    front_ends: Iterable[FrontEnd], run: Callable[[FrontEnd], None], report: Report
) -> None:
    """Run each front-end, or note in `report` what to install for it."""
    for front_end in front_ends:
        try:
            run(front_end)
        except MissingPackageError as error:
            if (note := f"Skipped {front_end.name}. {error}") not in report.notes:
                report.notes.append(note)


def _flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1)


def _matrix(transformer: Any, images: np.ndarray) -> np.ndarray:
    features = transformer.transform(images)
    features = features.toarray() if sparse.issparse(features) else np.asarray(features)
    if features.shape[:1] != images.shape[:1]:
        raise ValueError(f"transform gave shape {features.shape} for {len(images)} images")
    return check_array(_flat(features), dtype=np.float64, order="C")
