"""Rows of the kernel matrix, kept within a memory budget."""

import numpy as np

from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import add_rows, gather_rows
from svmqp.runtime.arrays import Array, slices
from svmqp.runtime.team import Team

CHEAP = 64  # a float32 value of up to this many multiplications is faster computed than stored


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
        cheap = dtype == np.float32 and self.gram.width <= CHEAP
        capacity = 0 if cheap else min(n, self.budget // (n * dtype.itemsize))
        self.store = np.empty((capacity, n), dtype)  # takes memory only as it is written
        self.slot_of = np.full(n, -1)
        self.row_in = np.full(capacity, -1)
        self.filled = 0

    def spare(self) -> int:
        """The bytes that another cache may use for now. If they are few, this one gives way."""
        if self.filled and self.store[: self.filled].nbytes > self.budget // 2:
            self.clear()
        return self.budget - self.store[: self.filled].nbytes

    def times(self, rows: Array, weights: Array, wanted: Array) -> Array:
        """weights @ K[rows]. `wanted` are the rows that are likely to be asked for again."""
        if not len(self.store):
            return self.gram.sweep(rows, weights, self.store, self.row_in, self.team)
        product = np.zeros(len(self.gram))
        slots = self.slot_of[rows]
        held = slots >= 0
        if held.any():
            self._add_held(product, slots[held], weights[held])
        if not held.all():
            is_wanted = np.zeros(len(self.gram), bool)
            is_wanted[wanted] = True
            missing = np.flatnonzero(~held)
            missing = missing[np.argsort(~is_wanted[rows[missing]], kind="stable")]
            slots = self._admit(rows[missing], is_wanted)
            product += self.gram.sweep(
                rows[missing], weights[missing], self.store, slots, self.team
            )
        return product

    def _add_held(self, product: Array, slots: Array, weights: Array) -> None:
        def add(columns: slice) -> None:
            if self.store.dtype == np.float64 and len(product) <= 4096:  # not worth compiling for
                product[columns] = weights @ self.store[slots, columns]
            else:
                add_rows(product[columns], self.store, slots, weights, columns.start)

        step = max(1024, self.team.share(len(product), 32 * len(slots)))
        self.team.map(add, slices(len(product), step))

    def _admit(self, rows: Array, is_wanted: Array) -> Array:
        """Slots for the first few of `rows`, among which the wanted ones come first."""
        needed = np.count_nonzero(is_wanted[rows])
        hoped = len(rows) if self.gram.width > 4 * CHEAP else needed
        slots = np.arange(self.filled, min(self.filled + hoped, len(self.store)))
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
        """K[rows, rows]."""
        part, slots = self.gram.take(rows), self.slot_of[rows]
        held = np.flatnonzero(slots >= 0)
        if self.gram.width <= 2 * CHEAP or 4 * len(held) < len(rows):
            return part.matrix(self.team)
        K = np.empty((len(rows), len(rows)), self.store.dtype)

        def copy(some: slice) -> None:
            if K.dtype == np.float64:
                for k in held[some]:
                    self.store[slots[k]].take(rows, out=K[k], mode="clip")
            else:
                gather_rows(K, held[some], self.store, slots, rows)

        self.team.map(copy, slices(len(held), self.team.share(len(held), 200 * len(rows))))
        missing = np.flatnonzero(slots < 0)
        part.sweep(missing, None, K, missing, self.team)
        return K
