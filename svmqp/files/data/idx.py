"""The idx format of MNIST."""

import math

import numpy as np

from svmqp.errors import DataError
from svmqp.files.content import FileName, read_content

IDX_BYTES_MAGIC = b"\x00\x00\x08"


def read_idx(path: FileName) -> np.ndarray:
    """Read an idx file of unsigned bytes, packed or not, in the shape that its header gives.

    The header is 0, 0, 8, the number of axes, and one big-endian 32-bit length per axis.

    Parameters
    ----------
    path : path
        The file, such as one of MNIST's or Fashion-MNIST's.

    Returns
    -------
    ndarray
        Its bytes.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from svmqp.datasets import read_idx
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "labels.idx")
    ...     _ = file.write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 2, 4, 6]))
    ...     read_idx(file).tolist()
    [4, 6]
    """
    return parse_idx(read_content(path), path)


def parse_idx(content: bytes, path: FileName) -> np.ndarray:
    if len(content) < 4 or not content.startswith(IDX_BYTES_MAGIC) or not 0 < content[3] <= 32:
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
