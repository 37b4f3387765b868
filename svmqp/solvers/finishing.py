"""What is done to the point where an engine has left it."""

import numpy as np

from svmqp import tuning
from svmqp.runtime.arrays import EPS
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.loop import descend
from svmqp.solvers.polish import NEGLIGIBLE, POLISH
from svmqp.solvers.run import Run


def finished(point: Iterate, tol: float, run: Run) -> Iterate:
    """On its bounds, and polished if that is wanted and can help."""
    converged, point = point.has_converged(run.goal.aim(tol)), snapped(point)
    if point.is_proven(tol):
        sharp = point.error.max() < tuning.SHARP_ERROR
        wanted = run.goal.exact and not (sharp and point.violation <= point.tolerance(tuning.EXACT))
    else:
        wanted = converged or run.goal.convex is False
    return polished(point, tol, run) if wanted and not run.limit_reached() else point


def polished(point: Iterate, tol: float, run: Run) -> Iterate:
    """The better of the point and its polished self, if there are few enough free variables."""
    costs = point.K.costs
    slow = costs.row > 0 and costs.row_length > tuning.EXACT_ROWS
    if np.count_nonzero(point.conditions.free) > tuning.POLISH_FREE[slow]:
        return point
    return snapped(better(descend(point.of_beta_alone(), POLISH, 0.0, run), point, tol))


def better(first: Iterate, second: Iterate, tol: float) -> Iterate:
    return min(first, second, key=lambda point: point.faults(tol))


def snapped(point: Iterate) -> Iterate:
    """With the multipliers that only rounding keeps off a bound put onto it.

    Otherwise one of them could pass for free and decide the intercept.
    """
    beta, bound = point.beta, point.problem.nearest_bound(point.beta)
    distance = np.abs(beta - bound)
    near = (distance > 0) & (distance <= NEGLIGIBLE * np.abs(beta).sum())
    if not near.any():
        return point
    trial = point.moved(np.where(near, bound, beta), point.w)
    harmless = trial.violation <= point.violation + 2 * NEGLIGIBLE / EPS * point.error.min()
    return trial if harmless else point
