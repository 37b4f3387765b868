"""What the tests know of the inside of the core: how to force a route, and how to build its parts.

A route is forced by setting numbers of `svmqp.tuning`, so that small data take the path of large
data. It names a *witness*, a function that only that path calls, so a test cannot silently miss it.
"""

import sys
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

from svmqp import tuning
from svmqp.kernels import choice, functions
from svmqp.kernels.distances import SharedDistances
from svmqp.kernels.moments import moments
from svmqp.operators.cache import RowCache
from svmqp.operators.cached import Cached, CachedFloat32
from svmqp.operators.linear import Centred, InPlace
from svmqp.operators.operator import Held
from svmqp.operators.shared_rows import PADDING, SharedRows
from svmqp.runtime.team import Team
from svmqp.solvers import plan, run, stack
from svmqp.training import fit, spec

__all__ = ["PADDING", "RowCache", "SharedRows", "Team"]

# Numbers

UNSTACKED = {"STACK_ROWS": 0}
BLOCKS = UNSTACKED | {
    "HELD_VARIABLES": 0,
    "HELD_COST": 0,
    "LAZY_VARIABLES": 0,
    "FIRST_VIOLATORS": 8,
    "FEWEST_VIOLATORS": 8,
    "MOST_VIOLATORS": (8, 8, 8),
    "NEAR_VIOLATORS": 4,
}
INEXACT = {"EXACT_ROWS": 0}
LARGE = UNSTACKED | INEXACT | {"HELD_VARIABLES": 0, "HELD_COST": 0, "FLOAT32_VECTORS": 1}
SHRINKING = {"SHRINK_AFTER": 0, "SHRINK_DISTANCE": 1, "SHRINK_SHARE": 1}
NO_PANELS = {"PANEL_FEATURES": 0}
WIDE = {"WIDE_ENTRIES": 0, "WIDE_ZEROS": 0}  # every sparse X is treated like text
TALL = {"TALL_ROWS": (0, 1)}
DEAR = {"CACHING_COST": 0, "DEAR_COST": 0}
VERY_DEAR = DEAR | {"VERY_DEAR_COST": 0}
SMALL_TASKS = {
    "TASK_COST": (1, 1e4),
    "FIRST_TASK_COST": 1,
    "TILE_ROWS": 7,
    "TILE_COLUMNS": (5, 16),
    "MIRROR_COST": 0,
    "SHORTEST_READ": 16,
    "UNCOMPILED_ROW": 0,
    "PANEL_GATHER_COST": 0,
    "PANEL_SHARE": (2, 1),
    "CONVERTED_VALUES": 64,
    "SCORED_VALUES": 64,
    "SPARSE_QUERY_ROWS": 3,
}
FETCHING = {"FETCH_COST": 0, "FETCH_ALL_SHARE": 1}
TILES = {"STACK_ENTRIES": 0, "TILE_CLASS_ROWS": 40}
MIDDLE_BATCHES = {"FLOAT32_PREDICTION": 0}
LARGE_BATCHES = {"COMPILED_PREDICTION": 0}
GRADIENT_IN_PARTS = {"TASK_COST": (1, 1e6)}
BRIEF_CONVEXITY_TEST = {"CONVEXITY_ROWS": (32, 32)}
A_TENTH = {  # of each threshold of size
    "EXACT_ROWS": 200,
    "STACK_ROWS": 200,
    "HELD_VARIABLES": 51,
    "HELD_COST": 2**28 // 100,
    "LAZY_VARIABLES": 204,
    "FLOAT32_VECTORS": 6,
    "FIRST_VIOLATORS": 12,
    "FEWEST_VIOLATORS": 6,
    "MOST_VIOLATORS": (12, 25, 51),
    "COMPILED_PREDICTION": 2**19 // 100,
}


def stacked_up_to(rows):
    return {"STACK_ROWS": rows}


def tune(patch, numbers):
    """Refuses a number that a compiled loop reads: it would be baked into the cache on disk."""
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("svmqp")]
    loops = [f.py_func for m in modules for f in vars(m).values() if hasattr(f, "py_func")]
    assert not {name for loop in loops for name in loop.__code__.co_names} & numbers.keys()
    for name, value in numbers.items():
        patch.setattr(tuning, name, value)


