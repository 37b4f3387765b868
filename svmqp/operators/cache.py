"""Rows of the kernel matrix, kept within a memory budget."""

import numpy as np

from svmqp import tuning
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import add_rows, gather_rows, mirror_rows
from svmqp.runtime.arrays import CACHE_LINE, Array, aligned, slices
from svmqp.runtime.team import Team


class RowCache:
    """Multiplies by rows of K, and computes only those that it does not hold.

    When it is full, a row that is still wanted is never thrown out for another. Evicting the
    least recently used would miss every time once the solver cycles through more rows than fit.
    """

    def __init__(self, gram: Gram, budget: int, team: Team, lent: Array | None = None) -> None:
        """Memory is taken as rows need it, up to `budget` bytes. `lent` is some to begin with."""
        self.gram, self.budget, self.team, self.lent = gram, budget, team, lent
        n = len(gram)
        self.row_bytes = n * np.dtype(gram.dtype).itemsize
        self.capacity = min(n, budget // self.row_bytes) if gram.worth_caching else 0
        self.memory, self.store = np.empty(0, np.uint8), np.empty((0, n), gram.dtype)
        self.slot_of = np.full(n if self.capacity else 0, -1)
        self.row_in = np.full(self.capacity, -1)
        self.filled = 0

    def _grow(self, rows: int) -> None:
        """Make room for this many rows, and for a few times more to spare most of the copying."""
        size = min(self.capacity, tuning.CACHE_GROWTH * rows) * self.row_bytes
        if self.lent is None:  # the pages that earlier pairs of classes have touched
            memory = self.team.workspace("rows", size, np.uint8)
        else:
            memory = (
                self.lent[:size] if size <= len(self.lent) else aligned(np.empty, size, np.uint8)
            )
        store = memory.view(self.gram.dtype).reshape(-1, len(self.gram))
        if not np.may_share_memory(memory, self.memory):
            store[: self.filled] = self.store[: self.filled]
        self.memory, self.store = memory, store

    def hand_over(self, gram: Gram) -> "RowCache":
        """A cache for another kernel. It gets our memory, and we keep no more rows."""
        successor = RowCache(gram, self.budget, self.team, self.lent)
        self.memory, self.store = np.empty(0, np.uint8), self.store[:0].copy()
        self.budget = self.capacity = self.filled = 0
        return successor

    def lend(self, gram: Gram) -> "RowCache":
        """A cache for part of the kernel, until this one is used again. It gets what is left of
        the budget, for which we give up half of our rows if we must."""
        kept = min(self.filled, self.budget // 2 // self.row_bytes)
        self.slot_of[self.row_in[kept : self.filled]] = -1
        self.filled = kept
        spare = self.memory[-(-kept * self.row_bytes // CACHE_LINE) * CACHE_LINE :]
        return RowCache(gram, max(len(spare), self.budget - len(self.memory)), self.team, spare)

    def times(self, rows: Array, weights: Array, wanted: Array) -> Array:
        """weights @ K[rows]. `wanted` are the rows that are likely to be asked for again."""
        if not self.capacity:
            return self._sweep(rows, weights, rows[:0])
        product = np.zeros(len(self.gram))
        slots = self.slot_of[rows]
        held = slots >= 0
        if held.any():
            self._add_held(product, slots[held], weights[held])
        if not held.all():
            is_wanted = np.zeros(len(self.slot_of), bool)
            is_wanted[wanted] = True
            missing = np.flatnonzero(~held)
            missing = missing[np.argsort(~is_wanted[rows[missing]], kind="stable")]
            slots = self._admit(rows[missing], is_wanted)
            product += self._sweep(rows[missing], weights[missing], slots)
        return product

    def _sweep(self, rows: Array, weights: Array, slots: Array) -> Array:
        return self.gram.sweep(rows, weights, self.store, slots, self.team)

    def _add_held(self, product: Array, slots: Array, weights: Array) -> None:
        def add(columns: slice) -> None:
            if self.store.dtype == np.float64 and len(product) <= tuning.UNCOMPILED_ROW:
                product[columns] = weights @ self.store[slots, columns]
            else:
                add_rows(product[columns], self.store, slots, weights, columns.start)

        step = self.team.share(len(product), tuning.READ_COST * len(slots))
        self.team.map(add, slices(len(product), max(step, tuning.SHORTEST_READ)))

    def _admit(self, rows: Array, is_wanted: Array) -> Array:
        """Slots for the first few of `rows`, among which the wanted ones come first."""
        needed = np.count_nonzero(is_wanted[rows])
        hoped = len(rows) if self.gram.cost > tuning.VERY_DEAR_COST else needed
        slots = np.arange(self.filled, min(self.filled + hoped, self.capacity))
        if self.filled + len(slots) > len(self.store):
            self._grow(self.filled + len(slots))
        unwanted = np.flatnonzero(~is_wanted[self.row_in[: self.filled]])
        self.filled += len(slots)
        if len(slots) < needed:
            unwanted = unwanted[: needed - len(slots)]
            self.slot_of[self.row_in[unwanted]] = -1
            slots = np.concatenate([slots, unwanted])
        self.row_in[slots] = rows[: len(slots)]
        self.slot_of[rows[: len(slots)]] = slots
        return slots

    def block(self, rows: Array) -> Array:
        """K[rows, rows], valid until this thread asks for another block."""
        part = self.gram.take(rows)
        K = self.team.workspace("block", len(rows) ** 2, part.dtype).reshape(len(rows), -1)
        if self.gram.cost <= tuning.DEAR_COST or not self.filled:
            return part.matrix(self.team, K)
        slots = self.slot_of[rows]
        held = np.flatnonzero(slots >= 0)

        def copy(some: slice) -> None:
            if K.dtype == np.float64:
                for k in held[some]:
                    self.store[slots[k]].take(rows, out=K[k], mode="clip")
            else:
                gather_rows(K, held[some], self.store, slots, rows)

        step = self.team.share(len(held), tuning.LOOKUP_COST * len(rows))
        self.team.map(copy, slices(len(held), step))
        missing = np.flatnonzero(slots < 0)
        if K.dtype == np.float32 and part.cost > tuning.VERY_DEAR_COST and len(missing):
            mirror_rows(K, missing, held, part.take(missing).matrix(self.team))
        else:
            part.sweep(missing, None, K, missing, self.team)
        return K
