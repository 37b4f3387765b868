"""What the commands add to a fit: libsvm's order of the classes, its folds, and warnings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.cli.messages import warn
from svmqp.model.fitted import CLASSIFIERS, Fitted, single_class
from svmqp.model.hyperplanes import LINEAR_KINDS, LinearFitted
from svmqp.model.libsvm import order_of_appearance, with_extras
from svmqp.problem.certificate import PROVEN, combined
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team
from svmqp.training.advice import shortfall
from svmqp.training.cross_validation import Folds, held_out_predictions
from svmqp.training.fit import fit
from svmqp.training.one_vs_rest import fit_linear
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, training_set


def fit_as_libsvm(spec: Spec, X: Rows, y: Array, team: Team) -> Fitted:
    if (only := _only_class(spec, y)) is not None:
        return single_class(spec.kind, spec.parameters, only, X.shape[1], spec.probability)
    data = training_set(spec, X, y, np.ones(len(y)))
    fitted = fit(spec, data, team)
    assert fitted.evidence is not None
    _warn_of_shortfall(fitted.evidence.certificates, spec)
    if data.classes is None:
        return fitted
    return extended(fitted, label_order=order_of_appearance(data.classes, data.y[data.weight > 0]))


def fit_one_vs_rest(spec: Spec, X: Rows, y: Array, team: Team) -> LinearFitted:
    fitted = fit_linear(spec, training_set(spec, X, y, np.ones(len(y))), team)
    _warn_of_shortfall(fitted.certificates, spec)
    return fitted


def _warn_of_shortfall(certificates: Array, spec: Spec) -> None:
    if message := shortfall(combined(certificates), spec, "svmqp scale or svmqp tune", "Raise it."):
        warn(message)


def _only_class(spec: Spec, y: Array) -> Array | None:
    """If a classifier has just one class with any weight, as with -w1 0."""
    if spec.kind not in CLASSIFIERS:
        return None
    weights = spec.class_weight if isinstance(spec.class_weight, dict) else {}
    present = [c for c in np.unique(y).tolist() if weights.get(c) != 0]
    return np.array(present or y[:1], y.dtype) if len(present) < 2 else None


def held_out(
    spec: Spec, features: Rows | Callable[[Array], Rows], y: Array, folds: list[Array], team: Team
) -> Array:
    """Each row's prediction by a model that has not seen it.

    `features` is X, or gives it from a mask of the training rows, for earlier steps learn too.
    """
    validate = _linear_predictions if spec.kind in LINEAR_KINDS else held_out_predictions
    predicted, splits = np.empty_like(y), []
    for test in folds:
        used = ~np.isin(np.arange(len(y)), test)
        if (only := _only_class(spec, y[used])) is None:
            splits.append((used, test))
        else:
            predicted[test] = only
    for some in [[split] for split in splits] if callable(features) else filter(None, [splits]):
        X = features(some[0][0]) if callable(features) else features
        found, unproven = validate(spec, training_set(spec, X, y, np.ones(len(y))), some, team)
        for (_, test), values in zip(some, found, strict=True):
            predicted[test] = values
        if unproven:
            warn(
                f"{unproven} of the folds did not reach the tolerance, so the result is approximate"
            )
    return predicted


def _linear_predictions(
    spec: Spec, data: TrainingSet, splits: list[Any], team: Team
) -> tuple[list[Array], int]:
    """Each fold starts from nothing: the weights of another have seen its test rows."""
    folds, found, unproven = Folds(spec, data, splits), [], 0
    for fold, test in enumerate(folds.test):
        fitted = fit_linear(spec, folds.training(fold), team)
        found.append(fitted.predict(data.X[test], team))
        unproven += combined(fitted.certificates).status not in PROVEN
    return found, unproven


def dealt_folds(y: Array, folds: int, are_classes: bool) -> list[Array]:
    """Rows shuffled, sorted by class, and dealt out in turn: every fold gets its share of each."""
    if len(y) < 2:
        raise ValueError("cross-validation needs at least two rows")
    if folds > len(y):
        warn(f"there are only {len(y)} rows, so each is a fold of its own")
    order = np.random.RandomState(0).permutation(len(y))
    if are_classes:
        order = order[np.argsort(y[order], kind="stable")]
    return [np.sort(order[k::folds]) for k in range(min(folds, len(y)))]


def extended(fitted: Fitted, **extras: Any) -> Fitted:
    return replace(fitted, model=with_extras(fitted.model, **extras))
