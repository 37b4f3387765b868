"""Certifies multipliers that came from anywhere."""

from typing import Any

import numpy as np

from svmqp.problem.certificate import Certificate
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array
from svmqp.runtime.team import Team
from svmqp.solvers.convexity import is_convex
from svmqp.solvers.point import Point
from svmqp.solvers.start import point_at
from svmqp.solvers.verdict import certificate_of, is_proven

DUST = 1e-7  # of the largest multiplier


def signed(problem: Problem, alpha: Any) -> Array:
    alpha = np.asarray(alpha, dtype=np.float64).ravel()
    if len(alpha) != len(problem) or not np.isfinite(alpha).all():
        raise ValueError(
            f"alpha must be {len(problem)} finite numbers, one for each row of X and 0 off the "
            f"support; got {len(alpha)} numbers, {np.isfinite(alpha).sum()} of them finite."
        )
    return problem.sign * alpha


def evaluate(problem: Problem, beta: Array, team: Team) -> Point:
    """The point at `beta`, in float64 on all rows.

    An interior-point solver never lands exactly on a bound, and by the letter every row then
    violates the conditions. So dust is also tried on its bound, and the better point counts.
    """
    point = point_at(problem, beta, 0, team)
    bound = problem.nearest_bound(beta)
    dust = np.flatnonzero(np.abs(beta - bound) <= DUST * np.abs(beta).max())
    cleaned = point.copy()
    cleaned.move(dust, bound[dust])
    return min(point, cleaned, key=Point.violation)


def infeasibilities(problem: Problem, beta: Array) -> list[str]:
    """The constraints of a classification that `beta` breaks by more than dust, in words."""
    alpha, dust = problem.sign * beta, DUST * np.abs(beta).max()
    faults = [
        f"row {row}: 0 ≤ α ≤ {problem.cap[row]:g} is required, but α = {alpha[row]:.6g}"
        for row in np.flatnonzero((alpha < -dust) | (alpha > problem.cap + dust))[:5]
    ]
    return faults + [f"Σ α·y = 0 is required, but it is {beta.sum():.6g}"] * int(
        abs(beta.sum()) > dust
    )


def certify(problem: Problem, alpha: Any, tol: float, team: Team) -> Certificate:
    beta = signed(problem, alpha)
    with np.errstate(all="ignore"):
        point = evaluate(problem, beta, team)
        if infeasibilities(problem, beta):
            status = "infeasible"
        elif is_proven(point, tol):
            status = "optimal" if is_convex(problem.gram, team) else "stationary"
        else:
            rounded = point.conditions.violation_with(-point.kernel_floor()) <= tol
            status = "rounding" if rounded else "not optimal"
        return certificate_of(point, status, "given", 0)
