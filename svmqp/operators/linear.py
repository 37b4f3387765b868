"""The operator of the linear kernel, which needs no kernel rows."""

from typing import Any, Self

import numpy as np

from svmqp import tuning
from svmqp.kernels.choice import keeps_its_digits
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.panels import PanelGram, origin_for_panels
from svmqp.operators.cached import OnDemand
from svmqp.operators.operator import Costs, KernelRows, Operator, Plane, is_cheap
from svmqp.runtime.arrays import EPS, Array, lazy, row_slices, slices
from svmqp.runtime.team import Team


class ByFeatures(Operator):
    """K = ZZᵀ for the centred features Z, so Kβ = Zw with w = Zᵀβ."""

    def __init__(self, Z: DenseGram, team: Team) -> None:
        self.Z, self.team, self.magnitude, self.diagonal = Z, team, Z.magnitude, Z.diagonal
        self.costs = Costs(row=Z.cost, row_length=len(Z), whole=is_cheap(len(Z), Z.cost))

    def times(self, step: Array, likely: Array | None = None) -> Array:
        return self.scores(self.weights(step))

    def weights(self, beta: Array) -> Array:
        support, w = (beta != 0).nonzero()[0], np.zeros(self.Z.width)
        for part in row_slices(len(support), len(w)):
            w += beta[support[part]] @ self.Z.prepared(support[part])
        return w

    def scores(self, w: Array) -> Array:
        parts = slices(len(self.Z), tuning.SCORED_VALUES // self.Z.cost)
        return np.concatenate(self.team.map(lambda rows: self.Z.prepared(rows) @ w, parts))

    def block(self, variables: Array) -> Operator:
        whole = len(variables) == len(self.Z)
        return self if whole else ByFeatures(self.Z.take(variables), self.team)

    @lazy
    def matrix(self) -> Array:
        return self.Z.matrix(self.team)

    def error(self, beta: Array, mass: Any, w: Array | None) -> Array:
        """That of Zw, which is far smaller than that of Kβ where the terms of w cancel."""
        assert w is not None
        mean, variance = (moment[self.Z.features] for moment in self.Z.moments)
        terms = float((np.abs(mean) + 4 * np.sqrt(variance)) @ np.abs(w))
        terms += EPS * mass * float(self.magnitude.max())  # in case w is 0
        return np.full(len(beta), EPS * terms)

    @property
    def rank(self) -> int | None:
        return None if self.Z.stored is None else self.Z.width

    def features(self, variables: Array | slice) -> Array:
        return self.Z.prepared(variables)

    def plane(self, beta: Array, w: Array | None) -> Plane | None:
        assert w is not None
        return plane_of(self.Z, w)


def plane_of(Z: DenseGram, w: Array) -> Plane:
    """w·z = w·x − w·origin, and the features that Z leaves out get a weight of 0."""
    if Z.width < len(Z.origin):
        w, used = np.zeros((*w.shape[:-1], len(Z.origin))), w
        w[..., Z.features] = used
    return Plane(w, -(w @ Z.origin))


class Guided(ByFeatures):
    """SMO gets float32 kernel rows on demand. Its steps only propose, so w and g stay exact."""

    def __init__(self, Z: DenseGram, guide: PanelGram, team: Team) -> None:
        super().__init__(Z, team)
        self.guide = guide
        whole = self.costs.whole or len(Z) <= min(guide.lazy_rows, tuning.LAZY_VARIABLES)
        self.costs = self.costs._replace(whole=whole, lazy_rows=guide.lazy_rows)

    @classmethod
    def of(cls, K: ByFeatures) -> Self | ByFeatures:
        Z = K.Z
        if Z.stored is None or not Z.width:
            return K
        origin = origin_for_panels(Z.kernel, Z.stored, Z.stored.nbytes)
        guide = None if origin is None else PanelGram(Z.kernel, Z.stored, origin, K.team)
        return cls(Z, guide, K.team) if guide and keeps_its_digits(guide) else K

    def block(self, variables: Array) -> Operator:
        whole = len(variables) == len(self.Z)
        return (
            self if whole else Guided(self.Z.take(variables), self.guide.take(variables), self.team)
        )

    def rows(self) -> KernelRows:
        return OnDemand(self.guide, self.team).rows()
