"""Reads a model file of either format, as far as that goes without scikit-learn."""

from typing import NamedTuple

from svmqp.errors import DataError
from svmqp.files.content import FileName, read_content
from svmqp.files.data.table import Columns
from svmqp.files.kinds import LIBSVM_MODEL
from svmqp.files.models.archive import checking, parse_archive, write_archive
from svmqp.files.models.libsvm_reader import parse_libsvm_model
from svmqp.files.models.nodes import COLUMNS, Node, fitted_node, node_columns
from svmqp.files.npy import ZIP_MAGIC
from svmqp.schema import attributes


class Document(NamedTuple):
    model: Node
    columns: Columns | None = None  # of the table that a command trained it on
    is_libsvm: bool = False  # then its number of features is only a lower bound


def write_document(document: Document, path: FileName) -> None:
    columns = document.columns and attributes(document.columns, (*COLUMNS, "medians"))
    write_archive({"model": document.model, "columns": columns}, path)


def read_document(path: FileName, n_features: int | None = None) -> Document:
    content = read_content(path)
    if content.startswith(ZIP_MAGIC):
        parts = parse_archive(content, path)
        with checking(path):
            return Document(parts["model"], node_columns(parts["columns"]))
    if LIBSVM_MODEL.match(content):
        return Document(fitted_node(parse_libsvm_model(content, path, n_features)), is_libsvm=True)
    if not content:
        raise DataError(f"{path} is empty")
    advice = "; it looks like a pickle, which is never loaded" if content[0] == 0x80 else ""
    raise DataError(f"{path} is not a model of svmqp or libsvm{advice}")
