"""Training rows together with their kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.kernels.choice import make_gram
from svmqp.kernels.custom import as_gram_function
from svmqp.kernels.gram import Gram
from svmqp.kernels.kernel import Kernel
from svmqp.kernels.moments import Moments, moments, overall_variance
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team


@dataclass(frozen=True)
class Data:
    X: Rows
    kernel: Kernel
    columns: Moments | None

    def gram(self, team: Team, dtype: Any = np.float64, **options: Any) -> Gram:
        return make_gram(self.kernel, self.X, team, dtype=dtype, columns=self.columns, **options)


def prepare(
    X: Rows, weight: Array, kernel: Any, gamma: float | str, degree: int, coef0: float, team: Team
) -> Data:
    """Settle the kernel's parameters. "scale" counts a row of weight k as k rows."""
    if callable(kernel):
        return Data(X, Kernel("callable", function=as_gram_function(kernel, X)), None)
    if kernel == "precomputed":
        return Data(X, Kernel("precomputed"), None)
    columns = (
        None if sparse.issparse(X) and X.shape[0] * X.shape[1] > 2**20 else moments(X, weight, team)
    )
    if gamma == "scale":
        variance = overall_variance(X, weight, columns)
        gamma = 1 / (X.shape[1] * variance) if variance != 0 else 1.0
    elif gamma == "auto":
        gamma = 1 / X.shape[1]
    if not np.isfinite(gamma) or (columns is not None and not np.isfinite(columns.variance).all()):
        raise ValueError("The variance of X is outside the range of float64. Scale the features.")
    return Data(X, Kernel(kernel, float(gamma), int(degree), float(coef0)), columns)
