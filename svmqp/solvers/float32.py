"""A large fit starts on float32 kernel values, and keeps that answer only if it can prove it."""

from svmqp import tuning
from svmqp.operators.cached import CachedFloat32
from svmqp.solvers.finishing import finished, snapped
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.loop import descend, move_in_time
from svmqp.solvers.run import Run
from svmqp.solvers.smo import SMO


def from_float32(point: Iterate, tol: float, run: Run) -> Iterate:
    """SMO, and then an audit of the rounding in g. If that leaves a doubt, SMO in float64."""
    K, aim = point.K, tuning.FLOAT32_SHARE * tol
    assert isinstance(K, CachedFloat32)
    run.methods.append("smo")
    for _ in range(tuning.AUDITS):
        point = descend(point, SMO, aim, run)
        if point.is_guess:
            return point
        converged, point = point.has_converged(aim), snapped(point)
        tolerance = point.tolerance(tol)
        for error in K.error_bounds(point.beta, point.problem.target - point.gradient):
            point = point.but(known_error=error)
            if point.is_proven(tolerance):
                return point
        if run.limit_reached():
            return point
        if not converged or point.error.min() > tuning.HOPELESS_ERROR * tolerance:
            break
    exact = move_in_time(Iterate.at_zero(point.problem, K.exact), point.beta, run)
    return point if exact.is_guess else finished(descend(exact, SMO, tol, run), tol, run)
