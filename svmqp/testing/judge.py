"""Says why multipliers are not optimal, by row and condition."""

from typing import Any

from svmqp.estimators.svm import SVM
from svmqp.testing.cases import KnownProblem


def assert_optimal(problem: KnownProblem, alpha: Any, tol: float = 1e-3) -> None:
    """Raise an `AssertionError` unless `alpha`, one multiplier for each row, solves `problem`.

    It must pass `SVM.certify`, as far as float64 can tell, and reach the known objective to
    within `tol`, relatively.
    """
    if problem.dual_objective is None:
        raise AssertionError(f"{problem.name}: no alpha is optimal: the classes are not separable.")
    model = SVM(**problem.params).set_params(tol=tol)
    try:
        certificate, faults = model._judge(problem.X, problem.y, alpha, problem.sample_weight)
    except ValueError as error:
        raise AssertionError(f"{problem.name}: {error}") from None
    reached, best = certificate.dual_objective, problem.dual_objective
    is_near = abs(reached - best) <= max(tol, problem.rtol) * abs(best)
    if certificate.status != "infeasible" and not is_near:
        faults.append(f"the dual objective is {reached:.10g}; the optimum is {best:.10g}")
    if faults:
        raise AssertionError("\n  ".join([f"{problem.name} is not solved:", *faults]))
