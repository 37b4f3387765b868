"""Tells the kind of a data file from its content, and reads it."""

import re
from dataclasses import replace
from pathlib import Path

from svmqp.files.content import FileName, read_content
from svmqp.files.data.array_files import holds_arrays
from svmqp.files.data.array_table import parse_array_table, read_labels
from svmqp.files.data.libsvm_text import parse_lines
from svmqp.files.data.table import Columns, Hints, Table
from svmqp.files.errors import DataError

PICTURE_SUFFIXES = (
    ".bmp",
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".heic",
)


def read_table(path: FileName, hints: Hints) -> Table:
    if Path(path).is_dir() or Path(path).suffix.lower() in PICTURE_SUFFIXES:
        from svmqp.files.data.pictures import read_pictures

        table = read_pictures(path)
    else:
        content = read_content(path)
        if holds_arrays(content):
            table = parse_array_table(content, path, hints)
        elif _is_libsvm_text(content, path):
            table = _parse_libsvm(content, path, hints)
        else:
            table = _parse_csv(content, path, hints)
    if table.y is None and hints.needs_labels:
        remedy = (
            "put each picture in its class's folder"
            if table.files
            else "name their file with --labels"
        )
        raise DataError(f"{path} has no labels; " + "; ".join([*table.notes, remedy]))
    return table


def read_libsvm(path: FileName) -> Table:
    content = read_content(path)
    if not _is_libsvm_text(content, path):
        raise DataError(f"{path} is not libsvm text; svmqp tune scales other files by itself")
    return _parse_libsvm(content, path, Hints())


def _parse_libsvm(content: bytes, path: FileName, hints: Hints) -> Table:
    if hints.label or hints.labels_file or hints.ignore:
        raise DataError(
            f"{path} is libsvm text, to which --label, --labels and --ignore do not apply"
        )
    if content.startswith(b"svm_type"):
        raise DataError(f"{path} is a model, not data; check the order of the arguments")
    leads, X, first_index, lines = parse_lines(content, path)
    if not len(leads):
        raise DataError(f"{path} has no rows of data")
    columns = Columns(first_index=first_index)
    return Table(X, leads[:, 0], lambda row: f"{path}, line {lines[row]}", True, columns)


def _parse_csv(content: bytes, path: FileName, hints: Hints) -> Table:
    from svmqp.files.data.csv_table import parse_csv  # pandas is slow to import

    table = parse_csv(content, path, hints)
    if hints.labels_file is None:
        return table
    y = read_labels(hints.labels_file, hints, table.X.shape)
    if len(y) != len(table.X):
        raise DataError(f"{path} has {len(table.X):,} rows, but there are {len(y):,} labels")
    return replace(table, y=y, place=lambda row: f"{hints.labels_file}, label {row + 1}")


def _is_libsvm_text(content: bytes, path: FileName) -> bool:
    """It has index:value pairs, or nothing but labels."""
    head = re.sub(rb"#[^\r\n]*", b"", content[: 2**16]).removeprefix(b"\xef\xbb\xbf")
    if re.search(rb"(?:^|[\r\n])[ \t]*[-+.0-9eE]+[ \t]+[0-9]+:[-+.0-9eE]+(?:\s|$)", head):
        return True
    if {".csv", ".tsv"} & {suffix.lower() for suffix in Path(path).suffixes}:
        return False
    if re.search(rb"\s[0-9]+:", head):
        return b"," not in head and b";" not in head
    return head.startswith(b"svm_type") or not re.search(rb"[,;|]|\S[ \t]+\S", head)
