"""A saved model, ready for the rows of any file."""

import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.cli import preparing
from svmqp.cli.answers import Answers, answers, joined
from svmqp.cli.messages import note, warn
from svmqp.cli.scores import INSIDE_OR_OUT
from svmqp.cli.steps import encoding_note
from svmqp.errors import DataError
from svmqp.files.data.forms import compact, shifted, square_width, with_unseen_features
from svmqp.files.data.numbering import Trained, first_index_of
from svmqp.files.data.table import Columns, Table
from svmqp.files.models.archive import checking
from svmqp.files.models.documents import read_document
from svmqp.files.models.names import ALL_KINDS, KINDS
from svmqp.files.models.nodes import Node, flat_steps, node_encoding, node_fitted
from svmqp.files.models.transforms import node_transform
from svmqp.kernels.moments import is_wide
from svmqp.model.libsvm import with_extras
from svmqp.preprocessing.encoding import Encoding
from svmqp.runtime.arrays import Array, Rows, dense, slices
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.team import Team

BATCH_VALUES = 2**22  # decisions or features at a time: 32 MB
FEWEST_ROWS = 256  # in a batch, so that matrix products keep their speed


class Predictor:
    def __init__(self, path: str) -> None:
        document = read_document(path)
        self.width_is_known = not document.is_libsvm
        with checking(path):
            *self.steps, last = flat_steps(document.model)
            if last["type"] not in ALL_KINDS:
                raise DataError(f"{path} ends in a {last['type']}, not in an SVM")
            self.fitted = node_fitted(last)
            # The kernel and its vectors. The linear types have just their weights.
            self.model = with_extras(self.fitted.model) if last["type"] in KINDS else None
            self.is_matrix = self.model is not None and self.model.kernel.name == "precomputed"
            self.transforms = [node_transform(step) for step in self.steps]
            # The first step knows the input: its width, unless it takes images, and its names.
            state = _first_state(self.steps)
            self.width = state.get("width", state.get("n_features_in_"))
            names = state.get("feature_names", state.get("feature_names_in_"))
            if not self.steps:
                self.width, names = self.fitted.shape[1], self.fitted.feature_names
            self.columns = document.columns or Columns(
                names=None if names is None else tuple(names),
                first_index=self.model.first_index if self.model else 1,
            )
            self.encoding = None
            if self.steps and self.steps[0]["type"] == "TableEncoder":
                self.encoding = node_encoding(self.steps[0])
                self.columns = replace(self.columns, categories=self.encoding.categories)
            elif (medians := self.columns.medians) is not None:
                self.encoding = Encoding((None,) * len(medians), np.array(medians))
            # Whether the indices of libsvm text meant anything in its training.
            self.is_numbered = (
                (self.model is not None and self.fitted.evidence is None)
                or self.columns.first_index == 0
                or document.columns == Columns()
            )
        classes = self.fitted.classes
        self.classes = INSIDE_OR_OUT if classes is None else tuple(classes.tolist())

    def read(self, path: str, options: Namespace) -> Table:
        """A data file, with the columns that the model takes."""
        known = {"columns": self.columns, "width": self.width, "images": self.width is None}
        known["numbers_only"] = self.encoding is None
        return preparing.read(path, options, part="test", needs_labels=False, **known)

    def raw_input(self, path: str, options: Namespace) -> Rows:
        """The rows of a data file as `svmqp.load` of the model takes them."""
        _, X = self._input(self.read(path, options), path, options)
        return compact(X[:, : self.width]) if sparse.issparse(X) else X

    def answers(self, table: Table, path: str, options: Namespace) -> Answers:
        """In batches, for there may be thousands of decisions or dense features in each row."""
        wanted = bool(options.probability), options.decisions
        if not table.rows:
            with Team() as team:  # a row of zeros shows which columns there would be
                blank = sparse.csr_array((1, self.fitted.shape[1]))
                blank = dense(blank) if self.is_matrix else blank
                found = answers(self.fitted, blank, *wanted, team)
            return joined([found], 0)
        (fitted, X), parts = self._input(table, path, options), []
        cost = max(len((self.model or fitted).intercept), fitted.shape[1] if self.steps else 1)
        with Team(thread_count(None)) as team, warnings.catch_warnings():
            # The reader has matched the names already.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            for rows in slices(table.rows, max(FEWEST_ROWS, BATCH_VALUES // cost)):
                batch = X if rows == slice(0, table.rows) else X[rows]
                if self._needs_dense(X):
                    batch = dense(batch)
                for transform in self.transforms:
                    batch = transform(batch)
                parts.append(answers(fitted, compact(batch), *wanted, team))
        return joined(parts, table.rows)

    def _needs_dense(self, X: Rows) -> bool:
        """Most transformers refuse sparse rows, unless they were made for very sparse data."""
        if self.steps:
            return not (is_wide(X) or self.steps[0]["type"] == "RangeScaler")
        return self.is_matrix

    def _input(self, table: Table, path: str, options: Namespace) -> tuple[Any, Rows]:
        """The rows as the first step takes them, and the fitted value for them."""
        if any(self.columns.categories) and not table.is_raw:
            raise DataError(f"{path} has only numbers, but the model takes a table with categories")
        fitted, X = self._at_width(table, path, options.first_index)
        if self.encoding is None or not (table.is_raw or self.columns.categories):
            return fitted, X
        if not table.is_raw:
            import pandas as pd

            X = pd.DataFrame(dense(X), columns=self.columns.names)
        if done := encoding_note(self.encoding, X, in_training=False):
            note(f"{path}: {done}", options.quiet)
        # A model without an encoder among its steps has only the medians of its training table.
        return fitted, X if self.columns.categories else self.encoding.apply(X)

    def _at_width(self, table: Table, path: str, first_index: int | None) -> tuple[Any, Rows]:
        fitted, model = self.fitted, self.model
        if self.width is None and not table.is_libsvm:
            return fitted, table.X
        if table.files:
            raise DataError(f"{path} holds pictures, but the model was not trained with --features")
        X = table.X if table.is_libsvm else compact(table.X)
        width = self.width or square_width(X)
        if not table.is_libsvm:
            if X.shape[1] == width:
                return fitted, X
            mismatch = f"{path} has {X.shape[1]:,} features, but the model has {width:,}"
            if self.width_is_known or X.shape[1] < width:
                raise DataError(mismatch)
            warn(f"{mismatch}; the rest are taken to be 0 in all its support vectors")

        shift = 0
        if table.is_libsvm:
            first = self._first_index(table, path, width) if first_index is None else first_index
            shift = table.first_index - first
        if model and self.is_matrix and X.shape[1] + shift <= model.support.max(initial=0):
            raise DataError(f"{path} lacks the kernel value {model.support.max() + 1}")
        given = sparse.csr_array(X)
        if model and not self.steps and model.kernel.radial:
            widened, X = with_unseen_features(model, given, shift)
            return replace(fitted, model=widened), X
        X = shifted(given, shift, width)
        if self.steps and X.count_nonzero() < given.count_nonzero():
            warn(f"{path} has features that the training data lacked; they are left out")
        return fitted, X

    def _first_index(self, table: Table, path: str, width: int) -> int:
        if self.is_matrix:  # 0 is the row's number
            return 1
        known = self.columns.first_index if self.is_numbered else None
        trained = Trained(self.fitted.shape[0], width, known, None)
        if known is None:
            trained = trained._replace(used=self._used_columns())
        first, remark = first_index_of(table, trained) if trained.rows else (1, None)
        if remark and (self.model is None or len(self.model.support)):
            warn(f"{path}: {remark}; --first-index {1 - first} reads it otherwise")
        return first

    def _used_columns(self) -> Array | None:
        if self.model is None and not self.steps:  # under "l1", a used one may have no weight
            is_l1 = self.fitted.parameters.get("penalty") == "l1"
            return None if is_l1 else np.unique(self.fitted.coef.nonzero()[1])
        if self.model and not self.steps:
            return np.unique(self.model.vectors.nonzero()[1])
        return self.steps[0]["state"]["columns"] if self.steps[0]["type"] == "RangeScaler" else None


def _first_state(steps: list[Node]) -> Node:
    if steps and steps[0]["type"] == "FeatureUnion":
        parts = steps[0]["state"]["steps"]
        return _first_state([step for _, part in parts for step in flat_steps(part)])
    return steps[0]["state"] if steps else {}
