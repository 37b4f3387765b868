"""The four solvers behind one signature: a task goes in, and a fitted model comes out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import cvxopt
import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from svmqp import SVM, NotSeparableError
from svmqp.bench.findings import NOT_SEPARABLE, TOL

# An interior-point method never returns an exact zero, so the textbook picks a threshold.
CUT_OFF = 1e-9

# libsvm has no hard margin. A C that no multiplier reaches gives the same solution.
LIBSVM_HARD_C = 1e10
# An iteration of libsvm passes over the rows, so bounding iterations × rows bounds its time.
LIBSVM_MAX_ROW_VISITS = 10**9


@dataclass(frozen=True)
class Task:
    """One binary problem, with labels −1 and +1, and the rows to test it on."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    kernel: str
    C: float | None
    gamma: float
    X_own: np.ndarray | None = None  # the user's handwriting, as a second test set
    y_own: np.ndarray | None = None

    def svm(self, solver: str = "auto") -> SVM:
        return SVM(C=self.C, kernel=self.kernel, gamma=self.gamma, tol=TOL, solver=solver)


def signs(digits: np.ndarray, positive: int) -> np.ndarray:
    return np.where(digits == positive, 1, -1)


def gamma_scale(X: np.ndarray) -> float:
    """scikit-learn's gamma="scale" as a number."""
    variance = float(X.var())
    return 1 / (X.shape[1] * variance) if variance > 0 else 1.0


class TextbookSVM:
    """The SVM as coursework writes it: `cvxopt.solvers.qp` at its defaults on the dense dual.

    Its well-known flaws are kept, since the bench shows them. Labels are −1 and +1.
    """

    def __init__(self, C: float | None, kernel: str, gamma: float) -> None:
        self.C, self.kernel, self.gamma = C, kernel, gamma

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        matrices = SVM(C=self.C, kernel=self.kernel, gamma=self.gamma).dual_qp(X, y)
        solution = cvxopt.solvers.qp(*matrices, options={"show_progress": False})
        self.status_ = solution["status"]
        self.alpha_ = np.asarray_chkfinite(solution["x"]).ravel()

        self.support_ = np.flatnonzero(self.alpha_ > CUT_OFF)
        if len(self.support_) == 0:
            raise ValueError(f"no multiplier is above the cut-off of {CUT_OFF:g}")
        self.vectors_ = X[self.support_]
        self.coefficients_ = (y * self.alpha_)[self.support_]
        # The mean over every support vector, though only the free ones lie on the margin.
        self.intercept_ = np.mean(y[self.support_] - self._kernel_sum(self.vectors_))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.where(self._kernel_sum(X) + self.intercept_ > 0, 1, -1)

    def _kernel_sum(self, X: np.ndarray) -> np.ndarray:
        if self.kernel == "linear":
            return X @ (self.coefficients_ @ self.vectors_)
        K = pairwise_kernels(X, self.vectors_, metric=self.kernel, gamma=self.gamma)
        return K @ self.coefficients_


@dataclass(frozen=True)
class Fit:
    """A model, if there is one, and why the solver gave up, if it did."""

    model: Any = None
    stopped: str | None = None

    def multipliers(self, rows: int) -> np.ndarray:
        """Of every training row. Gathering them is no part of the timed fit."""
        if not isinstance(self.model, SVC):
            return self.model.alpha_
        return np.bincount(self.model.support_, np.abs(self.model.dual_coef_[0]), rows)


def fit_textbook(task: Task) -> Fit:
    try:
        model = TextbookSVM(task.C, task.kernel, task.gamma).fit(task.X, task.y)
    except (ValueError, ArithmeticError) as error:
        return Fit(stopped=f"failed: {error}")
    return Fit(model, None if model.status_ == "optimal" else "did not converge")


def fit_ours(solver: str, task: Task) -> Fit:
    try:
        model = task.svm(solver).fit(task.X, task.y)
    except NotSeparableError:
        return Fit(stopped=NOT_SEPARABLE)
    status = model.certificate_.status
    return Fit(model, None if status == "optimal" else status)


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
    limit = f"stopped at its limit of {model.max_iter:,} iterations"
    return Fit(model, limit if model.fit_status_ else None)


SOLVERS: dict[str, Callable[[Task], Fit]] = {
    "textbook": fit_textbook,
    "qp": partial(fit_ours, "qp"),
    "smo": partial(fit_ours, "smo"),
    "libsvm": fit_libsvm,
}