def spy(patch, path):
    """A list that gets the result of each call of svmqp.`path`."""
    results, real = [], resolve_name(f"svmqp.{path}")

    def spying(*arguments, **options):
        results.append(result := real(*arguments, **options))
        return result

    patch.setattr(f"svmqp.{path}", spying)
    return results


# Routes


def only(engine):
    """No other engine may finish the work."""

    def methods(point, run):
        return [engine, *["densest rows", "last proof"] * point.problem.hard]

    return lambda patch: patch.setattr(plan, "methods", methods)


def stack_gives_up(patch):
    """After a few steps, for which it blames no limit."""
    real = stack.descend_stack

    def briefly(start, tol, going):
        short = run.Run(going.goal._replace(max_iter=3), going.team, going.progress)
        return real(start, tol, short)

    patch.setattr(stack, "descend_stack", briefly)


class Route(NamedTuple):
    numbers: dict
    witness: str
    kernel: str = "rbf"
    solver: str = "auto"
    change: object = None  # a function of the patch
    sparse: bool = False

    @property
    def exact(self):
        return "EXACT_ROWS" not in self.numbers


STACK, SHRUNK = "solvers.stack.descend_stack", "solvers.iterate.Iterate.shrunk_to"
CVXOPT, PRIMAL = "solvers.qp.minimise", "solvers.primal.primal"
ROW_CACHE, PANELS = "operators.cache.RowCache.times", "kernels.panels.PanelGram.sweep"
FLOAT32 = "operators.cached.CachedFloat32.error_bounds"
FEATURES = "operators.linear.Centred.scores"
ROUGH_SMO = {"POLISHED_SMO": 100}  # which leaves the rest to the polish
SCREENED = {"SCREENED_ROWS": 0, "SCREENING_SAMPLE": 2}

ROUTES = {
    "stack": Route({}, STACK),
    "stack, linear": Route({}, STACK, "linear"),
    "stack within tol": Route(INEXACT, STACK),
    "stack, rows on demand": Route(FETCHING | SMALL_TASKS, STACK),
    "stack, wide": Route(WIDE, "kernels.wide.WideGram.block", sparse=True),
    "hand-over": Route({}, "solvers.stack.solve", change=stack_gives_up),
    "hand-over, linear": Route({}, FEATURES, "linear", change=stack_gives_up),
    "smo": Route(UNSTACKED, "operators.operator.Held.times", change=only("smo")),
    "smo in blocks": Route(BLOCKS | SMALL_TASKS, ROW_CACHE, change=only("smo")),
    "smo, linear": Route(BLOCKS, FEATURES, "linear", change=only("smo")),
    "smo within tol, linear": Route(BLOCKS | INEXACT, FEATURES, "linear", "smo"),
    "smo, laplacian": Route(BLOCKS, ROW_CACHE, "laplacian"),
    "smo, shrinking": Route(BLOCKS | SHRINKING, SHRUNK, change=only("smo")),
    "smo, shrinking, linear": Route(BLOCKS | SHRINKING, SHRUNK, "linear", "smo"),
    "polish": Route(UNSTACKED | ROUGH_SMO, "solvers.finishing.polished", change=only("smo")),
    "qp": Route({}, CVXOPT, solver="qp", change=only("qp")),
    "qp, linear": Route({}, CVXOPT, "linear", "qp", only("qp")),
    "qp in blocks": Route(BLOCKS, ROW_CACHE, solver="qp", change=only("qp")),
    "primal": Route(UNSTACKED, PRIMAL, "linear", change=only("primal")),
    "primal of a low rank": Route(UNSTACKED, PRIMAL, "poly", change=only("primal")),
    "primal, screened": Route(UNSTACKED | SCREENED, PRIMAL, "linear", change=only("primal")),
    "float32 on demand": Route(LARGE, "operators.cached.OnDemand.rows"),
    "float32 panels": Route(LARGE | BLOCKS | SMALL_TASKS, PANELS),
    "float32 panels, poly": Route(LARGE | BLOCKS, PANELS, "poly"),
    "float32 blocks": Route(LARGE | BLOCKS | NO_PANELS, FLOAT32),
    "float32, cached": Route(LARGE | BLOCKS | NO_PANELS | VERY_DEAR, FLOAT32),
    "float32, wide": Route(LARGE | BLOCKS | NO_PANELS | WIDE, FLOAT32, sparse=True),
    "float32, shrinking": Route(LARGE | BLOCKS | SHRINKING | {"CACHING_COST": 0}, SHRUNK),
    "float32, then 64": Route(LARGE | BLOCKS | {"AUDITS": 0}, "operators.cache.RowCache.hand_over"),
}


