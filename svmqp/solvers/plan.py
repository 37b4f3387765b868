"""The one place that chooses precision, operators and engines."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.kernels.choice import exact_gram, float32_gram
from svmqp.kernels.convexity import is_convex
from svmqp.kernels.dense import DenseGram, most_prepared_bytes
from svmqp.kernels.distances import SharedDistances
from svmqp.kernels.functions import Kernel, Linear, Precomputed, UserKernel
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import COMPILED, NUMPYS
from svmqp.kernels.moments import Moments, is_large_sparse, is_wide
from svmqp.operators.cache import RowCache
from svmqp.operators.cached import Cached, CachedFloat32, WithFarRows
from svmqp.operators.features import Features
from svmqp.operators.linear import Centred, InPlace, ThroughW
from svmqp.operators.operator import Held, Operator, is_cheap
from svmqp.operators.sharded import Shards
from svmqp.operators.shared_rows import SharedRows
from svmqp.problem.dual import Problem
from svmqp.problem.losses import LinearProblem
from svmqp.runtime.arrays import Array, Rows, is_unscaled, lazy, submatrix
from svmqp.runtime.compiler import COMPILING
from svmqp.runtime.device import current_device
from svmqp.runtime.fan_out import cluster, slots
from svmqp.runtime.hardware import cache_bytes
from svmqp.runtime.team import Team
from svmqp.solvers.descent import Descent
from svmqp.solvers.iterate import Float32Iterate, Iterate
from svmqp.solvers.lasso import Lasso
from svmqp.solvers.linear_iterate import LinearIterate
from svmqp.solvers.newton import FactorisedNewton, Newton
from svmqp.solvers.run import Run


def stays_in_place(X: Rows, solver: str, functions: int) -> bool:
    """Whether so many `linear_functions` are found on X as it lies, and through w alone."""
    if not functions:
        return False
    suits = solver == "auto" and functions * X.shape[1] <= tuning.SPARSE_W_ENTRIES
    if is_wide(X) or X.shape[1] > tuning.PRIMAL_FEATURES:
        return suits or is_unscaled(X)  # then no engine that works on K can succeed
    return suits and is_large_sparse(X) and not is_unscaled(X)  # which needs centring


class Search(NamedTuple):
    """Of a cross-validation, where so many fits use K that it pays to hold more of it."""

    cache_share: float  # that one gamma may take
    distances: SharedDistances | None


@dataclass
class Plan:
    """How the problems of one fit get their K. A copy on another machine prepares its own."""

    kernel: Kernel
    X: Rows
    columns: Moments | None
    rows: Array  # those that have any weight
    solver: str
    centre_linear: bool
    cache_size: float | str
    linear_functions: int  # how many the fit has, if it is a linear soft-margin SVM or SVR
    search: Search | None = None
    at_once: int = 1  # problems that are solved side by side, and so share the cache
    _grams: dict[Any, Gram | None] = field(default_factory=dict)
    _shards: Shards | None = None
    _lock: Any = field(default_factory=threading.RLock)

    def __getstate__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if not f.name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state)  # type: ignore[misc]

    @property
    def small(self) -> bool:
        return len(self.rows) <= tuning.EXACT_ROWS

    @property
    def exact(self) -> bool:
        """Whether the fit goes on past `tol`, to the optimum itself."""
        return self.small and not self.search

    @lazy
    def in_place(self) -> bool:
        return stays_in_place(self.X, self.solver, self.linear_functions)

    @property
    def budget(self) -> int:
        """Bytes for kernel values. "auto" means something else on each worker of a cluster."""
        share = self.search.cache_share if self.search else 1 / self.at_once
        return int(cache_bytes(self.cache_size) * share)

    def stack_limits(self, variables_per_row: int) -> tuple[int, int]:
        """The most rows of a problem that goes to the compiled solver of small ones, and the most
        of a K that all pairs of classes share."""
        if self.solver == "qp" or (self.in_place and is_unscaled(self.X)):
            return 0, 0
        if self.search:  # in float64, with as much again for the rows that are held out
            dear = self.X.shape[-1] > tuning.SEARCH_CHEAP_FEATURES
            most = min(tuning.SEARCH_VARIABLES[dear] // variables_per_row, isqrt(self.budget // 16))
            return most, most
        if isinstance(self.kernel, UserKernel) and cluster():
            return tuning.STACK_ROWS, 0  # only it can make so few rows worth sending to workers
        if self.exact:
            return tuning.STACK_ROWS, tuning.EXACT_ROWS
        return tuning.STACK_ROWS, min(tuning.SHARED_ROWS, isqrt(self.budget // 8))

    def gram(self, team: Team, stacked: bool) -> Gram:
        """Of all rows. A large fit starts in float32, where that is faster and precise enough."""
        fine = self.solver == "qp" or self.small or (stacked and self.search)
        with self._lock:
            for dtype in [np.float64] if fine else [np.float32, np.float64]:
                if dtype not in self._grams:
                    self._grams[dtype] = self._make_gram(dtype, team)
                if gram := self._grams[dtype]:
                    break
        assert gram is not None
        compiles = COMPILING and not (self.solver == "qp" and self.small)
        gram.maths = COMPILED if compiles else NUMPYS
        return gram

    def _make_gram(self, dtype: Any, team: Team) -> Gram | None:
        distances = self.search.distances if self.search and not current_device() else None
        if distances and (gram := distances.gram(self.kernel, dtype, team)):
            return gram
        given = self.kernel, self.X, team, self.columns
        room = tuning.PREPARED_BYTES
        if most_prepared_bytes(self.X) > room:  # a small fit is spared asking the system
            room += cache_bytes(self.cache_size) // 4
        if dtype is np.float64:
            return exact_gram(*given, centre_linear=self.centre_linear, room=room)
        return float32_gram(*given, room)

    def convexity(self, team: Team, stacked: bool, hard: bool) -> bool | None:
        """See `is_convex`. It refuses a solver that cannot do without.

        This is also where the rows are first prepared, while all threads are free to help.
        """
        if self.in_place:
            return True
        gram = self.gram(team, stacked)
        convex = self.kernel.definite or is_convex(gram, np.sort(self.rows), team)
        if convex is False and (self.solver == "qp" or hard):
            needs, remedy = ("A hard margin", "a finite C") if hard else ('"qp"', '"smo"')
            raise ValueError(
                f"{needs} needs a positive semi-definite kernel, and the {self.kernel.name} kernel "
                f"is indefinite on X. Use {remedy}, or another kernel."
            )
        return convex

    def shard(self, sizes: Array, team: Team) -> Shards | None:
        """Lets the cluster share the rounds of problems of these sizes, if that is its best use."""
        cheap = isinstance(self.kernel, Linear | Precomputed)  # a round costs less than its message
        if cheap or sizes.max() < tuning.SHARDED_ROWS or not (client := cluster()):
            return None
        costs = np.square(sizes, dtype=float)
        if costs.sum() <= costs.max() * np.clip(slots(team) / 2, 1, tuning.SHARDED_PAIRS):
            self._shards = Shards(client, self.X, self.cache_size)
        return self._shards

    def operator(self, rows: Array, column: Array, stacked: bool, team: Team) -> Operator:
        """K of the problems whose variables have these places among these rows."""
        if self.in_place and not stacked:
            return InPlace.of(self.X, rows, column, self.linear_functions, team)
        gram = self.gram(team, stacked)
        if len(rows) < len(gram) or np.count_nonzero(rows[1:] < rows[:-1]):
            gram = gram.take(rows)

        def for_the_loop(gram: Gram, variables: int) -> Operator:
            cache = self._shards.cache if self._shards else RowCache
            return operator_for(gram, variables, self.budget, team, cache)

        if not stacked:
            return for_the_loop(gram, len(column))
        return SharedRows(gram, column, team, for_the_loop)


def operator_for(
    gram: Gram, variables: int, budget: int, team: Team, cache: Callable[..., RowCache] = RowCache
) -> Operator:
    """K for the loop, on variables that go through the rows of `gram` once or twice."""
    row, twice = np.arange(variables) % len(gram), variables > len(gram)
    if isinstance(gram, DenseGram) and isinstance(gram.kernel, Linear):
        return Centred(gram.take(row) if twice else gram, team, len(gram))
    if gram.dtype == np.float32:
        kind = WithFarRows if WithFarRows.suits(gram) else CachedFloat32
        return kind(cache(gram, budget, team), row)
    if is_cheap(variables, gram.cost):
        K = gram.matrix(team)
        return Held(submatrix(K, row) if twice else K, gram.magnitude[row], team)
    return Cached(cache(gram, budget, team), row)


def at_zero(problem: Problem, K: Operator) -> Iterate:
    """β = 0, as the kind of iterate that suits K."""
    if isinstance(K, ThroughW):
        return LinearIterate.at_zero(problem, K)
    return (Float32Iterate if K.approximate else Iterate).at_zero(problem, K)


def methods(point: Iterate, run: Run) -> Iterator[str]:
    """The method to start with, and those that take over until one answer is proven."""
    hard = point.problem.hard
    if run.goal.convex is False:  # only local methods apply: SMO and the polish, in turns
        yield "float32" if point.K.approximate else "smo"
        yield from ["smo"] * (tuning.LOCAL_ATTEMPTS - 1)
    elif isinstance(point.K, ThroughW):
        yield from _linear_methods(point, run)
    else:
        yield "float32" if point.K.approximate else _first_engine(run)
        if hard:  # perhaps there is no margin to find
            yield "densest rows"
        # The QP engine is quick unless many rows have yet to find their bounds.
        small = len(point.problem) <= tuning.HELD_VARIABLES
        if small or run.history[-1][1] < tuning.QP_NEAR:
            yield "qp"
        yield from ["primal"] if small else ["primal", "qp", "qp"]
    if hard:
        yield "last proof"


def _first_engine(run: Run) -> str:
    return "qp" if run.goal.solver == "qp" else "smo"


def _linear_methods(point: Iterate, run: Run) -> list[str]:
    """SMO slows down as C·‖x‖² grows, and the methods that find w itself as d² does."""
    problem, K, first = point.problem, point.K, _first_engine(run)
    unscaled = K.magnitude.max() > tuning.UNSCALED
    if isinstance(K, InPlace):
        return ["through w"] if unscaled else ["through w", "smo"]
    n, d, (least, per_feature) = len(problem), len(point.w), tuning.TALL_ROWS
    tall = 0 < d <= tuning.TALL_FEATURES and n >= max(least, per_feature * d)
    if tall and run.goal.solver == "auto" and not problem.hard and K.factor is not None:
        if problem.totals == (0,) and not (run.goal.exact or unscaled):
            return ["briefly through w", "primal", "smo", "qp"]
        if (d <= tuning.PRIMAL_EASY_FEATURES or unscaled) and not run.warm:
            return ["primal", "smo", "qp"]
    if n > d or unscaled:  # then K is singular, or has few digits
        return [first, "primal", "qp"]
    return [first, "qp", "primal"]


# Linear problems, solved through w

LinearEngine = Descent | Newton | Lasso


def linear_batch(Z: Features) -> int:
    """How many problems on these rows are solved together."""
    held = 8 * Z.count + 3 * Z.width + (Z.width**2 if Z.width <= tuning.NEWTON_FEATURES else 0)
    return max(1, min(tuning.BATCH_FUNCTIONS[Z.is_sparse], tuning.BATCH_VALUES // held))


def linear_engine(
    problem: LinearProblem, Z: Features, run: Run, last: LinearEngine | None
) -> LinearEngine:
    """The engine for the next round. Each goes on until it has cost what the next one would.

    Coordinate descent has the cheapest passes, but on tall data their number grows with C·‖z‖².
    Where that is foreseen, it only spares Newton's method the rows that are far from the margin.
    """
    if last is not None and last.budget > 0:
        return last
    if problem.l1:
        return Lasso(problem, Z, run)
    one_pass, hessian = 2 * Z.count * Z.row_cost, Z.count * Z.outer_cost
    conjugate, factorised = tuning.CONJUGATE_PASSES * one_pass, np.inf
    if Z.width <= tuning.NEWTON_FEATURES:
        factorised = np.dot(tuning.NEWTON_WORK, (hessian, Z.width**3, one_pass))
    newton = min(conjugate, factorised) / one_pass
    small = run.goal.exact and Z.width <= tuning.TALL_FEATURES
    if last is None and not small and newton >= tuning.DESCENT_FEWEST:
        difficulty = problem.losses.cost @ Z.squared_lengths / Z.count
        if Z.count <= Z.width or tuning.DESCENT_RATE * (1 + 2 * difficulty) <= newton:
            return Descent(problem, Z, run, newton * one_pass)
        if newton >= tuning.DESCENT_PRELUDE[0]:
            return Descent(problem, Z, run, tuning.DESCENT_PRELUDE[1] * one_pass)
    if conjugate < factorised and not small and not isinstance(last, Newton):
        return Newton(problem, Z, run, factorised)
    return FactorisedNewton(problem, Z, run)
