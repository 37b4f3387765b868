"""What is to be fitted: a kind of SVM and its parameters, from an estimator or a command."""

import time
from typing import Any, NamedTuple

import numpy as np

from svmqp.kernels.functions import KERNELS, Kernel, Precomputed
from svmqp.kernels.given import check_kernel_matrix, user_kernel
from svmqp.kernels.moments import Moments, is_large_sparse, moments, scale_gamma
from svmqp.problem import formulations
from svmqp.problem.formulations import Formulation
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team
from svmqp.solvers.run import Clock, Goal

# Each kind's formulation, and the parameters that it takes.
FORMULATIONS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "SVM": (formulations.Classification, ("C",)),
    "NuSVC": (formulations.NuClassification, ("nu",)),
    "OneClassSVM": (formulations.OneClass, ("nu",)),
    "SVR": (formulations.Regression, ("C", "epsilon")),
    "NuSVR": (formulations.NuRegression, ("C", "nu")),
}
# Where a kind's defaults differ from those of `Spec`.
_LINEAR = {"kernel": "linear", "tol": 1e-4, "max_iter": 1000}
DEFAULTS: dict[str, dict[str, Any]] = {
    "LinearSVC": _LINEAR | {"loss": "squared_hinge"},
    "LinearSVR": _LINEAR | {"loss": "epsilon_insensitive", "epsilon": 0.0},
}


class Spec(NamedTuple):
    """The names and meanings are those of the estimators' parameters."""

    kind: str
    parameters: dict[str, Any]  # as they were given, for the model's file
    C: float | None = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    class_weight: Any = None
    probability: bool = False
    random_state: Any = None
    break_ties: bool = False
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: int = -1
    time_limit: float | None = None
    cache_size: float | str = "auto"
    verbose: bool | int | None = None
    loss: str = "hinge"
    penalty: str = "l2"
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    limit_runs_since: float | None = None  # by time.time, if that was before this fit

    @classmethod
    def of(cls, kind: str, parameters: dict[str, Any], **unsaved: Any) -> "Spec":
        given: Any = DEFAULTS.get(kind, {}) | parameters | unsaved
        return cls(
            kind, parameters, *map(given.get, cls._field_defaults, cls._field_defaults.values())
        )

    @property
    def hard(self) -> bool:
        return self.C in (None, np.inf) and "C" in FORMULATIONS[self.kind][1]

    @property
    def has_classes(self) -> bool:
        return self.kind in ("SVM", "NuSVC", "LinearSVC")

    @property
    def formulation(self) -> Formulation:
        kind, names = FORMULATIONS[self.kind]
        return kind(
            *(np.inf if (value := getattr(self, name)) is None else value for name in names)
        )

    def clock(self) -> Clock:
        """The start and the allowed seconds of the fit, on a cluster's clock too."""
        since = self.limit_runs_since
        return time.time() if since is None else since, self.time_limit or np.inf

    def goal(self, clock: Clock, **known: Any) -> Goal:
        max_iter = np.inf if self.max_iter == -1 else self.max_iter
        return Goal(self.solver, self.tol, max_iter=max_iter, time_limit=clock, **known)

    def kernel_on(self, X: Rows, weight: Array, team: Team) -> tuple[Kernel, Moments | None]:
        """The kernel with its parameters settled, and the moments of X if they were needed."""
        if callable(self.kernel):
            return user_kernel(self.kernel, X), None
        kind, gamma = KERNELS[self.kernel], self.gamma
        if kind is Precomputed:
            check_kernel_matrix(X, team)
            return kind(), None
        kind().check(X)
        columns = None if is_large_sparse(X) else moments(X, weight, team)
        if isinstance(gamma, str):
            gamma = scale_gamma(kind(), X, weight, columns) if gamma == "scale" else 1 / X.shape[1]
        if not gamma < np.inf or (columns is not None and not columns.variance.max() < np.inf):
            raise ValueError(
                "The variance of X is outside the range of float64. Scale the features."
            )
        return kind(float(gamma), int(self.degree), float(self.coef0)), columns
