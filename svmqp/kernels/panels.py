"""The float32 kernel for data with few features, or with many zeros.

BLAS multiplies the zeros too, and hands each block back to memory before the exponential and
the gradient can use it. Here one compiled pass does all three; see `panel_loops.py`.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels import panel_loops as loops
from svmqp.kernels.functions import RBF, DotProductKernel, Kernel, Polynomial
from svmqp.kernels.gram import Gram
from svmqp.kernels.panel_loops import BATCH, EXPONENTIAL, LANES, Mixing, Table
from svmqp.runtime.arrays import Array, Rows, dense, slices
from svmqp.runtime.compiler import COMPILING
from svmqp.runtime.team import Team

NO_STORE, NO_SLOTS = np.empty((0, 0), np.float32), np.empty(0, np.intp)
LARGEST_SQUARE = 1e30  # two such shifts still add up within float32


class PanelSource(NamedTuple):
    """What `panel_loops.one_row` needs to compute any row of a block."""

    table: Table
    rows: Array
    panels: Array
    shifts: Array


def _degree(kernel: Kernel) -> int | None:
    """The kernel's outer function as the loops know it, if they do."""
    if isinstance(kernel, Polynomial):
        return kernel.degree if kernel.degree in (2, 3) else None
    return EXPONENTIAL if type(kernel) is RBF else None


