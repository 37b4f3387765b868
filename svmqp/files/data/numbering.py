"""Whether libsvm text counts its features from 1, as libsvm does, or from 0, as scikit-learn does.

A file need not say: one that counts from 0 may have only zeros in its first feature.
"""

from typing import NamedTuple

import numpy as np

from svmqp.files.data.table import Table
from svmqp.runtime.arrays import Array

COINCIDENCE = 1e-3  # what is less likely than this is not put down to chance
FAR_MORE = 10  # times as many


class Trained(NamedTuple):
    """What a model knows of its training data."""

    rows: int
    width: int
    first_index: int | None  # of its first feature, if those data were libsvm text
    used: Array | None  # the columns that were not all 0, if known


def first_index_of(table: Table, trained: Trained) -> tuple[int, str | None]:
    """The index in `table` of the model's first feature, and a remark unless that is plain."""
    indices = table.X.indices.astype(np.int64) + table.first_index
    fitting = [first for first in (0, 1) if _inside(indices - first, trained.width).all()]
    usual = table.first_index if trained.first_index is None else trained.first_index
    other = 1 - usual

    def is_beyond_chance(strays: int) -> bool:
        """That so many values fell into a feature in this file's rows, and none in training."""
        return (table.rows / (table.rows + trained.rows)) ** strays < COINCIDENCE

    if other not in fitting or not len(indices):
        return usual, None
    if usual not in fitting:
        if is_beyond_chance(int(np.sum(~_inside(indices - usual, trained.width)))):
            return other, f"its features are numbered from {other}, the model's from {usual}"
        return usual, f"took its indices as they are, though they would also fit from {other}"
    if trained.first_index is not None:
        return usual, None
    if trained.used is not None:
        strays = [int(np.sum(~np.isin(indices - first, trained.used))) for first in (0, 1)]
        best = int(np.argmin(strays))
        # Test data do have a few features that training lacked; a wrong numbering has far more.
        if FAR_MORE * strays[best] < strays[1 - best] and is_beyond_chance(strays[1 - best]):
            return best, None
    return usual, f"took its features as numbered from {usual}, though {other} would also fit"


def _inside(columns: Array, width: int) -> Array:
    return (columns >= 0) & (columns < width)
