"""The operator of a large problem, whose K is never held whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.kernels.choice import in_float64
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import add_rows
from svmqp.kernels.panels import PanelGram
from svmqp.operators.cache import RowCache
from svmqp.operators.operator import Costs, Held, KernelRows, Operator
from svmqp.runtime.arrays import EPS32, Array, Rows, evenly_spread, lazy, slices
from svmqp.runtime.team import Team


class Cached(Operator):
    """Rows of K are computed when their variables move. `row` is each variable's in the cache."""

    def __init__(self, cache: RowCache, row: Array) -> None:
        self.cache, self.row, self.gram, self.team = cache, row, cache.gram, cache.team
        gram = self.gram
        self.magnitude, self.diagonal = gram.magnitude[row], gram.diagonal[row]
        self.costs = Costs(
            row=len(gram) * (gram.cost + tuning.OUTER_COST),
            row_length=len(gram),
            whole=len(row)
            <= max(tuning.HELD_VARIABLES, min(gram.lazy_rows, tuning.LAZY_VARIABLES)),
            lazy_rows=gram.lazy_rows,
            dear=gram.worth_caching and gram.cost > tuning.DEAR_COST,
        )

    def _per_row(self, values: Array) -> Array:
        shared = len(self.row) > len(self.gram)
        return np.bincount(self.row, values, len(self.gram)) if shared else values

    def times(self, step: Array, likely: Array | None = None) -> Array:
        step = self._per_row(step)
        rows = (step != 0).nonzero()[0]
        wanted = rows[:0] if likely is None or not self.cache.capacity else self.row[likely]
        product = self.cache.times(rows, step[rows], wanted)
        return product[self.row] if len(self.row) > len(product) else product

    def block(self, variables: Array) -> Operator:
        rows = self.row[variables]
        if isinstance(self.gram, PanelGram) and len(rows) <= self.gram.lazy_rows:
            return OnDemand(self.gram.take(rows), self.team)
        return Held(self.cache.block(rows), self.magnitude[variables], self.team)

    def take(self, variables: Array) -> Operator:
        return type(self)(*self._part(variables))

    def _part(self, variables: Array) -> tuple[RowCache, Array]:
        """Its rows are as short as it is small."""
        rows, row = np.unique(self.row[variables], return_inverse=True)
        if len(rows) == len(row):
            rows, row = self.row[variables], np.arange(len(row))
        return self.cache.lend(self.gram.take(rows)), row


class CachedFloat32(Cached):
    """The same on float32 values, whose error must be found before anything is proven."""

    approximate = True

    @lazy
    def exact(self) -> Operator:
        """The same K in float64."""
        gram = in_float64(self.gram, np.arange(len(self.gram)), self.team)
        return Cached(self.cache.hand_over(gram), self.row)

    def error(self, beta: Array, mass: Any) -> Array:
        """Only a guess: independent errors in the entries add up as squares."""
        terms = self.magnitude * beta
        return self.magnitude * (EPS32 / 2 * float(terms @ terms) ** 0.5)

    def error_bounds(self, beta: Array, product: Array) -> Iterator[Array]:
        """On the error of `product` = Kβ, from cheap to tight."""
        yield float32_bound(self.gram, self.magnitude, beta)
        if self._per_row(beta).any():
            yield self._audit(beta, product)

    def _audit(self, beta: Array, product: Array) -> Array:
        """A bound on the error of each entry of Kβ, from recomputing a few of them in float64."""
        magnitude = self.magnitude
        heavy = [_largest(magnitude), _largest(magnitude * np.abs(beta))]
        spread = evenly_spread(np.arange(len(beta)), tuning.AUDIT_SPREAD_ROWS)
        sample = np.concatenate([spread, *heavy])
        true = self._exactly(self.gram.X[self.gram.rows[self.row[sample]]], self._per_row(beta))
        # Errors grow with a row's magnitude, but not down to nothing.
        size = np.maximum(magnitude, magnitude.mean())
        return tuning.AUDIT_SAFETY * size * np.max(np.abs(true - product[sample]) / size[sample])

    def _exactly(self, samples: Rows, coef: Array) -> Any:
        """Σ coefᵢ k(xᵢ, sample) in float64."""
        support = (coef != 0).nonzero()[0]

        def share(part: slice) -> Array:
            exact = in_float64(self.gram, support[part], self.team)
            return exact.block(exact.queries(samples)) @ coef[support[part]]

        return sum(self.team.map(share, slices(len(support), tuning.AUDIT_VECTORS)))


class WithFarRows(CachedFloat32):
    """A radial kernel's float32 error grows with the square of a row's distance from the rest, but
    stays with that row. So the few far ones get their part of each product in float64."""

    def __init__(self, cache: RowCache, row: Array) -> None:
        super().__init__(cache, row)
        gram, limit = self.gram, self._limit(self.gram)
        self.far = (self.magnitude > limit).nonzero()[0]
        self.samples = gram.X[gram.rows[row[self.far]]]
        self.magnitude = np.minimum(self.magnitude, limit)
        self.costs = self.costs._replace(whole=False)  # a block's rows would stand in for ours

    @staticmethod
    def _limit(gram: Gram) -> float:
        """The magnitude beyond which a row is far."""
        near = int((1 - tuning.FAR_SHARE) * len(gram))
        return float(np.partition(gram.magnitude, near)[near])

    @classmethod
    def suits(cls, gram: Gram) -> bool:
        if not gram.kernel.radial or len(gram) <= tuning.HELD_VARIABLES:
            return False
        return gram.magnitude.max() > max(tuning.FAR_MAGNITUDE, tuning.FAR_RATIO * cls._limit(gram))

    def times(self, step: Array, likely: Array | None = None) -> Array:
        product = super().times(step, likely)
        product[self.far] = self._exactly(self.samples, self._per_row(step))
        return product

    def take(self, variables: Array) -> Operator:
        part = self._part(variables)
        return (WithFarRows if self.suits(part[0].gram) else CachedFloat32)(*part)


def float32_bound(gram: Gram, magnitude: Array, beta: Array) -> Array:
    """Of the error in Kβ, without measuring: as if all the terms erred the same way."""
    terms = magnitude * np.abs(beta)
    independent = gram.float32_error * np.sqrt(np.vecdot(terms, terms))
    return magnitude * np.maximum(EPS32 / 2 * terms.sum(axis=-1), independent)[..., None]


def _largest(values: Array) -> Array:
    count = tuning.AUDIT_HEAVY_ROWS
    threshold = np.partition(values, max(0, len(values) - count))[-count:][0]
    above = np.flatnonzero(values > threshold)
    return np.concatenate([above, np.flatnonzero(values == threshold)[: count - len(above)]])


class OnDemand(Operator):
    """A float32 block for SMO, which never touches most of its rows and computes the others."""

    approximate = True

    def __init__(self, gram: PanelGram, team: Team) -> None:
        source, values = gram.source(team)
        slots = np.full(len(gram) + 1, -1)
        self.known = KernelRows(values, slots, source, gram.diagonal.astype(np.float32))
        self.gram, self.magnitude, self.team = gram, gram.magnitude, team

    @property
    def matrix(self) -> Array:
        return self.gram.matrix(self.team)

    def rows(self) -> KernelRows:
        return self.known

    def times(self, step: Array, likely: Array | None = None) -> Array:
        """Of a step that SMO took, and so has computed the rows for."""
        moved, product = (step != 0).nonzero()[0], np.zeros(len(step))
        add_rows(product, self.known.values, self.known.slots[moved], step[moved], 0)
        return product

    def block(self, variables: Array) -> Operator:
        raise NotImplementedError("SMO takes it whole")
