"""The encoding of tables in `svmqp train` and `svmqp tune`, as a step of a pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from svmqp.errors import listed
from svmqp.estimators.base import public
from svmqp.estimators.glossary import documented
from svmqp.estimators.step import Step
from svmqp.preprocessing.encoding import Encoding, content_of, distinct_cells, learn_encoding
from svmqp.runtime.arrays import Array, dense
from svmqp.spelling import plain_number


@public
@documented
class TableEncoder(Step):
    """Turn a table with text and gaps into numbers.

    Each category of a text column becomes one feature, which is 1 or 0. A gap among numbers gets
    the median of the training rows.

    Parameters
    ----------
    columns : list or None, default=None
        The labels of the data frame's columns to use; None for all. Others are passed over.
    categorical : list or None, default=None
        The labels of columns that hold categories, even if those are numbers or many.

    Attributes
    ----------
    encoding_ : Encoding
        Its `categories` has those of each column, or None. Its `fill` has the medians.
    <input attributes>

    Examples
    --------
    >>> import pandas as pd
    >>> from svmqp import TableEncoder
    >>> table = pd.DataFrame({"size": [1, None, 3], "colour": ["red", "blue", "red"]})
    >>> TableEncoder().fit_transform(table).tolist()
    [[1.0, 0.0, 1.0], [2.0, 1.0, 0.0], [3.0, 0.0, 1.0]]
    """

    _learns = "encoding_", Encoding

    def __init__(self, columns: Any = None, categorical: Any = None) -> None:
        self.columns, self.categorical = columns, categorical

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's categories, or its median.

        Parameters
        ----------
        X : data frame or array of shape (rows, columns)
            The training table.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted encoder.

        Examples
        --------
        >>> from svmqp import TableEncoder
        >>> encoder = TableEncoder().fit([["red"], ["blue"], ["red"]])
        >>> encoder.n_features_in_
        1
        """
        table = _selected(X, self.columns)
        named = [] if self.categorical is None else list(self.categorical)
        _check_present(named, table)
        is_text = [label in named or _holds_categories(column) for label, column in table.items()]
        self.encoding_, self.n_features_in_ = learn_encoding(table, is_text), table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(label, str) for label in table.columns):
            self.feature_names_in_ = np.array(table.columns, object)
        return self

    def transform(self, X: Any) -> Array:
        """Encode a table. A category that `fit` never saw is 0 in all features of its column.

        Parameters
        ----------
        X : data frame or array of shape (rows, columns)
            A data frame's columns are found by their labels.

        Returns
        -------
        ndarray of shape (rows, features)
            The numbers.

        Examples
        --------
        >>> from svmqp import TableEncoder
        >>> encoder = TableEncoder().fit([["red"], ["blue"], ["red"]])
        >>> encoder.transform([["red"], ["green"]]).tolist()
        [[0.0, 1.0], [0.0, 0.0]]
        """
        check_is_fitted(self)
        table = _selected(X, getattr(self, "feature_names_in_", self.columns))
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self.encoding_.apply(table)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the features that `transform` makes.

        Parameters
        ----------
        input_features : list of str, optional
            Names for the columns, in the place of those that `fit` saw.

        Returns
        -------
        ndarray of str
            A category's feature is named "column=category".

        Examples
        --------
        >>> from svmqp import TableEncoder
        >>> encoder = TableEncoder().fit([["red"], ["blue"], ["red"]])
        >>> encoder.get_feature_names_out(["colour"]).tolist()
        ['colour=blue', 'colour=red']
        """
        check_is_fitted(self)
        if input_features is None:
            unnamed = [f"x{k}" for k in range(self.n_features_in_)]
            input_features = getattr(self, "feature_names_in_", unnamed)
        names = []
        for name, known in zip(input_features, self.encoding_.categories, strict=True):
            names += [name] if known is None else [f"{name}={category}" for category in known]
        return np.array(names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _selected(X: Any, labels: Any) -> Any:
    """The columns with these labels or, of a table without names that has no others, all."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X := dense(X) if hasattr(X, "shape") else np.array(X, object)) != 2:
            raise ValueError(f"X must be a table of rows and columns. Got shape {X.shape}.")
        X = pd.DataFrame(X)
    table = X.rename(columns=lambda label: label.strip() if isinstance(label, str) else label)
    if labels is None:
        return table
    labels = list(labels)
    is_named = all(isinstance(label, str) for label in [*labels, *table.columns])
    if not is_named and table.shape[1] == len(labels):
        return table.set_axis(labels, axis=1)
    _check_present(labels, table)
    return table[labels]


def _check_present(labels: list[Any], table: Any) -> None:
    if missing := [str(label) for label in labels if label not in table.columns]:
        raise ValueError(f"X lacks the columns {listed(missing)}.")


def _holds_categories(column: Any) -> bool:
    if column.dtype == "category" or column.dtype.kind in "fiub":
        return bool(column.dtype == "category")
    position, words = distinct_cells(column)
    content = content_of(position, words, np.array([plain_number(word) for word in words]))
    if content in ("stray words", "free text"):
        fault = content if content == "free text" else "a mix of numbers and words"
        raise ValueError(
            f"The column {column.name!r} holds {fault}. Correct it, leave it out of `columns`, or "
            "name it in `categorical`."
        )
    return content == "categories"
