"""CSV and TSV files, through pandas."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from svmqp.errors import DataError, quoted
from svmqp.files.content import FileName
from svmqp.files.data.csv_columns import Sheet, assign_roles
from svmqp.files.data.csv_layout import MISSING, find_layout, read_cells
from svmqp.files.data.csv_numbers import column_numbers, ungrouped
from svmqp.files.data.table import Columns, Hints, Table, no_rows
from svmqp.runtime.arrays import Array
from svmqp.spelling import as_number, tidied

# Before 3.1, pandas rounds the last digit of a number correctly only when asked to.
_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
EXACT = {"float_precision": "round_trip"} if _VERSION < (3, 1) else {}

SIGNS = {"-", "none"}  # as labels, these are classes wherever they stand
WORDS = {"na", "null", "inf"}  # and these among other words: NA may be North America

TOTAL = re.compile(r"\s*((grand )?totals?|sum|average|mean)\W*", re.IGNORECASE)
FEW_ROWS = 3  # so few may add up to the next by chance


def parse_csv(text: str, path: FileName, hints: Hints) -> Table:
    layout = find_layout(text, path, hints)
    frame = read_cells(text, layout, path, **EXACT)
    if frame.empty:
        return no_rows()
    sheet, rows = Sheet(frame, layout.header, layout.width, path), frame.index.to_numpy()

    def place(row: int, column: int) -> str:
        return f"{path}, row {rows[row] + 1}, {sheet.title(column)}"

    beyond = frame.iloc[:, layout.width :].notna().to_numpy()
    if beyond.any():
        row, column = np.argwhere(beyond)[0]
        raise DataError(
            f"{place(row, layout.width + column)}: other rows have {layout.width} cells"
        )

    features, label, notes = assign_roles(sheet, hints)
    X = np.column_stack([column_numbers(frame[column], layout.decimal) for column in features])
    if kind := _footer(frame, X):
        raise DataError(f"{path}, row {rows[-1] + 1}: this looks like {kind}, not data; remove it")
    if not np.isfinite(X).all():
        row, k = np.argwhere(~np.isfinite(X))[0]
        raise DataError(
            f"{place(row, features[k])}: {_fault(frame[features[k]].iloc[row], X[:, k])}"
        )

    def label_place(row: int) -> str:
        return place(row, label or 0)

    y = None
    if label is not None:
        words = frame[label]
        if pd.api.types.infer_dtype(words) != "string":  # 007 and TRUE must stay as written
            words = read_cells(text, layout, path, dtype={label: str})[label]
        y = _labels(words, layout.decimal, label_place, hints, notes)
    columns = Columns(
        names=tuple(layout.header[k] for k in features) if layout.header else None,
        label_name=layout.header[label] if layout.header and label is not None else None,
        label=label,
        ignored=tuple(sorted(set(range(layout.width)) - {*features, label})),
    )
    gaps = np.searchsorted(rows, [n for n in layout.empty if layout.skipped <= n < rows[-1]])
    return Table(
        X,
        y,
        label_place,
        columns=columns,
        decimal=layout.decimal,
        notes=tuple(notes),
        gaps=tuple(gaps.tolist()),
    )


def _footer(frame: Any, X: Array) -> str | None:
    """What the last row is, if it is no sample. Among numbers, it could well pass for one."""
    if len(X) <= FEW_ROWS:
        return None
    last = frame.iloc[-1].dropna()
    for k, cell in last.items():
        if TOTAL.fullmatch(str(cell)) and (frame[k] == cell).sum() == 1:
            return f"a summary ({quoted(cell)})"
    filled = np.isfinite(X[-1])
    if len(last) == 1 < X.shape[1] and not filled.any():
        return f"a remark ({quoted(str(last.iloc[0]))})"
    above, sums = X[:-1, filled], X[-1, filled]
    is_sum = np.allclose(above.sum(axis=0), sums, rtol=1e-6, atol=0)
    return "the columns' totals" if is_sum and np.count_nonzero(above) > 2 * FEW_ROWS else None


def _labels(
    cells: Any, decimal: str, place: Callable[[int], str], hints: Hints, notes: list[str]
) -> Array | None:
    """None if no row has one and none is needed."""
    y = tidied(cells.fillna("").to_numpy(str))
    distinct, position = np.unique(y, return_inverse=True)
    lower, plain = np.strings.lower(distinct), [ungrouped(x, decimal) for x in distinct.tolist()]
    missing = np.isin(lower, sorted(MISSING - SIGNS))
    if missing.all() and not hints.needs_labels:
        return None
    if (missing | np.isfinite([as_number(word, decimal) for word in plain])).all():
        y = np.array(plain)[position]
    elif (words := np.isin(lower, sorted(WORDS))).any():
        row, missing = int(words[position].argmax()), missing & ~words
        notes.append(f"{place(row)}: took {quoted(str(y[row]))} as a class, not as a missing label")
    if missing.any():
        raise DataError(f"{place(int(missing[position].argmax()))}: the label is missing")
    return y


def _fault(cell: Any, column: Array) -> str:
    if pd.isna(cell):
        return "the cell is blank; fill it, or leave the column out with --ignore"
    if isinstance(cell, str) and re.fullmatch(r"[+-]?[0-9]+([.,' \xa0][0-9]+)+", cell.strip()):
        return f"{quoted(cell)} has a thousands separator, or another decimal mark (--decimal)"
    if np.isfinite(column).any():
        return f"{quoted(str(cell))} is not a finite number"
    return (
        f"{quoted(str(cell))} is text, and features must be numbers; leave the column out with "
        "--ignore, or make it the label with --label"
    )
