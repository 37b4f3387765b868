"""The operator of the linear kernel on wide or sparse rows, which it does not centre."""

from typing import Any

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.operators.features import Features
from svmqp.operators.operator import Costs, Operator, Plane
from svmqp.runtime.arrays import EPS, Array, Rows, as_float, dense, lazy, take_columns
from svmqp.runtime.team import Team


class InPlace(Operator):
    """K = XXᵀ, so Kβ = Xw with w = Xᵀβ. Variable i has the row `row[i]` of Z = [X, bias]."""

    def __init__(self, Z: Features, row: Array, columns: Rows | None = None) -> None:
        """If Z has only some of the caller's features, `columns` is a sparse row of ones there."""
        self.Z, self.row, self.columns = Z, row, columns
        self.team, self.diagonal = Z.team, Z.squared_lengths[row]
        self.magnitude = np.sqrt(self.diagonal)
        self.costs = Costs(Z.row_cost, len(row), whole=len(row) <= tuning.HELD_VARIABLES)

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

    def times(self, step: Array, likely: Array | None = None) -> Array:
        return self.scores(self.weights(step))

    def weights(self, beta: Array) -> Array:
        (support,) = (beta != 0).nonzero()
        return self.Z.image(self.row[support], beta[support])[:-1]

    def scores(self, w: Array) -> Array:
        return self.Z.scores(self.row, np.append(w, 0.0)) if w.any() else np.zeros(len(self.row))

    def block(self, variables: Array) -> Operator:
        return self if len(variables) == len(self.row) else InPlace(self.Z, self.row[variables])

    @lazy
    def matrix(self) -> Array:
        X = as_float(self.Z.X[self.row])
        return np.ascontiguousarray(dense(X @ X.T))

    def error(self, beta: Array, mass: Any, w: Array | None) -> Array:
        """That of Xw. By ‖x‖‖w‖ it would be far too large where one feature dwarfs the rest."""
        assert w is not None
        terms = float(np.linalg.norm(w))
        if EPS * terms * self.magnitude.max() <= tuning.SHARP_ERROR:
            return EPS * self.magnitude * (terms + EPS * mass)  # the last in case w is 0
        squares = self.Z.outer_diagonal(self.row, np.ones(len(self.row)))[:-1]
        return np.full(len(beta), EPS * np.sqrt(squares) @ np.abs(w))

    def plane(self, beta: Array, w: Array | None) -> Plane | None:
        assert w is not None
        if (ones := self.columns) is not None:
            w = sparse.csr_array((w, ones.indices, ones.indptr), ones.shape)
        return Plane(w, 0.0)
