"""Works out how a CSV file is laid out, from all of its rows, and cuts it into cells."""

import csv
import io
import math
import re
import warnings
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from svmqp.errors import DataError, quoted
from svmqp.files.content import FileName, check_size
from svmqp.files.data.csv_numbers import cell_number, count_numbers, decimal_mark
from svmqp.files.data.table import Columns, Hints
from svmqp.spelling import unquoted

DELIMITERS = "\t;,| "  # of two that fit equally well, the first wins
MISSING = {"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"}

QUOTED_CELL = re.compile(r'"(?<![^\t;,| \n]")([^"]*+(?:""[^"]*+)*+)"')
COMMA = "\x01"  # stands for a comma between quotes, which may yet be a decimal mark
HIDDEN = str.maketrans(",\t;|\n ", COMMA + "____\xa0")

Cells = list[str]


class Layout(NamedTuple):
    delimiter: str
    longest: int  # cells in any row, empty ones included
    width: int
    skipped: int  # rows before the data: titles and the header
    decimal: str = "."
    header: Cells | None = None
    empty: tuple[int, ...] = ()  # rows whose cells are all empty; a blank line has no cells


def find_layout(text: str, path: FileName, hints: Hints) -> Layout:
    # With what is quoted out of the way, a line is a row and a delimiter ends a cell.
    lines = QUOTED_CELL.sub(lambda cell: cell[1].strip().translate(HIDDEN), text).split("\n")
    delimiter = _delimiter(lines)
    lengths = _lengths([line.rstrip(delimiter + " \t") for line in lines], delimiter)
    if not any(lengths):
        return Layout(delimiter, 1, 1, len(lines))
    width = _usual(lengths)

    def cells(number: int) -> Cells:
        return _row(lines[number].replace(COMMA, "_"), delimiter, path)

    filled = [number for number, length in enumerate(lengths) if length]
    start = next((n for n in filled if not _is_title(cells(n), width)), filled[0])
    empty = [n for n, line in enumerate(lines) if not lengths[n] and _has_cells(line, width)]
    below = Layout(delimiter, max(_lengths(lines, delimiter)), width, start + 1, empty=tuple(empty))
    decimal = hints.decimal or decimal_mark(
        _one_on_each_line(lines[start:], delimiter),
        delimiter,
        lambda: read_cells(text, below._replace(skipped=start), path, dtype=str),
        path,
    )
    below = below._replace(decimal=decimal)

    first = _row(text, delimiter, path, start)
    has_header = hints.header
    if has_header is None:
        has_header = _is_header(first, text, below, hints, path)
    if not has_header:  # then a short row with a number in it is data with a gap, not a title
        start = next(n for n in filled if n >= start or any(map(_is_number, cells(n))))
        return below._replace(skipped=start)
    header = [first[0].lstrip("# ") or first[0], *first[1 : lengths[start]]]
    if len(first) == width - 1:
        names = [cells(n)[0] for n in filled if n > start]
        header = [""] * (len(set(names)) == len(names)) + header  # R has no name for its row names
    width = max(width, len(header))
    return below._replace(header=header + [""] * (width - len(header)), width=width)


def read_cells(text: str, layout: Layout, path: FileName, **options: Any) -> Any:
    """A DataFrame of the rows that are not empty. Its index counts all rows of the file, from 0."""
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
                **options,
            )
    except (ValueError, OverflowError) as error:
        raise DataError(f"{path}: {str(error).split('C error: ')[-1].strip()}") from error
    frame.index += layout.skipped
    return frame.dropna(how="all")


def _delimiter(lines: list[str]) -> str:
    """The one that cuts most rows alike. Among equals, the one that leaves most numbers whole."""
    share = dict.fromkeys(DELIMITERS, 0.0)
    for delimiter in DELIMITERS:
        if any(delimiter in line for line in lines):
            counts = [count for count in _lengths(lines, delimiter) if count] or [1]
            usual = _usual(counts)
            share[delimiter] = counts.count(usual) / len(counts) if usual > 1 else 0
    best = max(DELIMITERS[:-1], key=share.__getitem__)  # spaces also come within and around cells
    rivals = [delimiter for delimiter in DELIMITERS if 0 < share[delimiter] >= share[best]]
    if len(rivals) < 2:
        return rivals[0] if rivals else best
    return max(rivals, key=lambda delimiter: count_numbers(_one_on_each_line(lines, delimiter)))


def _lengths(lines: list[str], delimiter: str) -> list[int]:
    if delimiter == " ":
        return [line.count(" ") + 1 if line else 0 for line in map(_single_spaced, lines)]
    return [line.count(delimiter) + 1 if line else 0 for line in lines]


def _single_spaced(line: str) -> str:
    return " ".join(filter(None, line.replace("\t", " ").split(" ")))


def _one_on_each_line(lines: list[str], delimiter: str) -> str:
    return "\n".join(lines).replace(delimiter, "\n").replace(COMMA, ",")


def _row(text: str, delimiter: str, path: FileName, number: int = 0) -> Cells:
    lines = (line[0] for line in re.finditer(r".*\n?", text))
    source = (line.replace("\t", " ").strip() for line in lines) if delimiter == " " else lines
    rows = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    try:
        return [unquoted(cell) for cell in next(islice(rows, number, None), [])] or [""]
    except csv.Error as error:
        raise DataError(f"{path} is neither libsvm text nor a table: {error}") from error


def _usual(counts: list[int]) -> int:
    return max(Counter(filter(None, counts)).items(), key=lambda item: item[::-1])[0]


def _has_cells(line: str, width: int) -> bool:
    return width == 1 or bool(line.strip(" "))


def _is_number(cell: Any) -> bool:
    return any(math.isfinite(cell_number(cell, mark)) for mark in ".,")


def _is_title(row: Cells, width: int) -> bool:
    cells = [cell for cell in row if cell]
    short = len(cells) < width - 1 or len(cells) == 1 < width
    return short and not any(map(_is_number, cells[:1]))


def _is_header(first: Cells, text: str, below: Layout, hints: Hints, path: FileName) -> bool:
    """A header has words where the rows below have numbers, or names that we expect."""
    known = hints.columns or Columns()
    if {hints.label, known.label_name} & {cell for cell in first if cell and not _is_number(cell)}:
        return True
    if known.names and set(known.names) <= set(first) and not _counts(list(known.names)):
        return True
    is_word = [cell.lower() not in MISSING and not _is_number(cell) for cell in first]
    numbers = [cell for cell in first if _is_number(cell)]
    if sum(is_word) > 1 and not numbers:
        return True
    if not any(is_word) and not _counts(numbers):
        return False

    frame, words, odd_labels = read_cells(text, below, path), [], []
    for k, cell in enumerate(first):
        if is_word[k]:
            counts = frame[k].value_counts()
            if 2 * counts[[_is_number(value) for value in counts.index]].sum() >= counts.sum():
                words.append(cell)
            elif cell.lower() not in {unquoted(str(value)).lower() for value in counts.index}:
                odd_labels += [cell] * (3 * len(counts) <= len(frame))  # unlike the few below it
    if len(words) > len(numbers) or ((words or odd_labels) and _counts(numbers)):
        return True
    if len(frame) and (doubt := words or odd_labels or numbers * _counts(numbers)):
        raise DataError(
            f"{path}, row {below.skipped} could be a header or data, for it has "
            f"{quoted(doubt[0])} beside numbers; say which with --header or --no-header"
        )
    return False


def _counts(cells: Cells) -> bool:
    """0, 1, 2, … are the names that pandas gives to columns that have none."""
    return len(cells) > 2 and cells == [str(k) for k in range(len(cells))]
