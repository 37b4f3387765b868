"""Rows to check an export on, made from the model alone."""

from typing import Any

import numpy as np
import pandas as pd

from svmqp.estimators.range_scaler import RangeScaler
from svmqp.estimators.table_encoder import TableEncoder
from svmqp.runtime.arrays import Array, Rows, dense

ROWS = 200
VALUES = 2**22  # the most in all rows together


def sample_rows(steps: list[Any]) -> Rows:
    """Rows that the steps take to points between the support vectors, where the kernel is not 0."""
    *transformers, svm = steps
    random, width = np.random.default_rng(0), svm.n_features_in_
    vectors = getattr(svm, "support_vectors_", np.empty(0))  # which the linear estimators lack
    count = np.clip(VALUES // width, 1, ROWS)
    if vectors.shape[0] and svm.kernel != "precomputed":
        one, other = random.integers(vectors.shape[0], size=(2, count))
        X = 0.75 * vectors[one] + 0.25 * vectors[other]
    else:
        X = random.random((count, width))
    for step in reversed(transformers):
        X = _undone(step, dense(X), random)
    names = getattr(steps[0], "feature_names_in_", None)
    return X if names is None else pd.DataFrame(dense(X)).set_axis(names, axis=1)


def _undone(step: Any, X: Array, random: np.random.Generator) -> Rows:
    if isinstance(step, RangeScaler):
        ranges, raw = step.ranges_, np.zeros(X.shape)
        share = (X[:, ranges.columns] - ranges.lower) / (ranges.upper - ranges.lower)
        raw[:, ranges.columns] = ranges.low + share * (ranges.high - ranges.low)
        return raw
    if isinstance(step, TableEncoder):
        parts = np.split(X, step.encoding_.starts[1:-1], axis=1)
        columns = [
            part[:, 0] if known is None else np.array(known, object)[part.argmax(axis=1)]
            for part, known in zip(parts, step.encoding_.categories, strict=True)
        ]
        return pd.DataFrame(dict(enumerate(columns)))
    if hasattr(step, "inverse_transform"):
        return step.inverse_transform(X)
    width: Any = getattr(step, "n_features_in_", X.shape[1])
    return X if width == X.shape[1] else random.random((len(X), width))
