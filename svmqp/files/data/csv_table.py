"""CSV and TSV files, through pandas."""

import io
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from svmqp.files.content import FileName, check_size
from svmqp.files.data.csv_columns import assign_roles, title
from svmqp.files.data.csv_layout import MISSING, Layout, find_layout
from svmqp.files.data.table import Columns, Hints, Table, as_number
from svmqp.files.errors import DataError, quoted
from svmqp.runtime.arrays import Array

FLAGS = {"true": 1.0, "false": 0.0}


def parse_csv(content: bytes, path: FileName, hints: Hints) -> Table:
    text = decoded(content, path, hints.encoding)
    layout = find_layout(text, path, hints)
    features, label, notes = assign_roles(layout, path, hints)
    frame = _cells(text, layout, label, path)

    def place(row: int, column: int) -> str:
        return f"{path}, row {frame.index[row] + layout.skipped + 1}, {title(layout, column)}"

    beyond = frame.iloc[:, layout.width :].notna().to_numpy()
    if beyond.any():
        row, column = np.argwhere(beyond)[0]
        raise DataError(
            f"{place(row, layout.width + column)}: other rows have {layout.width} cells"
        )

    X = np.column_stack([_numbers(frame[column], layout.decimal) for column in features])
    if not np.isfinite(X).all():
        row, k = np.argwhere(~np.isfinite(X))[0]
        raise DataError(
            f"{place(row, features[k])}: {_fault(frame[features[k]].iloc[row], X[:, k])}"
        )

    y = None
    if label is not None:
        y = frame[label].fillna("").str.strip().str.normalize("NFC").to_numpy(str)
        missing = np.isin(np.strings.lower(y), sorted(MISSING - {"-", "none"}))
        if missing.all() and not hints.needs_labels:
            y = None
        elif missing.any():
            raise DataError(f"{place(int(missing.argmax()), label)}: the label is missing")
    columns = Columns(
        names=tuple(layout.header[k] for k in features) if layout.header else None,
        label_name=layout.header[label] if layout.header and label is not None else None,
        label=label,
        ignored=tuple(sorted(set(range(layout.width)) - {*features, label})),
    )
    return Table(
        X,
        y,
        lambda row: place(row, label or 0),
        columns=columns,
        decimal=layout.decimal,
        notes=notes,
    )


def decoded(content: bytes, path: FileName, encoding: str) -> str:
    advice = "save it as UTF-8, or name its encoding with --encoding"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        name = encoding.removesuffix("-sig")
        raise DataError(f"{path}, line {line}: this is not {name} text; {advice}") from error
    if "\0" in text:  # pandas would end a cell there
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(f"{path}, line {line}: text has no zero bytes; {advice}")
    return text


def _cells(text: str, layout: Layout, label: int | None, path: FileName) -> Any:
    """The rows that are not empty. The index still counts all rows."""
    # pandas drops surplus cells in silence unless there is a column to take them.
    count = max(layout.longest, layout.width) + 1
    check_size(8 * count * text.count("\n"), path)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
                decimal=layout.decimal,
                header=None,
                names=range(count),
                index_col=False,
                skiprows=layout.skipped,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                dtype=None if label is None else {label: str},
                float_precision="round_trip",
            )
    except (ValueError, OverflowError) as error:
        raise DataError(f"{path}: {str(error).split('C error: ')[-1].strip()}") from error
    frame = frame.dropna(how="all")
    if frame.empty:
        raise DataError(f"{path} has no rows of data")
    return frame


def _numbers(column: Any, decimal: str) -> Array:
    """NaN where a cell is not a number."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)

    def number(cell: Any) -> float:
        if isinstance(cell, str):
            return FLAGS.get(cell.strip().lower(), as_number(cell, decimal))
        return as_number(str(cell + 0))

    return np.array([number(cell) for cell in column.tolist()])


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