@contextmanager
def forced(name, **numbers):
    """Within it, fits take that route. Gives the list of its witness's results."""
    route = ROUTES[name]
    with pytest.MonkeyPatch.context() as patch:
        tune(patch, route.numbers | numbers)
        if route.change:
            route.change(patch)
        yield spy(patch, route.witness)


def stacks(patch):
    """A list that gets the columns of each stack that a fit solves, and its active-set turns."""
    found, real = [], stack.descend_stack

    def descend(start, tol, going):
        point, tally = real(start, tol, going)
        found.append((np.atleast_2d(start.K.column), tally["active_turns"]))
        return point, tally

    patch.setattr(stack, "descend_stack", descend)
    return found


def stop_the_clock(patch):
    """Time stands still until the first problem is set up, and then an hour has passed."""

    class Clock:
        now = 0.0

        def time(self):
            return self.now

    clock, real = Clock(), fit.problem_of

    def slow_problem_of(*arguments):
        clock.now = 3600.0
        return real(*arguments)

    patch.setattr(fit, "problem_of", slow_problem_of)
    for module in run, spec:
        patch.setattr(module, "time", clock)


def precision(model):
    """Of the kernel values in its predictions."""
    return model._fitted.model.precision


# Gram matrices and operators

DOT_PRODUCTS = ["linear", "poly", "rbf", "sigmoid"]
# The class, and the kernels for which a way gives it.
GRAMS = {
    "dense": ("DenseGram", DOT_PRODUCTS),
    "dense, of sparse rows": ("DenseGram", ["rbf"]),
    "dense, no room": ("DenseGram", DOT_PRODUCTS),
    "dense, float32": ("DenseGram", DOT_PRODUCTS[1:]),
    "wide": ("WideGram", DOT_PRODUCTS),
    "wide, float32": ("WideGram", DOT_PRODUCTS[1:]),
    "panels, float32": ("PanelGram", ["poly", "rbf"]),
    "panels, of sparse rows, float32": ("PanelGram", ["poly", "rbf"]),
    "differences": ("RadialGram", ["rbf", "laplacian", "chi2"]),
    "differences, wide": ("RadialGram", ["rbf", "laplacian", "chi2"]),
    "shared distances": ("_Rescaled", ["rbf"]),
    "shared distances, float32": ("_Rescaled", ["rbf"]),
    "function": ("UserGram", ["poly"]),
    "precomputed": ("PrecomputedGram", ["poly"]),
}


def gram(way, settings, definition, X, patch, team):
    """The Gram matrix of X, computed in that way. `definition` is the kernel as a function."""
    kernel = functions.KERNELS[settings.kernel](settings.gamma, settings.degree, settings.coef0)
    X = sparse.csr_array(X) if "wide" in way or "sparse" in way else X
    tune(patch, WIDE if "wide" in way else {})
    tune(patch, {"FLOAT64_EXPONENT": 0} if "differences" in way else {})
    if way == "function":
        kernel = functions.UserKernel(function=definition)
    elif way == "precomputed":
        kernel, X = functions.Precomputed(), definition(X, X)

    if "shared" in way:
        distances = SharedDistances(X, moments(X, np.ones(len(X)), team))
        made = distances.gram(kernel, np.float32 if "float32" in way else np.float64, team)
    elif "float32" in way:
        made = choice.float32_gram(kernel, X, team, panels="panels" in way)
    else:
        made = choice.exact_gram(kernel, X, team, room=-np.inf if "no room" in way else np.inf)
    assert type(made).__name__ == GRAMS[way][0]
    return made


def operator(name, gram, row, team, budget=2**20):
    """K of variables that stand for these rows of `gram`."""
    if name == "held":
        return Held(gram.take(row).matrix(team), gram.magnitude[row], team)
    if name == "cached":
        kind = CachedFloat32 if gram.dtype == np.float32 else Cached
        return kind(RowCache(gram, budget, team), row)
    if name == "in place":
        return InPlace.of(gram.X, np.arange(len(gram)), row, 1, team)
    return Centred(gram.take(row), team)
