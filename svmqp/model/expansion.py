"""The ways to evaluate a model's sums over its support vectors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from svmqp.kernels.choice import make_gram
from svmqp.kernels.custom import PrecomputedGram
from svmqp.kernels.gram import BlockGram, Gram
from svmqp.kernels.loops import add_dots
from svmqp.kernels.panels import PanelGram, mixing_of
from svmqp.model.voting import class_pairs, votes
from svmqp.runtime.arrays import Array, Rows, dense, slices
from svmqp.runtime.team import Team

if TYPE_CHECKING:
    from svmqp.model.model import Model


class Expansion(ABC):
    cost: float  # of one sample, in multiplications by BLAS

    @abstractmethod
    def __call__(self, X: Rows, team: Team) -> Array:
        """The decisions, one column for each function."""


class ByWeights(Expansion):
    """w·x + intercept."""

    def __init__(self, w: Rows, intercept: Array) -> None:
        self.w, self.intercept = w.T.tocsr() if sparse.issparse(w) else w.T, intercept
        self.cost = 1 + (16 + len(intercept)) * min(w.shape[1], 1000)

    def __call__(self, X: Rows, team: Team) -> Array:
        return dense(X @ self.w) + self.intercept


class ByBlocks(Expansion):
    """Blocks of kernel values, times each class's coefficients."""

    def __init__(self, model: Model, gram: BlockGram) -> None:
        self.gram, self.intercept = gram, model.intercept
        self.coef = np.ascontiguousarray(model.coef.T, gram.dtype if len(model.coef) > 1 else float)
        ends = np.cumsum([0, *model.counts]).tolist() if len(model.coef) > 1 else [0, len(gram)]
        self.classes = list(pairwise(ends))
        self.cost = (1 + len(gram)) * (gram.width + 64) * self.coef.itemsize / 4

    def __call__(self, X: Rows, team: Team) -> Array:
        gram, coef = self.gram, self.coef
        sums = np.zeros((X.shape[0], len(self.classes), coef.shape[1]))  # row, class, opponent
        height, width = gram.tile_shape(X.shape[0])
        for rows in slices(X.shape[0], height):
            queries = gram.queries(X[rows])
            for part in slices(len(gram), width):
                team.check()
                K = gram.block(queries, part)
                if K.dtype != coef.dtype:
                    add_dots(sums[rows, 0, 0], K, coef[part, 0])
                    continue
                for c, (start, stop) in enumerate(self.classes):
                    start, stop = max(start, part.start), min(stop, part.stop)
                    if start < stop:
                        columns = slice(start - part.start, stop - part.start)
                        sums[rows, c] += K[:, columns] @ coef[start:stop]
        if len(self.classes) == 1:
            return sums[:, 0] + self.intercept
        first, second = class_pairs(len(self.classes))
        return sums[:, first, second - 1] + sums[:, second, first] + self.intercept


class InFloat32(Expansion):
    """Float32 kernel values, and float64 again for a sample with any decision near zero.

    So no sign depends on rounding, or on which other samples are in the batch.
    """

    def __init__(self, model: Model, gram: Gram) -> None:
        self.model, self.gram = model, gram
        self.exact: ByBlocks | None = None
        coef = model.pair_coef()
        size = gram.magnitude ** (2 if model.kernel.name == "rbf" else 1)
        self.error = gram.float32_error * np.sqrt(coef.power(2) @ size**2)
        self.stands_in = model.precision == "float64"  # then it must pick float64's winners
        if self.stands_in:  # no audit has tried the bound, and repeated rows all err the same way
            self.error = 4 * self.error + 2.0**-23 * (abs(coef) @ size)
        self.cost = len(gram) * (gram.width + 24)
        if isinstance(gram, PanelGram):
            self.cuts, self.mixing = gram.cuts(np.arange(len(gram))), mixing_of(coef)
        else:
            assert isinstance(gram, BlockGram)
            self.blocks = ByBlocks(model, gram)
            if len(model.coef) > 1:  # BLAS adds these terms in float32 too
                self.error += 2.0**-23 * abs(coef).sum(axis=1)

    def __call__(self, X: Rows, team: Team) -> Array:
        error = self.error
        if isinstance(self.gram, PanelGram):
            values, magnitude = self.gram.expand(X, self.cuts, self.mixing, team)
            values += self.model.intercept
            if self.model.kernel.name != "rbf":  # far from the support vectors, an RBF fades
                error = error * magnitude[:, None]
        else:
            values = self.blocks(X, team)
        sure = (np.abs(values) > error) & np.isfinite(values)
        if self.stands_in and len(self.model.counts) > 2:  # the values will break a tied vote
            tally = np.sort(votes(values, len(self.model.counts)))
            sure[tally[:, -1] == tally[:, -2]] = False
        if not sure.all():
            doubtful = ~sure.all(axis=1)
            self.exact = self.exact or _in_float64(self.model, compiles=True)
            values[doubtful] = self.exact(X[doubtful], team)
        return values


def _in_float64(model: Model, compiles: bool) -> ByBlocks:
    if model.kernel.name == "precomputed" or not len(model.support):
        return ByBlocks(model, PrecomputedGram.of_columns(model.kernel, model.support))
    gram = make_gram(model.kernel, model.vectors, Team())
    assert isinstance(gram, BlockGram)
    gram.compiles = compiles
    return ByBlocks(model, gram)


def expansion_of(model: Model, compiles: bool, in_float32: bool) -> Expansion:
    if model.w is not None:
        return ByWeights(model.w, model.intercept)
    if in_float32 and model.kernel.name in ("rbf", "poly"):
        gram = make_gram(model.kernel, model.vectors, Team(), dtype=np.float32)
        bounded = model.kernel.name == "rbf" or isinstance(gram, PanelGram)
        if gram.dtype == np.float32 and bounded:
            return InFloat32(model, gram)
    return _in_float64(model, compiles)
