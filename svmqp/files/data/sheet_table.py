"""From the cells of a sheet to its features and labels."""

import re
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from svmqp.errors import DataError, quoted
from svmqp.files.data.csv_numbers import OTHER_MARK, cell_number, ungrouped
from svmqp.files.data.roles import assign_roles, find_column
from svmqp.files.data.sheet import Sheet
from svmqp.files.data.table import Columns, Hints, Table
from svmqp.preprocessing.encoding import GAP, Content, content_of, distinct_cells
from svmqp.runtime.arrays import Array
from svmqp.spelling import GAPS, as_number, tidied

INFINITE = {"inf", "-inf"}
SIGNS = {"-", "--", ".", "none"}  # as labels, these are classes wherever they stand
WORDS = {"na", "null", "inf"}  # and these among other words: NA may be North America

TOTAL = re.compile(r"\s*((grand )?totals?|sum|average|mean)\W*", re.IGNORECASE)
WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]* ?([^0-9]+[23]?)")
FEW_ROWS = 3  # so few may add up to the next by chance


def sheet_table(sheet: Sheet, hints: Hints) -> Table:
    if sheet.cells.empty:
        return Table(np.empty((0, 0)), np.empty(0), str, carried=_carried(sheet, hints))
    positions, label, notes = assign_roles(sheet, hints)
    notes = [*sheet.notes, *notes]
    if kind := _footer(sheet, positions):
        raise DataError(f"{sheet.place(-1)}: this looks like {kind}, not data; remove it")
    if sheet.lengths is not None and (short := sheet.lengths <= max(positions)).any():
        row = int(short.argmax())  # which of its cells is missing cannot be told
        raise DataError(
            f"{sheet.place(row)}: it has {sheet.lengths[row]} of the table's {sheet.width} cells; "
            "mark each gap with ?"
        )
    features = _features(sheet, positions, hints, notes)
    y, labelled = (None, slice(None)) if label is None else _labels(sheet, label, hints, notes)

    header, rows = sheet.header, sheet.cells.index.to_numpy()
    columns = Columns(
        names=tuple(header[k] for k in features) if header else None,
        label_name=header[label] if header and label is not None else None,
        label=label,
        ignored=tuple(sorted(set(range(sheet.width)) - {*features, label})),
    )
    if all(isinstance(x, np.ndarray) and not np.isnan(x).any() for x in features.values()):
        X = np.column_stack(list(features.values()))
    else:
        X = pd.DataFrame(features).set_axis(list(columns.names or features), axis=1)
    return Table(
        X,
        y,
        lambda row: sheet.place(np.arange(len(rows))[labelled][row], label),
        columns=columns,
        decimal=sheet.decimal,
        notes=tuple(notes),
        gaps=tuple(np.searchsorted(rows, [n for n in sheet.empty if n < rows[-1]]).tolist()),
        labelled=labelled,
        carried=_carried(sheet, hints),
    )


def _features(sheet: Sheet, positions: list[int], hints: Hints, notes: list[str]) -> dict[int, Any]:
    """By position: numbers, with NaN in their gaps, or a `pd.Categorical`."""
    kept = {find_column(name, sheet) for name in hints.keep}
    nominal = sheet.nominal | {find_column(name, sheet) for name in hints.categorical}
    trained = dict(zip(positions, (hints.columns or Columns()).categories, strict=False))
    is_settled = hints.part != "train" or hints.numbers_only
    features: dict[int, Any] = {}
    for k in positions:
        if trained.get(k) is not None if is_settled else k in nominal:
            features[k] = _categories(sheet, k, hints)
            continue
        values, is_word, content = _numbers(sheet, k, hints)
        if is_settled or content in ("numbers", "stray words"):
            wrong = is_word | (~np.isfinite(values) if hints.numbers_only else np.isinf(values))
            if wrong.any():
                row = int(wrong.argmax())
                fault = _fault(sheet.cells[k].iloc[row], bool(is_word[row]), k, is_settled)
                raise DataError(f"{sheet.place(row, k)}: {fault}")
            features[k] = values
        elif content == "nothing":
            notes.append(f"{sheet.path}: left out {sheet.title(k)}, which is empty")
        elif content == "categories" or k in kept:
            features[k] = _categories(sheet, k, hints)
        else:
            notes.append(
                f"{sheet.path}: left out {sheet.title(k)}, which has too many different texts "
                f"({sheet.cells[k].nunique():,}) for categories; --categorical {k + 1} uses it"
            )
    if not features:
        raise DataError("; ".join([*notes[-1:], "that leaves no columns of features"]))
    return features


def _cells(column: Any, hints: Hints) -> tuple[Array, list[str]]:
    position, words = distinct_cells(column)
    missing = {word.strip().casefold() for word in hints.missing}
    return position, [GAP if word.casefold() in missing else word for word in words]


def _numbers(sheet: Sheet, k: int, hints: Hints) -> tuple[Array, Array, Content]:
    """The values, NaN where there is none; which cells are words; and what the column holds."""
    column, decimal = sheet.cells[k], sheet.decimal
    content: Content
    if column.dtype.kind in "fiub":
        values, is_word = column.to_numpy(float), np.zeros(len(column), bool)
        content = "nothing" if np.isnan(values).all() else "numbers"
    else:
        position, words = _cells(_text(sheet, k), hints)
        numbers = np.array([cell_number(word, decimal) for word in words])
        values, content = numbers[position], content_of(position, words, numbers)
        are_words = np.isnan(numbers) & (np.array(words, object) != GAP)
        is_word = are_words[position]
        if _are_meant_as_numbers(list(compress(words, are_words)), decimal, content):
            content = "stray words"
    if hints.missing:
        is_marked = np.isin(values, [cell_number(word, decimal) for word in hints.missing])
        values = np.where(is_marked, np.nan, values)
    return values, is_word, content


