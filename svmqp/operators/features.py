"""The rows Z = [X, bias] of a linear problem, dense or sparse, and their products."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.choice import LARGEST_MAGNITUDE
from svmqp.operators import feature_loops as loops
from svmqp.runtime.arrays import CACHE_LINE, Array, Rows, slices
from svmqp.runtime.team import Team

LANES = 8  # of `eight_scores`


class Features:
    """X is read where it lies, unless it is stored by columns or Numba lacks its number type.

    How a sum is cut into tasks does not depend on the threads, so neither does its rounding.
    """

    def __init__(self, X: Rows, bias: float | None, team: Team) -> None:
        """With None, the bias is as large as a typical row."""
        self.team, self.is_sparse = team, sparse.issparse(X)
        (self.count, width), dtype = X.shape, X.dtype.newbyteorder("=")
        dtype = {"e": np.float32, "g": np.float64, "?": np.uint8}.get(dtype.char, dtype)
        if self.is_sparse:
            self.X, values, starts = X, np.ascontiguousarray(X.data, dtype), X.indptr
            columns = _read_only(np.ascontiguousarray(X.indices).view(f"u{X.indices.itemsize}"))
        else:
            self.X = np.ascontiguousarray(X, dtype)
            values, columns, starts = self.X.reshape(-1), None, width * np.arange(self.count + 1)
        values, starts = _read_only(values), starts.astype(np.uint64)
        self.width, self.row_entries = width + 1, 1 + len(values) / self.count
        self.row_cost = tuning.ROW_COST + self.row_entries * tuning.ENTRY_COST[self.is_sparse]
        self.block_rows = max(tuning.TILE_ROWS, tuning.CONVERTED_VALUES // self.width)  # for BLAS
        self.squared_lengths = out = np.empty(self.count)  # without the bias
        self._each(
            lambda part: loops.squared_lengths(values, starts[part.start :], out[part]), len(out)
        )
        if not out.max() < LARGEST_MAGNITUDE**2:
            raise ValueError("The squares of X overflow float64. Scale the features.")
        self.bias = float((np.sqrt(out.mean()) or 1) if bias is None else bias)
        self.stored: loops.Stored = values, columns, starts, self.bias

    def _each(self, task: Callable[[slice], Any], count: int) -> None:
        parts = slices(count, self.team.share(count, self.row_cost))
        self.team.map(task, parts, count * self.row_cost)

    def _sum(self, loop: Any, shape: Any, cost: float, rows: Array, weight: Array, *v: Any) -> Any:
        """What `loop` adds up over the rows, each at that cost."""

        def total(part: slice) -> Array:
            out = np.zeros(shape)
            loop(self.stored, rows[part], weight[part], *v, out)
            return out

        least = max(tuning.FIRST_TASK_COST, tuning.PARTIAL_SUM_COST[len(shape) - 1] * prod(shape))
        if len(rows) * cost <= least:
            return total(slice(None))
        step = max(int(least / cost), -(-len(rows) // tuning.PARTIAL_SUMS), 1)
        first, *others = self.team.map(total, slices(len(rows), step))
        for other in others:
            first += other
        return first

    def scores(self, rows: Array, w: Array) -> Array:
        """Z[rows] @ w"""
        out = np.empty(len(rows))
        self._each(lambda part: loops.scores(self.stored, rows[part], w, out[part]), len(rows))
        return out

    def all_scores(self, ws: list[Array]) -> list[Array]:
        """Z @ w for each w, with X read once for many."""
        if len(ws) < tuning.SHARED_PASS[self.is_sparse]:
            return [self.scores(np.arange(self.count), w) for w in ws]
        if self.is_sparse:
            return [f for k in range(0, len(ws), LANES) for f in self._lanes(ws[k : k + LANES])]
        W, out = np.array(ws), np.empty((len(ws), self.count))

        def multiply(part: slice) -> None:
            out[:, part] = W[:, :-1] @ self.X[part].astype(np.float64, copy=False).T
            out[:, part] += self.bias * W[:, -1:]

        self.team.map(multiply, slices(self.count, self.block_rows), out.size * self.width)
        return list(out)

    def _lanes(self, ws: list[Array]) -> list[Array]:
        W = self.team.workspace("lanes", self.width * LANES, np.float64).reshape(-1, LANES)
        np.stack(ws + ws[:1] * (LANES - len(ws)), axis=1, out=W)
        out = np.empty((LANES, self.count))
        given = self.stored, W
        self._each(lambda part: loops.eight_scores(*given, part.start, part.stop, out), self.count)
        out += self.bias * W[-1, :, None]
        return list(out[: len(ws)])

    def image(self, rows: Array, beta: Array) -> Array:
        """Σ βz"""
        return self._sum(loops.add_rows, (self.width,), self.row_cost, rows, beta)

    def outer_times(self, rows: Array, weight: Array, v: Array) -> Array:
        """Σ weight·zzᵀv"""
        return self._sum(loops.add_outer_times, (self.width,), 2 * self.row_cost, rows, weight, v)

    def outer_diagonal(self, rows: Array, weight: Array) -> Array:
        return self._sum(loops.add_squares, (self.width,), self.row_cost, rows, weight)

    def transposed(self, rows: Array, scale: Array, used: Array) -> Rows:
        """A copy of Z[rows, used]ᵀ, with each of the rows times its `scale`."""
        if not self.is_sparse:
            A = self.X[np.ix_(rows, used[used < self.width - 1])].T * scale
            return A if len(A) == len(used) else np.vstack([A, self.bias * scale])
        # A counting sort. Each thread counts its rows' entries, and then knows where to put them.
        team, cost = self.team, len(rows) * self.row_cost
        parts = list(enumerate(slices(len(rows), -(-len(rows) // team.threads))))
        place = np.full(self.width, len(used), np.uint32)  # the last place is for unwanted features
        place[used] = np.arange(len(used))
        sizes = np.zeros((len(parts), len(used) + 1), np.uint64)

        def count(part: tuple[int, slice]) -> None:
            loops.count_columns(self.stored, rows[part[1]], place, sizes[part[0]])

        def fill(part: tuple[int, slice]) -> None:
            k, mine = part
            loops.transpose(self.stored, rows[mine], scale[mine], mine.start, place, ends[k], out)

        team.map(count, parts, cost)
        sizes[:, -1] = CACHE_LINE  # so that no two threads write to the same one
        ends = np.ascontiguousarray(sizes.T.cumsum().reshape(-1, len(parts)).T - sizes)
        starts, size = ends[0].astype(np.int64), int(sizes.sum())
        out = team.workspace("entries", size, np.float64), team.workspace("rows", size, np.int32)
        team.map(fill, parts, cost)
        A = sparse.csr_array((len(used), len(rows)))  # given the arrays, it would copy them
        (A.data, A.indices), A.indptr = out, starts
        return A

    @property
    def outer_cost(self) -> float:
        """Of one row in `outer`."""
        return min(self._outer_costs())

    def _outer_costs(self) -> tuple[float, float]:
        """By BLAS, and entry by entry."""
        by_entries = self.row_cost * (1 + self.row_entries / 2) if self.is_sparse else np.inf
        return self.width * (self.width + tuning.PASS_COST), by_entries

    def outer(self, rows: Array, weight: Array, dtype: Any = np.float64) -> Array:
        """Σ weight·zzᵀ, of which only the lower triangle counts. BLAS may work in `dtype`."""
        by_blas, by_entries = self._outer_costs()
        loop = loops.add_outer if by_entries < by_blas else partial(self._add_outer_by_blas, dtype)
        return self._sum(loop, (self.width, self.width), self.outer_cost, rows, weight)

    def _add_outer_by_blas(self, dtype: Any, Z: Any, rows: Array, weight: Array, H: Array) -> None:
        for add, some in (np.add, weight > 0), (np.subtract, weight < 0):
            mine, root = rows[some], np.sqrt(np.abs(weight[some]))
            for part in slices(len(mine), max(self.block_rows, 2 * self.width)):
                self.team.check()
                block = np.zeros((part.stop - part.start, self.width), dtype)
                loops.copy_rows(Z, mine[part], root[part], block)
                add(H, block.T @ block, out=H)


def _read_only(array: Array) -> Array:
    """Numba would compile a loop once for arrays that may be written, and again for the others."""
    view = array.view()
    view.flags.writeable = False
    return view
