"""The inputs of an exported model, and X in that form."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer

from svmqp.estimators.table_encoder import TableEncoder, _selected
from svmqp.preprocessing.encoding import Encoding
from svmqp.runtime.arrays import Array, Rows, dense, slices

BATCH_VALUES = 2**22  # of a sparse X, that are made dense at a time
WIDEST = 2**27  # features: one dense row then takes a gigabyte

_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal")
_AS_NUMBERS = Encoding((None,), fill=np.array([np.nan]))

Inputs = dict[str, Rows]


def inputs_of(first_step: Any, X: Any) -> Inputs:
    """One matrix "X"; or, of a table whose columns are told apart, each under its name."""
    if isinstance(first_step, TableEncoder):
        pairs = zip(
            columns_for(first_step, X).items(), first_step.encoding_.categories, strict=True
        )
        return {
            _name(label): _AS_NUMBERS.apply(column.to_frame())
            if known is None
            else _text(column)[:, None]
            for (label, column), known in pairs
        }
    if isinstance(X, pd.DataFrame):
        columns = {_name(label): _cells(column)[:, None] for label, column in X.items()}
        has_text = any(column.dtype == object for column in columns.values())
        if isinstance(first_step, ColumnTransformer) or (
            has_text and hasattr(first_step, "transform")
        ):
            return columns
        return {"X": _cells(np.hstack(list(columns.values())))}
    if sparse.issparse(X) and X.shape[1] > WIDEST:
        raise ValueError(
            f"ONNX takes dense rows, and {X.shape[1]:,} features are too many for one."
        )
    return {"X": X.tocsr() if sparse.issparse(X) else _cells(X)}


def columns_for(encoder: TableEncoder, X: Any) -> pd.DataFrame:
    return _selected(X, getattr(encoder, "feature_names_in_", encoder.columns))


def batches(inputs: Inputs) -> Iterator[dict[str, Array]]:
    rows, *width = next(iter(inputs.values())).shape
    for part in slices(rows, BATCH_VALUES // max([1, *width])):
        yield {name: dense(values[part]) for name, values in inputs.items()}


def _name(label: Any) -> str:
    return label if isinstance(label, str) and label else f"x{label}"


def _cells(values: Any) -> Array:
    """Numbers in their own type, with NaN in the gaps; anything else as text."""
    if (array := np.asarray(values)).dtype.kind in "fiub":
        return array
    gaps = pd.isna(array)
    if pd.api.types.infer_dtype(array[~gaps]) in _NUMBERS:
        return np.where(gaps, np.nan, array).astype(np.float64)
    return _text(array)


def _text(values: Any) -> Array:
    """With "" in the gaps."""
    array = np.asarray(values, object)
    return np.where(pd.isna(array), "", np.frompyfunc(str, 1, 1)(array))
