"""What every reader returns, and what it may be told about the file."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmqp.errors import DataError, quoted
from svmqp.runtime.arrays import Array, Rows
from svmqp.spelling import as_number

UTF_8 = "utf-8-sig"  # with or without a byte-order mark


@dataclass(frozen=True)
class Columns:
    """How the columns of a training table were used. Positions count from 0."""

    names: tuple[str, ...] | None = None  # of the features
    label_name: str | None = None
    label: int | None = None
    ignored: tuple[int, ...] = ()
    first_index: int = 1  # in libsvm text, the index of column 0


@dataclass(frozen=True)
class Hints:
    """What the user said about a file, and what a model expects of it."""

    label: str | None = None  # a column, or an array in the file
    labels_file: str | None = None
    samples: str | None = None  # an array in the file
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # columns that are features, though they look like identifiers
    header: bool | None = None
    decimal: str | None = None
    encoding: str = UTF_8
    part: str = "train"  # or "test": which arrays to take from a file that has both
    needs_labels: bool = True
    columns: Columns | None = None  # of the model's training table
    width: int | None = None  # the model's number of features
    images: bool = False  # then a row of features is a square of pixels


@dataclass(frozen=True)
class Table:
    X: Rows  # rows of features, or images: a stack or a list
    y: Array | None  # numbers, or text as it was written
    place: Callable[[int], str]  # where a row's label is, for messages
    is_libsvm: bool = False  # then features may be missing at the end
    columns: Columns | None = None  # of a text file
    decimal: str = "."  # in y
    files: tuple[str, ...] = ()  # of pictures
    notes: tuple[str, ...] = ()  # what was assumed, for the user to check
    gaps: tuple[int, ...] = ()  # for each empty row of a table, how many rows of X come before it

    @property
    def rows(self) -> int:
        return len(self.files) or self.X.shape[0]

    @property
    def first_index(self) -> int:
        return (self.columns or Columns()).first_index

    def targets(self) -> Array:
        """y as numbers."""
        assert self.y is not None
        numbers = self._numbers()
        if not np.isfinite(numbers).all():
            row = int(np.isfinite(numbers).argmin())
            raise DataError(f"{self.place(row)}: {quoted(str(self.y[row]))} is not a finite number")
        return numbers

    def labels(self) -> Array:
        """y as classes: integers if all are numbers, else text. A code such as 007 is text."""
        assert self.y is not None
        if self.y.dtype.kind == "U":
            padded = any(re.match(r"0[0-9]", word) for word in np.unique(self.y))
            if padded or not np.isfinite(self._numbers()).all():
                return self.y
        numbers = self.targets()
        whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)
        if not whole.all():
            row = int(whole.argmin())
            raise DataError(
                f"{self.place(row)}: the label {self.y[row]} is not a whole number of up to 15 "
                "digits; for regression use -s 3"
            )
        return numbers.astype(np.int64)

    def _numbers(self) -> Array:
        assert self.y is not None
        return _parsed(self.y, self.decimal) if self.y.dtype.kind == "U" else self.y.astype(float)


def no_rows() -> Table:
    return Table(np.empty((0, 0)), np.empty(0), str)


def _parsed(words: Array, decimal: str) -> Array:
    distinct, position = np.unique(words, return_inverse=True)
    return np.array([as_number(word, decimal) for word in distinct.tolist()], float)[position]
