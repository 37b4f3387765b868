"""Rows of the kernel matrix that the workers of a cluster compute, each its own columns.

A worker holds a *shard*: some of the rows of X. A round sends it the steps, and the rows that
moved unless it has their kernel values. It answers with the change in its own rows' gradient.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.kernels.choice import recipe_of
from svmqp.kernels.functions import UserKernel
from svmqp.kernels.gram import Gram
from svmqp.operators.cache import RowCache
from svmqp.runtime.arrays import Array, Rows, aligned, lazy, slices
from svmqp.runtime.fan_out import rows_per_message
from svmqp.runtime.hardware import cache_bytes
from svmqp.runtime.tasks import Tasks
from svmqp.runtime.team import Team


class Shards(Tasks):
    """The rows of X, dealt out to the workers in proportion to their threads."""

    def __init__(self, client: Any, X: Rows, cache_size: float | str) -> None:
        super().__init__(client)
        self.X, self.cache_size = X, cache_size

    @lazy
    def owner(self) -> Array:
        """Of each row; at random, so that any part of the rows is spread as evenly as the whole."""
        tickets = np.repeat(np.arange(len(self.workers)), list(self.workers.values()))
        return np.random.default_rng(0).permutation(np.resize(tickets, self.X.shape[0]))

    @lazy
    def data(self) -> list[Any]:
        return [self.send(self.X[self.owner == k], home) for k, home in enumerate(self.workers)]

    def cache(self, gram: Gram, budget: int, team: Team) -> RowCache:
        local = RowCache(gram, budget, team)
        return ShardedCache(local, self) if self.workers else local

    def prepare(self, gram: Gram, share: float) -> dict[Any, Array]:
        """For each shard, the task that holds its `Columns`, and which of `gram`'s those are."""
        prepared, owner = {}, self.owner[gram.rows]
        settings = recipe_of(gram), len(gram), self.cache_size, share
        for k, home in enumerate(self.workers):
            if len(columns := (owner == k).nonzero()[0]):
                places = (self.owner == k).nonzero()[0].searchsorted(gram.rows[columns])
                prepared[self.start(home, _columns_of, self.data[k], places, *settings)] = columns
        return prepared


class ShardedCache(RowCache):
    """Leaves every large product to the workers, which may fill `share` of their caches."""

    def __init__(self, local: RowCache, shards: Shards, share: float = 1 / 2) -> None:
        super().__init__(local.gram, local.budget, local.team, local.lent)
        self.shards, self.share = shards, share
        self.remote: dict[Any, Array] = {}  # prepared on first need
        self.cached = np.empty(0, np.intp)  # the rows that no worker needs the samples of

    def hand_over(self, gram: Gram) -> RowCache:
        self.remote = {}
        return ShardedCache(super().hand_over(gram), self.shards, self.share)

    def lend(self, gram: Gram) -> RowCache:
        return ShardedCache(super().lend(gram), self.shards, self.share / 2)

    def times(self, rows: Array, weights: Array, wanted: Array) -> Array:
        cost = len(rows) * len(self.gram) * (self.gram.cost + tuning.OUTER_COST)
        if cost < tuning.SHARDED_ROUND_COST:
            return super().times(rows, weights, wanted)
        self.remote = self.remote or self.shards.prepare(self.gram, self.share)
        parts = slices(len(rows), rows_per_message(self.gram.X))
        return reduce(np.add, (self._round(rows[part], weights[part], wanted) for part in parts))

    def _round(self, rows: Array, weights: Array, wanted: Array) -> Array:
        new = np.setdiff1d(rows, self.cached, assume_unique=True)
        message = rows, weights, wanted, new, self.gram.X[self.gram.rows[new]]
        sums, cached = zip(*self.shards.ask([*self.remote], Columns.answer, *message), strict=True)
        self.cached = np.flatnonzero(np.bincount(np.concatenate(cached)) == len(cached))
        if any(part is None for part in sums):  # a lost worker took its cache with it
            return self._round(rows, weights, wanted)
        product = np.empty(len(self.gram))
        for columns, part in zip(self.remote.values(), sums, strict=True):
            product[columns] = part
        return product


class Columns(RowCache):
    """On a worker: K[:, columns], where `gram` is of those columns and K has `height` rows."""

    def __init__(self, gram: Gram, height: int, budget: int) -> None:
        super().__init__(gram, budget, Team())
        # Its memory outlasts any team's, and takes up room only as it is written.
        self.lent = aligned(np.empty, self.capacity * self.row_bytes, np.uint8)
        self.slot_of = np.full(height, -1)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask may move it to another worker, or to disk. What it has cached is not worth that."""
        return type(self), (self.gram, len(self.slot_of), self.budget)

    def answer(
        self, team: Team, rows: Array, weights: Array, wanted: Array, new: Array, samples: Rows
    ) -> tuple[Array | None, Array]:
        """`times`, or None if a row is neither cached nor `new`; and the rows now cached."""
        self.team, self.new, self.samples = team, new, samples
        if isinstance(self.gram.kernel, UserKernel):  # it need not be safe for several threads
            team.threads = 1
        complete = np.isin(rows[self.slot_of[rows] < 0], new).all()
        return self.times(rows, weights, wanted) if complete else None, self.row_in[: self.filled]

    def _sweep(self, rows: Array, weights: Array, slots: Array) -> Array:
        samples = self.samples[self.new.searchsorted(rows)]
        return self.gram.sweep_samples(samples, weights, self.store, slots, self.team)


def _columns_of(
    shard: Rows,
    team: Team,
    places: Array,
    recipe: Callable[[Rows, Team], Gram],
    height: int,
    cache_size: float | str,
    share: float,
) -> Columns:
    return Columns(recipe(shard[places], team), height, int(share * cache_bytes(cache_size)))
