"""Readers for the two file formats. They take any file of their format, of any length."""

import gzip
import math
import zlib
from os import PathLike
from pathlib import Path

import numpy as np

from svmqp.datasets.errors import DataError

GZIP_MAGIC = b"\x1f\x8b"
IDX_BYTES_MAGIC = b"\x00\x00\x08"

SEMEION_SIDE = 16
SEMEION_PIXELS = SEMEION_SIDE**2
SEMEION_COLUMNS = SEMEION_PIXELS + 10


def read_idx(path: str | PathLike[str]) -> np.ndarray:
    """Read an idx file of unsigned bytes, gzipped or not, in the shape that its header gives.

    The header is 0, 0, 8, the number of axes, and one big-endian 32-bit length per axis.
    """
    content = _read_bytes(path)
    if len(content) < 4 or not content.startswith(IDX_BYTES_MAGIC) or content[3] == 0:
        raise DataError(f"{path} is not an idx file of unsigned bytes")
    start = 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4], "big") for at in range(4, start, 4)]
    promised = start + math.prod(shape)
    if len(content) != promised:
        raise DataError(
            f"{path} is damaged: it holds {len(content):,} bytes, "
            f"but its header promises {promised:,}"
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape).copy()


def read_semeion(path: str | PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """Read a file in Semeion's format as (n, 16, 16) images of 0 and 255, and their digits.

    A line holds 256 pixels and then 10 one-hot columns, all 0 or 1, separated by white space.
    """
    lines = _read_bytes(path).decode("utf-8-sig", errors="replace").splitlines()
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


def _read_bytes(path: str | PathLike[str]) -> bytes:
    try:
        content = Path(path).read_bytes()
        # The name is no guide: browsers unpack a download and keep its ".gz".
        return gzip.decompress(content) if content.startswith(GZIP_MAGIC) else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged: {error}") from error
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
