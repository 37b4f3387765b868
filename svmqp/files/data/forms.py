"""Brings the rows of a file to the form and the width that a fit or a model wants."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from svmqp.files.content import check_size
from svmqp.files.data.table import Table
from svmqp.files.errors import DataError
from svmqp.model.model import Model
from svmqp.runtime.arrays import Array, Rows, take_columns


def compact(X: Rows) -> Rows:
    """Rows of features: flat if they are images, and dense where that costs little room."""
    if not sparse.issparse(X):
        return X.reshape(len(X), -1) if X.ndim > 2 else X
    return X.toarray() if X.shape[0] * X.shape[1] <= max(2 * X.nnz, 2**18) else X


def shifted(X: Rows, shift: int, width: int) -> Rows:
    """A CSR matrix with its columns moved right by `shift`, and cut or padded to `width`."""
    if shift < 0 or X.shape[1] + shift > width:
        X = X[:, max(0, -shift) : width - shift]
    indices = X.indices + shift if shift > 0 else X.indices
    return sparse.csr_array((X.data, indices, X.indptr), (X.shape[0], width))


def square_width(X: Rows) -> int:
    """The pixels of the square images in libsvm text, which leaves out the blank ones at the end.

    With the right side, a pixel is most like the one that comes a side later: the one below it.
    """
    ink, least = X.sum(axis=0), math.isqrt(X.shape[1] - 1) + 1
    if least**2 == X.shape[1]:
        return X.shape[1]
    sides = range(least, 3 * least // 2)  # so up to half of each image may be blank
    return max(sides, key=lambda side: ink[side:] @ ink[:-side]) ** 2


def lost_lengths(X: Rows, shift: int, width: int) -> Array:
    """The length of what `shifted` cuts from each row."""
    with np.errstate(over="ignore"):
        cuts = X[:, : max(0, -shift)], X[:, width - shift :]
        return np.sqrt(sum(cut.power(2).sum(axis=1) for cut in cuts))


def with_unseen_features(model: Model, X: Rows, lengths: Array) -> tuple[Model, Rows]:
    """Features that are 0 in all support vectors add nothing to a product with them, but they
    do add to the RBF kernel's distance. One more column with their length stands for them all.
    """
    if not lengths.any():
        return model, X
    vectors = shifted(sparse.csr_array(model.vectors), 0, X.shape[1] + 1)
    X = sparse.hstack([X, sparse.csr_array(lengths[:, None])], format="csr")
    return replace(model, vectors=compact(vectors)), X


def serial_numbers(X: Rows, first_index: int, place: Callable[[int], str]) -> Array:
    """With a precomputed kernel, each line begins 0:N to say that it is row N. Returns N − 1."""
    serials = shifted(X, first_index, 1).toarray()[:, 0]
    valid = (serials == np.rint(serials)) & (serials >= 1) & (serials < 2**31)
    if not valid.all():
        raise DataError(f"{place(int(valid.argmin()))}: a precomputed kernel needs 0:N, N from 1")
    return serials.astype(np.int32) - 1


def kernel_matrix(table: Table) -> tuple[Array, Array]:
    """The kernel between the rows of libsvm text, and which of the file's columns each row is."""
    serials = serial_numbers(table.X, table.first_index, table.place)
    if serials.max() + 1 >= table.X.shape[1]:
        place = table.place(int(serials.argmax()))
        raise DataError(f"{place}: no line has the kernel value {serials.max() + 1}")
    check_size(16.0 * len(serials) ** 2, "the kernel matrix")
    distinct, position = np.unique(serials, return_inverse=True)
    return take_columns(table.X, distinct + 1).toarray().take(position, axis=1), serials
