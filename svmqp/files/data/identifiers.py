"""Tells the columns that name or number a table's rows from those that measure something.

As a feature, an identifier drowns the others by its size, or gives away the label of a sorted file.
"""

import re
from typing import Any

import numpy as np

# Names, as lower-case words. The first kind says enough; the second could also be a measurement
# (NO is a gas, and "lipid" ends in "id"), so the values must bear it out.
SURE_NAME = re.compile(r"(.* )?(id|uuid|guid|identifier)|id .*|unnamed \d+|row ?(number|num|no|nr)")
LIKELY_NAME = re.compile(r"(.* )?(no|nr|num|number|key|code)|index|idx|row|serial|.*id|")

COUNTS = "counts the rows"
FEWEST_ROWS = 10  # in fewer, measurements may all differ, or even run 1, 2, 3, by chance
MOSTLY = 0.9  # a patient or a customer may come twice


def why_identifier(name: str | None, column: Any, is_first: bool) -> str | None:
    """The reason to leave a column out, if there is one. `column` is a pandas Series."""
    words = None if name is None else _words(name)
    if words is not None and SURE_NAME.fullmatch(words):
        return "is named like an identifier"
    if name == "" and is_first:
        return "has no name, like the row names of pandas and R"
    if len(column) < FEWEST_ROWS or not could_name_rows(column):
        return None
    if column.dtype.kind in "fiu":
        values = column.to_numpy(float)
        steps = np.diff(np.sort(values) if is_first else values)  # rows may have been shuffled
        if (steps == 1).all() or (steps == -1).all():
            return COUNTS
    if words is not None and LIKELY_NAME.fullmatch(words):
        return "is named like an identifier"
    return None


def is_suspect(column: Any, is_first: bool) -> bool:
    """Whole numbers that seldom repeat, where identifiers stand or in their order."""
    is_placed = is_first or column.is_monotonic_increasing
    is_long = len(column) >= 2 * FEWEST_ROWS
    return is_placed and is_long and column.dtype.kind in "fiu" and could_name_rows(column)


def could_name_rows(column: Any) -> bool:
    """Text or whole numbers that nearly all differ."""
    if column.dtype.kind == "f" and (column != column.round()).any():
        return False
    if column.dtype.kind in "fiu" and column.max() + 1.0 < column.min() + MOSTLY * len(column):
        return False  # too narrow a range, which is quicker to see
    return bool(column.nunique() >= MOSTLY * len(column))


def _words(name: str) -> str:
    """PassengerId and passenger_id both give "passenger id"."""
    return " ".join(
        re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=I[dD]|N[a-z])", " ", name))
    ).lower()
