"""Certifies multipliers that came from anywhere."""

from typing import Any

import numpy as np

from svmqp.problem.certificate import Certificate, relative_gap
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array
from svmqp.runtime.team import Team
from svmqp.solvers.convexity import is_convex
from svmqp.solvers.point import Point, point_at

DUST = 1e-7  # of the largest multiplier


def evaluate(problem: Problem, beta: Array, team: Team) -> Point:
    """The point at `beta`, in float64 on all rows.

    An interior-point solver never lands exactly on a bound, and by the letter every row then
    violates the conditions. So dust is also tried on its bound, and the better point counts.
    """
    point = point_at(problem, beta.copy(), 0, team)
    bound = problem.nearest_bound(beta)
    distance = np.abs(beta - bound)
    dust = np.flatnonzero((distance > 0) & (distance <= DUST * np.abs(beta).max()))
    cleaned = point.copy()
    cleaned.move(dust, bound[dust])
    return min(point, cleaned, key=Point.violation)


def infeasibility(problem: Problem, beta: Array) -> tuple[Array, list[float]]:
    """The variables outside their bounds, and by how much each sum is off (0 for dust)."""
    dust = DUST * np.abs(beta).max()
    outside = np.flatnonzero((beta < problem.lower - dust) | (beta > problem.upper + dust))
    off = [beta[g].sum() - total for g, total in zip(problem.groups, problem.totals, strict=True)]
    return outside, [float(amount) if abs(amount) > dust else 0.0 for amount in off]


def certify(problem: Problem, alpha: Any, count: int, tol: float, team: Team) -> Certificate:
    """`alpha` has one multiplier for each of `count` rows, of which the problem may skip some."""
    alpha = np.asarray(alpha, dtype=np.float64).ravel()
    if len(alpha) != count or not np.isfinite(alpha).all():
        raise ValueError(
            f"alpha must be {count} finite numbers, one for each row of X and 0 off the support; "
            f"got {np.isfinite(alpha).sum()}."
        )
    beta = problem.sign * alpha[problem.gram.rows]
    with np.errstate(all="ignore"):
        point = evaluate(problem, beta, team)
        violation, at_worst = point.violation(), point.violation(+1)
        outside, off = infeasibility(problem, beta)
        if len(outside) or any(off) or np.delete(alpha, problem.gram.rows).any():
            status = "infeasible"
        elif at_worst <= tol:
            status = "optimal" if is_convex(problem.gram, team) else "stationary"
        else:
            status = "rounding" if point.violation(-1) <= tol else "not optimal"
        dual, primal = point.objectives()
    gap = relative_gap(dual, primal)
    error = at_worst - violation
    return Certificate(status, dual, primal, gap, violation, "all rows", error, "given", 0)
