"""Says why multipliers are not optimal, by row and condition."""

from typing import Any

import numpy as np

from svmqp.estimators.svm import SVM
from svmqp.problem.certificate import shortfall
from svmqp.runtime.team import Team
from svmqp.solvers.point import Point
from svmqp.testing.cases import KnownProblem
from svmqp.training import checking


def assert_optimal(problem: KnownProblem, alpha: Any, tol: float = 1e-3) -> None:
    """Raise an `AssertionError` unless `alpha`, one multiplier for each row, solves `problem`.

    It must be feasible, violate the optimality conditions by at most `tol` beyond what rounding
    explains, and reach the known objective to within `tol`, relatively.
    """
    if problem.dual_objective is None:
        raise AssertionError(f"{problem.name}: no α is optimal: the classes are not separable.")
    with Team() as team, np.errstate(all="ignore"):
        model = SVM(**problem.params)
        dual, _ = model._problem(problem.X, problem.y, problem.sample_weight, team, balanced=True)
        try:
            beta = checking.signed(dual, alpha)
        except ValueError as error:
            raise AssertionError(f"{problem.name}: {error}") from None
        faults = checking.infeasibilities(dual, beta)
        if not faults:
            point = checking.evaluate(dual, beta, team)
            if point.conditions.violation_with(-point.kernel_floor()) > tol:
                faults = _violations(point, tol)
            reached, best = point.objectives()[0], problem.dual_objective
            if not abs(reached - best) <= max(tol, problem.rtol) * abs(best):
                faults.append(f"the dual objective is {reached:.10g}; the optimum is {best:.10g}")
    if faults:
        raise AssertionError("\n  ".join([f"{problem.name} is not solved:", *faults]))


def _violations(point: Point, tol: float) -> list[str]:
    problem, alpha = point.problem, np.abs(point.beta)
    inside = shortfall(problem, point.conditions)  # 1 − y·f(x)
    wrong_by = np.maximum(inside * (alpha < problem.cap), -inside * (alpha > 0))
    rows = np.argsort(-wrong_by)[: np.count_nonzero(wrong_by > tol / 2)]
    faults = [f"the KKT violation is {point.violation():.3g}, above tol = {tol:g}"]
    for row in rows[:5]:
        condition = "α < C needs y·f(x) ≥ 1" if inside[row] > 0 else "α > 0 needs y·f(x) ≤ 1"
        faults.append(
            f"row {row}: {condition}, but α = {alpha[row]:.6g} and y·f(x) = {1 - inside[row]:.6g}"
        )
    return faults + [f"and {len(rows) - 5} more rows"] * (len(rows) > 5)
