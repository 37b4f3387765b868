"""The named arrays in a NumPy, MATLAB or idx file."""

import io
import math
import re
from typing import Any

import numpy as np
from numpy.lib.format import MAGIC_PREFIX as NPY_MAGIC
from scipy import sparse

from svmqp.errors import DataError
from svmqp.files.content import FileName, check_size
from svmqp.files.data.idx import IDX_BYTES_MAGIC, parse_idx
from svmqp.files.npy import ZIP_MAGIC, parse_npy, unzip

# A MAT file begins with 124 bytes of any text, then its version and its byte order. Version 4
# begins with its first array: type, rows, columns, whether complex, length of the name, name.
MATLAB_5, MATLAB_HDF5 = (b"\0\1IM", b"\1\0MI"), (b"\0\2IM", b"\2\0MI")
MATLAB_4 = re.compile(rb"[\0-\x34]\0{3}.{8}[\0\1]\0{3}[\2-\x40]\0{3}[A-Za-z]", re.DOTALL)


def holds_arrays(content: bytes) -> bool:
    return content.startswith((ZIP_MAGIC, NPY_MAGIC, IDX_BYTES_MAGIC)) or is_matlab(content)


def is_matlab(content: bytes) -> bool:
    return (
        content[124:128] in MATLAB_5 + MATLAB_HDF5
        or bool(MATLAB_4.match(content))
        or bool(re.match(rb"MATLAB [0-9.]+ MAT-file", content))  # it may be cut short
    )


def parse_arrays(content: bytes, path: FileName) -> dict[str, Any]:
    if content.startswith(ZIP_MAGIC):
        return _npz(content, path)
    if content.startswith(NPY_MAGIC):
        return {"array": parse_npy(content, path)}
    if content.startswith(IDX_BYTES_MAGIC):
        return {"array": parse_idx(content, path)}
    return _mat(content, path)


def _npz(content: bytes, path: FileName) -> dict[str, Any]:
    members = unzip(content, path)
    if not all(name.endswith(".npy") for name in members):
        raise DataError(f"{path} is a zip file, but neither .npz nor a workbook; unpack it")
    arrays = {name[:-4]: parse_npy(data, f"{path}, {name}") for name, data in members.items()}
    if {"format", "shape", "data"} <= arrays.keys():  # what scipy.sparse.save_npz writes
        try:
            X = sparse.load_npz(io.BytesIO(content))
            if hasattr(X, "check_format"):
                X.check_format()
        except (ValueError, KeyError, TypeError, NotImplementedError) as error:
            raise DataError(f"{path} is not a valid sparse matrix: {error}") from error
        return {"array": X}
    return arrays


def _mat(content: bytes, path: FileName) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    if content[124:128] in MATLAB_HDF5 or content.startswith(b"MATLAB 7.3"):
        raise DataError(f"{path} is in MATLAB's HDF5 format; write it again with save(..., '-v7')")
    try:
        for name, shape, kind in whosmat(io.BytesIO(content)):
            size = sum(shape) if kind == "sparse" else math.prod(shape)
            check_size(size * (1 if kind.endswith("int8") else 8), f"{path}, {name}")
        variables = loadmat(io.BytesIO(content))
    except DataError:
        raise
    except Exception as error:  # SciPy raises a dozen kinds for a damaged file
        raise DataError(f"{path} is truncated or damaged: {error}") from error
    arrays: dict[str, Any] = {}
    for name, value in variables.items():
        if name.startswith("__"):
            continue
        if value.dtype.names and value.size == 1:  # a struct
            arrays |= {f"{name}.{field}": value[field].item() for field in value.dtype.names}
        else:
            arrays[name] = value
    return {name: _plain(value) for name, value in arrays.items()}


def _plain(value: Any) -> Any:
    """A cell array of words becomes an array of text."""
    if value.dtype == object and all(np.shape(cell) == (1,) for cell in value.flat):
        return np.array([cell[0] for cell in value.flat])
    return value
