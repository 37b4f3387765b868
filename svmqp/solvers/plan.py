"""The one place that chooses precision, operators and engines."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from math import isqrt
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.kernels.choice import exact_gram, float32_gram
from svmqp.kernels.convexity import is_convex
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.distances import SharedDistances
from svmqp.kernels.functions import RBF, Kernel, Linear, Precomputed
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import COMPILED, NUMPYS
from svmqp.kernels.moments import Moments, is_large_sparse, is_wide
from svmqp.operators.cache import RowCache
from svmqp.operators.cached import Cached, CachedFloat32, WithFarRows
from svmqp.operators.features import Features
from svmqp.operators.in_place import InPlace
from svmqp.operators.linear import ByFeatures, Guided
from svmqp.operators.operator import Held, Operator, is_cheap
from svmqp.operators.sharded import Shards
from svmqp.operators.shared_rows import SharedRows
from svmqp.problem.losses import LinearProblem
from svmqp.runtime.arrays import Array, Rows, is_unscaled, lazy, submatrix
from svmqp.runtime.compiler import COMPILING
from svmqp.runtime.device import current_device
from svmqp.runtime.fan_out import cluster, slots
from svmqp.runtime.hardware import cache_bytes
from svmqp.runtime.team import Team
from svmqp.solvers.descent import Descent
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.lasso import Lasso
from svmqp.solvers.newton import FactorisedNewton, Newton
from svmqp.solvers.run import Run


def is_exact(rows: int) -> bool:
    """Whether a fit on this many rows goes on to the exact optimum."""
    return rows <= tuning.EXACT_ROWS


def goes_through_w(kernel: Kernel, X: Rows, solver: str, functions: int) -> bool:
    """Whether a soft-margin SVM or SVR leaves its large problems to the loop for linear ones."""
    if not (isinstance(kernel, Linear) and functions):
        return False
    suits = solver == "auto" and functions * X.shape[1] <= tuning.SPARSE_W_ENTRIES
    if is_wide(X) or X.shape[1] > tuning.PRIMAL_FEATURES:
        return suits or is_unscaled(X)  # then no engine that works on K can succeed
    return suits and is_large_sparse(X) and not is_unscaled(X)  # which needs centring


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
    cache_share: float = 1.0  # that each problem may take
    searching: bool = False  # whether so many fits will use K that it pays to hold more of it
    distances: SharedDistances | None = None
    soft_functions: int = 0  # how many the fit has, if they are those of a soft-margin SVM or SVR
    _grams: dict[str, Gram] = field(default_factory=dict)
    _shards: Shards | None = None
    _lock: Any = field(default_factory=threading.RLock)

    def __getstate__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if not f.name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state)  # type: ignore[misc]

    @lazy
    def in_place(self) -> bool:
        return goes_through_w(self.kernel, self.X, self.solver, self.soft_functions)

    @property
    def budget(self) -> int:
        """Bytes for kernel values. "auto" means something else on each worker of a cluster."""
        return int(cache_bytes(self.cache_size) * self.cache_share)

    def stack_limits(self, variables_per_row: int) -> tuple[int, int]:
        """The most rows of a problem that goes to the compiled solver of small ones, and the most
        of a K that all pairs of classes share."""
        if self.solver == "qp" or (self.in_place and is_unscaled(self.X)):
            return 0, 0
        if is_exact(len(self.rows)) and not self.searching:
            return tuning.STACK_ROWS[1], tuning.EXACT_ROWS
        if self.searching:  # in float64, with as much again for the rows that are held out
            dear = self.X.shape[-1] > tuning.SEARCH_CHEAP_FEATURES
            most = min(tuning.SEARCH_VARIABLES[dear] // variables_per_row, isqrt(self.budget // 16))
            return most, most
        return tuning.STACK_ROWS[0], min(tuning.SHARED_ROWS, isqrt(self.budget // 8))

    def gram(self, team: Team, stacked: bool) -> Gram:
        """Of all rows. A large fit starts in float32, where that is faster and precise enough."""
        exact = self.solver == "qp" or is_exact(len(self.rows)) or (stacked and self.searching)
        form = "float64" if exact else "float32"
        with self._lock:
            for attempt in form, "float64":
                if gram := self._grams.get(attempt) or self._make_gram(attempt, team):
                    break
            assert gram is not None
            # A small "qp" fit compiles nothing.
            plain = not COMPILING or (self.solver == "qp" and is_exact(len(self.rows)))
            gram.maths = NUMPYS if plain else COMPILED
            self._grams[form] = self._grams[attempt] = gram
        return gram

    def _make_gram(self, form: str, team: Team) -> Gram | None:
        if self.distances is not None and isinstance(self.kernel, RBF) and not current_device():
            dtype = np.float64 if form == "float64" else np.float32
            if gram := self.distances.gram(self.kernel, dtype, team):
                return gram
        given = self.kernel, self.X, team, self.columns
        room = tuning.PREPARED_BYTES + cache_bytes(self.cache_size) // 4
        if form == "float64":
            return exact_gram(*given, centre_linear=self.centre_linear, room=room)
        return float32_gram(*given, room)

    def convexity(self, team: Team, stacked: bool, hard: bool) -> bool | None:
        """See `is_convex`. It refuses a solver that cannot do without."""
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
            return InPlace.of(self.X, rows, column, self.soft_functions, team)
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
        return ByFeatures(gram.take(row) if twice else gram, team)
    if gram.dtype == np.float32:
        kind = WithFarRows if WithFarRows.suits(gram) else CachedFloat32
        return kind(cache(gram, budget, team), row)
    if is_cheap(variables, gram.cost):
        K = gram.matrix(team)
        return Held(submatrix(K, row) if twice else K, gram.magnitude[row], team)
    return Cached(cache(gram, budget, team), row)


def engines(point: Iterate, run: Run) -> Iterator[str]:
    """The engine to start with, and those that take over until one answer is proven."""
    solver, n = run.goal.solver, len(point.problem)
    first, small = "qp" if solver == "qp" else "smo", n <= tuning.HELD_VARIABLES
    if run.goal.convex is False:  # only local methods apply: SMO and the polish, in turns
        yield from ["smo"] * tuning.LOCAL_ATTEMPTS
    elif point.w is None:
        yield first
        # The QP engine is quick unless many rows have yet to find their bounds.
        if small or run.history[-1][1] < tuning.QP_NEAR:
            yield "qp"
        yield from ["primal"] if small else ["primal", "qp", "qp"]
    elif isinstance(point.K, InPlace):
        yield "through w"
    elif solver == "auto" and not (point.problem.hard or run.warm) and _suits_the_primal(point):
        yield from ["primal", "smo", "qp"]
    elif n > len(point.w) or point.K.magnitude.max() > tuning.UNSCALED:  # then K has few digits
        yield from [first, "primal", "qp"]
    else:
        yield from [first, "qp", "primal"]


def _suits_the_primal(point: Iterate) -> bool:
    """SMO slows down as C·‖x‖² grows, the primal as d² does."""
    n, d, (least, per_feature) = len(point.problem), point.K.rank or np.inf, tuning.PRIMAL_ROWS
    hard = d <= tuning.PRIMAL_HARD_FEATURES and _difficulty(point) > tuning.PRIMAL_DIFFICULTY
    return n >= max(least, per_feature * d) and (d <= tuning.PRIMAL_EASY_FEATURES or hard)


def _difficulty(point: Iterate) -> float:
    return float(point.problem.cap.mean() * np.square(point.K.magnitude).mean())


def for_engine(name: str, point: Iterate) -> Operator:
    """SMO takes its steps on a large linear problem in float32, if it is not too hard for that."""
    K = point.K
    if not isinstance(K, ByFeatures):
        return K
    guided = (
        name == "smo" and not is_exact(len(K.Z)) and _difficulty(point) <= tuning.GUIDE_DIFFICULTY
    )
    if guided == isinstance(K, Guided):
        return K
    return Guided.of(K) if guided else ByFeatures(K.Z, K.team)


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
    small = run.goal.exact and Z.width <= tuning.PRIMAL_HARD_FEATURES
    if last is None and not small and newton >= tuning.DESCENT_FEWEST:
        difficulty = problem.losses.cost @ Z.squared_lengths / Z.count
        if Z.count <= Z.width or tuning.DESCENT_RATE * (1 + 2 * difficulty) <= newton:
            return Descent(problem, Z, run, newton * one_pass)
        if newton >= tuning.DESCENT_PRELUDE[0]:
            return Descent(problem, Z, run, tuning.DESCENT_PRELUDE[1] * one_pass)
    if conjugate < factorised and not small and not isinstance(last, Newton):
        return Newton(problem, Z, run, factorised)
    return FactorisedNewton(problem, Z, run)
