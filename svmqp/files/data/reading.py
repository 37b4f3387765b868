"""Tells the kind of a data file from its content, and reads it."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from svmqp.errors import DataError
from svmqp.files.content import FileName, decoded, read_content, read_stream, unpacked
from svmqp.files.data.array_files import holds_arrays
from svmqp.files.data.array_table import parse_array_table, read_labels
from svmqp.files.data.libsvm_text import parse_lines
from svmqp.files.data.table import UTF_8, Columns, Hints, Table
from svmqp.files.kinds import ARFF, NOT_DATA, SHEETS, is_libsvm_text
from svmqp.picture_paths import PICTURE_SUFFIXES, picture_files

STANDARD_INPUT = "standard input"


def read_table(path: FileName, hints: Hints) -> Table:
    if path != "-" and (Path(path).is_dir() or Path(path).suffix.lower() in PICTURE_SUFFIXES):
        table = _read_pictures(path)
    else:
        content, path = _data(path)
        if kind := next((kind for kind, start in SHEETS.items() if start.match(content)), None):
            table = _parse_sheet(kind, content, path, hints)
        elif holds_arrays(content):
            table = parse_array_table(content, path, hints)
        elif ARFF.match(content := _as_utf_8(content, path, hints.encoding)):
            table = _parse_sheet("ARFF", content, path, hints)
        elif is_libsvm_text(content, path):
            table = _parse_libsvm(content, path, hints)
        else:
            table = _parse_sheet("CSV", content, path, hints)
    if hints.carry and table.rows and not table.carried:
        raise DataError(f"{path} is no table, so it has no column for --id")
    if not table.rows and hints.part == "train":
        raise DataError(f"{path} is empty: it has no rows of data")
    if table.y is None and hints.needs_labels:
        remedy = (
            "put each picture in its class's folder"
            if table.files
            else "name their file with --labels"
        )
        raise DataError(f"{path} has no labels; " + "; ".join([*table.notes, remedy]))
    return table


def read_libsvm(path: FileName, encoding: str) -> Table:
    content, path = _data(path)
    if not (holds_arrays(content) or any(start.match(content) for start in SHEETS.values())):
        content = _as_utf_8(content, path, encoding)
        if is_libsvm_text(content, path):
            return _parse_libsvm(content, path, Hints())
    raise DataError(f"{path} is not libsvm text; svmqp tune scales other files by itself")


def _data(path: FileName) -> tuple[bytes, FileName]:
    """The content, and the name that messages give it. "-" is standard input."""
    if path == "-":
        path = STANDARD_INPUT
        content = unpacked(read_stream(sys.stdin.buffer, path), path)
    else:
        content = read_content(path)
    for signature, kind in NOT_DATA.items():
        if signature.match(content):
            raise DataError(f"{path} is {kind}")
    return content, path


def _as_utf_8(content: bytes, path: FileName, encoding: str) -> bytes:
    """Large libsvm text is plain ASCII, and should not be copied on its way to the scanner."""
    is_plain = encoding == UTF_8 and b"\0" not in content
    return content if is_plain else decoded(content, path, encoding).encode()


def _parse_libsvm(content: bytes, path: FileName, hints: Hints) -> Table:
    leads, X, first_index, lines = parse_lines(content, path)
    if len(leads) and (hints.label or hints.labels_file or hints.ignore):
        raise DataError(
            f"{path} is libsvm text, to which --label, --labels and --ignore do not apply"
        )
    columns = Columns(first_index=first_index)
    return Table(X, leads[:, 0], lambda row: f"{path}, line {lines[row]}", True, columns)


def _parse_sheet(kind: str, content: bytes, path: FileName, hints: Hints) -> Table:
    from svmqp.files.data import sheet_files  # pandas is slow to import
    from svmqp.files.data.csv_layout import parse_csv
    from svmqp.files.data.sheet_table import sheet_table

    if kind == "workbook":
        sheet = sheet_files.parse_workbook(content, path, hints)
    elif kind == "Parquet":
        sheet = sheet_files.parse_parquet(content, path)
    elif kind == "ARFF":
        sheet = sheet_files.parse_arff(decoded(content, path, UTF_8), path)
    else:
        sheet = parse_csv(decoded(content, path, UTF_8), path, hints)
    table = sheet_table(sheet, hints)
    if hints.labels_file is None:
        return table
    y = read_labels(hints.labels_file, hints, table.X.shape)
    if len(y) != len(table.X):
        raise DataError(f"{path} has {len(table.X):,} rows, but there are {len(y):,} labels")
    return replace(
        table, y=y, labelled=slice(None), place=lambda row: f"{hints.labels_file}, label {row + 1}"
    )


def _read_pictures(path: FileName) -> Table:
    """Sub-folders name the classes. Pictures that lie loose in the folder have no labels."""
    from svmqp.features import read_pictures

    folder = Path(path)
    files = picture_files(folder) if folder.is_dir() else [folder]
    if not files:
        raise DataError(f"{path} holds no pictures")
    loose = [file for file in files if folder in (file, file.parent)]
    labels = None if loose else np.array([file.relative_to(folder).parts[0] for file in files])
    notes: tuple[str, ...] = ()
    if 0 < len(loose) < len(files):
        notes = (f"{loose[0]} is in no class's folder, so the pictures count as unlabelled",)
    names = tuple(map(str, files))
    return Table(read_pictures(files), labels, names.__getitem__, files=names, notes=notes)
