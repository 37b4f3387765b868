"""Which engines a problem goes through, and the verdict on where they end."""

from dataclasses import replace
from functools import partial

import numpy as np

from svmqp.kernels.choice import in_float64
from svmqp.problem.certificate import Certificate, relative_gap
from svmqp.solvers.audit import measured_floor, worst_case_floor
from svmqp.solvers.loop import Engine, descend
from svmqp.solvers.point import CachedPoint, LinearPoint, Point, point_at
from svmqp.solvers.polish import polish, snap
from svmqp.solvers.qp import qp
from svmqp.solvers.run import Run
from svmqp.solvers.screening import screened_primal
from svmqp.solvers.separability import require_separable
from svmqp.solvers.smo import smo
from svmqp.solvers.working_set import choose

SMALL = 2000  # rows: up to here a fit runs in float64 and is polished to the exact optimum
EXACT = 1e-12  # a violation that leaves the polish nothing to do

SMO = Engine(smo, attempts=1, per_end=512)
FINE_SMO = SMO._replace(solve=partial(smo, finer=EXACT / 4))
QP = Engine(qp, attempts=4, per_end=128)
POLISH = Engine(polish, attempts=2, per_end=128)


def improve(point: Point, solver: str, tol: float, run: Run, exact: bool = True) -> Point:
    """Take `point` to the optimum within `tol`; if `exact`, all the way where that is cheap."""
    problem = point.problem
    if run.convex is False and (solver == "qp" or problem.hard):
        needs, remedy = ("A hard margin", "a finite C") if problem.hard else ('"qp"', '"smo"')
        raise ValueError(
            f"{needs} needs a positive semi-definite kernel, and the {problem.gram.kernel.name} "
            f"kernel is indefinite on X. Use {remedy}, or another kernel."
        )
    with np.errstate(all="ignore"):  # overflow shows in the certificate
        if isinstance(point, CachedPoint) and problem.gram.dtype == np.float32:
            if _descend_in_float32(point, tol, run):
                return point
            gram = in_float64(problem.gram, np.arange(len(problem.gram)), run.team)
            point = point_at(replace(problem, gram=gram), point.beta, run.cache_bytes, run.team)
        for name in _engines(point, solver, run):
            point = _attempt(point, name, tol, run, exact)
            if _proven(point, tol) or run.limit_reached():
                return point
        if problem.hard:
            require_separable(point.restrict(choose(point, 2048, 256)))
        return point


def _engines(point: Point, solver: str, run: Run) -> list[str]:
    """The engine to start with, and those that take over if it stalls."""
    dual = ["qp"] if solver == "qp" else ["smo", "qp"]
    if run.convex is False:  # only local methods apply: SMO and the polish, in turns
        dual = ["smo"] * 8
    if not isinstance(point, LinearPoint) or point.Z.stored is None:
        return dual
    n, d = point.Z.stored.shape
    if not 0 < d <= 2000:
        return dual
    problem = point.problem
    if solver == "auto" and not problem.hard and n >= max(1000, 10 * d) and not run.warm:
        # SMO slows down as C·‖x‖² grows, the primal as d² does.
        difficulty = problem.cap.mean() * np.square(problem.magnitude).mean()
        if d <= 64 or (d <= 500 and difficulty > 1000):
            return ["primal", *dual]
    return [dual[0], "primal", *dual[1:]] if n > d else [*dual, "primal"]


def _attempt(point: Point, name: str, tol: float, run: Run, exact: bool) -> Point:
    """Run one engine and the polish, and return the best point seen."""
    run.engines.append(name)
    if name == "primal":
        variables = point.problem.cap.nonzero()[0]
        block, trial = point.restrict(variables), point.copy()
        assert isinstance(block, LinearPoint)
        if plane := screened_primal(block.problem, block.Z.prepared(slice(None)), run):
            trial.move(variables, plane.beta, plane.w)
        if run.limit_reached():
            return trial
        if not _proven(trial, tol) and point.problem.hard:
            require_separable(block)
        return _better(_polished(trial, tol, run), point, tol)
    # A finer SMO leaves the polish fewer bounds to find, and each costs it a factorisation.
    finer = exact and len(point.problem.gram) <= SMALL
    engine = QP if name == "qp" else FINE_SMO if finer and point.problem.small else SMO
    settled = descend(point, engine, tol / 100 if finer else tol, run)
    if finer and settled and point.violation() <= point.aim(EXACT) and point.floor.max() < 1e-10:
        snap(point)
        return point
    proven = _proven(point, tol)
    hand_over = not (settled or proven or run.convex is False)
    if hand_over or (proven and not exact) or run.limit_reached():
        return point
    return _polished(point, tol, run)


def _polished(point: Point, tol: float, run: Run) -> Point:
    if np.count_nonzero(point.conditions.free) > (
        SMALL if len(point.problem.gram) <= SMALL or point.w is not None else SMALL // 4
    ):
        return point
    trial = point.copy()
    if trial.w is not None:
        trial.recompute()
    descend(trial, POLISH, 0.0, run)
    best = _better(trial, point, tol)
    snap(best)
    return best


def _better(first: Point, second: Point, tol: float) -> Point:
    return min(first, second, key=lambda p: (not p.consistent(tol), p.violation(+1)))


def _proven(point: Point, tol: float) -> bool:
    return point.violation(+1) <= tol and point.consistent(tol)


def _descend_in_float32(point: CachedPoint, tol: float, run: Run) -> bool:
    """SMO on float32 kernel values. Returns False if the rest needs float64."""
    run.engines.append("smo")
    point.trust(None)
    for _ in range(3):
        settled = descend(point, SMO, 0.95 * tol, run)
        aim = point.aim(tol)
        point.trust(worst_case_floor(point))
        if point.violation(+1) > aim:
            point.trust(measured_floor(point, run.team))
        if point.violation(+1) <= aim or run.limit_reached():
            return True
        if not settled or 2.6 * point.floor.min() > aim:
            break
    return False


def verdict(point: Point, tol: float, run: Run) -> Certificate:
    violation, at_worst = point.violation(), point.violation(+1)
    if at_worst <= tol and point.consistent(tol):
        status = "optimal" if run.convex else "stationary"
    else:
        # What is left of the violation, or of w − Σβx, may be nothing but rounding.
        rounded = max(point.floor.max(), point.kernel_floor().max()) > tol / 16
        status = run.limit_reached() or ("rounding" if rounded else "stalled")
    dual, primal_objective = point.objectives()
    return Certificate(
        status=status,
        dual_objective=dual,
        primal_objective=primal_objective,
        gap=relative_gap(dual, primal_objective),
        kkt_violation=violation,
        checked="all rows" if point.problem.gram.dtype == np.float64 else "estimated",
        error_bound=at_worst - violation,
        solver="+".join(dict.fromkeys(run.engines)),
        iterations=run.iterations,
    )
