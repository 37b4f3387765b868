"""The steps that a command puts before the SVM, and saves with it.

Each learns from the rows that `used` marks, and gives the features of all rows. So a fold of a
cross-validation learns nothing from the rows that it holds out.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.errors import quoted
from svmqp.files.content import check_size
from svmqp.files.data.forms import compact
from svmqp.files.data.table import Columns, Table
from svmqp.files.models.nodes import Node, encoding_node, ranges_node
from svmqp.kernels.moments import is_wide
from svmqp.preprocessing.encoding import Encoding, category_positions, learn_encoding
from svmqp.preprocessing.ranges import Ranges, measure_ranges
from svmqp.runtime.arrays import Array, Rows
from svmqp.spelling import likeness

NAMED_COLUMNS = 8  # in a note; the rest are counted
# About the standard deviation of numbers that fill [−1, 1]. Stretched over all of that range, a
# category would part two rows as far as the greatest number does from the least.
CATEGORY_STEP = 1 / 3


class TableSteps:
    """Encodes any text and gaps, and then scales for the kernel, if one is named."""

    def __init__(self, table: Table, path: str, scale_for: str | None = None) -> None:
        self.table, self.path, self.kernel = table, path, scale_for
        self.X = compact(table.X)
        self.is_text = [kind == "category" for kind in self.X.dtypes] if table.is_raw else []
        self.encoding: Encoding | None = None
        self.ranges: Ranges | None = None

    def features(self, used: Array | slice = slice(None)) -> Rows:
        X, rows = self.X, self.table.rows
        if self.table.is_raw:
            self.encoding = learn_encoding(X[used], self.is_text)
            check_size(8.0 * rows * self.encoding.starts[-1], f"{self.path}, encoded,")
            X = self.encoding.apply(X)
        if self.kernel is None:
            return X
        # 0 keeps sparse data sparse. chi2 takes no negative value, not even from a later row.
        is_chi2 = self.kernel == "chi2"
        self.ranges = measure_ranges(X[used], 0.0 if is_chi2 or is_wide(X) else -1.0, 1.0, is_chi2)
        if self.encoding is not None and not is_chi2:
            self.ranges = _with_light_categories(self.ranges, self.encoding)
        check_size(24.0 * rows * np.count_nonzero(self.ranges.filled), f"{self.path}, scaled,")
        return compact(self.ranges.apply(X))

    def nodes(self) -> list[Node]:
        nodes, width, names = [], self.X.shape[1], self.table.feature_names
        if self.encoding is not None:
            labels = self.X.columns.tolist()
            text = [label for label, is_text in zip(labels, self.is_text, strict=True) if is_text]
            nodes = [encoding_node(self.encoding, names, {"columns": labels, "categorical": text})]
            width, names = self.encoding.starts[-1], None
        return nodes if self.ranges is None else [*nodes, ranges_node(self.ranges, width, names)]

    def columns(self) -> Columns | None:
        """What a table to predict has to have, and what will fill its gaps."""
        columns = self.table.columns
        if columns is None or self.table.is_libsvm:
            return columns
        if self.encoding is None:
            return replace(columns, medians=tuple(np.median(self.X, axis=0).tolist()))
        return replace(columns, categories=self.encoding.categories)


def _with_light_categories(ranges: Ranges, encoding: Encoding) -> Ranges:
    """Of ranges that go to [−1, 1]: a category's 0 stays 0, and its 1 becomes `CATEGORY_STEP`."""
    are_text = np.repeat(
        [known is not None for known in encoding.categories], np.diff(encoding.starts)
    )
    is_category, end = are_text[ranges.columns], 1 / CATEGORY_STEP
    low, high = np.where(is_category, -end, ranges.low), np.where(is_category, end, ranges.high)
    return replace(ranges, low=low, high=high)


def encoding_note(encoding: Encoding, table: Any, in_training: bool) -> str:
    """What the encoding does to which columns of a DataFrame; empty if that needs no mention."""
    encoded, unseen, filled, doubtful = [], [], [], []
    for (label, column), known in zip(table.items(), encoding.categories, strict=True):
        title = quoted(label) if isinstance(label, str) else f"column {label + 1}"
        if known is None:
            filled += [f"{title} ({gaps:,})"] if (gaps := column.isna().sum()) else []
        elif in_training:
            encoded.append(f"{title} ({len(known):,})")
            doubtful += [title] * (len(set(map(likeness, known))) < len(known))
        elif rows := np.count_nonzero(category_positions(column, known) < 0):
            unseen.append(f"{title} ({rows:,})")
    deeds = {
        "one-hot encoded the categories of {}": encoded,
        "told capitals from small letters in {}": doubtful,
        "filled the gaps in {} with the training rows' median": filled,
        "took the unseen categories in {} as none of the known ones": unseen,
    }
    return "; ".join(deed.format(_some(titles)) for deed, titles in deeds.items() if titles)


def _some(titles: list[str]) -> str:
    more = len(titles) - NAMED_COLUMNS
    return ", ".join(titles[:NAMED_COLUMNS]) + f" and {more:,} more" * (more > 0)


class FrontEnd:
    """The steps that --features puts before the SVM.

    It always centres the digits first, so that a model of MNIST also reads photographs.
    """

    def __init__(self, name: str, images: Any, y: Array, verbose: bool | None) -> None:
        from svmqp.features import CNN, HOG, CenterDigit  # imports scikit-learn

        self.y, self.centring = y, CenterDigit()
        self.digits = self.centring.fit_transform(images)
        self.step: Any = CNN(verbose=verbose)
        self.fixed = None
        if name != "cnn":  # these learn nothing, so every fold has the same features
            self.step = HOG.multiscale() if name == "multiscale" else HOG()
            self.fixed = self.step.transform(self.digits)

    def features(self, used: Array | slice = slice(None)) -> Array:
        if self.fixed is not None:
            return self.fixed
        return self.step.fit(self.digits[used], self.y[used]).transform(self.digits)

    def nodes(self) -> list[Node]:
        from svmqp.files.models.objects import to_node

        return [to_node(self.centring), to_node(self.step)]