def _are_meant_as_numbers(words: list[str], decimal: str, content: Content) -> bool:
    """Whether all have the other decimal mark, or are too many for categories and have one unit."""
    if words and not any(np.isnan(cell_number(word, OTHER_MARK[decimal])) for word in words):
        return True
    units = {(parts := WITH_UNIT.fullmatch(word)) and parts[1] for word in words}
    return content == "free text" and len(units) == 1 and None not in units


def _categories(sheet: Sheet, k: int, hints: Hints) -> Any:
    position, words = _cells(_text(sheet, k), hints)
    distinct = sorted(set(words) - {GAP})
    code = {word: k for k, word in enumerate(distinct)}
    return pd.Categorical.from_codes(np.array([code.get(x, -1) for x in words])[position], distinct)


def _text(sheet: Sheet, k: int) -> Any:
    """Most columns of text need not be read again."""
    column = sheet.cells[k]
    return column if pd.api.types.infer_dtype(column) == "string" else sheet.as_text(k)


def _carried(sheet: Sheet, hints: Hints) -> tuple[tuple[str, list[str]], ...]:
    if not sheet.width:
        return tuple((name, []) for name in hints.carry)
    return tuple(
        (
            (sheet.header and sheet.header[k]) or f"column {k + 1}",
            sheet.as_text(k).fillna("").tolist(),
        )
        for k in (find_column(name, sheet) for name in hints.carry)
    )


def _footer(sheet: Sheet, features: list[int]) -> str | None:
    """What the last row is, if it is no sample. Among numbers, it could well pass for one."""
    frame = sheet.cells
    if len(frame) <= FEW_ROWS:
        return None
    last = frame.iloc[-1].dropna()
    lone = [
        cell for k, cell in last.items() if isinstance(cell, str) and (frame[k] == cell).sum() == 1
    ]
    for cell in lone:
        if TOTAL.fullmatch(cell):
            return f"a summary ({quoted(cell)})"
    if len(last) == 1 < len(features) and lone and np.isnan(cell_number(lone[0], sheet.decimal)):
        return f"a remark ({quoted(lone[0])})"
    columns = [frame[k].to_numpy() for k in features if k in last and frame[k].dtype.kind in "fiu"]
    if not all(np.isclose(np.nansum(x[:-1]), x[-1], rtol=1e-6, atol=0) for x in columns):
        return None
    is_chance = sum(np.count_nonzero(x[:-1]) for x in columns) <= 2 * FEW_ROWS
    return None if is_chance else "the columns' totals"


def _labels(
    sheet: Sheet, k: int, hints: Hints, notes: list[str]
) -> tuple[Array | None, Array | slice]:
    """The labels, and the rows that have one. Only a table to predict may have others."""
    column = sheet.cells[k]
    is_whole = column.dtype.kind in "iu" and not sheet.has_codes()
    if (is_whole or column.dtype.kind == "f") and not (column.hasnans or hints.missing):
        return column.to_numpy(), slice(None)
    cells = sheet.as_text(k) if column.hasnans else _text(sheet, k)
    position, distinct = cells.fillna("").factorize()  # in the order of their first rows
    words = tidied(distinct.to_numpy(str))
    lower, plain = np.strings.lower(words), [ungrouped(x, sheet.decimal) for x in words.tolist()]
    missing = np.isin(lower, [*(GAPS | INFINITE) - SIGNS, *map(str.lower, hints.missing)])
    if (missing | np.isfinite([as_number(word, sheet.decimal) for word in plain])).all():
        words = np.array(plain)
    elif (are_classes := np.isin(lower, sorted(WORDS - set(map(str.lower, hints.missing))))).any():
        row, missing = int(are_classes[position].argmax()), missing & ~are_classes
        word = quoted(str(words[position[row]]))
        notes.append(f"{sheet.place(row, k)}: took {word} as a class, not as a missing label")
    if not missing.any():
        return words[position], slice(None)
    if hints.needs_labels:
        raise DataError(f"{sheet.place(int(missing[position].argmax()), k)}: the label is missing")
    if missing.all():
        return None, slice(None)
    rows = np.flatnonzero(~missing[position])
    notes.append(f"{sheet.path}: only {len(rows):,} of its rows have a label, and are scored")
    return words[position[rows]], rows


def _fault(cell: Any, is_word: bool, k: int, is_settled: bool) -> str:
    if not is_word:
        is_infinite = isinstance(cell, float) and np.isinf(cell)
        return (
            f"'{cell}' is not a finite number"
            if is_infinite
            else "the cell is empty, and this model has nothing to fill it with"
        )
    word = quoted(str(cell).strip())
    if re.fullmatch(r"[+-]?[0-9]+([.,' \xa0][0-9]+)+", str(cell).strip()):
        return f"{word} has a thousands separator, or another decimal mark (--decimal)"
    if is_settled:
        return f"{word} is text, where the model takes a number; --missing makes it a gap"
    return (
        f"{word} is text in a column of numbers; correct it, or make it a gap with --missing, or "
        f"say --categorical {k + 1} or --ignore {k + 1}"
    )
