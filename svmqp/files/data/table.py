"""What every reader returns, and what it may be told about the file."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from svmqp.errors import DataError, quoted
from svmqp.files.data.csv_numbers import cell_number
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
    medians: tuple[float, ...] | None = None  # for later gaps, if the table needed no encoder
    categories: tuple[tuple[str, ...] | None, ...] = ()  # of each feature, if it needed one


@dataclass(frozen=True)
class Hints:
    """What the user said about a file, and what a model expects of it."""

    label: str | None = None  # a column, or an array in the file
    labels_file: str | None = None
    samples: str | None = None  # an array in the file
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # columns that are features, though they look like identifiers
    categorical: tuple[str, ...] = ()  # columns of categories, whatever they look like
    missing: tuple[str, ...] = ()  # further spellings of a gap
    carry: tuple[str, ...] = ()  # columns that go with the predictions
    sheet: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str = UTF_8
    part: str = "train"  # or "test": which arrays to take from a file that has both
    needs_labels: bool = True
    columns: Columns | None = None  # of the model's training table
    width: int | None = None  # the model's number of features
    images: bool = False  # then a row of features is a square of pixels
    numbers_only: bool = False  # then text or a gap among the features is an error


@dataclass(frozen=True)
class Table:
    X: Rows  # rows of features; a DataFrame if they have text or gaps; or a stack or list of images
    y: Array | None  # numbers, or text as it was written
    place: Callable[[int], str]  # where a row's label is, for messages
    is_libsvm: bool = False  # then features may be missing at the end
    columns: Columns | None = None  # of a text file
    decimal: str = "."  # in y
    files: tuple[str, ...] = ()  # of pictures
    notes: tuple[str, ...] = ()  # what was assumed, for the user to check
    gaps: tuple[int, ...] = ()  # for each empty row of a table, how many rows of X come before it
    labelled: Array | slice = field(default_factory=lambda: slice(None))  # the rows that y is of
    carried: tuple[tuple[str, list[str]], ...] = ()  # the name and the cells of each such column

    @property
    def is_raw(self) -> bool:
        """Whether X has to be encoded."""
        return hasattr(self.X, "iloc")

    @property
    def rows(self) -> int:
        return len(self.files) or self.X.shape[0]

    @property
    def feature_names(self) -> Array | None:
        return np.array(self.columns.names, object) if self.columns and self.columns.names else None

    @property
    def first_index(self) -> int:
        return (self.columns or Columns()).first_index

    def targets(self) -> Array:
        """y as numbers."""
        assert self.y is not None
        numbers = self._numbers(cell_number)
        if not np.isfinite(numbers).all():
            row = int(np.isfinite(numbers).argmin())
            raise DataError(f"{self.place(row)}: {quoted(str(self.y[row]))} is not a finite number")
        return numbers

    def labels(self) -> Array:
        """y as classes: integers if all are numbers, else text. A code such as 007 is text."""
        assert self.y is not None
        if self.y.dtype.kind == "U":
            padded = any(re.match(r"0[0-9]", word) for word in np.unique(self.y))
            if padded or not np.isfinite(self._numbers(as_number)).all():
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

    def _numbers(self, parse: Callable[[str, str], float]) -> Array:
        assert self.y is not None
        if self.y.dtype.kind != "U":
            return self.y.astype(float)
        words, position = np.unique(self.y, return_inverse=True)
        return np.array([parse(word, self.decimal) for word in words.tolist()], float)[position]
