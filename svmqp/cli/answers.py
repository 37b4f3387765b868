"""From decisions to predictions, and from those to a file."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from svmqp.files.data.table import Table
from svmqp.model.fitted import Fitted
from svmqp.model.libsvm import label_order, normal_probability, with_extras
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team
from svmqp.spelling import as_number


class Answers(NamedTuple):
    values: Array  # labels or numbers
    chances: Array | None = None  # one column for each of `classes`
    classes: tuple[Any, ...] = ()
    heading: str = "labels"  # libsvm's word before the classes


def answers(fitted: Fitted, X: Rows, probability: bool, team: Team) -> Answers:
    model = with_extras(fitted.model)
    if probability and model.density_marks is not None:
        decisions = fitted.decisions(X, team)
        normal = normal_probability(decisions, model.density_marks)
        values = np.where(decisions[:, 0] > 0, 1, -1)
        return Answers(values, np.hstack([normal, 1 - normal]), ("normal", "outlier"), "label")
    if probability and model.sigmoids is not None and fitted.classes is not None:
        order = label_order(model)
        classes, chances = fitted.classes[order], fitted.probabilities(X, team)[:, order]
        return Answers(classes[chances.argmax(axis=1)], chances, tuple(classes.tolist()))
    return Answers(fitted.predict(X, team, fitted.parameters.get("break_ties", False)))


def as_text(found: Answers, table: Table, as_csv: bool) -> str:
    """libsvm's prediction file, or a table with a header. Pictures always get the table.

    An empty row of the data gets an empty row, so that the two can be laid side by side.
    """
    files = table.files
    is_table = as_csv or bool(files)
    delimiter = " " if found.classes and not is_table else ","

    def cells(values: Iterable[Any]) -> list[str]:
        return [as_cell(value, delimiter) for value in values]

    distinct, position = np.unique(found.values, return_inverse=True)  # each is spelled once
    columns = [np.array(cells(distinct.tolist()), object)[position].tolist()]
    if found.chances is not None:
        columns += [[f"{chance:g}" for chance in column] for column in found.chances.T.tolist()]
    if files:
        columns.insert(0, cells(files))
    header = [found.heading, *found.classes] if found.classes else []
    if is_table:
        names = [f"probability of {label}" for label in found.classes]
        header = ["file"] * bool(files) + ["prediction", *names]
    rows = [*map(delimiter.join, zip(*columns, strict=True))] if len(columns) > 1 else columns[0]
    if table.gaps:  # readers of tables pass over a line with nothing on it
        empty = ("," * (len(columns) - 1) or '""') if is_table else ""
        rows = np.insert(np.array(rows, object), table.gaps, empty).tolist()
    return "\n".join([*[delimiter.join(cells(header))] * bool(header), *rows, ""])


def as_cell(value: Any, delimiter: str) -> str:
    if not isinstance(value, str):
        return f"{value:.17g}" if isinstance(value, float) else str(value)
    # A spreadsheet would run text that begins like a formula; an apostrophe keeps it text.
    if value.lstrip().startswith(("=", "+", "-", "@")) and math.isnan(as_number(value)):
        value = f"'{value}"
    needs_quotes = not value or set(value) & set(f'{delimiter},;\t"\r\n')
    return '"' + value.replace('"', '""') + '"' if needs_quotes else value
