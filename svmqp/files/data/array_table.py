"""Finds the samples and the labels among a file's arrays, and turns the samples to be rows."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.errors import DataError
from svmqp.files.content import FileName, decoded, read_content
from svmqp.files.data.array_files import holds_arrays, is_matlab, parse_arrays
from svmqp.files.data.table import Hints, Table
from svmqp.runtime.arrays import Array, Rows, dense
from svmqp.spelling import tidied

SAMPLE_NAMES = ("x", "data", "images", "features")
LABEL_NAMES = ("y", "label", "labels", "target")


def parse_array_table(content: bytes, path: FileName, hints: Hints) -> Table:
    arrays = parse_arrays(content, path)
    numeric = {name: a for name, a in arrays.items() if a.ndim > 1 and a.dtype.kind in "fiub"}
    tables = {name: a for name, a in numeric.items() if not _is_vector(a)} or numeric
    name = _pick(hints.samples, tables, arrays, SAMPLE_NAMES, hints, path, "--samples")
    if name not in numeric:
        raise DataError(f"{path} has no table or images of real numbers{_listing(arrays)}")
    X = arrays.pop(name)

    source = labels_file(path, hints.labels_file)
    y = None if source else _labels(arrays, X.shape, hints, path)
    if source:
        y = read_labels(source, hints, X.shape)
    X = _as_rows(X, y, is_matlab(content), hints.width, path)
    return Table(X, y, lambda row: f"{source or path}, label {row + 1}")


def labels_file(path: FileName, named: str | None) -> str | None:
    """The file that was named, or else the labels that lie beside an MNIST image file."""
    name = Path(path).name
    if named is None and "images" in name and "idx3" in name:
        twin = Path(path).with_name(name.replace("images", "labels").replace("idx3", "idx1"))
        return str(twin) if twin.exists() else None
    return named


def read_labels(path: FileName, hints: Hints, shape: tuple[int, ...]) -> Array:
    """A file of labels alone: an array, or text with one on each line."""
    content = read_content(path)
    if not holds_arrays(content):
        lines = decoded(content, path, hints.encoding).splitlines()
        return tidied(np.array([line for line in lines if line.strip()], dtype=str))
    arrays = parse_arrays(content, path)
    y = _labels(arrays, shape, hints, path)
    if y is None:
        raise DataError(f"{path} has no vector of labels{_listing(arrays)}")
    return y


def _labels(
    arrays: dict[str, Any], shape: tuple[int, ...], hints: Hints, path: FileName
) -> Array | None:
    vectors = {n: a for n, a in arrays.items() if _is_vector(a) and a.dtype.kind in "fiubUS"}
    fitting = {n: a for n, a in vectors.items() if max(a.shape) in (shape[0], shape[-1])}
    named = {n: a for n, a in vectors.items() if _stem(n) in (*LABEL_NAMES, "array")}
    name = _pick(hints.label, fitting or named, arrays, LABEL_NAMES, hints, path, "--label")
    if name is None:
        return None
    if name not in vectors:
        raise DataError(f"{path}: {name} is not a vector of labels{_listing(arrays)}")
    y = dense(vectors[name]).ravel()
    return np.strings.strip(y.astype(str)) if y.dtype.kind in "US" else y


def _is_vector(array: Any) -> bool:
    return array.ndim > 0 and math.prod(array.shape) == max(array.shape)


def _stem(name: str) -> str:
    return name.lower().replace("train", "").replace("test", "").strip("_.")


def _pick(
    chosen: str | None,
    candidates: dict[str, Any],
    arrays: dict[str, Any],
    usual: tuple[str, ...],
    hints: Hints,
    path: FileName,
    option: str,
) -> str | None:
    if chosen is not None:
        if chosen not in arrays:
            raise DataError(f"{path} has no array {chosen!r}{_listing(arrays)}")
        return chosen
    # Labels follow the samples, if those were chosen by name.
    part = next((p for p in ("train", "test") if p in (hints.samples or "").lower()), hints.part)
    names = [name for name in candidates if part in name.lower()] or list(candidates)
    names = [name for name in names if _stem(name) in usual] or names
    if len(names) > 1:
        raise DataError(f"{path} has several arrays that fit, {names}; choose one with {option}")
    return names[0] if names else None


def _listing(arrays: dict[str, Any]) -> str:
    return "; it holds " + (", ".join(f"{n} {a.shape}" for n, a in arrays.items()) or "nothing")


def _as_rows(X: Rows, y: Array | None, matlab: bool, width: int | None, path: FileName) -> Rows:
    """Samples along the first axis. MATLAB users often keep them along the last."""
    shape = X.shape
    if X.ndim == 4 and 1 in shape[1:]:  # one colour channel
        X = X.squeeze(1 + shape[1:].index(1))
    if X.ndim > 3 or 0 in shape:
        raise DataError(f"{path}: shape {shape} is neither a table nor a stack of grey images")
    axes = (
        [-1, 0]
        if matlab and X.ndim == 3 and not X.shape[0] != X.shape[1] == X.shape[2]
        else [0, -1]
    )
    if y is not None:
        axes = [axis for axis in axes if X.shape[axis] == len(y)]
        if not axes:
            raise DataError(f"{path} has samples of shape {shape}, but there are {len(y):,} labels")
    elif matlab:
        axes = [axis for axis in axes if math.prod(X.shape) // X.shape[axis] == width] or axes
    if sparse.issparse(X):
        X = sparse.csr_array(X.T if axes[0] else X, dtype=np.float64)
        X.sum_duplicates()
    else:
        X = np.ascontiguousarray(np.moveaxis(X, axes[0], 0), X.dtype.newbyteorder("="))

    if X.dtype.kind == "f" and not np.isfinite(X.data if sparse.issparse(X) else X).all():
        entries = sparse.coo_array(X.reshape(X.shape[0], -1).astype(np.float64))
        k = np.isfinite(entries.data).argmin()
        raise DataError(
            f"{path}, row {entries.row[k] + 1}, column {entries.col[k] + 1}: "
            f"{entries.data[k]} is not a finite number"
        )
    return X
