"""Works out how a CSV file is laid out, from all of its rows, and cuts it into cells."""

import csv
import io
import math
import re
import warnings
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from svmqp.errors import DataError, quoted
from svmqp.files.content import FileName, check_size
from svmqp.files.data.csv_numbers import cell_number, count_numbers, decimal_mark
from svmqp.files.data.sheet import Sheet
from svmqp.files.data.table import Columns, Hints
from svmqp.preprocessing.encoding import FEW_LEVELS
from svmqp.runtime.arrays import Array
from svmqp.spelling import GAPS, is_gap, unquoted

DELIMITERS = "\t;,| "  # of two that fit equally well, the first wins

QUOTED_CELL = re.compile(r'"(?<![^\t;,| \n]")([^"]*+(?:""[^"]*+)*+)"')
COMMA = "\x01"  # stands for a comma between quotes, which may yet be a decimal mark
HIDDEN = str.maketrans(",\t;|\n ", COMMA + "____\xa0")

# Known to pandas, these leave a column of numbers to its compiled parser.
USUAL_GAPS = sorted({"NaN", *GAPS, *map(str.upper, GAPS), *map(str.title, GAPS)})

# Before 3.1, pandas rounds the last digit of a number correctly only when asked to.
_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
EXACT = {"float_precision": "round_trip"} if _VERSION < (3, 1) else {}

PIECE_BYTES = 2**18  # that stay in the processor's cache

Cells = list[str]


class Lines:
    """The text with what is quoted out of the way, so that a line is a row and a delimiter ends a
    cell. There may be millions, so their cells are counted in the bytes."""

    def __init__(self, text: str) -> None:
        if '"' in text:
            text = QUOTED_CELL.sub(lambda cell: cell[1].strip().translate(HIDDEN), text)
        self.content = text.encode() + b"\n" * (not text.endswith("\n"))
        self.bytes = np.frombuffer(self.content, np.uint8)
        self.ends = np.flatnonzero(self.bytes == ord("\n"))
        self.starts = np.append(0, self.ends[:-1] + 1)
        self.lengths = cache(self._lengths)

    def __getitem__(self, number: int | np.integer) -> str:
        return self.content[self.starts[number] : self.ends[number]].decode()

    def _lengths(self, delimiter: str) -> Array:
        """The cells of each line, empty ones included. A blank line has none."""
        if delimiter == " ":
            is_word = self.bytes > ord(" ")
            is_word[self.bytes == ord(COMMA)] = True
            word_ends = np.flatnonzero(is_word[:-1] > is_word[1:])
            return np.diff(word_ends.searchsorted(self.ends), prepend=0)
        others = bytes(set(range(256)) - {ord(delimiter), ord("\n")})
        bare = np.frombuffer(self.content.translate(None, others), np.uint8)
        return np.diff(np.flatnonzero(bare == ord("\n")), prepend=-1) * (self.ends > self.starts)

    def filled_lengths(self, delimiter: str) -> Array:
        """The same, up to the last cell that has anything in it."""
        lengths, blanks = self.lengths(delimiter).copy(), delimiter + " \t"
        if delimiter != " ":
            for number in np.flatnonzero(np.isin(self.bytes[self.ends - 1], list(blanks.encode()))):
                line = self[number].rstrip(blanks)
                lengths[number] = line.count(delimiter) + 1 if line else 0
        return lengths

    def one_cell_on_each(self, delimiter: str, first: int = 0) -> str:
        table = bytes.maketrans(f"{delimiter}{COMMA}".encode(), b"\n,")
        return self.content[self.starts[first] :].translate(table).decode()

    def has_codes(self) -> bool:
        """Whether any number begins with a needless zero."""
        for start in range(0, len(self.bytes), PIECE_BYTES):
            piece = self.bytes[start : start + PIECE_BYTES + 2]
            is_digit = piece - ord("0") <= 9  # smaller bytes wrap around
            begins = ~is_digit[:-2] & (piece[:-2] != ord("."))
            if (begins & (piece[1:-1] == ord("0")) & is_digit[2:]).any():
                return True
        return self.content.startswith(b"0")


