"""Works out from the first rows of a CSV file how it is laid out."""

import csv
import io
import math
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from svmqp.files.content import FileName
from svmqp.files.data.table import Columns, Hints, as_number
from svmqp.files.errors import DataError, quoted

SAMPLE_ROWS = 200
DELIMITERS = "\t;,| "  # the first that fits wins, so decimal commas do not split cells
MISSING = {"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"}

Cells = list[str]


class Layout(NamedTuple):
    delimiter: str
    decimal: str
    skipped: int  # rows before the data: titles and the header
    header: Cells | None
    width: int
    longest: int  # cells in any of the first rows, empty ones included


def find_layout(text: str, path: FileName, hints: Hints) -> Layout:
    delimiter, rows = _split(text, path)
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        raise DataError(f"{path} is empty")
    width = _usual([_length(rows[number]) for number in filled])
    start = next((n for n in filled if not _is_title(rows[n], width)), filled[0])
    below = [rows[number] for number in filled if number > start]
    decimal = hints.decimal or _decimal_mark([rows[start], *below], delimiter, path)

    has_header = hints.header
    if has_header is None:
        has_header = _is_header(rows[start], below, hints, f"{path}, row {start + 1}")
    if not has_header:  # then a short row with a number in it is data with a gap, not a title
        start = next((n for n in filled if n >= start or any(map(_is_number, rows[n]))), start)
    header = None
    if has_header:
        header = [rows[start][0].lstrip("# "), *rows[start][1 : _length(rows[start])]]
        if len(header) == width - 1 and _are_row_names([row[0] for row in below]):
            header.insert(0, "")  # R leaves out the corner above its row names
        width = max(width, len(header))
        header += [""] * (width - len(header))
    return Layout(delimiter, decimal, start + has_header, header, width, max(map(len, rows)))


def _split(text: str, path: FileName) -> tuple[str, list[Cells]]:
    """The delimiter that cuts most rows into the same number of cells, and those rows."""
    lines = list(islice(io.StringIO(text[: 2**24]), SAMPLE_ROWS))
    if len(text) > 2**24 and len(lines) > 2:
        lines.pop()  # it may be cut short
    best: tuple[float, str, list[Cells]] | None = None
    for delimiter in DELIMITERS:
        source = [line.strip() + "\n" for line in lines] if delimiter == " " else lines
        try:
            reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
            rows = [[cell.strip() for cell in row] for row in reader]
        except csv.Error:
            continue
        counts = [len(row) for row in rows if any(row)] or [1]
        share = counts.count(_usual(counts)) / len(counts) if _usual(counts) > 1 else 0
        if share > 0.5:
            return delimiter, rows
        if best is None or share > best[0]:
            best = share, delimiter, rows
    if best is None:
        raise DataError(f"{path} is neither libsvm text nor a table")
    return best[1:]


def _usual(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def _length(row: Cells) -> int:
    """Without the empty cells that spreadsheets leave at the end."""
    return max(position + 1 for position, cell in enumerate(row) if cell)


def _is_number(cell: str) -> bool:
    return any(math.isfinite(as_number(cell, mark)) for mark in ".,")


def _is_title(row: Cells, width: int) -> bool:
    cells = [cell for cell in row if cell]
    short = len(cells) < width - 1 or len(cells) == 1 < width
    return short and not _is_number(cells[0])


def _are_row_names(cells: Cells) -> bool:
    return cells == [str(number + 1) for number in range(len(cells))]


def _is_header(first: Cells, below: list[Cells], hints: Hints, place: str) -> bool:
    """A header has words where the rows below have numbers, or names that we expect."""
    known = hints.columns or Columns()
    if {hints.label, known.label_name} & {cell for cell in first if cell and not _is_number(cell)}:
        return True
    if known.names and set(known.names) <= set(first) and not _counts(list(known.names)):
        return True
    numbers, words, odd_labels = [], [], []
    for k, cell in enumerate(first):
        column = [row[k] for row in below if k < len(row)]
        is_word = cell.lower() not in MISSING and not _is_number(cell)
        if 2 * sum(map(_is_number, column[:20])) >= len(column[:20]):
            numbers += [cell] * _is_number(cell)
            words += [cell] * is_word
        elif is_word and cell not in column and 3 * len(set(column)) <= len(column):
            odd_labels.append(cell)  # unlike the few labels that repeat below it
    if len(words) > len(numbers) or ((words or odd_labels) and _counts(numbers)):
        return True
    if below and (doubt := words or odd_labels or numbers * _counts(numbers)):
        raise DataError(
            f"{place} could be a header or data, for it has {quoted(doubt[0])} beside numbers; "
            "say which with --header or --no-header"
        )
    return False


def _counts(cells: Cells) -> bool:
    """0, 1, 2, … are the names that pandas gives to columns that have none."""
    return len(cells) > 2 and cells == [str(k) for k in range(len(cells))]


def _decimal_mark(rows: list[Cells], delimiter: str, path: FileName) -> str:
    """Semicolons suggest decimal commas, and other delimiters points. The other mark wins only
    if it is as frequent, and some number shows that it does not group thousands.
    """
    usual, other = (",", ".") if delimiter == ";" else (".", ",")
    numbers = [cell for row in rows for cell in row if _is_number(cell)]
    marked = [cell for cell in numbers if other in cell]
    if sum(usual in cell for cell in numbers) > len(marked):
        return usual
    if not all(re.fullmatch(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}", cell) for cell in marked):
        return other
    if marked:
        raise DataError(
            f"{path}: the {other!r} in {quoted(marked[0])} could mark decimals or thousands; "
            f"use --decimal {other} or save the file without thousands separators"
        )
    return "."
