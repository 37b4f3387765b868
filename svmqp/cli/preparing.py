"""From the options and the files to what a fit needs."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp.cli.arguments import UsageError
from svmqp.cli.messages import note, warn
from svmqp.cli.options import METRICS, TOLERANCE
from svmqp.cli.steps import TableSteps, encoding_note
from svmqp.errors import DataError
from svmqp.files.data.reading import read_table
from svmqp.files.data.table import Hints, Table
from svmqp.files.kinds import MOST_CLASSES
from svmqp.files.models.names import LINEAR_TYPES
from svmqp.model.fitted import CLASSIFIERS, REGRESSORS
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.device import device_named, using
from svmqp.spelling import as_number, class_positions, likeness
from svmqp.training.advice import measurements_as_labels, targets_inside_tube

MOST_THIN_CLASSES = 100  # with fewer than two rows each, on average
# The widest feature's range over that of the narrowest quarter. In a squared distance it is 900.
UNEQUAL_SPANS = 30


def on_chosen_device(run: Callable[[Namespace], None]) -> Callable[[Namespace], None]:
    """A command with --device. A device that is missing is reported before any data are read."""

    def run_there(options: Namespace) -> None:
        with using(device_named(options.device)):
            run(options)

    return run_there


def read(path: str, options: Namespace, **more: Any) -> Table:
    hints = {
        "label": options.label,
        "labels_file": options.labels,
        "samples": options.samples,
        "ignore": tuple(options.ignore),
        "keep": tuple(options.keep),
        "categorical": tuple(options.categorical),
        "missing": tuple(options.missing),
        "carry": tuple(getattr(options, "carry", ())),
        "sheet": options.sheet,
        "header": options.header,
        "decimal": options.decimal,
        "encoding": options.encoding,
    }
    table = read_table(path, Hints(**hints | more))
    for remark in table.notes:
        note(remark, options.quiet)
    return table


def all_features(steps: TableSteps, options: Namespace) -> Rows:
    """The steps learn from all rows, and say what they did."""
    X = steps.features()
    if steps.encoding is not None:
        done = encoding_note(steps.encoding, steps.X, in_training=True)
        note(f"{options.data}: {done}", options.quiet)
    return X


def check_scales(X: Array, options: Namespace) -> None:
    """A kernel adds up the features, so it hardly sees the narrow ones beside a wide one."""
    spans = np.ptp(X, axis=0)
    spans = np.sort(spans[spans > 0])
    if len(spans) and spans[-1] > UNEQUAL_SPANS * (narrow := spans[len(spans) // 4]):
        can_tune = options.kind in METRICS
        note(
            f"{options.data}: one feature spans {spans[-1]:.6g} and another only {narrow:.3g}, so "
            "the wide ones drown the others; "
            + ("svmqp tune scales them" if can_tune else "scale them first"),
            options.quiet,
        )


def targets(table: Table, options: Namespace) -> Array:
    """The y that this type of SVM learns from."""
    if options.kind in REGRESSORS:
        y, remedy = table.targets(), "Lower -p, or let svmqp tune -s 3 choose it."
        tube = None if options.kind == "NuSVR" else options.epsilon
        if message := targets_inside_tube(y, tube or 0, remedy):
            warn(f"{options.data}: {message}")
        return y
    if options.kind not in CLASSIFIERS:
        return np.ones(table.rows)
    labels = table.labels()
    classes = len(np.unique(labels))
    if classes == 1:
        raise DataError(f"{options.data}: every label is {labels[0]}; for one class use -s 2")
    # The pairs of classes grow as the square, and these are surely measurements or row numbers.
    if classes > MOST_CLASSES or (classes > MOST_THIN_CLASSES and 2 * classes > len(labels)):
        raise DataError(
            f"{options.data} has {classes:,} different labels in {len(labels):,} rows; the limit "
            f"is {MOST_CLASSES:,} classes, or {MOST_THIN_CLASSES} if most have one row. "
            "For regression use -s 3"
        )
    if message := measurements_as_labels(labels, "For regression use -s 3."):
        warn(f"{options.data}: {message}")
    if labels.dtype.kind == "U":
        _warn_of_lookalikes(labels, table)
    return labels


def _warn_of_lookalikes(labels: Array, table: Table) -> None:
    """cat, Cat and "cat." are three classes, but more likely a slip of the hand."""
    seen: dict[str | float, str] = {}
    for row in np.sort(np.unique(labels, return_index=True)[1]):
        label = str(labels[row])
        plain = likeness(label)
        if seen.setdefault(plain, label) != label:
            warn(f"{table.place(row)}: {label!r} and {seen[plain]!r} count as two classes")


def parameters(options: Namespace, y: Array) -> dict[str, Any]:
    """The estimator's parameters that train and tune have in common."""
    if options.kind in LINEAR_TYPES:
        names = ["tol", "loss", "epsilon" if options.kind in REGRESSORS else "penalty"]
        chosen = {name: value for name in names if (value := getattr(options, name))}
    else:
        chosen = {name: getattr(options, name) for name in ("kernel", "degree", "coef0", "solver")}
        chosen |= {"tol": options.tol or TOLERANCE, "cache_size": options.cache_size or "auto"}
        if options.kind == "SVR":
            chosen["epsilon"] = options.epsilon
        if options.kind in CLASSIFIERS:
            chosen |= {"probability": bool(options.probability), "break_ties": False}
    if options.balanced and options.weight:
        raise UsageError("--balanced sets the classes' weights, so it cannot go with --weight")
    if options.kind in ("SVM", "LinearSVC"):
        weights = _class_weight(options.weight, np.unique(y).tolist())
        chosen["class_weight"] = "balanced" if options.balanced else weights
    elif options.weight or options.balanced:
        warn("class weights apply only to -s 0 and linear_svc, and are ignored")
    return chosen


def _class_weight(pairs: list[list[str]], classes: list[Any]) -> dict[Any, float] | None:
    weights: dict[Any, float] = {}
    for word, factor in pairs:
        if not 0 <= as_number(factor) < np.inf:
            raise UsageError(f"the weight of a class must be at least 0, not {factor.strip()!r}")
        (position,) = class_positions(np.array([word.strip()]), classes)
        if position >= 0:
            known = classes[position]
            weights[known] = weights.get(known, 1) * as_number(factor)
        else:
            warn(f"no row has the label {word.strip()}, so its weight is ignored")
    if all(weights.get(label) == 0 for label in classes):
        raise UsageError("every class has the weight 0")
    return weights or None
