"""The evidence that comes with every answer."""

from dataclasses import dataclass, fields
from operator import mul
from typing import Any

import numpy as np

from svmqp.problem.dual import Problem
from svmqp.problem.optimality import Conditions
from svmqp.runtime.arrays import TINY, Array


@dataclass(frozen=True)
class Certificate:
    """The proof of how good a solution is. The true optimum lies between its two objectives.

    Every fitted estimator has one as `certificate_`, and `certify` makes one for any multipliers.

    Attributes
    ----------
    status : str
        "optimal", or why not. "stationary": the optimality conditions hold, but the kernel is
        indefinite, so there may be a better point. "max_iter" or "time_limit": that limit ended
        the fit. "rounding": float64 cannot resolve `tol` here. "stalled": the solver made no more
        progress. `certify` also gives "not optimal" and "infeasible".
    dual_objective : float
        The value of the dual, which is maximised. For `SVM` it is Σα − ½‖w‖².
    primal_objective : float
        The value of the primal, which is minimised. For `SVM` it is ½‖w‖² + CΣξ. For a hard
        margin it is ½‖w‖², with w rescaled until every row meets its margin.
    gap : float
        Their difference, relative to the larger one.
    kkt_violation : float
        The largest violation of the optimality conditions by a pair of rows.
    checked : str
        "all rows" if that was computed in float64, "estimated" if from float32 kernel values,
        and "no" if `time_limit` left no time for it.
    error_bound : float
        How much larger rounding could make the true violation.
    solver : str
        The methods that ran, joined by "+".
    iterations : int
        Their SMO steps and interior-point iterations together.

    Examples
    --------
    >>> from svmqp import SVM
    >>> proof = SVM(kernel="linear").fit([[-1], [1]], [0, 1]).certificate_
    >>> proof.status, round(proof.dual_objective, 6), round(proof.primal_objective, 6)
    ('optimal', 0.5, 0.5)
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


# The certificates of many class pairs are a table with these columns, not that many objects.
_LONGEST = {
    "status": "time_limit",
    "checked": "estimated",
    "solver": "descent+newton+primal+smo+qp",
}
_TEXTS = {name: f"U{len(text)}" for name, text in _LONGEST.items()}
TABLE = np.dtype(
    [(field.name, _TEXTS.get(field.name, field.type)) for field in fields(Certificate)]
)
PROVEN, LIMITS = ("optimal", "stationary"), ("max_iter", "time_limit")
NOT_STARTED = np.array(("time_limit", -np.inf, np.inf, np.inf, np.inf, "no", 0, "", 0), TABLE)


def relative_gap(dual: Any, primal: Any) -> Any:
    gap = np.maximum(primal - dual, 0) / np.maximum(np.maximum(abs(primal), abs(dual)), TINY)
    return np.fmin(gap, np.inf)  # ∞/∞ is NaN, and is to be ∞


def squared_norm(beta: Array, conditions: Conditions) -> Any:
    """‖w‖² = βᵀKβ = βᵀ(t − g). Taking b out of g first keeps the terms small."""
    decisions = conditions.problem.target - conditions.residual
    return np.vecdot(beta, decisions) - _price_of_sums(conditions)


def _price_of_sums(conditions: Conditions) -> Any:
    return sum(map(mul, conditions.intercepts, conditions.problem.totals))


def dual_objective(problem: Problem, beta: Array, squared_norm: Any) -> Any:
    """tᵀβ − ½‖w‖², for w = Σ βᵢ φ(xᵢ)."""
    return beta @ problem.target - squared_norm / 2


def primal_objective(conditions: Conditions, squared_norm: Any) -> Any:
    """½‖w‖² + Σ capᵢ ξᵢ, for the w that gave this gradient."""
    problem, slack = conditions.problem, conditions.shortfall
    if not problem.hard:
        loss = np.vecdot(problem.cap, np.maximum(slack, 0))
        return squared_norm / 2 + loss + _price_of_sums(conditions)
    if not np.array_equal(problem.target, problem.sign):  # a tube cannot be met by rescaling
        return squared_norm / 2
    # Dividing w by the smallest y·f(x) makes it feasible.
    nearest = 1 - slack.max(axis=-1, where=problem.cap > 0, initial=-np.inf)
    return np.where(nearest > 0, squared_norm / 2 / nearest**2, np.inf)[()]


@np.errstate(invalid="ignore")  # objectives that were not computed are infinite
def combined(table: Array) -> Certificate:
    """One certificate for all class pairs: objectives add up, and the worst of the rest counts."""
    if len(table) == 1:
        return Certificate(*table[0].item())
    dual, primal = float(table["dual_objective"].sum()), float(table["primal_objective"].sum())
    statuses, checks, solvers = (_distinct(table[name]) for name in _TEXTS)
    return Certificate(
        status=max(statuses, key=lambda status: (status not in PROVEN, status != "optimal")),
        dual_objective=dual,
        primal_objective=primal,
        gap=float(relative_gap(dual, primal)),
        kkt_violation=float(table["kkt_violation"].max()),
        checked=max(checks),  # "all rows", "estimated" and "no" sort from best to worst
        error_bound=float(table["error_bound"].max()),
        solver="+".join(dict.fromkeys("+".join(filter(None, solvers)).split("+"))),
        iterations=int(table["iterations"].sum()),
    )


def _distinct(column: Array) -> list[str]:
    return list(dict.fromkeys([str(column[0]), *column[column != column[0]].tolist()]))