def parse_csv(text: str, path: FileName, hints: Hints, delimiter: str = "") -> Sheet:
    lines = Lines(text)
    delimiter = delimiter or _delimiter(lines)
    lengths, all_cells = lines.filled_lengths(delimiter), lines.lengths(delimiter)
    if not lengths.any():
        return Sheet(pd.DataFrame(), None, path, pd.Series)
    width, filled = _usual(lengths), np.flatnonzero(lengths)

    def cells(number: int | np.integer) -> Cells:
        return _row(lines[number].replace(COMMA, "_"), delimiter, path)

    def read(skipped: int, **options: Any) -> Any:
        return _read_cells(text, path, delimiter, lengths, all_cells.max(), skipped, **options)

    start = int(next((n for n in filled if not _is_title(cells(n), width)), filled[0]))
    decimal = hints.decimal or decimal_mark(
        lines.one_cell_on_each(delimiter, start),
        delimiter,
        lambda: read(start, dtype=str),
        path,
    )
    rows_from = cache(lambda skipped: read(skipped, decimal=decimal, na_values=USUAL_GAPS, **EXACT))
    first, header = _row(text, delimiter, path, start), None
    has_header = hints.header
    if has_header is None:
        has_header = _is_header(
            first, lambda: rows_from(start + 1), hints, f"{path}, row {start + 1}"
        )
    if has_header:
        header = [first[0].lstrip("# ") or first[0], *first[1 : lengths[start]]]
        if len(first) == width - 1:  # R has no name for its row names
            names = rows_from(start + 1)[0]
            header = [""] * names.is_unique + header
        width, start = max(width, len(header)), start + 1
        header += [""] * (width - len(header))
    else:  # a short row with a number in it is data with a gap, not a title
        start = int(next(n for n in filled if n >= start or any(map(_is_number, cells(n)))))
        width = max(
            width, min(_usual(all_cells), lengths[start:].max())
        )  # its last may be mostly gaps

    frame = rows_from(start)
    blank = np.flatnonzero((lengths == 0) & ((all_cells > 1) | (width == 1)))
    sheet = Sheet(
        frame.iloc[:, :width],
        header,
        path,
        as_text=lambda k: read(start, decimal=decimal, dtype={k: str})[k],
        has_codes=lines.has_codes,
        lengths=all_cells[frame.index],
        decimal=decimal,
        empty=tuple(blank[blank >= start].tolist()),
    )
    _check_surplus(sheet, frame)
    return sheet


def _read_cells(
    text: str,
    path: FileName,
    delimiter: str,
    lengths: Array,
    longest: int,
    skipped: int,
    **options: Any,
) -> Any:
    """A DataFrame of the rows that are not empty. Its index counts all rows of the file, from 0."""
    count = int(longest) + 1  # pandas drops surplus cells in silence unless a column takes them
    check_size(8 * count * len(lengths), path)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if delimiter == " " else delimiter,
                header=None,
                names=range(count),
                index_col=False,
                skiprows=skipped,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                **{"na_values": [""]} | options,
            )
    except (ValueError, OverflowError) as error:
        raise DataError(f"{path}: {str(error).split('C error: ')[-1].strip()}") from error
    if len(frame) != max(0, len(lengths) - skipped):
        raise DataError(f'{path}: a quotation mark (") opens a cell, and none closes it')
    frame.index += skipped
    return frame if lengths[skipped:].all() else frame[lengths[skipped:] > 0]


def _check_surplus(sheet: Sheet, frame: Any) -> None:
    """A row with more cells than the others may have them in the wrong columns."""
    beyond = frame.iloc[:, sheet.width :].notna().to_numpy()
    if beyond.any():
        row, column = np.argwhere(beyond)[0]
        raise DataError(
            f"{sheet.place(row, sheet.width + column)}: other rows have {sheet.width} cells"
        )


