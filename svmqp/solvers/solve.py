"""Solves one problem: methods take turns until the answer is proven."""

from collections.abc import Callable

import numpy as np

from svmqp import tuning
from svmqp.solvers import plan
from svmqp.solvers.finishing import finished
from svmqp.solvers.float32 import from_float32
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.loop import descend
from svmqp.solvers.nu_margin import needs_refining
from svmqp.solvers.primal import by_primal
from svmqp.solvers.qp import QP
from svmqp.solvers.run import Run
from svmqp.solvers.separability import require_resolved, require_separable_where_densest
from svmqp.solvers.smo import SMO
from svmqp.solvers.solution import Solution, solution_at
from svmqp.solvers.through_w import briefly_through_w, through_w

ENGINES = {"qp": QP, "smo": SMO}  # which the loop gives a block at a time
OTHER_METHODS: dict[str, Callable[[Iterate, float, Run], Iterate]] = {
    "float32": from_float32,
    "primal": by_primal,
    "through w": through_w,
    "briefly through w": briefly_through_w,
    "densest rows": require_separable_where_densest,  # these two can only refuse a hard margin
    "last proof": require_resolved,
}


def solve(start: Iterate, run: Run, refinement: float = 1.0) -> Solution:
    """Go from `start` to the optimum within `tol`, times `refinement`."""
    point, tol, tried = start, refinement * run.goal.tol, set()
    for method in plan.methods(start, run):
        if (method, point.violation) in tried:  # it would fail again in the same way
            continue
        tried.add((method, point.violation))
        if method in ENGINES:
            run.methods.append(method)
            point = finished(descend(point, ENGINES[method], run.goal.aim(tol), run), tol, run)
        else:
            point = OTHER_METHODS[method](point, tol, run)
        if point.is_proven(tol) or run.limit_reached():
            break

    if needs_refining(start, point, refinement, run):
        return solve(point, run, refinement * tuning.NU_REFINEMENT)
    history = np.array([(0, *entry) for entry in run.history]).reshape(-1, 3)
    limit = run.limit_reached()
    return solution_at(point, run.goal, limit, run.method_names(), run.iterations, history)
