"""Which problems are solved through w, and by which engine."""

import numpy as np

from svmqp import tuning
from svmqp.kernels.functions import Kernel, Linear
from svmqp.kernels.moments import is_large_sparse, is_wide
from svmqp.operators.features import Features
from svmqp.problem.losses import LinearProblem
from svmqp.runtime.arrays import Rows, is_unscaled
from svmqp.solvers.descent import Descent
from svmqp.solvers.lasso import Lasso
from svmqp.solvers.newton import FactorisedNewton, Newton
from svmqp.solvers.run import Run

LinearEngine = Descent | Newton | Lasso


def linear_batch(Z: Features) -> int:
    """How many problems on these rows are solved together."""
    held = 8 * Z.count + 3 * Z.width + (Z.width**2 if Z.width <= tuning.NEWTON_FEATURES else 0)
    return max(1, min(tuning.BATCH_FUNCTIONS[Z.is_sparse], tuning.BATCH_VALUES // held))


def linear_engine(
    problem: LinearProblem, Z: Features, run: Run, last: LinearEngine | None
) -> LinearEngine:
    """The engine for the next round. Each goes on until it has cost what the next one would.

    Coordinate descent has the cheapest passes, but on tall data their number grows with C·‖z‖².
    Where that is foreseen, it only spares Newton's method the rows that are far from the margin.
    """
    if last is not None and last.budget > 0:
        return last
    if problem.l1:
        return Lasso(problem, Z, run)
    one_pass, hessian = 2 * Z.count * Z.row_cost, Z.count * Z.outer_cost
    conjugate, factorised = tuning.CONJUGATE_PASSES * one_pass, np.inf
    if Z.width <= tuning.NEWTON_FEATURES:
        factorised = np.dot(tuning.NEWTON_WORK, (hessian, Z.width**3, one_pass))
    newton = min(conjugate, factorised) / one_pass
    small = run.goal.exact and Z.width <= tuning.PRIMAL_HARD_FEATURES
    if last is None and not small and newton >= tuning.DESCENT_FEWEST:
        difficulty = problem.losses.cost @ Z.squared_lengths / Z.count
        if Z.count <= Z.width or tuning.DESCENT_RATE * (1 + 2 * difficulty) <= newton:
            return Descent(problem, Z, run, newton * one_pass)
        if newton >= tuning.DESCENT_PRELUDE[0]:
            return Descent(problem, Z, run, tuning.DESCENT_PRELUDE[1] * one_pass)
    if conjugate < factorised and not small and not isinstance(last, Newton):
        return Newton(problem, Z, run, factorised)
    return FactorisedNewton(problem, Z, run)


def goes_through_w(kernel: Kernel, X: Rows, solver: str, functions: int) -> bool:
    """Whether a soft-margin SVM or SVR leaves its large problems to the loop for linear ones."""
    if not (isinstance(kernel, Linear) and functions):
        return False
    suits = solver == "auto" and functions * X.shape[1] <= tuning.SPARSE_W_ENTRIES
    if is_wide(X) or X.shape[1] > tuning.PRIMAL_FEATURES:
        return suits or is_unscaled(X)  # then no engine that works on K can succeed
    return suits and is_large_sparse(X) and not is_unscaled(X)  # which needs centring