def origin_for_panels(kernel: Kernel, X: Rows, room: float) -> Array | None:
    """The point to measure X from, or None if BLAS is the better choice."""
    n, d = X.shape
    if d > tuning.PANEL_FEATURES or _degree(kernel) is None or not COMPILING:
        return None
    origin = np.zeros(d)
    if sparse.issparse(X):
        filled = X.nnz / n
    else:
        sample = np.sort(X[:: max(1, n // tuning.PANEL_SAMPLE)], axis=0)
        if not isinstance(kernel, Polynomial):
            # Any origin within the bulk of a feature protects float32 from an offset. Choose
            # one that many rows share: a common smallest value, else the median.
            common = sample[len(sample) // tuning.PANEL_COMMON] == sample[0]
            origin = np.where(common, sample[0], sample[len(sample) // 2]).astype(np.float64)
        filled = np.count_nonzero(sample != origin) / len(sample)
    # A product here costs twice what it does in BLAS, and an entry takes eight bytes.
    return origin if filled <= d / 2 + tuning.PANEL_ADVANTAGE and 8 * n * filled <= room else None


class PanelGram(Gram):
    dtype = np.float32
    kernel: DotProductKernel

    def __init__(self, kernel: DotProductKernel, X: Rows, origin: Array, team: Team) -> None:
        super().__init__(kernel, X)
        self.origin, self.shifted = origin, bool(origin.any())
        self.table, squares = self._table(X, team)
        self.entries = self.rows  # where our rows are in the table
        self.magnitude, self.diagonal = kernel.magnitude(squares), kernel.diagonal(squares)
        filled = len(self.table.values) / len(self)
        self.cost = int(2 * filled) + 1
        # A single row reads its features' lines of every panel, which must stay in the cache.
        self.lazy_rows = tuning.PANEL_BLOCK_VALUES[filled >= tuning.PANEL_SHORT_ROW] // X.shape[1]
        features, entries = tuning.PANEL_SHARE
        self.shares = max(1, min(-(-X.shape[1] // features), int(filled // entries)))

    def _table(self, X: Rows, team: Team) -> tuple[Table, Array]:
        n, d = X.shape
        if sparse.issparse(X) and not self.shifted:
            starts, features = X.indptr.astype(np.intp), X.indices.astype(np.uint32)
            with np.errstate(over="ignore"):
                values = np.multiply(X.data, self.kernel.scale, dtype=np.float64).astype(np.float32)
        else:
            pieces = slices(n, tuning.CONVERTED_VALUES // d)
            parts = team.map(lambda rows: self._compress(X[rows]), pieces)
            counts, features, values = (np.concatenate(part) for part in zip(*parts, strict=True))
            starts = np.zeros(n + 1, np.intp)
            counts.cumsum(out=starts[1:])
        squares = np.empty(n)
        loops.squared_rows(starts, values, squares)
        shift = self.kernel.shift(np.minimum(squares, LARGEST_SQUARE)).astype(np.float32)
        return Table(starts, features, values, shift, d, _degree(self.kernel) or 0), squares

    def _compress(self, X: Rows) -> tuple[Array, Array, Array]:
        X = np.require(dense(X), np.float32 if X.dtype == np.float32 else np.float64, ["C", "W"])
        ends = np.zeros(len(X) + 1, np.intp)
        features, values = np.empty(X.size + 1, np.uint32), np.empty(X.size + 1, np.float32)
        loops.compress(X, self.origin, self.kernel.scale, ends[1:], features, values)
        return ends[1:] - ends[:-1], features[: ends[-1]].copy(), values[: ends[-1]].copy()

    def take(self, rows: Array) -> Self:
        part = super().take(rows)
        part.entries = self.entries[rows]
        if len(rows) * self.cost > tuning.PANEL_GATHER_COST:
            part._gather()
        return part

    def _gather(self) -> None:
        """Copy our rows together. Each is read once for every panel, and scattered ones slowly."""
        old, entries = self.table, self.entries
        starts = np.append(0, (old.starts[entries + 1] - old.starts[entries]).cumsum())
        self.table = old._replace(
            starts=starts,
            features=np.empty(starts[-1], np.uint32),
            values=np.empty(starts[-1], np.float32),
            shift=old.shift[entries],
        )
        loops.copy_rows(old, entries, self.table)
        self.entries = np.arange(len(entries))

    def cuts(self, rows: Array) -> Array:
        cuts = np.empty((self.shares + 1, len(rows)), np.intp)
        loops.cut_rows(cuts, self.table, self.entries[rows])
        return cuts

    def sweep(
        self, rows: Array, weights: Array | None, store: Array, slots: Array, team: Team
    ) -> Array:
        moved = self.take(rows)
        if moved.table is self.table and len(self.table.values) > tuning.PANEL_CACHED_ENTRIES:
            moved._gather()
        return moved._sweep_over(self, weights, store, slots, team)

    def sweep_samples(
        self, X: Rows, weights: Array, store: Array, slots: Array, team: Team
    ) -> Array:
        samples = PanelGram(self.kernel, X, self.origin, team)
        return samples._sweep_over(self, weights, store, slots, team)

    def _sweep_over(
        self, other: "PanelGram", weights: Any, store: Array, slots: Array, team: Team
    ) -> Array:
        """Of all our rows, with those of `other` as the columns."""
        count = 0 if weights is None else len(self)
        starts = np.minimum(np.arange(0, len(self) + BATCH, BATCH), count)
        members = np.arange(count, dtype=np.uint32) % BATCH
        mixing = Mixing(1, starts, members, np.empty(0) if weights is None else weights)
        entries, cuts = self.entries, self.cuts(np.arange(len(self)))
        sums = self._sweep(entries, cuts, other.table, other.entries, mixing, store, slots, team)
        return sums[:, 0]

    def expand(self, X: Rows, cuts: Array, mixing: Mixing, team: Team) -> tuple[Array, Array]:
        """Sums of the kernel between our rows and new samples, and those samples' magnitudes."""
        (table, squares), every = self._table(X, team), np.arange(X.shape[0])
        sums = self._sweep(self.entries, cuts, table, every, mixing, NO_STORE, NO_SLOTS, team)
        return sums, self.kernel.magnitude(squares)

    def _sweep(
        self,
        rows: Array,
        cuts: Array,
        others: Table,
        columns: Array,
        mixing: Mixing,
        store: Array,
        slots: Array,
        team: Team,
    ) -> Array:
        panels = -(-len(columns) // LANES)
        out = np.zeros(panels * mixing.outputs * LANES)
        sweep = partial(
            loops.sweep, self.table, rows, cuts, others, columns, mixing, out, store, slots
        )

        def run(some: slice) -> None:
            scratch = team.workspace("panel", (BATCH + 1 + self.table.width) * LANES, np.float32)
            scratch[BATCH * LANES :] = 0
            sweep(some.start, some.stop, scratch)

        cost = LANES * (len(rows) + tuning.PANEL_WRITE_ROWS) * (self.cost + tuning.PANEL_OUTER_COST)
        team.map(run, slices(panels, team.share(panels, cost)))
        by_column = out.reshape(panels, -1, LANES).transpose(0, 2, 1)
        return by_column.reshape(panels * LANES, -1)[: len(columns)]

    def source(self, team: Team) -> tuple[PanelSource, Array]:
        """For computing single rows on demand, and room for all of them."""
        padded = -(-len(self) // LANES) * LANES
        scratch = team.workspace("block", padded * (1 + self.table.width + len(self)), np.float32)
        shifts, panels = scratch[:padded], scratch[padded : padded * (1 + self.table.width)]
        scratch[: padded + len(panels)] = 0
        shifts[: len(self)] = self.table.shift[self.entries]
        loops.write_panels(panels, self.table, self.entries)
        room = scratch[padded + len(panels) :].reshape(len(self), padded)
        return PanelSource(self.table, self.entries, panels, shifts), room


def mixing_of(coef: Any) -> Mixing:
    """From a sparse matrix with a row for each output and a column for each row of K."""
    coef = coef.tocoo()
    outputs, batches = coef.shape[0], -(-coef.shape[1] // BATCH)
    place = coef.col.astype(np.intp) // BATCH * outputs + coef.row
    order = np.argsort(place, kind="stable")
    starts = np.searchsorted(place[order], np.arange(batches * outputs + 1))
    return Mixing(outputs, starts, (coef.col[order] % BATCH).astype(np.uint32), coef.data[order])
