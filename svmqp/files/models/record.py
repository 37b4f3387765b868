"""A fitted SVM as files hold it and as the commands use it, without scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.kernels.kernel import Kernel
from svmqp.model.libsvm import LibsvmModel
from svmqp.model.model import Model
from svmqp.runtime.arrays import Array
from svmqp.training.machine import Machine


@dataclass(frozen=True)
class Record:
    kind: str
    parameters: dict[str, Any]  # of the estimator
    model: Model
    machines: Sequence[Machine]  # none if the model came from a libsvm file
    shape: tuple[int, int]  # of the training data
    classes: Array | None = None
    class_weight: Array | None = None
    feature_names: Array | None = None


def single_class(
    kind: str, parameters: dict[str, Any], classes: Array, width: int, probability: bool
) -> Record:
    """A classifier with no pair of classes to decide, and so with one answer for every row."""
    model = LibsvmModel(
        kernel=Kernel("linear"),
        support=np.empty(0, np.int32),
        vectors=np.empty((0, width)),
        counts=np.zeros(1, np.int32),
        coef=np.empty((1, 0)),
        intercept=np.zeros(1),
        sigmoids=np.zeros((1, 2)) if probability else None,
        label_order=np.zeros(1, np.intp),
    )
    parameters = parameters | {"kernel": "linear", "probability": probability, "break_ties": False}
    return Record(kind, parameters, model, [], (0, width), classes, np.ones(1))
