"""The four solvers behind one signature: a task goes in, and a fitted model comes out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.svm import SVC

from svmqp import NotSeparableError
from svmqp.bench.rows import NOT_SEPARABLE
from svmqp.bench.task import TOL, Task
from svmqp.bench.textbook import TextbookSVM

# libsvm has no hard margin. A C that no multiplier reaches gives the same solution.
LIBSVM_HARD_C = 1e10
# An iteration of libsvm passes over the rows, so bounding iterations × rows bounds its time.
LIBSVM_MAX_ROW_VISITS = 10**9


@dataclass(frozen=True)
class Fit:
    """A model and its multipliers, if there is one, and why the solver gave up, if it did."""

    model: Any = None
    alpha: np.ndarray | None = None
    stopped: str | None = None


def fit_textbook(task: Task) -> Fit:
    try:
        model = TextbookSVM(task.C, task.kernel, task.gamma).fit(task.X, task.y)
    except (ValueError, ArithmeticError) as error:
        return Fit(stopped=f"failed: {error}")
    return Fit(model, model.alpha_, None if model.status_ == "optimal" else "did not converge")


def fit_ours(solver: str, task: Task) -> Fit:
    try:
        model = task.svm(solver).fit(task.X, task.y)
    except NotSeparableError:
        return Fit(stopped=NOT_SEPARABLE)
    status = model.certificate_.status
    return Fit(model, model.alpha_, None if status == "optimal" else status)


def fit_libsvm(task: Task) -> Fit:
    model = SVC(
        C=LIBSVM_HARD_C if task.C is None else task.C,
        kernel=task.kernel,
        gamma=task.gamma,
        tol=TOL,
        max_iter=LIBSVM_MAX_ROW_VISITS // len(task.y),
    )
    try:
        model.fit(task.X, task.y)
    except ValueError as error:  # its float32 kernel overflowed
        return Fit(stopped=f"failed: {error}")
    alpha = np.zeros(len(task.y))
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    limit = f"stopped at its limit of {model.max_iter:,} iterations"
    return Fit(model, alpha, limit if model.fit_status_ else None)


SOLVERS: dict[str, Callable[[Task], Fit]] = {
    "textbook": fit_textbook,
    "qp": partial(fit_ours, "qp"),
    "smo": partial(fit_ours, "smo"),
    "libsvm": fit_libsvm,
}
