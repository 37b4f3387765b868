"""Which engines a problem goes through.

A large kernel problem starts with SMO in float32, and ends there if an audit accepts the answer.
Otherwise engines take turns in float64, each followed by the polish, until one answer is proven.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from svmqp.kernels import low_rank
from svmqp.problem.dual import Problem
from svmqp.solvers.audit import measured_floor, worst_case_floor
from svmqp.solvers.cached_point import CachedPoint
from svmqp.solvers.linear_point import LinearPoint, guide_for
from svmqp.solvers.loop import Engine, descend
from svmqp.solvers.point import Block, Point
from svmqp.solvers.polish import polish, snap
from svmqp.solvers.qp import qp
from svmqp.solvers.run import Run
from svmqp.solvers.screening import screened_primal
from svmqp.solvers.separability import require_resolved, require_separable
from svmqp.solvers.smo import smo
from svmqp.solvers.verdict import is_proven
from svmqp.solvers.working_set import choose, slacks_of

SMALL = 2000  # rows: up to here a fit runs in float64 and is polished to the exact optimum
EXACT = 1e-12  # a violation that leaves the polish nothing to do

SMO = Engine(smo, attempts=1, factorises=False)
FINE_SMO = SMO._replace(solve=partial(smo, finer=EXACT / 4))
QP = Engine(qp, attempts=2, factorises=True)
POLISH = Engine(polish, attempts=2, factorises=True)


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
            if point.cache.successor is None and _in_float32(point, tol, run):
                return point
            point = point.in_float64()
        for name in _engines(point, solver, run):
            if name == "primal":
                point = _by_primal(point, tol, run)
            else:
                point = _by_dual(point, name, tol, run, exact)
            if is_proven(point, tol) or run.limit_reached():
                return point
        if problem.hard:
            require_separable(point.restrict(choose(point, slacks_of(point), 2048, 256)))
            require_resolved(point)
        return point


def roughly(point: Point, solver: str, tol: float, run: Run) -> Point:
    """`improve` for a `tol` so coarse that no precision needs checking."""
    with np.errstate(all="ignore"):
        if solver != "qp" and isinstance(point, Block) and point.problem.small:
            answer = smo(point, point.aim(tol), run)  # one block needs no loop
            point.move(np.arange(len(point.beta)), answer.beta)
            settled = answer.reached
        else:
            settled = solver != "qp" and descend(point, SMO, tol, run)
    if settled or point.problem.gram.dtype == np.float32:
        return point
    return improve(point, solver, tol, run, exact=False)


def _engines(point: Point, solver: str, run: Run) -> Iterator[str]:
    """The engine to start with, and those that take over from where it has left `point`."""
    problem, first = point.problem, "qp" if solver == "qp" else "smo"
    n, d = len(problem), problem.gram.width
    if run.convex is False:  # only local methods apply: SMO and the polish, in turns
        yield from ["smo"] * 8
    elif not isinstance(point, LinearPoint):
        yield first
        # The QP engine is quick unless many rows have yet to find their bounds.
        if n <= 512 or point.violation() < 0.5:
            yield "qp"
        yield from ["primal", "qp", "qp"] if n > 512 else ["primal"]
    elif solver == "auto" and not (problem.hard or run.warm) and _suits_the_primal(problem):
        yield from ["primal", "smo", "qp"]
    else:
        yield from [first, "primal", "qp"] if n > d else [first, "qp", "primal"]


def _suits_the_primal(problem: Problem) -> bool:
    """SMO slows down as C·‖x‖² grows, the primal as d² does."""
    n, d = len(problem), problem.gram.width
    difficulty = problem.cap.mean() * np.square(problem.magnitude).mean()
    return n >= max(1000, 10 * d) and (d <= 64 or (d <= 500 and difficulty > 1000))


def _in_float32(point: CachedPoint, tol: float, run: Run) -> bool:
    """SMO on float32 kernel values. Returns False if the rest needs float64."""
    run.engines.append("smo")
    point.trust(None)
    for _ in range(3):
        settled = descend(point, SMO, 0.95 * tol, run)
        snap(point)
        aim = point.aim(tol)
        point.trust(worst_case_floor(point))
        if point.violation(+1) > aim:
            point.trust(measured_floor(point, run.team))
        if point.violation(+1) <= aim or run.limit_reached():
            return True
        if not settled or 2.6 * point.floor.min() > aim:
            break
    return False


def _by_dual(point: Point, name: str, tol: float, run: Run, exact: bool) -> Point:
    run.engines.append(name)
    if isinstance(point, LinearPoint):
        point.guide = guide_for(point) if name == "smo" and len(point.beta) > SMALL else None
    # A finer SMO leaves the polish fewer bounds to find, and each costs it a factorisation.
    finer = exact and len(point.problem.gram) <= SMALL
    engine = QP if name == "qp" else FINE_SMO if finer and point.problem.small else SMO
    settled = descend(point, engine, tol / 100 if finer else tol, run)
    snap(point)
    if finer and settled and point.violation() <= point.aim(EXACT) and point.floor.max() < 1e-10:
        return point
    proven = is_proven(point, tol)
    hand_over = not (settled or proven or run.convex is False)
    if hand_over or (proven and not exact) or run.limit_reached():
        return point
    return _polished(point, tol, run)


def _by_primal(point: Point, tol: float, run: Run) -> Point:
    """For a linear kernel, or any whose matrix is the product of a few features."""
    problem, trial = point.problem, point.copy()
    variables = (problem.cap > 0).nonzero()[0]
    if isinstance(point, LinearPoint):
        if point.Z.stored is None or not 0 < point.Z.width <= 2000:
            return point
        block = point.restrict(variables)
        assert isinstance(block, LinearPoint)
        Z = block.Z.prepared(slice(None))
    elif (features := low_rank.factor(problem.gram, run.team)) is not None:
        Z = features[problem.row[variables]]
    else:
        return point
    run.engines.append("primal")
    if plane := screened_primal(problem.restrict(variables, point.beta), Z, run):
        trial.move(variables, plane.beta, plane.w)
        trial.refresh()
    if run.limit_reached():
        return trial
    if isinstance(point, LinearPoint) and problem.hard and not is_proven(trial, tol):
        require_separable(block)
    return _better(_polished(trial, tol, run), point, tol)


def _polished(point: Point, tol: float, run: Run) -> Point:
    """The better of the point and its polished self, if there are few enough free variables."""
    roomy = len(point.problem.gram) <= SMALL or point.w is not None
    if np.count_nonzero(point.conditions.free) > (SMALL if roomy else SMALL // 4):
        return point
    trial = point.copy()
    if trial.w is not None:
        trial.recompute()
    descend(trial, POLISH, 0.0, run)
    best = _better(trial, point, tol)
    snap(best)
    return best


def _better(first: Point, second: Point, tol: float) -> Point:
    def faults(point: Point) -> tuple[bool, float, float]:
        # Between two good w, prefer the one that its multipliers reproduce.
        violation, drift = point.violation(+1), min(point.drift(), tol)
        return drift == tol and not point.consistent(tol), max(violation, drift), violation

    return min(first, second, key=faults)
