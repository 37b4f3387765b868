"""The problem that every solver is given, in the same numbers."""

from dataclasses import dataclass

import numpy as np

from svmqp import SVM

# The default of both libsvm and svmqp.
TOL = 1e-3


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
