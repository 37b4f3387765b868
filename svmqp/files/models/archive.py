"""The container of our model files: a zip of one JSON document and the arrays that it names.

JSON has no place for some of our values. Each becomes an object with one key, which begins
with "$" and says what it holds.
"""

import io
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from svmqp import __version__
from svmqp.errors import DataError
from svmqp.files.atomic import replacing
from svmqp.files.content import FileName
from svmqp.files.npy import parse_npy, unzip
from svmqp.runtime.arrays import Array

VERSION = 1
DOCUMENT = "model.json"


def write_archive(document: dict[str, Any], path: FileName) -> None:
    arrays: dict[str, Array] = {}
    head = {"format": "svmqp", "version": VERSION, "written_by": __version__}
    text = json.dumps(head | _packed(document, arrays), indent=1, allow_nan=False)
    content = io.BytesIO()  # a zip is written with seeks, which a pipe or a device cannot do
    with zipfile.ZipFile(content, "w") as archive:
        # A bare ZipInfo has no date, so equal models are equal files.
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    with replacing(path) as stream:
        stream.write(content.getbuffer())


def parse_archive(content: bytes, path: FileName) -> dict[str, Any]:
    members = unzip(content, path)
    with checking(path):
        document = json.loads(members.get(DOCUMENT, b"{}"))
        if document.get("format") != "svmqp":
            raise DataError(f"{path} is a zip file, but not a model that svmqp saved")
        if document["version"] > VERSION:
            raise DataError(
                f"{path} has format version {document['version']}, and svmqp {__version__} reads "
                f"up to version {VERSION}; upgrade svmqp"
            )
        return _unpacked(document, members, path)


@contextmanager
def checking(path: FileName) -> Iterator[None]:
    """Whatever does not fit the schema means that the file is damaged."""
    try:
        yield
    except DataError:
        raise
    except KeyError as error:
        raise DataError(f"{path} is not a valid model: it lacks {error}") from error
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise DataError(f"{path} is not a valid model: {error}") from error


def _packed(value: Any, arrays: dict[str, Array]) -> Any:
    def pack(item: Any) -> Any:
        return _packed(item, arrays)

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # it has done its work, and a fitted model needs no seed
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [pack(item) for item in value]
    if isinstance(value, tuple | range):
        return {"$tuple": pack(list(value))}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: pack(item) for key, item in value.items()}
        return {"$dict": [pack(list(pair)) for pair in value.items()]}
    if sparse.issparse(value):
        csr, tag = value.tocsr(), "$csr_matrix" if sparse.isspmatrix(value) else "$csr_array"
        return {tag: pack([csr.data, csr.indices, csr.indptr, csr.shape])}
    if isinstance(value, np.ndarray):
        if value.dtype == object and value.ndim == 1:
            return {"$objects": pack(value.tolist())}
        if not value.dtype.hasobject:
            name = f"{len(arrays)}.npy"
            arrays[name] = np.asarray(value)
            return {"$array": name}
    raise ValueError(f"Cannot save a {type(value).__name__} without pickle: {value!r:.80}")


def _unpacked(value: Any, members: dict[str, bytes], path: FileName) -> Any:
    if isinstance(value, list):
        return [_unpacked(item, members, path) for item in value]
    if not isinstance(value, dict):
        return value
    match {key: _unpacked(item, members, path) for key, item in value.items()}:
        case {"$array": name}:
            return parse_npy(members[name], f"{path}, {name},")
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(items)
        case {"$dict": pairs}:
            return dict(pairs)
        case {"$objects": items}:
            return np.fromiter(items, object, len(items))
        case {"$csr_array": [*parts, shape]} | {"$csr_matrix": [*parts, shape]}:
            kind = sparse.csr_array if "$csr_array" in value else sparse.csr_matrix
            matrix = kind(tuple(parts), shape)
            matrix.check_format()  # SciPy's compiled code trusts the indices
            return matrix
        case plain:
            return plain
