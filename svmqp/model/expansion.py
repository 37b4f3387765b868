"""The ways to evaluate a model's sums over its support vectors, from quick to careful."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.choice import exact_gram, float32_gram
from svmqp.kernels.functions import Linear, Precomputed
from svmqp.kernels.gram import BlockGram, Gram
from svmqp.kernels.loops import COMPILED, NUMPYS, add_dots
from svmqp.kernels.on_device import DeviceGram
from svmqp.kernels.pairwise import PrecomputedGram
from svmqp.kernels.panels import PanelGram, mixing_of
from svmqp.model.model import Model
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import (
    EPS,
    EPS32,
    Array,
    Rows,
    as_float,
    dense,
    slices,
    squared_lengths,
    take_columns,
)
from svmqp.runtime.compiler import COMPILING
from svmqp.runtime.team import Team


class Expansion(ABC):
    cost: float  # of one sample

    @abstractmethod
    def __call__(self, X: Rows, team: Team) -> tuple[Array, Any]:
        """The decisions, one column for each function, and how far they may be from those that
        `ByDefinition` gives."""


class ByDefinition(Expansion):
    """Σ coefᵢ k(xᵢ, x) + intercept for one sample, in an order that nothing else affects."""

    def __init__(self, model: Model) -> None:
        self.model, self.coef = model, None if model.w is not None else model.pair_coef()

    def __call__(self, X: Rows, team: Team) -> tuple[Array, Any]:
        model, kernel = self.model, self.model.kernel
        others = model.vectors if model.w is None else model.w
        if isinstance(kernel, Precomputed):
            others = model.support
        x = sparse.csr_array(X, dtype=np.float64) if sparse.issparse(others) else as_float(dense(X))
        if self.coef is None:
            return Linear().pairwise(x, others) + model.intercept, 0
        return (self.coef @ kernel.pairwise(x, others)[0] + model.intercept)[None], 0


class ByWeights(Expansion):
    """w·x + intercept."""

    def __init__(self, w: Rows, intercept: Array) -> None:
        is_sparse, self.intercept = sparse.issparse(w), intercept
        self.used: Array | None = None
        if is_sparse and w.shape[1] > tuning.SPARSE_W_ENTRIES:  # too many for a row of wᵀ each
            self.used = np.unique(w.indices)
            w = take_columns(w, self.used)
        self.w, terms = w.T.tocsr() if is_sparse else w.T.copy(), min(w.shape[1], w.size)
        self.cost = 1 + (tuning.READ_COST + len(intercept)) * min(terms, tuning.TYPICAL_FEATURES)
        lengths = np.sqrt(squared_lengths(w) if is_sparse else np.vecdot(w, w))
        self.error = 2 * EPS * (terms + 1) * lengths  # for each unit of ‖x‖

    def __call__(self, X: Rows, team: Team) -> tuple[Array, Any]:
        X = as_float(X) if self.used is None else take_columns(sparse.csr_array(X), self.used)
        entries = X.data if sparse.issparse(X) else X.ravel("K")
        return dense(X @ self.w) + self.intercept, self.error * np.sqrt(entries @ entries)


class OfKernelValues(Expansion):
    gram: Any
    error: Array
    reach: float

    def _with_error(self, values: Array, magnitude: Any) -> tuple[Array, Any]:
        if not self.gram.kernel.radial:
            return values, self.error * magnitude
        if self.reach < np.inf:
            values[magnitude[:, 0] > self.reach] = np.nan  # which leaves them to the next way
        return values, self.error


class ByBlocks(OfKernelValues):
    """Blocks of kernel values, times each class's coefficients."""

    def __init__(self, model: Model, gram: BlockGram) -> None:
        self.gram, self.intercept, several = gram, model.intercept, len(model.coef) > 1
        self.coef = np.ascontiguousarray(model.coef.T, gram.dtype if several else float)
        self.classes = list(
            pairwise([0, *np.cumsum(model.counts).tolist()] if several else [0, len(gram)])
        )
        self.pair_coef = model.pair_coef().astype(gram.dtype) if several else None
        self.cost = (1 + len(gram)) * (gram.cost + tuning.OUTER_COST) * self.coef.itemsize / 4
        self.error, self.reach = _error(model, gram, self.pair_coef), _reach(gram)
        self.needs_size = not gram.kernel.radial or self.reach < np.inf

    def __call__(self, X: Rows, team: Team) -> tuple[Array, Any]:
        gram, n = self.gram, X.shape[0]
        if n < tuning.FEW_SAMPLES or len(self.classes) > tuning.MANY_CLASSES:
            queries = gram.queries(X)
            K = gram.block(queries)
            sums = K @ self.coef if self.pair_coef is None else (self.pair_coef @ K.T).T
            size = gram.query_magnitude(queries, K)[:, None] if self.needs_size else 1
            return self._with_error(sums + self.intercept, size)

        sums, size = self._sums(X, team)
        if len(self.classes) == 1:
            return self._with_error(sums[:, 0] + self.intercept, size)
        first, second = class_pairs(len(self.classes))
        return self._with_error(
            sums[:, first, second - 1] + sums[:, second, first] + self.intercept, size
        )

    def _sums(self, X: Rows, team: Team) -> tuple[Array, Array]:
        """With an axis for the row, the class of the support vector, and its opponent; and the
        magnitude of each row."""
        gram, n = self.gram, X.shape[0]
        sums, size = np.zeros((n, len(self.classes), self.coef.shape[1])), np.zeros((n, 1))
        height, width = gram.tile_shape(n)
        for rows in slices(n, height):
            queries = gram.queries(X[rows])
            for part in slices(len(gram), width):
                team.check()
                K = gram.block(queries, part)
                self._add(sums[rows], K, part)
                if self.needs_size:
                    size[rows, 0] = np.maximum(size[rows, 0], gram.query_magnitude(queries, K))
        return sums, size

    def _add(self, sums: Array, K: Array, part: slice) -> None:
        compiled = self.gram.maths is COMPILED and len(K) >= tuning.UNCOMPILED_ROWS
        if compiled and K.dtype != self.coef.dtype:
            add_dots(sums[:, 0, 0], K, self.coef[part, 0])
            return
        for c, (start, stop) in enumerate(self.classes):
            start, stop = max(start, part.start), min(stop, part.stop)
            if start < stop:
                sums[:, c] += K[:, start - part.start : stop - part.start] @ self.coef[start:stop]


