"""The SVM as coursework writes it. Its well-known flaws are kept, since the bench shows them."""

from typing import Self

import cvxopt
import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from svmqp import SVM

# An interior-point method never returns an exact zero, so the recipe picks a threshold.
CUT_OFF = 1e-9


class TextbookSVM:
    """`cvxopt.solvers.qp` at its defaults on the dense dual. Labels are −1 and +1."""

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
