"""The result lines. libsvm's are spelled as it spells them, because scripts parse them. For other
files than libsvm text, details follow: an accuracy alone hides that a rare class is never found.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from svmqp.cli.messages import warn
from svmqp.errors import listed, quoted
from svmqp.files.data.table import Table
from svmqp.model.fitted import REGRESSORS
from svmqp.runtime.arrays import Array
from svmqp.spelling import class_positions

INSIDE_OR_OUT = (1, -1)  # the answers of a one-class model
SHOWN_CLASSES = 26  # a screenful, and an alphabet; of more, those that are found least often


def positions(table: Table, predicted: Array, classes: Sequence[Any]) -> tuple[Array, Array]:
    """In `classes`: of the table's labels, however it spells them, and of their predictions."""
    assert table.y is not None
    truth = class_positions(table.y, classes, table.decimal)
    if (unseen := truth < 0).any():
        strangers = [_spelled(label) for label in np.unique(table.y[unseen]).tolist()]
        warn(
            f"{table.place(int(unseen.argmax()))}: the model never saw the label of "
            f"{unseen.sum():,} of the {len(truth):,} rows, so they count as wrong: "
            f"{listed(strangers)}; it knows {listed([_spelled(label) for label in classes])}"
        )
    return truth, class_positions(predicted[table.labelled], classes)


def _spelled(label: Any) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def accuracy_line(right: Array) -> str:
    share = right.mean() if len(right) else np.nan
    return f"Accuracy = {100 * share:g}% ({right.sum()}/{len(right)}) (classification)"


def regression_lines(predicted: Array, y: Array) -> list[str]:
    with np.errstate(all="ignore"):  # constant values have no correlation, and no rows no mean
        a, b = predicted - predicted.sum() / len(y), y - y.sum() / len(y)
        return [
            f"Mean squared error = {np.sum((predicted - y) ** 2) / len(y):g}",
            f"Squared correlation coefficient = {(a @ b) ** 2 / (a @ a) / (b @ b):g}",
        ]


def laplace_lines(scale: float, gap: str = "") -> list[str]:
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={gap}{scale:g}",
    ]


def held_out_details(kind: str, predicted: Array, y: Array) -> list[str]:
    if kind in REGRESSORS:
        return regression_details(predicted, y)
    classes, truth = np.unique(y, return_inverse=True)
    return class_details(truth, classes.searchsorted(predicted), classes.tolist())


def class_details(truth: Array, answer: Array, classes: Sequence[Any]) -> list[str]:
    """`truth` and `answer` are positions in `classes`; −1 is a label that the model never saw."""
    rows, answered, found = (
        np.bincount(some, minlength=len(classes))
        for some in (truth[truth >= 0], answer, truth[truth == answer])
    )
    if not rows.any():
        return []
    names = [name if (name := _spelled(label)).isprintable() else quoted(name) for label in classes]
    lines = [
        f"Baseline = {_share(rows.max(), len(truth))} by always answering "
        f"{quoted(names[rows.argmax()])}; the model gets {_share(found.sum(), len(truth))}"
    ]
    met = np.flatnonzero(rows + answered)
    recall = np.divide(found, rows, out=np.ones(len(rows)), where=rows > 0)
    shown = np.sort(met[np.argsort(recall[met], kind="stable")[:SHOWN_CLASSES]])
    cells = [("class", "rows", "precision", "recall")] + [
        (names[k], f"{rows[k]:,}", _share(found[k], answered[k]), _share(found[k], rows[k]))
        for k in shown
    ]
    width = max(len(row[0]) for row in cells)
    lines += ["  {:{}}  {:>9}  {:>9}  {:>6}".format(row[0], width, *row[1:]) for row in cells]
    more = len(met) - len(shown)
    return lines + [f"  and {more:,} classes whose recall is no lower"] * (more > 0)


def _share(part: int, whole: int) -> str:
    """Only all of them are 100%."""
    if not whole:
        return "-"
    return f"{min(part / whole, 1 if part == whole else 0.999):.1%}"


def regression_details(predicted: Array, y: Array) -> list[str]:
    """Each error beside that of the best constant."""
    if not len(y):
        return []
    with np.errstate(all="ignore"):  # constant targets leave nothing to explain
        errors = np.abs(predicted - y)
        rms, absolute = np.sqrt(np.mean(errors**2)), errors.mean()
        return [
            f"Root mean squared error = {rms:g}; baseline {y.std():g} by always answering the mean",
            f"Mean absolute error = {absolute:g}; baseline {np.abs(y - np.median(y)).mean():g} by "
            "always answering the median",
            f"Largest error = {errors.max():g}; R^2 = {1 - (rms / y.std()) ** 2:.4g}",
        ]
