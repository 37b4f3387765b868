"""Judges the multipliers of any formulation, whoever found them, by the duality gap.

The optimality conditions cannot be the judge, for they jump at a bound: α = C − 1e-8 counts as
free, and an interior-point solver never lands on a bound. The gap is continuous in α.

Let s be a variable's shortfall: for classes 1 − y·f(x), so that its slack is ξ = max(0, s). The gap
is then the sum of C·ξ − α·s over the variables, and none of these terms is negative.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from svmqp.kernels.convexity import is_convex
from svmqp.kernels.gram import Gram
from svmqp.problem.certificate import Certificate, dual_objective, relative_gap
from svmqp.problem.dual import Problem
from svmqp.problem.optimality import Conditions, best_intercepts
from svmqp.runtime.arrays import EPS, Array
from svmqp.runtime.team import Team
from svmqp.solvers.plan import operator_for

GAP = 2  # times tol: margins that are off by tol, as a solver may leave them, change ‖w‖² so much
LEEWAY = 5  # times tol, for rounded α: by default, what three printed digits can be off by


class Verdict(NamedTuple):
    certificate: Certificate
    outside: Array  # the variables that break their bounds by more than rounding explains
    unbalanced: bool  # whether a sum does
    alpha: Array  # moved onto the constraints
    shortfall: Array  # of those multipliers, with the best intercept
    allowed_gap: float


def judge(
    problem: Problem, gram: Gram, alpha: Array, tol: float, team: Team, ridge: Array | None = None
) -> Verdict:
    """`gram` is of the training rows. The loss Cξ² has no cap, but a `ridge` of 1/(2C) on the
    diagonal of K."""
    y, leeway = problem.sign, LEEWAY * tol
    with np.errstate(all="ignore"):
        outside = np.flatnonzero(np.maximum(-alpha, alpha - problem.cap) > leeway * alpha.max())
        missed = np.abs(np.subtract(problem.sums(y * alpha), problem.totals))
        unbalanced = bool((missed > leeway * np.linalg.norm(alpha)).any())  # errors add as squares

        beta = problem.feasible(y * alpha)  # only feasible multipliers bound the optimum
        alpha, coef = np.abs(beta), np.bincount(problem.row, beta, len(gram))
        # Kβ: the decisions, less the intercept
        f = operator_for(gram, len(gram), 0, team).times(coef)[problem.row]
        norm = float(beta @ f)  # ‖w‖²
        pull = np.zeros(len(y)) if ridge is None else ridge * beta
        dual = float(dual_objective(problem, beta, norm + beta @ pull))

        # With a tiny C the objective is nearly all Σα, whichever way w points. So the gap must
        # also be small against the most that ‖w‖² could be, as far as float64 can tell.
        longest = gram.magnitude @ np.abs(coef)  # ‖w‖ if no terms cancelled
        noise = EPS * (gram.magnitude[problem.row] * longest + 4 * np.abs(problem.target))  # of f
        size = min(abs(dual), longest**2 or np.inf)
        shortfall, price = _shortfall(problem, alpha, f)

        # A large C would charge dearly for an error in α's last digit, so the primal side forgives
        # a little: a classifier's w may stretch, and any other shortfall may be off by tol.
        if problem.groups and np.array_equal(problem.target, y):
            stretched = partial(_stretched_primal, problem, norm, leeway)
            primal = stretched(f)
            worst, best = stretched(f - y * noise) - dual, stretched(f + y * noise) - dual
        else:
            # The unit of a shortfall: the targets' spread or, without targets, about the margin.
            unit = problem.target.std() or np.fmin(f.std(), norm / alpha.sum())
            size, blur = min(size, alpha.sum() * unit or np.inf), tol * unit
            gap = partial(_blurred_gap, problem, ridge, alpha, shortfall)
            worst, best = gap(blur - noise), gap(blur + noise)
            slack = shortfall - blur * (problem.hard and ridge is None)  # a tube that must hold
            primal = norm / 2 + _loss(problem, ridge, slack) + price
        allowed = max(GAP * tol * size, 64 * EPS * abs(dual))

        if len(outside) or unbalanced:
            status = "infeasible"
        elif worst <= allowed:
            status = "optimal" if is_convex(gram, np.arange(len(gram)), team) else "stationary"
        else:
            status = "rounding" if best <= allowed else "not optimal"

        bound = problem.nearest_bound(beta)
        on_bounds = np.where(np.abs(beta - bound) <= tol * alpha.max(), bound, beta)
        conditions = Conditions(problem, on_bounds, problem.target - f - pull)
        violation = _violation(conditions, 0 * noise)
        certificate = Certificate(
            status=status,
            dual_objective=dual,
            primal_objective=float(primal),
            gap=float(relative_gap(dual, primal)),
            kkt_violation=violation,
            checked="all rows",
            error_bound=_violation(conditions, noise) - violation,
            solver="given",
            iterations=0,
        )
    return Verdict(certificate, outside, unbalanced, alpha, shortfall, allowed)


def finite_caps(cap: Array, alpha: Array) -> Array:
    """A hard margin is a soft one whose C no α reaches."""
    return np.where(cap < np.inf, cap, alpha.sum() or 1)


def _shortfall(problem: Problem, alpha: Array, f: Array) -> tuple[Array, float]:
    """Of each variable, with the best b in each group; and what those b add to the primal."""
    residual, cap, price = problem.target - f, finite_caps(problem.cap, alpha), 0.0
    for group, total in zip(problem.groups, problem.totals, strict=True):
        b = best_intercepts(problem.sign[group], cap[group], residual[group], total).mean()
        residual[group] -= b
        price += total * b
    return problem.sign * residual, price


def _loss(problem: Problem, ridge: Array | None, shortfall: Array) -> float:
    """CΣξ, or CΣξ²."""
    rows = ~(shortfall <= 0) & (problem.cap > 0)
    slack = shortfall[rows]
    return float(slack @ (problem.cap[rows] if ridge is None else slack / (2 * ridge[rows])))


def _blurred_gap(
    problem: Problem, ridge: Array | None, alpha: Array, shortfall: Array, blur: Array
) -> float:
    """The gap if each shortfall is moved by up to `blur` towards what its α asks for."""
    wanted = np.zeros(len(alpha)) if ridge is None else ridge * alpha
    off = shortfall - wanted
    shortfall = wanted + np.sign(off) * np.maximum(np.abs(off) - blur, 0)
    return _loss(problem, ridge, shortfall) + float(alpha @ (wanted / 2 - shortfall))


def _stretched_primal(problem: Problem, norm: float, leeway: float, f: Array) -> float:
    """A classifier's least ½‖w‖² + CΣξ over b, and over stretches of w by up to `leeway`."""
    from scipy.optimize import minimize_scalar

    y, cap = problem.sign, problem.cap
    width = f[(y > 0) & (cap > 0)].min() - f[(y < 0) & (cap > 0)].max()
    if width > 0 and norm > 0:
        # w·2/width needs no slack. No optimal α exceeds its ½‖w‖², so twice that will do for C.
        cap = np.minimum(cap, norm * (2 / width) ** 2)
    if cap.max() == np.inf:
        return np.inf

    def objective(stretch: float) -> float:
        kinks = y - (1 + stretch) * f
        slack = np.maximum(0, y * (kinks - best_intercepts(y, cap, kinks).mean()))
        return float((1 + stretch) ** 2 * norm / 2 + cap @ slack)

    if not 0 < norm < np.inf:  # w is 0, or the kernel is indefinite or overflows
        return objective(0)
    best = minimize_scalar(objective, bounds=(-leeway, leeway), options={"xatol": leeway / 1e6})
    return min(objective(0), float(best.fun))


def _violation(conditions: Conditions, error: Array) -> float:
    """That of a pair of rows or, where no sum ties the variables together, of one."""
    if conditions.problem.groups:
        return float(conditions.violation_with(error))
    return float((np.maximum(conditions.rising, -conditions.falling) + error).max(initial=0))
