"""The cells of a table, whatever file they came from."""

from collections.abc import Callable
from typing import Any, NamedTuple

from svmqp.errors import quoted
from svmqp.files.content import FileName
from svmqp.runtime.arrays import Array


class Sheet(NamedTuple):
    cells: Any  # a DataFrame. Its columns count from 0, and so does its index, of the file's rows
    header: list[str] | None
    path: FileName
    as_text: Callable[[int], Any]  # a column as it was written: 007, NA and TRUE stay as they are
    has_codes: Callable[[], bool] = bool  # whether any number may have been written like 007
    lengths: Array | None = None  # the cells in each row, if the format lets rows differ
    decimal: str = "."
    nominal: frozenset[int] = frozenset()  # columns that the file declares to hold categories
    empty: tuple[int, ...] = ()  # the rows that have cells, but nothing in them
    row_name: str = "row"
    notes: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return self.cells.shape[1]

    def title(self, position: int) -> str:
        named = self.header and position < len(self.header) and self.header[position]
        return f"column {position + 1}" + (f" ({quoted(named)})" if named else "")

    def place(self, row: int, column: int | None = None) -> str:
        """Where the user finds that row of `cells`."""
        line = f"{self.path}, {self.row_name} {self.cells.index[row] + 1}"
        return line if column is None else f"{line}, {self.title(column)}"
