"""Judges the multipliers of a classification, whoever found them, by the duality gap.

The optimality conditions cannot be the judge, for they jump at a bound: α = C − 1e-8 counts as
free, and an interior-point solver never lands on a bound. The gap is continuous in α.
"""

from typing import Any, NamedTuple

import numpy as np

from svmqp.kernels.convexity import is_convex
from svmqp.kernels.gram import Gram
from svmqp.problem.certificate import Certificate, relative_gap
from svmqp.problem.dual import Problem
from svmqp.problem.optimality import Conditions
from svmqp.runtime.arrays import EPS, Array
from svmqp.runtime.team import Team
from svmqp.solvers.plan import operator_for

GAP = 2  # times tol: margins that are off by tol, as a solver may leave them, change ‖w‖² so much
LEEWAY = 5  # times tol, for rounded α: by default, what three printed digits can be off by
ROWS_SHOWN = 5


class Verdict(NamedTuple):
    certificate: Certificate
    faults: list[str]  # why α is infeasible or not optimal


def judge(problem: Problem, gram: Gram, alpha: Any, tol: float, team: Team) -> Verdict:
    alpha = np.asarray(alpha, dtype=np.float64).ravel()
    if len(alpha) != len(problem) or not np.isfinite(alpha).all():
        raise ValueError(
            f"alpha must be {len(problem)} finite numbers, one for each row of X and 0 off the "
            f"support; got {len(alpha)} numbers, {np.isfinite(alpha).sum()} of them finite."
        )
    y, leeway = problem.sign, LEEWAY * tol
    with np.errstate(all="ignore"):
        faults = _infeasibilities(problem, alpha, leeway)
        beta = problem.feasible(y * alpha)  # only feasible multipliers bound the optimum
        alpha = np.abs(beta)
        f = operator_for(gram, len(y), 0, team).times(beta)  # Kβ: the decisions, less the intercept
        norm = float(beta @ f)  # ‖w‖²
        dual, primal = float(alpha.sum() - norm / 2), _primal(problem, f, norm, leeway)

        # With a tiny C the objective is nearly all Σα, whichever way w points. So the gap must
        # also be small against the most that ‖w‖² could be, as far as float64 can tell.
        longest = gram.magnitude @ alpha  # ‖w‖ if no terms cancelled
        allowed = max(GAP * tol * min(dual, longest**2), 64 * EPS * dual)
        noise = EPS * (gram.magnitude * longest + 4)  # of each f

        if faults:
            status = "infeasible"
        elif _primal(problem, f - y * noise, norm, leeway) - dual <= allowed:
            status = "optimal" if is_convex(gram, np.arange(len(y)), team) else "stationary"
        elif _primal(problem, f + y * noise, norm, leeway) - dual <= allowed:
            status = "rounding"
        else:
            status = "not optimal"
            faults = [f"the duality gap is {primal - dual:.3g}, and tol allows {allowed:.3g}"]
            faults += _broken_conditions(problem, alpha, f, tol)

        bound = problem.nearest_bound(beta)
        on_bounds = np.where(np.abs(beta - bound) <= tol * alpha.max(), bound, beta)
        conditions = Conditions(problem, on_bounds, y - f)
        certificate = Certificate(
            status=status,
            dual_objective=dual,
            primal_objective=primal,
            gap=float(relative_gap(dual, primal)),
            kkt_violation=float(conditions.violation),
            checked="all rows",
            error_bound=float(conditions.violation_with(noise) - conditions.violation),
            solver="given",
            iterations=0,
        )
    return Verdict(certificate, faults)


def _infeasibilities(problem: Problem, alpha: Array, leeway: float) -> list[str]:
    """The constraints that α breaks by more than rounding explains."""
    outside = np.maximum(-alpha, alpha - problem.cap) > leeway * alpha.max()
    faults = [
        f"row {row}: 0 <= alpha <= {problem.cap[row]:g} is required, but alpha = {alpha[row]:.6g}"
        for row in np.flatnonzero(outside)[:ROWS_SHOWN]
    ]
    balance = problem.sign @ alpha
    if abs(balance) > leeway * np.linalg.norm(alpha):  # independent errors add as squares
        faults.append(f"sum(alpha*y) = 0 is required, but it is {balance:.6g}")
    return faults


def _primal(problem: Problem, f: Array, norm: float, leeway: float) -> float:
    """The least ½‖w‖² + CΣξ over the intercept. The optimum is at most this.

    w may stretch by `leeway`, or a large C would charge dearly for an error in α's last digit.
    """
    from scipy.optimize import minimize_scalar

    y, cap = problem.sign, problem.cap
    width = f[(y > 0) & (cap > 0)].min() - f[(y < 0) & (cap > 0)].max()
    if width > 0 and norm > 0:
        # w·2/width needs no slack. No optimal α exceeds its ½‖w‖², so twice that will do for C.
        cap = np.minimum(cap, norm * (2 / width) ** 2)
    if cap.max() == np.inf:
        return np.inf

    def objective(stretch: float) -> float:
        slack = np.maximum(0, 1 - _margins(y, cap, (1 + stretch) * f))
        return float((1 + stretch) ** 2 * norm / 2 + cap @ slack)

    if not 0 < norm < np.inf:  # w is 0, or the kernel is indefinite or overflows
        return objective(0)
    best = minimize_scalar(objective, bounds=(-leeway, leeway), options={"xatol": leeway / 1e6})
    return min(objective(0), float(best.fun))


def _margins(y: Array, cap: Array, f: Array) -> Array:
    """y·(f + b), for the b with the least CΣξ.

    The slope of CΣξ in b starts at −ΣC of the positive rows. Each row adds its own C as b passes
    y − f, where that row is on its margin. We take the middle of the stretch where it is zero.
    """
    order = np.argsort(y - f)
    kinks, slope = (y - f)[order], cap[order].cumsum() - cap @ (y > 0)
    flat = [np.count_nonzero(slope < 0), np.count_nonzero(slope <= 0)]
    return y * (f + kinks.take(flat, mode="clip").mean())


def _broken_conditions(problem: Problem, alpha: Array, f: Array, tol: float) -> list[str]:
    """The rows that are most to blame. The gap is Σ α·max(0, y·f − 1) + (C − α)·max(0, 1 − y·f)."""
    cap = np.where(problem.cap < np.inf, problem.cap, alpha.sum() or 1)
    margin = _margins(problem.sign, cap, f)
    share = np.maximum(alpha * (margin - 1), (cap - alpha) * (1 - margin))
    rows = np.argsort(-share, kind="stable")[: np.count_nonzero(share > tol * share.max())]
    faults = [
        f"row {row}: "
        + ("alpha < C needs y*f(x) >= 1" if margin[row] < 1 else "alpha > 0 needs y*f(x) <= 1")
        + f", but alpha = {alpha[row]:.6g} and y*f(x) = {margin[row]:.6g}"
        for row in rows[:ROWS_SHOWN]
    ]
    return faults + [f"and {len(rows) - ROWS_SHOWN} more rows"] * (len(rows) > ROWS_SHOWN)
