"""Brings the rows of a file to the form and the width that a fit or a model wants."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from svmqp.errors import DataError
from svmqp.files.content import check_size
from svmqp.files.data.table import Table
from svmqp.kernels.functions import RBF
from svmqp.model.model import Model
from svmqp.runtime.arrays import Array, Rows, take_columns

SMALL_MATRIX = 2**18  # entries: 2 MB when dense, however few of them are not 0


def compact(X: Rows) -> Rows:
    """Rows of features: flat if they are images, and dense where that costs little room."""
    if not sparse.issparse(X):
        return X.reshape(len(X), -1) if X.ndim > 2 else X
    return X.toarray() if X.shape[0] * X.shape[1] <= max(2 * X.nnz, SMALL_MATRIX) else X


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


def with_unseen_features(model: Model, given: Rows, shift: int) -> tuple[Model, Rows]:
    """The rows, moved by `shift` to the model's columns, for a kernel that goes by distance.

    Features that are 0 in all support vectors add nothing to a product with them, but they do add
    to a distance: Σx² to the RBF kernel's, and Σ|x| to the others'. One more column with that
    length stands for them all.
    """
    model.kernel.check(given)
    width, power = model.vectors.shape[1], 2 if isinstance(model.kernel, RBF) else 1
    X, cuts = shifted(given, shift, width), (given[:, : max(0, -shift)], given[:, width - shift :])
    with np.errstate(over="ignore"):
        lengths = sum(abs(cut).power(power).sum(axis=1) for cut in cuts) ** (1 / power)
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
