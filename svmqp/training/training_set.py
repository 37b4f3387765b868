"""The rows of a fit: their classes or targets, and the weight that each has."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from svmqp.model.voting import function_count
from svmqp.runtime.arrays import Array, Rows
from svmqp.training.spec import Spec


class TrainingSet(NamedTuple):
    X: Rows
    y: Array  # targets, or positions in `classes`, or a column of 0 and 1 for each label
    sample_weight: Array
    weight: Array  # that times the class's weight
    classes: Array | None = None  # those that have any weight
    class_weight: Array | None = None

    @property
    def class_count(self) -> int:
        """Without classes, all rows count as one."""
        return 1 if self.classes is None else len(self.classes)


def linear_functions(spec: Spec, data: TrainingSet) -> int:
    """How many functions a linear soft-margin SVM or SVR has; 0 for any other kind or kernel."""
    if spec.kernel != "linear" or spec.kind not in ("SVM", "SVR") or spec.hard:
        return 0
    return function_count(data.class_count)


def training_set(spec: Spec, X: Rows, y: Array, sample_weight: Array) -> TrainingSet:
    if not spec.has_classes:
        return TrainingSet(X, y, sample_weight, sample_weight)
    if y.ndim == 2:
        return _with_labels(X, y, sample_weight, spec.class_weight)
    ordered = np.sort(y)  # for a few rows, much the quicker than `np.unique`
    classes = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    return _with_classes(
        spec, X, classes, classes.searchsorted(y), sample_weight, spec.class_weight
    )


def reweighted(spec: Spec, data: TrainingSet, sample_weight: Array) -> TrainingSet:
    """The same rows with other weights, as in a fold. "balanced" goes by the new ones."""
    if data.classes is None or data.class_weight is None:
        if not sample_weight.any():
            raise ValueError("it has no training row with a positive weight.")
        return TrainingSet(data.X, data.y, sample_weight, sample_weight)
    rule = spec.class_weight
    if data.y.ndim == 2:
        return _with_labels(data.X, data.y, sample_weight, rule)
    if isinstance(rule, dict):  # it may name classes that have no weight
        rule = dict(zip(data.classes.tolist(), data.class_weight, strict=True))
    return _with_classes(spec, data.X, data.classes, data.y, sample_weight, rule)


def _with_classes(
    spec: Spec, X: Rows, classes: Array, labels: Array, sample_weight: Array, rule: Any
) -> TrainingSet:
    totals = np.bincount(labels, sample_weight, len(classes))
    factors = class_weights(rule, classes, totals)
    weight = sample_weight if rule is None else sample_weight * factors[labels]
    present = totals * factors > 0  # a class without weight is as if absent
    if (count := np.count_nonzero(present)) < 2:
        raise ValueError(
            f"y must have at least two classes with positive weight; got {count} "
            f"class: {classes[present].tolist()}. For one class there is OneClassSVM."
        )
    if count < len(classes):
        sample_weight = sample_weight * present[labels]
        labels = np.maximum(np.cumsum(present) - 1, 0)[labels]
    data = TrainingSet(X, labels, sample_weight, weight, classes[present], factors[present])
    if spec.kind == "NuSVC":
        _check_nu(spec.nu, data)
    return data


def _with_labels(X: Rows, y: Array, sample_weight: Array, rule: Any) -> TrainingSet:
    """A label's weight is that of the rows that have it. "balanced" makes them equal the rest."""
    labels, totals = np.arange(y.shape[1]), np.einsum("i,ij->j", sample_weight, y)
    factors = class_weights(rule, labels, totals)
    if isinstance(rule, str):
        rest = sample_weight.sum() - totals
        factors = np.divide(rest, totals, out=np.ones(len(labels)), where=rest * totals > 0)
    return TrainingSet(X, y, sample_weight, sample_weight, labels, factors)


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """One factor for each class. "balanced" evens out `totals`, the classes' sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    known = classes.tolist()
    strangers = [label for label in class_weight if label not in known]
    if strangers and any(label not in class_weight for label in known):
        raise ValueError(f"class_weight names {strangers}, but the classes in y are {known}.")
    factors = [class_weight.get(label, 1) for label in known]
    if not all(isinstance(factor, Real) and 0 <= float(factor) < np.inf for factor in factors):
        raise ValueError(f"class_weight must hold finite numbers, at least 0. Got {class_weight}.")
    return np.array(factors, dtype=np.float64)


def _check_nu(nu: float, data: TrainingSet) -> None:
    """Each class of a pair must be able to supply half of Σα = ν·(their total weight).

    `class_weight` can make a ν feasible but never infeasible: a class that it leaves too light
    supplies what it has, with every row at its cap.
    """
    both = [np.bincount(data.y, weight) for weight in (data.weight, data.sample_weight)]
    totals = max(both, key=lambda totals: totals.min() / totals.max())
    largest = 2 * totals.min() / (totals.min() + totals.max())
    if nu > largest * (1 + 1e-12):
        assert data.classes is not None
        light, heavy = data.classes[[totals.argmin(), totals.argmax()]].tolist()
        digits = 5 - int(np.floor(np.log10(largest)))
        shown = np.floor(largest * (1 + 1e-13) * 10**digits) / 10**digits  # never rounded up
        raise ValueError(
            f"specified nu is infeasible: the largest feasible nu is {shown:g}, because class "
            f"{light!r} has weight {totals.min():g} against {totals.max():g} for class "
            f'{heavy!r}. Lower nu from {nu:g}, or use class_weight="balanced".'
        )