def _delimiter(lines: Lines) -> str:
    """The one that cuts most rows alike. Among equals, the one that leaves most numbers whole."""
    share = dict.fromkeys(DELIMITERS, 0.0)
    for delimiter in DELIMITERS:
        if delimiter.encode() in lines.content and (counts := lines.lengths(delimiter)).any():
            usual = _usual(counts)
            share[delimiter] = np.sum(counts == usual) / np.count_nonzero(counts) * (usual > 1)
    best = max(DELIMITERS[:-1], key=share.__getitem__)  # spaces also come within and around cells
    rivals = [delimiter for delimiter in DELIMITERS if 0 < share[delimiter] >= share[best]]
    if rivals == [best, " "] and lines.content.count(f"{best} ".encode()) >= len(lines.ends):
        return best
    if len(rivals) < 2:
        return rivals[0] if rivals else best
    return max(rivals, key=lambda delimiter: count_numbers(lines.one_cell_on_each(delimiter)))


def _row(text: str, delimiter: str, path: FileName, number: int = 0) -> Cells:
    lines = (line[0] for line in re.finditer(r".*\n?", text))
    source = (line.replace("\t", " ").strip() for line in lines) if delimiter == " " else lines
    rows = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    try:
        return [unquoted(cell) for cell in next(islice(rows, number, None), [])] or [""]
    except csv.Error as error:
        raise DataError(f"{path} is neither libsvm text nor a table: {error}") from error


def _usual(counts: Array) -> int:
    """The commonest but 0, and the largest of those."""
    times = np.bincount(counts)[1:]
    return len(times) - int(times[::-1].argmax())


def _is_number(cell: Any) -> bool:
    return any(math.isfinite(cell_number(cell, mark)) for mark in ".,")


def _is_title(row: Cells, width: int) -> bool:
    cells = [cell for cell in row if cell]
    short = len(cells) < width - 1 or len(cells) == 1 < width
    return short and not any(map(_is_number, cells[:1]))


def _is_header(first: Cells, rows_below: Callable[[], Any], hints: Hints, place: str) -> bool:
    """A header has names that we expect, or words unlike the cells below them."""
    known = hints.columns or Columns()
    words = {
        k: cell
        for k, cell in enumerate(first)
        if not (is_gap(cell) or _is_number(cell) or cell.lower().lstrip("+-") == "inf")
    }
    if {hints.label, known.label_name} & set(words.values()):
        return True
    if known.names and set(known.names) <= set(first) and not _counts(list(known.names)):
        return True
    categories = [{word.lower() for word in some} for some in known.categories if some]
    lower = {word.lower() for word in words.values()}
    if 0 < len(categories) <= 2 * sum(bool(lower & some) for some in categories):
        return False
    numbers = [cell for cell in first if _is_number(cell)]
    if not words and not _counts(numbers):
        return False

    frame, above_numbers, recurring, odd = rows_below(), [], [], []
    for k, word in words.items():
        if frame[k].dtype.kind in "fiub":
            above_numbers += [word] * (frame.empty or bool(frame[k].count()))
            continue
        counts = frame[k].value_counts()
        recurs = word.lower() in {unquoted(str(cell)).lower() for cell in counts.index}
        are_numbers = 2 * counts[[_is_number(cell) for cell in counts.index]].sum() >= counts.sum()
        if recurs and (len(counts) <= FEW_LEVELS or not are_numbers):
            recurring.append(word)
        elif are_numbers:
            above_numbers.append(word)
        elif 3 * len(counts) <= len(frame):  # unlike the few categories below it
            odd.append(word)
    if len(words) > 1 and not numbers:
        return 2 * len(recurring) <= len(words) or bool(above_numbers)
    if len(above_numbers) > len(numbers) or ((above_numbers or odd) and _counts(numbers)):
        return True
    doubt = above_numbers or odd * (not recurring) or numbers * _counts(numbers)
    if len(frame) and doubt:
        raise DataError(
            f"{place} could be a header or data, for it has {quoted(doubt[0])} beside numbers; "
            "say which with --header or --no-header"
        )
    return False


def _counts(cells: Cells) -> bool:
    """0, 1, 2, … are the names that pandas gives to columns that have none."""
    return len(cells) > 2 and cells == [str(k) for k in range(len(cells))]
