"""Checks X, y and weights. Samples keep their number type: kernels convert them block by block."""

from collections.abc import Sized
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmqp import tuning
from svmqp.runtime.arrays import Array, Rows, slices
from svmqp.runtime.device import to_host


def samples(estimator: Any, X: Any, reset: bool) -> Rows:
    """X as an array or CSR matrix. `reset` records its features, else they are compared."""
    X = X if type(X) is np.ndarray else to_host(X)
    kernel = getattr(estimator, "kernel", "linear")
    if callable(kernel) and not _is_table(X):  # strings, graphs: the kernel's business
        if reset:
            for name in "n_features_in_", "feature_names_in_":
                vars(estimator).pop(name, None)
        return np.fromiter(X, dtype=object, count=len(X))
    if kernel == "precomputed" and sparse.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported. Pass X.toarray().")
    if not _is_plain(estimator, X, reset):
        with np.errstate(over="ignore", invalid="ignore"):
            X = validate_data(estimator, X, accept_sparse="csr", dtype="numeric", reset=reset)
        if X.dtype == object:  # a list with None or Decimal in it passes that check unread
            X = check_array(X, dtype=np.float64, input_name="X")
        if sparse.issparse(X) and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    elif reset:
        estimator.n_features_in_ = X.shape[1]
    return X


def _is_table(X: Any) -> bool:
    """Whether X is meant as rows of numbers. Text is not, even if it is all digits."""
    if sparse.issparse(X):
        return True
    if not isinstance(X, Sized):
        raise TypeError(f"X must be an array or a list of samples. Got {type(X).__name__}.")
    try:
        table = np.asarray(X)
        table.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        return False
    return table.ndim <= 2 and not (table.size and isinstance(table.flat[0], str | bytes))


def _is_plain(estimator: Any, X: Any, reset: bool) -> bool:
    """A finite array of the right shape skips scikit-learn's checks, which outlast a small fit."""
    csr = isinstance(X, sparse.csr_array | sparse.csr_matrix) and X.has_canonical_format
    return (
        (csr or type(X) is np.ndarray)
        and X.ndim == 2
        and X.size > 0
        and X.dtype.kind in "fiub"
        and not hasattr(estimator, "feature_names_in_")
        and (reset or X.shape[1] == estimator.n_features_in_)
        and (X.dtype.kind != "f" or _is_finite(X.data[:, None] if csr else X))
    )


def _is_finite(X: Array) -> bool:
    if X.size <= tuning.CONVERTED_VALUES:
        return np.count_nonzero(np.isfinite(X)) == X.size
    parts = slices(len(X), tuning.CONVERTED_VALUES // X.shape[1])
    return all(np.isfinite(X[rows]).all() for rows in parts)


def _is_numeric(y: Array) -> bool:
    return y.dtype.kind in "iub" or (y.dtype.kind == "f" and bool(np.isfinite(y).all()))


def _check_one_kind(y: Array) -> None:
    kind = str if isinstance(y[0], str) else Number | np.bool_
    for row, value in enumerate(y):
        if not isinstance(value, kind) or value != value:
            raise ValueError(
                f"Unknown label type: y has {value!r} in row {row}. It must be all numbers or "
                "all strings, with none missing."
            )


def targets(estimator: Any, y: Any, count: int) -> Array:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if not (type(y) is np.ndarray and y.ndim == 1 and _is_numeric(y)):
        y = to_host(y)
        y = check_array(y, ensure_2d=False, dtype=None, ensure_all_finite=False, input_name="y")
        y = column_or_1d(y, warn=True)
        if y.dtype == object:
            _check_one_kind(y)
        assert_all_finite(y, input_name="y")
    if len(y) != count:
        raise ValueError(f"X has {count} rows but y has {len(y)}; give one y for each row of X.")
    return y


def labels(estimator: Any, y: Any, count: int) -> Array:
    y = targets(estimator, y, count)
    if y.dtype.kind == "f" and len(fractions := y[y != y.round()]):
        raise ValueError(
            f"Unknown label type: continuous. y has values such as {fractions[0]}, and classes "
            "must be whole numbers or strings. To predict a number, use SVR."
        )
    if y.dtype.kind not in "iubf":
        check_classification_targets(y)
    return y


def labels_or_indicators(estimator: Any, y: Any, count: int) -> Array:
    """Labels, or a matrix with a column of 0 and 1 for each of several."""
    table = y.astype(np.int8).toarray() if sparse.issparse(y) and _is_binary(y.tocsr().data) else y
    table = np.asarray(to_host(table))
    if table.ndim != 2 or table.shape[1] < 2:
        return labels(estimator, y, count)
    if len(table) != count or not _is_binary(table):
        raise ValueError(
            f"y has shape {table.shape} and X has {count} rows. Give one class for each row, or "
            "for several labels a column of 0 and 1 for each (see MultiLabelBinarizer)."
        )
    return table.astype(bool, copy=False)


def _is_binary(y: Array) -> bool:
    return bool(((y == 0) | (y == 1)).all())


def values(estimator: Any, y: Any, count: int) -> Array:
    y = targets(estimator, y, count)
    if _is_numeric(y):
        return y.astype(np.float64, copy=False)
    return check_array(y, ensure_2d=False, dtype=float, input_name="y")


def weights(sample_weight: Any, count: int) -> Array:
    if sample_weight is None:
        return np.ones(count)
    if np.isscalar(sample_weight := to_host(sample_weight)):
        sample_weight = np.full(count, sample_weight)
    weight = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weight.shape != (count,):
        raise ValueError(
            f"sample_weight has shape {weight.shape} but X has {count} rows; give one weight "
            "for each row."
        )
    if weight.min() < 0:
        raise ValueError(
            f"sample_weight is negative in row {weight.argmin()} ({weight.min():g}). Weights "
            "must be at least 0; use 0 to leave a row out."
        )
    if weight.max() > 1e100:  # sums and squares of such weights overflow
        raise ValueError(f"sample_weight is as large as {weight.max():g}; scale the weights down.")
    if not weight.any():
        raise ValueError("sample_weight is zero for every row; some weights must be positive.")
    return weight
