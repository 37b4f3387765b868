"""The reader for Semeion's file format. It takes any such file, of any length."""

from os import PathLike

import numpy as np

from svmqp.errors import DataError
from svmqp.files.content import read_content

SEMEION_SIDE = 16
SEMEION_PIXELS = SEMEION_SIDE**2
SEMEION_COLUMNS = SEMEION_PIXELS + 10


def read_semeion(path: str | PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """Read a file in Semeion's format.

    A line holds 256 pixels and then a column for each digit, separated by white space.
    All are 0 or 1, and the right digit's column has the 1.

    Parameters
    ----------
    path : path
        The file, which may have any number of lines.

    Returns
    -------
    images : ndarray of shape (n, 16, 16)
        0 for paper, and 255 for ink.
    labels : ndarray of shape (n,)
        The digits.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from svmqp.datasets import read_semeion
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "one.data")
    ...     _ = file.write_text("1 " * 256 + "0 0 0 0 0 0 0 1 0 0")
    ...     images, labels = read_semeion(file)
    >>> images.shape, labels.tolist()
    ((1, 16, 16), [7])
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
