"""The result lines, spelled as libsvm spells them because scripts parse them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from svmqp.cli.messages import warn
from svmqp.errors import listed
from svmqp.files.data.table import Table
from svmqp.runtime.arrays import Array
from svmqp.spelling import class_positions

INSIDE_OR_OUT = (1, -1)  # the answers of a one-class model


def matches(table: Table, predicted: Array, classes: Sequence[Any]) -> Array:
    """Which of the table's labels are the predicted classes, however the table spells them."""
    assert table.y is not None
    truth = class_positions(table.y, classes, table.decimal)
    if (unseen := truth < 0).any():
        strangers = [_spelled(label) for label in np.unique(table.y[unseen]).tolist()]
        warn(
            f"{table.place(int(unseen.argmax()))}: the model never saw the label of "
            f"{unseen.sum():,} of the {len(truth):,} rows, so they count as wrong: "
            f"{listed(strangers)}; it knows {listed([_spelled(label) for label in classes])}"
        )
    return truth == class_positions(predicted, classes)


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
