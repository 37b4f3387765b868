"""The reader for Semeion's file format. It takes any such file, of any length."""

from os import PathLike

import numpy as np

from svmqp.errors import DataError
from svmqp.files.content import read_content

SEMEION_SIDE = 16
SEMEION_PIXELS = SEMEION_SIDE**2
SEMEION_COLUMNS = SEMEION_PIXELS + 10


def read_semeion(path: str | PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """Read a file in Semeion's format as (n, 16, 16) images of 0 and 255, and their digits.

    A line holds 256 pixels and then 10 one-hot columns, all 0 or 1, separated by white space.
    """
    lines = read_content(path).decode("utf-8-sig", errors="replace").splitlines()
    rows = []
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                rows.append(_semeion_row(line))
            except ValueError as error:
                raise DataError(f"{path}, line {number}: {error}") from None
    if not rows:
        raise DataError(f"{path} is empty")
    table = np.array(rows, dtype=np.uint8)
    images = 255 * table[:, :SEMEION_PIXELS].reshape(-1, SEMEION_SIDE, SEMEION_SIDE)
    return images, table[:, SEMEION_PIXELS:].argmax(axis=1)


def _semeion_row(line: str) -> list[float]:
    words = line.split()
    if len(words) != SEMEION_COLUMNS:
        raise ValueError(
            f"expected {SEMEION_COLUMNS} numbers separated by spaces, in UTF-8; found {len(words)}"
        )
    row = [float(word) for word in words]
    for column, value in enumerate(row):
        if value not in (0, 1):
            raise ValueError(f"column {column + 1} is {words[column]}, but must be 0 or 1")
    if sum(row[SEMEION_PIXELS:]) != 1:
        raise ValueError("exactly one of the last 10 columns must be 1")
    return row
