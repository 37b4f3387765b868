"""The one place that chooses precision, operators and engines."""

from collections.abc import Iterator

import numpy as np

from svmqp import tuning
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.functions import Kernel, Linear
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import COMPILED, NUMPYS, Elementary
from svmqp.operators.cache import RowCache
from svmqp.operators.cached import Cached, CachedFloat32
from svmqp.operators.linear import ByFeatures, Guided
from svmqp.operators.operator import Held, Operator, is_cheap
from svmqp.runtime.arrays import submatrix
from svmqp.runtime.compiler import COMPILING
from svmqp.runtime.team import Team
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Run


def is_exact(rows: int) -> bool:
    """Whether a fit on this many rows goes on to the exact optimum."""
    return rows <= tuning.EXACT_ROWS


def starts_in_float32(solver: str, rows: int) -> bool:
    return solver != "qp" and not is_exact(rows)


def largest_stacked(solver: str, rows: int) -> int:
    """The most rows of a problem that goes to the compiled solver of small ones."""
    if solver == "qp":
        return 0
    return tuning.STACK_ROWS[is_exact(rows)]


def elementary_functions(solver: str, rows: int) -> Elementary:
    """A small "qp" fit compiles nothing."""
    return NUMPYS if not COMPILING or (solver == "qp" and is_exact(rows)) else COMPILED


def check_convexity(convex: bool | None, solver: str, hard: bool, kernel: Kernel) -> None:
    if convex is False and (solver == "qp" or hard):
        needs, remedy = ("A hard margin", "a finite C") if hard else ('"qp"', '"smo"')
        raise ValueError(
            f"{needs} needs a positive semi-definite kernel, and the {kernel.name} kernel is "
            f"indefinite on X. Use {remedy}, or another kernel."
        )


def operator_for(gram: Gram, variables: int, cache_bytes: int, team: Team) -> Operator:
    """K for the loop, on variables that go through the rows of `gram` once or twice."""
    row, twice = np.arange(variables) % len(gram), variables > len(gram)
    if isinstance(gram, DenseGram) and isinstance(gram.kernel, Linear):
        return ByFeatures(gram.take(row) if twice else gram, team)
    if gram.dtype == np.float32:
        return CachedFloat32(RowCache(gram, cache_bytes, team), row)
    if is_cheap(variables, gram.cost):
        K = gram.matrix(team)
        return Held(submatrix(K, row) if twice else K, gram.magnitude[row], team)
    return Cached(RowCache(gram, cache_bytes, team), row)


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
    elif solver == "auto" and not (point.problem.hard or run.warm) and _suits_the_primal(point):
        yield from ["primal", "smo", "qp"]
    else:
        yield from [first, "primal", "qp"] if n > len(point.w) else [first, "qp", "primal"]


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
