"""The rows Z = [X, bias] of a linear problem, dense or sparse, and their products."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.choice import LARGEST_MAGNITUDE
from svmqp.operators import feature_loops as loops
from svmqp.runtime.arrays import Array, Rows, dense, lazy, slices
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
            # Unsigned, so that compiled code need not look for indices that count from the end.
            columns = _read_only(np.ascontiguousarray(X.indices).view(f"u{X.indices.itemsize}"))
        else:
            self.X = np.ascontiguousarray(X, dtype)
            values, columns, starts = self.X.reshape(-1), None, width * np.arange(self.count + 1)
        values, starts = _read_only(values), starts.astype(np.uint64)
        self.width, self.row_entries = width + 1, 1 + len(values) / self.count
        self.row_cost = tuning.ROW_COST + self.row_entries * tuning.ENTRY_COST[self.is_sparse]
        self.squared_lengths = out = np.empty(self.count)  # without the bias
        self._each(
            lambda part: loops.squared_lengths(values, starts[part.start :], out[part]), len(out)
        )
        if not out.max() < LARGEST_MAGNITUDE**2:
            raise ValueError("The squares of X overflow float64. Scale the features.")
        self.bias = float((np.sqrt(out.mean()) or 1) if bias is None else bias)
        self.arrays = values, columns, starts, self.bias

    def _each(self, task: Callable[[slice], Any], count: int) -> None:
        parts = slices(count, self.team.share(count, self.row_cost))
        self.team.map(task, parts, count * self.row_cost)

    def _sum(self, loop: Any, shape: Any, cost: float, rows: Array, weight: Array, *v: Any) -> Any:
        """What `loop` adds up over the rows, each at that cost."""

        def total(part: slice) -> Array:
            out = np.zeros(shape)
            loop(*self.arrays, rows[part], weight[part], *v, out)
            return out

        least = max(tuning.FIRST_TASK_COST, tuning.PARTIAL_SUM_COST * np.prod(shape))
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
        self._each(lambda part: loops.scores(*self.arrays, rows[part], w, out[part]), len(rows))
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

        self.team.map(multiply, self._blocks(self.count), out.size * self.width)
        return list(out)

    def _lanes(self, ws: list[Array]) -> list[Array]:
        W = self.team.workspace("lanes", self.width * LANES, np.float64).reshape(-1, LANES)
        np.stack(ws + ws[:1] * (LANES - len(ws)), axis=1, out=W)
        out = np.empty((LANES, self.count))
        given = *self.arrays[:3], W
        self._each(lambda part: loops.eight_scores(*given, part.start, part.stop, out), self.count)
        out += self.bias * W[-1, :, None]
        return list(out[: len(ws)])

    def _blocks(self, count: int) -> list[slice]:
        return slices(count, max(tuning.TILE_ROWS, tuning.CONVERTED_VALUES // self.width))

    def image(self, rows: Array, beta: Array) -> Array:
        """Σ βz"""
        return self._sum(loops.add_rows, self.width, self.row_cost, rows, beta)

    def outer_times(self, rows: Array, weight: Array, v: Array) -> Array:
        """Σ weight·zzᵀv"""
        return self._sum(loops.add_outer_times, self.width, 2 * self.row_cost, rows, weight, v)

    def outer_diagonal(self, rows: Array, weight: Array) -> Array:
        return self._sum(loops.add_squares, self.width, self.row_cost, rows, weight)

    @lazy
    def transposed(self) -> Rows:
        """Zᵀ of sparse rows: a copy, for an engine that works on features."""
        bias = sparse.csr_array(np.full((1, self.count), self.bias))
        return sparse.vstack([self.X.T.tocsr(), bias], format="csr")

    @property
    def outer_cost(self) -> float:
        """Of one row in `outer`."""
        return min(self._outer_costs())

    def _outer_costs(self) -> tuple[float, float]:
        """By BLAS, and entry by entry."""
        by_entries = self.row_cost * (1 + self.row_entries / 2) if self.is_sparse else np.inf
        return self.width * (self.width + tuning.PASS_COST), by_entries

    def outer(self, rows: Array, weight: Array) -> Array:
        """Σ weight·zzᵀ, of which only the lower triangle counts."""
        by_blas, by_entries = self._outer_costs()
        loop = loops.add_outer if by_entries < by_blas else self._add_outer_by_blas
        return self._sum(loop, (self.width, self.width), self.outer_cost, rows, weight)

    def _add_outer_by_blas(self, *arguments: Any) -> None:
        rows, weight, H = arguments[-3:]
        for add, some in (np.add, weight > 0), (np.subtract, weight < 0):
            mine, root = rows[some], np.sqrt(np.abs(weight[some]))
            for part in self._blocks(len(mine)):
                self.team.check()
                block = np.empty((part.stop - part.start, self.width))
                block[:, :-1], block[:, -1] = dense(self.X[mine[part]]), self.bias
                block *= root[part, None]
                add(H, block.T @ block, out=H)


def _read_only(array: Array) -> Array:
    """Numba would compile a loop once for arrays that may be written, and again for the others."""
    view = array.view()
    view.flags.writeable = False
    return view
