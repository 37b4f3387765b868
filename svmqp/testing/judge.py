"""Says why an answer is not optimal, by row and condition."""

from typing import Any

import numpy as np

from svmqp.estimators.programmes import verdict_on
from svmqp.estimators.svm import SVM
from svmqp.problem.optimality import best_intercepts
from svmqp.runtime.arrays import Array
from svmqp.testing.cases import KnownProblem
from svmqp.training.judging import LEEWAY, Verdict, finite_caps

ROWS_SHOWN = 5
LARGEST_DRIFT = 0.1  # of the margin: how far an α that passes may excuse a w or b for being off


def assert_optimal(problem: KnownProblem, alpha: Any, tol: float = 1e-3) -> None:
    """Check multipliers against a problem's known optimum, as in a test.

    They must pass `SVM.certify`, as far as float64 can tell, and reach the known objective.

    Parameters
    ----------
    problem : KnownProblem
        One of `problems()`.
    alpha : array or cvxopt matrix
        One multiplier for each row.
    tol : float, default=1e-3
        By what share the objective may miss the optimum.

    Raises
    ------
    AssertionError
        If they do not solve it. The message names the rows and the conditions that they break.

    Examples
    --------
    >>> from svmqp import testing
    >>> problem = next(testing.problems())
    >>> testing.assert_optimal(problem, [0.5, 0.5])
    >>> testing.assert_optimal(problem, [0.5, 0.1])
    Traceback (most recent call last):
    AssertionError: two_points is not solved:
      sum(alpha*y) = 0 is required, but it is -0.4
    """
    if not problem.solvable:
        raise AssertionError(f"{problem.name}: no alpha is optimal: the classes are not separable.")
    try:
        faults = faults_of_alpha(problem, alpha, tol)
    except ValueError as error:
        raise AssertionError(f"{problem.name}: {error}") from None
    if faults:
        raise AssertionError("\n  ".join([f"{problem.name} is not solved:", *faults]))


def faults_of_alpha(problem: KnownProblem, alpha: Any, tol: float) -> list[str]:
    """The most telling first. A ValueError if it is not one finite number for each row."""
    model = SVM(**problem.params).set_params(tol=tol)
    verdict = verdict_on(model, problem.X, problem.y, alpha, problem.sample_weight)
    proof, best = verdict.certificate, problem.dual_objective
    assert best is not None
    with np.errstate(all="ignore"):
        if proof.status == "infeasible":
            return _broken_constraints(problem, np.asarray(alpha, np.float64).ravel(), verdict)
        faults, reached = [], proof.dual_objective
        if not abs(reached - best) <= max(tol, problem.rtol) * abs(best):
            faults += [f"the dual objective is {reached:.7g}; the optimum is {best:.7g}"]
        if proof.status == "not optimal":
            gap = proof.primal_objective - reached
            faults += [f"the duality gap is {gap:.3g}, and tol allows {verdict.allowed_gap:.3g}"]
            faults += _broken_conditions(problem, verdict, tol)
    return faults


def _broken_constraints(problem: KnownProblem, alpha: Array, verdict: Verdict) -> list[str]:
    faults = [
        f"row {row}: 0 <= alpha <= {problem.upper[row]:g} is required, but alpha = {alpha[row]:.6g}"
        for row in verdict.outside[:ROWS_SHOWN]
    ]
    if verdict.unbalanced:
        faults.append(f"sum(alpha*y) = 0 is required, but it is {problem.y @ alpha:.6g}")
    if alpha.min() < 0 < alpha.max() and (alpha * problem.y).min() >= 0:
        faults.insert(0, "alpha has the signs of y: return alpha itself, not alpha*y")
    return faults


def _broken_conditions(problem: KnownProblem, verdict: Verdict, tol: float) -> list[str]:
    """The rows that are most to blame. The gap is Σ α·max(0, y·f − 1) + (C − α)·max(0, 1 − y·f)."""
    alpha, margin = verdict.alpha, 1 - verdict.shortfall
    room = finite_caps(problem.upper, alpha) - alpha
    share = np.maximum(alpha * (margin - 1), room * (1 - margin))
    rows = np.argsort(-share, kind="stable")[: np.count_nonzero(share > tol * share.max())]
    faults = [
        f"row {row}: "
        + ("alpha < C needs y*f(x) >= 1" if margin[row] < 1 else "alpha > 0 needs y*f(x) <= 1")
        + f", but alpha = {alpha[row]:.6g} and y*f(x) = {margin[row]:.6g}"
        for row in rows[:ROWS_SHOWN]
    ]
    return faults + [f"and {len(rows) - ROWS_SHOWN} more rows"] * (len(rows) > ROWS_SHOWN)


def faults_of_model(
    problem: KnownProblem, alpha: Array, w: Array | None, b: float | None, tol: float
) -> list[str]:
    """Of the w and b that came with an α that has passed.

    They are compared with the optimum through f(x), and may be as far off as that α itself is.
    """
    optimal, y = problem.decision, problem.y
    assert optimal is not None
    own = problem.K @ (alpha * y)  # f(x) − b, by this α
    scale = max(1, np.abs(optimal).max())
    allowed = (LEEWAY * tol + problem.rtol) * scale
    drift = np.ptp(own - optimal) / 2
    if w is not None:
        own = problem.X @ w
        if not (off := np.ptp(own - optimal) / 2) <= allowed + min(drift, LARGEST_DRIFT * scale):
            best = np.linalg.lstsq(problem.X - problem.X.mean(axis=0), optimal - optimal.mean())[0]
            return [
                f"alpha is right, but w is {_listed(w)}; the optimum has {_listed(best)}",
                f"whatever b is, this w misses the optimal f(x) of some row by {off:.3g}",
            ]
    if b is None:
        return []
    # Without a free support vector, a whole interval of b is optimal.
    below, above = best_intercepts(y, finite_caps(problem.upper, alpha), y - optimal)
    low, high = (optimal - own).min() + below, (optimal - own).max() + above
    if low - allowed <= b <= high + allowed:
        return []
    wanted = f"{(low + high) / 2:.4g}" if above - below < allowed else f"{low:.4g} to {high:.4g}"
    hint = " (f(x) adds b)" * bool(low - allowed <= -b <= high + allowed)
    return [f"alpha is right, but b is {b:.4g}; the optimum has {wanted}{hint}"]


def _listed(w: Array) -> str:
    return "(" + ", ".join([f"{value:.4g}" for value in w[:3]] + ["..."] * (len(w) > 3)) + ")"
