"""The operators of the linear kernel. K = ZZᵀ, so Kβ = Zw with w = Zᵀβ, and K is never formed."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.dense import DenseGram
from svmqp.operators.features import Features
from svmqp.operators.operator import Costs, Operator, is_cheap
from svmqp.runtime.arrays import (
    EPS,
    Array,
    Rows,
    as_float,
    dense,
    lazy,
    row_slices,
    slices,
    take_columns,
)
from svmqp.runtime.team import Team


class Plane(NamedTuple):
    """A linear kernel's part of the decision, as w·x + offset in the caller's features."""

    w: Array
    offset: Any


class ThroughW(Operator):
    def times(self, step: Array, likely: Array | None = None) -> Array:
        return self.scores(self.weights(step))

    @abstractmethod
    def weights(self, beta: Array) -> Array:
        """w = Zᵀβ"""

    @abstractmethod
    def scores(self, w: Array) -> Array:
        """Zw"""

    @abstractmethod
    def score_error(self, w: Array, mass: float) -> Array:
        """The rounding in Zw, which is far less than in Kβ where the terms of w cancel."""

    def features(self, variables: Array | slice) -> Array | None:
        """Their rows of Z, unless those are too long to copy."""
        return None

    @abstractmethod
    def plane(self, w: Array) -> Plane: ...

    @abstractmethod
    def for_linear_loop(self) -> tuple[Features, Array]:
        """Z as the compiled loops read it, and the row in it of each variable."""


class Centred(ThroughW):
    """Z is a dense copy of X less its mean, so that an offset in the data costs no digits."""

    def __init__(self, Z: DenseGram, team: Team, distinct: int | None = None) -> None:
        """After `distinct` rows, Z repeats itself."""
        self.distinct = distinct or len(Z)
        self.Z, self.team, self.magnitude, self.diagonal = Z, team, Z.magnitude, Z.diagonal
        self.costs = Costs(row=0, row_length=len(Z), whole=is_cheap(len(Z), Z.cost))

    def weights(self, beta: Array) -> Array:
        support, w = (beta != 0).nonzero()[0], np.zeros(self.Z.width)
        for part in row_slices(len(support), len(w)):
            w += beta[support[part]] @ self.Z.prepared(support[part])
        return w

    def scores(self, w: Array) -> Array:
        parts = slices(len(self.Z), tuning.SCORED_VALUES // self.Z.cost)
        return np.concatenate(self.team.map(lambda rows: self.Z.prepared(rows) @ w, parts))

    def score_error(self, w: Array, mass: float) -> Array:
        mean, variance = (moment[self.Z.features] for moment in self.Z.moments)
        terms = float((np.abs(mean) + 4 * np.sqrt(variance)) @ np.abs(w))
        terms += EPS * mass * float(self.magnitude.max())  # in case w is 0
        return np.full(len(self.Z), EPS * terms)

    def features(self, variables: Array | slice) -> Array:
        return self.Z.prepared(variables)

    def plane(self, w: Array) -> Plane:
        return plane_of(self.Z, w)

    def for_linear_loop(self) -> tuple[Features, Array]:
        Z = Features(self.features(slice(self.distinct)), None, self.team)
        return Z, np.arange(len(self.Z)) % self.distinct

    def block(self, variables: Array) -> Operator:
        whole = len(variables) == len(self.Z)
        return self if whole else Centred(self.Z.take(variables), self.team)

    @lazy
    def matrix(self) -> Array:
        return self.Z.matrix(self.team)

    @lazy
    def factor(self) -> Array | None:
        return self.Z.stored


def plane_of(Z: DenseGram, w: Array) -> Plane:
    """w·z = w·x − w·origin, and the features that Z leaves out get a weight of 0."""
    if Z.width < len(Z.origin):
        w, used = np.zeros((*w.shape[:-1], len(Z.origin))), w
        w[..., Z.features] = used
    return Plane(w, -(w @ Z.origin))


class InPlace(ThroughW):
    """Z is X itself, which is too wide or too sparse to copy. Variable i has its row `row[i]`."""

    def __init__(self, Z: Features, row: Array, columns: Rows | None = None) -> None:
        """If Z has only some of the caller's features, `columns` is a sparse row of ones there."""
        self.Z, self.row, self.columns = Z, row, columns
        self.team, self.diagonal = Z.team, Z.squared_lengths[row]
        self.magnitude = np.sqrt(self.diagonal)
        self.costs = Costs(row=0, row_length=len(row), whole=len(row) <= tuning.HELD_VARIABLES)

    @classmethod
    def of(cls, X: Rows, rows: Array, row: Array, functions: int, team: Team) -> "InPlace":
        """On X[rows]. If the fit's functions would have too many weights in all, each keeps only
        those of the features that its rows have."""
        if sparse.issparse(X) and functions * X.shape[1] > tuning.SPARSE_W_ENTRIES:
            used = np.unique((X := X[rows]).indices)
            columns = sparse.csr_array((np.ones(len(used)), used, [0, len(used)]), (1, X.shape[1]))
            return cls(Features(take_columns(X, used), None, team), row, columns)
        if 2 * len(rows) > X.shape[0]:
            return cls(Features(X, None, team), rows[row])
        return cls(Features(X[rows], None, team), row)

    def weights(self, beta: Array) -> Array:
        (support,) = (beta != 0).nonzero()
        return self.Z.image(self.row[support], beta[support])[:-1]

    def scores(self, w: Array) -> Array:
        return self.Z.scores(self.row, np.append(w, 0.0)) if w.any() else np.zeros(len(self.row))

    def score_error(self, w: Array, mass: float) -> Array:
        terms = float(np.linalg.norm(w))
        if EPS * terms * self.magnitude.max() <= tuning.SHARP_ERROR:
            return EPS * self.magnitude * (terms + EPS * mass)  # the last in case w is 0
        # ‖x‖‖w‖ is far too large where one feature dwarfs the rest.
        squares = self.Z.outer_diagonal(self.row, np.ones(len(self.row)))[:-1]
        return np.full(len(self.row), EPS * np.sqrt(squares) @ np.abs(w))

    def plane(self, w: Array) -> Plane:
        if (ones := self.columns) is not None:
            w = sparse.csr_array((w, ones.indices, ones.indptr), ones.shape)
        return Plane(w, 0.0)

    def for_linear_loop(self) -> tuple[Features, Array]:
        return self.Z, self.row

    def block(self, variables: Array) -> Operator:
        return self if len(variables) == len(self.row) else InPlace(self.Z, self.row[variables])

    @lazy
    def matrix(self) -> Array:
        X = as_float(self.Z.X[self.row])
        return np.ascontiguousarray(dense(X @ X.T))
