"""NumPy's arrays and zip files of them, read without pickle and without trusting their sizes."""

import io
import math
import zipfile

import numpy as np
from numpy.lib import format as npy

from svmqp.errors import DataError
from svmqp.files.content import FileName, check_size
from svmqp.runtime.arrays import Array

ZIP_MAGIC = b"PK\x03\x04"


def unzip(content: bytes, path: FileName) -> dict[str, bytes]:
    """The members of a zip file by name. Their checksums are verified."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), path)
            return {name: archive.read(name) for name in archive.namelist()}
    except DataError:
        raise
    except Exception as error:  # zipfile and its codecs raise a dozen kinds
        raise DataError(f"{path} is truncated or damaged: {error}") from error


def parse_npy(content: bytes, source: FileName) -> Array:
    stream = io.BytesIO(content)
    try:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    except Exception as error:
        raise DataError(f"{source} is not a NumPy array: {error}") from error
    if dtype.hasobject:
        raise DataError(
            f"{source} holds pickled Python objects, which are not safe to load; "
            "save it as numbers, or with .astype(str)"
        )
    promised = stream.tell() + math.prod(shape) * dtype.itemsize
    if len(content) != promised or not dtype.itemsize or min(shape, default=0) < 0:
        raise DataError(
            f"{source} is damaged: it holds {len(content):,} bytes, "
            f"but its header promises {promised:,}"
        )
    return np.load(io.BytesIO(content), allow_pickle=False)
