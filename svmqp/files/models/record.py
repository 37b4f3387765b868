"""A fitted SVM as files hold it and as the commands use it, without scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
