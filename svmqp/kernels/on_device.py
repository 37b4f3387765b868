"""Kernel values that a GPU computes, a tile at a time, and adds up before they leave it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from svmqp import tuning
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.functions import DistanceKernel, Linear
from svmqp.kernels.gram import BlockGram
from svmqp.kernels.loops import Elementary
from svmqp.kernels.moments import is_wide
from svmqp.runtime.arrays import EPS32, Array, Rows, slices
from svmqp.runtime.device import Device, current_device, fetch
from svmqp.runtime.team import Team

_kept: WeakKeyDictionary[BlockGram, int] = WeakKeyDictionary()  # bytes, while their owner lives


def on_device(gram: BlockGram) -> BlockGram:
    """The same matrix on the current device, if there is one and it can do the work.

    A linear kernel is used through w, and the standard has no products of sparse rows.
    """
    if (device := current_device()) is None or not device.computes_in(gram.dtype):
        return gram
    by_products = isinstance(gram, DenseGram) and not isinstance(gram.kernel, Linear)
    by_distances = isinstance(gram.kernel, DistanceKernel) and not is_wide(gram.X)
    return DeviceGram(gram, device) if by_products or by_distances else gram


class DeviceGram(BlockGram):
    """`host` is the same matrix on the host, which only prepares the rows."""

    kernel: Any
    worth_caching = False  # a value is computed again faster than it is copied

    def __init__(self, host: BlockGram, device: Device) -> None:
        super().__init__(host.kernel, host.X)
        self.host, self.device, self.dtype = host, device, host.dtype
        self.magnitude, self.diagonal = host.magnitude, host.diagonal
        self.entries = self.rows  # where our rows are in `host`
        self.prepared = host.prepared if isinstance(host, DenseGram) else host.own
        first = self.prepared(slice(1))
        self.features, self.kept, size = first.size, None, len(host) * first.nbytes
        with suppress(MemoryError), device.turn():
            if sum(_kept.values()) + size <= tuning.DEVICE_BYTES:
                self.kept, _kept[host] = device.put(self.prepared(slice(None))), size

    @property
    def terms(self) -> int:
        return self.host.terms

    @property
    def float32_error(self) -> float:
        """Without float64, each partial sum within a tile is rounded too."""
        of_sums = 0 if self.device.wide == np.float64 else EPS32 / 2 * tuning.DEVICE_TILE_ROWS / 3
        return super().float32_error + of_sums

    def take(self, rows: Array) -> Self:
        part = super().take(rows)
        part.entries = self.entries[rows]
        return part

    def queries(self, X: Rows) -> Array:
        return self.host.queries(X)

    def own(self, rows: Array | slice) -> Array:
        return self.host.own(self.entries[rows])

    def query_magnitude(self, queries: Array, K: Array) -> Array:
        return self.host.query_magnitude(queries, K)

    def tile_shape(self, queries: int) -> tuple[int, int]:
        values, rows = tuning.DEVICE_TILE_VALUES, tuning.DEVICE_TILE_ROWS
        height = max(1, min(queries, rows, values // self.features))
        if isinstance(self.kernel, DistanceKernel):  # each value has a term for each feature
            return height, values // (height * self.features)
        width = values // max(height, self.features)
        return height, width if self.device.wide == np.float64 else min(width, rows)

    def _tile(self, queries: Any, entries: Array) -> Any:
        """The kernel between queries on the device and some of our rows."""
        xp, put = self.device.xp, self.device.put
        if self.kept is None:
            Z = put(self.prepared(entries))
        else:
            Z = xp.take(self.kept, put(entries), axis=0)
        if isinstance(self.kernel, DistanceKernel):
            distances = xp.sum(self.kernel.terms(queries[:, None, :], Z), axis=2)
            return xp.exp(distances * -self.kernel.gamma)
        return self.kernel.outer(queries @ Z.T, Elementary(xp.exp, xp.tanh))

    def _each_tile(
        self, queries: Array, entries: Array, use: Callable[[slice, slice, Any], None]
    ) -> None:
        height, width = self.tile_shape(len(queries))
        for rows in slices(len(queries), height):
            with self.device.turn():
                sent = self.device.put(queries[rows])
                for columns in slices(len(entries), width):
                    use(rows, columns, self._tile(sent, entries[columns]))

    def block(self, queries: Array, columns: slice = slice(None)) -> Array:
        K = np.empty((len(queries), len(self.entries[columns])), self.dtype)
        self._block_into(queries, K, columns)
        return K

    def _block_into(self, queries: Array, out: Array, columns: slice = slice(None)) -> None:
        def copy(rows: slice, columns: slice, K: Any) -> None:
            out[rows, columns] = fetch(K)

        self._each_tile(queries, self.entries[columns], copy)

    def sweep(
        self, rows: Array, weights: Array | None, store: Array, slots: Array, team: Team
    ) -> Array:
        product = np.zeros(len(self))

        def add(part: slice, columns: slice, K: Any) -> None:
            team.check()
            if len(wanted := slots[part]):
                store[wanted, columns] = fetch(K)[: len(wanted)]
            if weights is not None:
                product[columns] += fetch(self.device.put(weights[part]) @ self.device.widened(K))

        self._each_tile(self.own(rows), self.entries, add)
        return product

    def expand(self, queries: Array, columns: slice, coef: Array) -> Array:
        """block(queries, columns) @ coef"""
        sums = np.zeros((len(queries), coef.shape[1]))

        def add(rows: slice, part: slice, K: Any) -> None:
            sums[rows] += fetch(self.device.widened(K) @ self.device.put(coef[part].astype(float)))

        self._each_tile(queries, self.entries[columns], add)
        return sums
