"""The point of a large kernel problem, whose K is never held whole."""

from dataclasses import replace

import numpy as np

from svmqp.kernels.cache import RowCache
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array
from svmqp.solvers.point import Block, Point


class CachedPoint(Point):
    """Rows of K are computed when their variables move."""

    def __init__(self, problem: Problem, beta: Array, gradient: Array, cache: RowCache) -> None:
        super().__init__(problem, beta, gradient)
        self.cache = cache
        self.known_floor: Array | None = None  # from an audit, or from the whole problem

    def _gradient_after(self, gradient: Array, variables: Array, step: Array, beta: Array) -> Array:
        problem = self.problem
        wanted = problem.row[problem.free(beta)] if len(self.cache.store) else variables
        if len(problem) == len(problem.gram):
            return gradient - self.cache.times(variables, step, wanted)
        by_row = problem.per_row(step, variables)
        rows = (by_row != 0).nonzero()[0]
        return gradient - self.cache.times(rows, by_row[rows], wanted)[problem.row]

    def restrict(self, variables: Array) -> Block:
        whole = len(variables) == len(self.beta)
        problem = self.problem if whole else self.problem.restrict(variables, self.beta)
        lazy = problem.gram.lazy_rows >= len(variables)
        kernel = problem.gram.take(problem.row) if lazy else self.cache.block(problem.row)
        beta, gradient = self.beta[variables], self.gradient[variables]
        block = Block(problem, beta, gradient, kernel, self.cache.team)
        block.whole = whole
        return block if problem.gram.dtype == np.float32 else self._weigh(block)

    def narrowed(self, variables: Array) -> "CachedPoint":
        """The problem in some variables alone. Its kernel rows are as short as it is small."""
        problem, cache = self.problem.restrict(variables, self.beta), self.cache
        rows, row = np.unique(problem.row, return_inverse=True)
        if len(rows) == len(row):
            rows, row = problem.row, np.arange(len(row))
        problem = replace(problem, gram=problem.gram.take(rows), row=row)
        beta, gradient = self.beta[variables], self.gradient[variables]
        part = CachedPoint(
            problem, beta, gradient, RowCache(problem.gram, cache.lend(), cache.team)
        )
        part.trust(self.floor[variables])
        part.outside = max(0.0, self.weight() - part.weight())
        return part

    def in_float64(self) -> "CachedPoint":
        """The same β on the exact kernel, which takes over the cache."""
        cache = self.cache.in_float64()
        point = CachedPoint(replace(self.problem, gram=cache.gram), self.beta, self.gradient, cache)
        point.recompute()
        return point

    def trust(self, floor: Array | None) -> None:
        self.known_floor = self._floor = floor

    def _rounding(self) -> Array:
        if self.known_floor is not None:
            return self.known_floor
        if self.problem.gram.dtype == np.float64:
            return self.kernel_floor()
        # Until then a guess: independent errors of 2⁻²⁴ in the entries add up as squares.
        terms = self.problem.magnitude * self.beta
        return self.problem.magnitude * (2.0**-24 * float(terms @ terms) ** 0.5)