class OnDevice(ByBlocks):
    """The same, with only the sums copied from the device."""

    def _sums(self, X: Rows, team: Team) -> tuple[Array, Array]:
        gram, queries = self.gram, self.gram.queries(X)
        sums = [gram.expand(queries, slice(a, b), self.coef[a:b]) for a, b in self.classes]
        size = gram.query_magnitude(queries, None) if self.needs_size else np.ones(len(queries))
        return np.stack(sums, axis=1), size[:, None]


class ByPanels(OfKernelValues):
    """Float32 kernel values that are added up while they are in the cache."""

    def __init__(self, model: Model, gram: PanelGram) -> None:
        coef = model.pair_coef()
        self.gram, self.intercept, self.error = gram, model.intercept, _error(model, gram, coef)
        self.reach = _reach(gram)
        self.cuts, self.mixing = gram.cuts(np.arange(len(gram))), mixing_of(coef)
        self.cost = len(gram) * (gram.cost + tuning.PANEL_OUTER_COST)

    def __call__(self, X: Rows, team: Team) -> tuple[Array, Any]:
        sums, size = self.gram.expand(X, self.cuts, self.mixing, team)
        return self._with_error(sums + self.intercept, size[:, None])


def _reach(gram: Gram) -> float:
    """The largest magnitude of a sample that a radial kernel may take in float32. It matters only
    if there are far support vectors for a far sample to be near."""
    if gram.dtype == np.float64 or not gram.kernel.radial:
        return np.inf
    reach = max(tuning.FAR_MAGNITUDE, 2 * tuning.FAR_RATIO * float(np.median(gram.magnitude)))
    return reach if gram.magnitude.max() > reach else np.inf


def _error(model: Model, gram: Gram, pair_coef: Any) -> Array:
    """A bound on the rounding in each function, for a sample of magnitude 1.

    A radial kernel fades, so only samples near a support vector, and of its magnitude, count.
    """
    size = gram.magnitude ** (2 if model.kernel.radial else 1)
    coef = np.abs(model.coef) if pair_coef is None else abs(pair_coef).astype(float)
    if gram.dtype == np.float64:  # the worst case, of our sums and of the definition's
        return 2 * EPS * (len(gram) + gram.terms * max(1, model.kernel.degree) + 1) * (coef @ size)
    # Independent errors add as squares. Repeated rows all err the same way, and so add up.
    independent = gram.float32_error * np.sqrt((coef * coef) @ size**2)
    return 4 * independent + 2 * EPS32 * (coef @ size)


class Way(NamedTuple):
    float32: bool
    compiled: bool


PLAIN, PLAIN_FLOAT32 = Way(float32=False, compiled=False), Way(float32=True, compiled=False)
FAST, FAST_FLOAT32 = Way(float32=False, compiled=COMPILING), Way(float32=True, compiled=COMPILING)


def ways_for(model: Model, rows: int, rough: bool) -> list[Way]:
    """Quickest first. `rough` says that the answer does not show the digits of the decisions."""
    float32, values = model.precision == "float32", rows * len(model.support)
    if rows < tuning.UNCOMPILED_ROWS:
        return [PLAIN_FLOAT32, PLAIN] if float32 else [PLAIN]
    if values >= tuning.COMPILED_PREDICTION:
        return [FAST_FLOAT32, FAST] if float32 or rough else [FAST]
    if float32:
        return [FAST_FLOAT32, PLAIN]
    # NumPy's exponential is several times as fast in float32.
    votes = rough and len(model.counts) > 1 and model.kernel.radial
    return [PLAIN_FLOAT32, PLAIN] if votes and values >= tuning.FLOAT32_PREDICTION else [PLAIN]


def expansion_of(model: Model, way: Way, team: Team) -> Expansion | None:
    """None if the model has no use for float32."""
    kernel = model.kernel
    gram: Gram | None = None
    if model.w is not None:
        return None if way.float32 else ByWeights(model.w, model.intercept)
    if isinstance(kernel, Precomputed) or not len(model.support):
        return None if way.float32 else ByBlocks(model, PrecomputedGram.of_columns(model.support))
    if not way.float32:
        gram = exact_gram(kernel, model.vectors, team)
    elif kernel.definite:
        panels = way.compiled and len(model.counts) <= tuning.MANY_CLASSES
        gram = float32_gram(kernel, model.vectors, team, panels=panels)
    if not isinstance(gram, BlockGram):
        return ByPanels(model, gram) if isinstance(gram, PanelGram) else None
    gram.maths = COMPILED if way.compiled else NUMPYS
    return (OnDevice if isinstance(gram, DeviceGram) else ByBlocks)(model, gram)
