"""Rows of the kernel matrix, kept within a memory budget."""

import numpy as np

from svmqp.kernels.choice import in_float64
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import add_rows, gather_rows, mirror_rows
from svmqp.runtime.arrays import Array, slices
from svmqp.runtime.team import Team


class RowCache:
    """Multiplies by rows of K, and computes only those that it does not hold.

    When it is full, a row that is still wanted is never thrown out for another. Evicting the
    least recently used would miss every time once the solver cycles through more rows than fit.
    """

    def __init__(self, gram: Gram, memory: Array, team: Team) -> None:
        """`memory` is the bytes to keep rows in."""
        self.gram, self.memory, self.team = gram, memory, team
        n, size = len(gram), np.dtype(gram.dtype).itemsize
        capacity = min(n, len(memory) // (n * size)) if gram.worth_caching else 0
        self.store = memory[: capacity * n * size].view(gram.dtype).reshape(capacity, n)
        self.slot_of = np.full(n if capacity else 0, -1)
        self.row_in = np.full(capacity, -1)
        self.filled = 0
        self.successor: RowCache | None = None

    def in_float64(self) -> "RowCache":
        """The cache of the exact kernel. It gets our memory, and we keep no more rows."""
        if self.successor is None:
            exact = in_float64(self.gram, np.arange(len(self.gram)), self.team)
            self.successor = RowCache(exact, self.memory, self.team)
            self.memory, self.store, self.row_in = self.memory[:0], self.store[:0], self.row_in[:0]
            self.filled = 0
        return self.successor

    def lend(self) -> Array:
        """Memory for another cache, until this one is used again. At least half is set free."""
        kept = min(self.filled, len(self.memory) // 2 // max(1, self.store[:1].nbytes))
        self.slot_of[self.row_in[kept : self.filled]] = -1
        self.filled = kept
        return self.memory[-(-self.store[:kept].nbytes // 64) * 64 :]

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
        hoped = len(rows) if self.gram.width > 512 else needed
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
        """K[rows, rows], valid until this thread asks for another block."""
        part = self.gram.take(rows)
        K = self.team.workspace("block", len(rows) ** 2, part.dtype).reshape(len(rows), -1)
        if self.gram.width <= 128 or not self.filled:
            return part.matrix(self.team, K)
        slots = self.slot_of[rows]
        held = np.flatnonzero(slots >= 0)

        def copy(some: slice) -> None:
            if K.dtype == np.float64:
                for k in held[some]:
                    self.store[slots[k]].take(rows, out=K[k], mode="clip")
            else:
                gather_rows(K, held[some], self.store, slots, rows)

        self.team.map(copy, slices(len(held), self.team.share(len(held), 200 * len(rows))))
        missing = np.flatnonzero(slots < 0)
        if (
            K.dtype == np.float32 and part.width > 512 and len(missing)
        ):  # so dear that mirroring pays
            mirror_rows(K, missing, held, part.take(missing).matrix(self.team))
        else:
            part.sweep(missing, None, K, missing, self.team)
        return K
