"""Rows of the kernel matrix, kept within a memory budget."""

import numpy as np

from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import add_rows
from svmqp.runtime.arrays import Array, slices
from svmqp.runtime.team import Team


class RowCache:
    """Multiplies by rows of K, and computes only those that it does not hold.

    When it is full, a row that is still wanted is never thrown out for another. Evicting the
    least recently used would miss every time once the solver cycles through more rows than fit.
    """

    def __init__(self, gram: Gram, budget: int, team: Team) -> None:
        self.gram, self.budget, self.team = gram, budget, team
        self.clear()

    def clear(self) -> None:
        n, dtype = len(self.gram), np.dtype(self.gram.dtype)
        capacity = min(n, self.budget // (n * dtype.itemsize))
        self.store = np.empty((capacity, n), dtype)  # takes memory only as it is written
        self.slot_of = np.full(n, -1)
        self.row_in = np.full(capacity, -1)
        self.filled = 0

    def times(self, rows: Array, weights: Array, wanted: Array) -> Array:
        """weights @ K[rows]. `wanted` marks the rows of K that are likely to be asked for again."""
        product = np.zeros(len(self.gram))
        slots = self.slot_of[rows]
        held = slots >= 0
        self._add_held(product, slots[held], weights[held])
        rows, weights = rows[~held], weights[~held]
        first = np.argsort(~wanted[rows], kind="stable")
        rows, weights = rows[first], weights[first]
        slots = self._admit(rows, wanted)
        height, width = self.gram.tile_shape(len(rows))
        for part in slices(len(rows), height):
            self._add_new(product, rows[part], weights[part], slots[part], width)
        return product

    def _add_held(self, product: Array, slots: Array, weights: Array) -> None:
        def add(columns: slice) -> None:
            self._add(product[columns], self.store, slots, weights, columns.start)

        if len(slots):
            self.team.map(add, slices(len(product), max(2048, 2**20 // len(slots))))

    def _add_new(
        self, product: Array, rows: Array, weights: Array, slots: Array, width: int
    ) -> None:
        queries, every = self.gram.own(rows), np.arange(len(rows))

        def add(columns: slice) -> None:
            tile = self.gram.block(queries, columns)
            self._add(product[columns], tile, every, weights, 0)
            self.store[slots, columns] = tile[: len(slots)]

        self.team.map(add, slices(len(product), width))

    def _add(self, out: Array, matrix: Array, rows: Array, weights: Array, start: int) -> None:
        if matrix.dtype == np.float64 and len(self.gram) <= 4096:  # not worth compiling for
            out += weights @ matrix[rows, start : start + len(out)]
        else:
            add_rows(out, matrix, rows, weights, start)

    def _admit(self, rows: Array, wanted: Array) -> Array:
        """Slots for the first few of `rows`, among which the wanted ones come first."""
        needed = np.count_nonzero(wanted[rows])
        # Storing a value costs as much as computing it from a few dozen features.
        hoped = len(rows) if self.gram.width > 64 else needed
        slots = np.arange(self.filled, min(self.filled + hoped, len(self.store)))
        if len(slots) < needed:
            unwanted = np.flatnonzero(~wanted[self.row_in[: self.filled]])[: needed - len(slots)]
            self.slot_of[self.row_in[unwanted]] = -1
            slots = np.concatenate([slots, unwanted])
        self.filled = max(self.filled, slots.max(initial=-1) + 1)
        self.row_in[slots] = rows[: len(slots)]
        self.slot_of[rows[: len(slots)]] = slots
        return slots

    def block(self, rows: Array) -> Array:
        """K[rows, rows]."""
        return self.gram.take(rows).matrix(self.team)
