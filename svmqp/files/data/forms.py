"""Brings the rows of a file to the form and the width that a fit or a model wants."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from svmqp.files.content import check_size
from svmqp.files.data.table import Table
from svmqp.files.errors import DataError
from svmqp.model.model import Model
from svmqp.model.ranges import take_columns
from svmqp.runtime.arrays import Array, Rows


def compact(X: Rows) -> Rows:
    """Rows of features: flat if they are images, and dense where that costs little room."""
    if not sparse.issparse(X):
        return X.reshape(len(X), -1) if X.ndim > 2 else X
    return X.toarray() if X.shape[0] * X.shape[1] <= max(2 * X.nnz, 2**18) else X


def shifted(X: Rows, shift: int, width: int) -> tuple[Rows, Array]:
    """A CSR matrix with its columns moved right by `shift`, and cut or padded to `width`.

    Also returns the length of what each row lost.
    """
    if shift == 0 and X.shape[1] <= width:
        padded = sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))
        return padded, np.zeros(X.shape[0])
    entries = X.tocoo()
    column = entries.col.astype(np.int64) + shift
    kept = (column >= 0) & (column < width)
    with np.errstate(over="ignore"):
        lost = np.bincount(entries.row[~kept], entries.data[~kept] ** 2, X.shape[0])
    triples = entries.data[kept], (entries.row[kept], column[kept])
    return sparse.csr_array(triples, (X.shape[0], width)), np.sqrt(lost)


def with_unseen_features(model: Model, X: Rows, lost: Array) -> tuple[Model, Rows]:
    """Features that are 0 in all support vectors add nothing to a product with them, but they
    do add to a distance. For the RBF kernel, one more column with their length stands for all.
    """
    if model.kernel.name != "rbf" or not lost.any():
        return model, X
    vectors = shifted(sparse.csr_array(model.vectors), 0, X.shape[1] + 1)[0]
    X = sparse.hstack([X, sparse.csr_array(lost[:, None])], format="csr")
    return replace(model, vectors=compact(vectors)), X


def serial_numbers(X: Rows, first_index: int, place: Callable[[int], str]) -> Array:
    """With a precomputed kernel, each line begins 0:N to say that it is row N. Returns N − 1."""
    serials = shifted(X, first_index, 1)[0].toarray()[:, 0]
    valid = (serials == np.rint(serials)) & (serials >= 1) & (serials < 2**31)
    if not valid.all():
        raise DataError(f"{place(int(valid.argmin()))}: a precomputed kernel needs 0:N, N from 1")
    return serials.astype(np.int32) - 1


def kernel_matrix(table: Table) -> tuple[Array, Array]:
    """The kernel between the rows of libsvm text, and which of the file's columns each row is."""
    assert table.columns
    serials = serial_numbers(table.X, table.columns.first_index, table.place)
    if serials.max() + 1 >= table.X.shape[1]:
        place = table.place(int(serials.argmax()))
        raise DataError(f"{place}: no line has the kernel value {serials.max() + 1}")
    check_size(16.0 * len(serials) ** 2, "the kernel matrix")
    distinct, position = np.unique(serials, return_inverse=True)
    return take_columns(table.X, distinct + 1).toarray().take(position, axis=1), serials
