"""From decisions to predictions, and from those to a file."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from svmqp.files.data.table import Table
from svmqp.model.fitted import Fitted
from svmqp.model.hyperplanes import LinearFitted
from svmqp.model.libsvm import label_order, normal_probability, with_extras
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team
from svmqp.spelling import as_number

NORMAL_OR_NOT = ("normal", "outlier")  # libsvm's words for the probabilities of one class


class Answers(NamedTuple):
    values: Array  # labels or numbers
    chances: Array  # one column for each of `classes`
    classes: tuple[Any, ...]
    decisions: Array  # one column for each of `decided`
    decided: tuple[str, ...]


def answers(
    fitted: Fitted | LinearFitted, X: Rows, probability: bool, decisions: bool, team: Team
) -> Answers:
    nothing = np.empty((X.shape[0], 0))
    if isinstance(fitted, LinearFitted):
        scores = fitted.decisions(X, team) if decisions else nothing
        decided = _decided(fitted.classes) if decisions else ()
        return Answers(fitted.predict(X, team), nothing, (), scores, decided)
    model = with_extras(fitted.model)
    classes: tuple[Any, ...] = ()
    chances, scores = nothing, nothing
    if fitted.kind == "OneClassSVM" and (probability or decisions):
        scores = fitted.decisions(X, team)
        values = np.where(scores[:, 0] > 0, 1, -1)
        if probability and model.density_marks is not None:
            normal = normal_probability(scores, model.density_marks)
            chances, classes = np.hstack([normal, 1 - normal]), NORMAL_OR_NOT
    elif probability and model.sigmoids is not None and fitted.classes is not None:
        order = label_order(model)
        chances, classes = (
            fitted.probabilities(X, team)[:, order],
            tuple(fitted.classes[order].tolist()),
        )
        values = fitted.classes[order[chances.argmax(axis=1)]]
    else:
        values = fitted.predict(X, team, fitted.parameters.get("break_ties", False))
    if not decisions:
        return Answers(values, chances, classes, nothing, ())
    if fitted.kind == "OneClassSVM":
        return Answers(values, chances, classes, scores, ("decision",))
    decided = _decided(fitted.classes)
    scores = fitted.decisions(X, team) if len(decided) == 1 else fitted.class_scores(X, team)
    return Answers(values, chances, classes, scores, decided)


def _decided(classes: Any) -> tuple[str, ...]:
    """As `decision_function` has them: one for the second of two classes, or else one for each."""
    return tuple(f"decision for {label}" for label in classes.tolist()[len(classes) == 2 :])


def joined(parts: list[Answers], rows: int) -> Answers:
    """The first so many rows of the parts."""
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])[:rows]
        for name in ("values", "chances", "decisions")
    }
    return parts[0]._replace(**arrays)  # type: ignore[arg-type]


def as_text(found: Answers, table: Table, as_csv: bool) -> str:
    """libsvm's prediction file, or a table with a header if that file has no place for all.

    An empty row of the data gets an empty row, so that the two can be laid side by side.
    """
    carried = [("file", list(table.files))] if table.files else table.carried
    is_table = as_csv or bool(carried or found.decided)
    delimiter = " " if found.classes and not is_table else ","

    def cells(values: Iterable[Any]) -> list[str]:
        return [as_cell(value, delimiter) for value in values]

    distinct, position = np.unique(found.values, return_inverse=True)  # each is spelled once
    columns = [np.array(cells(distinct.tolist()), object)[position].tolist()]
    columns += [[f"{chance:g}" for chance in column] for column in found.chances.T.tolist()]
    columns += [[*map(repr, column)] for column in found.decisions.T.tolist()]
    columns[:0] = [cells(column) for _, column in carried]
    header = (
        ["label" if found.classes is NORMAL_OR_NOT else "labels", *found.classes]
        if found.classes
        else []
    )
    if is_table:
        names = [f"probability of {label}" for label in found.classes]
        header = [*(name for name, _ in carried), "prediction", *names, *found.decided]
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
