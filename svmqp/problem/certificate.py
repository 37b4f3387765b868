"""The evidence that comes with every answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul

import numpy as np

from svmqp.problem.dual import Problem
from svmqp.problem.optimality import Conditions
from svmqp.runtime.arrays import Array


@dataclass(frozen=True)
class Certificate:
    """How good a solution is. The true optimum lies between the two objectives.

    Attributes
    ----------
    status : "optimal", or why not: "stationary" (the conditions hold, but the kernel is
        indefinite), "max_iter", "time_limit", "rounding" (float64 cannot resolve `tol` here) or
        "stalled". `certify` also gives "not optimal" and "infeasible".
    dual_objective : the maximised dual; for classification Σα − ½αᵀQα.
    primal_objective : ½‖w‖² + CΣξ; for a hard margin, ½‖w‖² with w rescaled to be feasible.
    gap : their difference, relative to the larger one.
    kkt_violation : the largest violation of the optimality conditions by a pair of rows.
    checked : "all rows" if that was computed in float64, "estimated" if from float32 kernels.
    error_bound : how much larger rounding could make the true violation.
    solver : the engines that ran, joined by "+".
    iterations : their SMO steps and interior-point iterations together.
    """

    status: str
    dual_objective: float
    primal_objective: float
    gap: float
    kkt_violation: float
    checked: str
    error_bound: float
    solver: str
    iterations: int


def relative_gap(dual: float, primal: float) -> float:
    if primal == np.inf:
        return np.inf
    return max(0.0, primal - dual) / (max(abs(primal), abs(dual)) or 1.0)


def squared_norm(problem: Problem, beta: Array, conditions: Conditions) -> float:
    """‖w‖² = βᵀKβ = βᵀ(t − g). Taking the level out first keeps the terms small."""
    decision = problem.target - conditions.gradient + problem.per_variable(conditions.levels)
    return float(beta @ decision) - _price_of_sums(problem, conditions)


def shortfall(problem: Problem, conditions: Conditions) -> Array:
    """How far each row is inside its margin or outside its tube; for classes, 1 − y·f(x)."""
    return problem.sign * (conditions.gradient - problem.per_variable(conditions.levels))


def _price_of_sums(problem: Problem, conditions: Conditions) -> float:
    return float(sum(map(mul, conditions.levels, problem.totals)))


def objectives(
    problem: Problem, beta: Array, conditions: Conditions, norms: tuple[float, float] | None = None
) -> tuple[float, float]:
    """The dual and the primal objective.

    A linear model carries its own w, and passes `norms` = (‖Σβx‖², ‖w‖²).
    """
    of_beta, of_w = norms or (squared_norm(problem, beta, conditions),) * 2
    dual = float(problem.target @ beta) - of_beta / 2
    if not problem.hard:
        loss = problem.cap @ np.maximum(shortfall(problem, conditions), 0)
        return dual, float(of_w / 2 + loss + _price_of_sums(problem, conditions))
    if not np.array_equal(problem.target, problem.sign):  # a tube cannot be met by rescaling
        return dual, of_w / 2
    # Dividing w by the smallest y·f(x) makes it feasible.
    nearest = 1 - float(shortfall(problem, conditions)[problem.cap > 0].max())
    return dual, of_w / 2 / nearest**2 if nearest > 0 else np.inf


def combined(parts: Sequence[Certificate]) -> Certificate:
    """One certificate for all class pairs: objectives add up, and the worst of the rest counts."""
    if len(parts) == 1:
        return parts[0]
    dual = sum(part.dual_objective for part in parts)
    primal = sum(part.primal_objective for part in parts)
    worst = max(parts, key=lambda part: {"optimal": 0, "stationary": 1}.get(part.status, 2))
    return Certificate(
        status=worst.status,
        dual_objective=dual,
        primal_objective=primal,
        gap=relative_gap(dual, primal),
        kkt_violation=max(part.kkt_violation for part in parts),
        checked=max(part.checked for part in parts),  # "estimated" sorts after "all rows"
        error_bound=max(part.error_bound for part in parts),
        solver="+".join(dict.fromkeys(name for part in parts for name in part.solver.split("+"))),
        iterations=sum(part.iterations for part in parts),
    )
