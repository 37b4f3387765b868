"""Support vector regression."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from svmqp.estimators import inputs
from svmqp.estimators.base import SingleMachine, store
from svmqp.problem import formulations
from svmqp.runtime.arrays import Array
from svmqp.training.advice import targets_inside_tube
from svmqp.training.machine import Formulation


class BaseRegressor(RegressorMixin, SingleMachine):
    C: float | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples X and numbers y. A row of weight k counts as k copies of it."""
        with self._fitting() as (settings, team):
            X = inputs.samples(self, X, reset=True)
            y, weight = (
                inputs.values(self, y, X.shape[0]),
                inputs.weights(sample_weight, X.shape[0]),
            )
            if message := targets_inside_tube(y[weight > 0], getattr(self, "epsilon", 0)):
                warnings.warn(message, stacklevel=2)
            self._fit_rows(X, y, weight, settings, team)
        return self

    def predict(self, X: Any) -> Array:
        return self._decisions(X)[:, 0]


class SVR(BaseRegressor):
    """The flattest function that stays within `epsilon` of y, paying C for each unit beyond.

    The other parameters are those of `SVM`. `C=None` allows no row outside the tube.
    """

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float | None = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int | None = None,
        max_iter: int = -1,
        solver: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        store(self, locals())

    def _formulation(self) -> Formulation:
        C = np.inf if self.C is None else self.C
        return partial(formulations.regression, C=C, epsilon=self.epsilon)


class NuSVR(BaseRegressor):
    """Regression that finds its own tube: at most a share `nu` of the rows lie outside it.

    The other parameters are those of `SVM`.
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int | None = None,
        max_iter: int = -1,
        solver: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        store(self, locals())

    def _formulation(self) -> Formulation:
        if self.C is None or np.inf == self.C:
            raise ValueError(f"The 'C' parameter of NuSVR must be finite. Got {self.C!r} instead.")
        return partial(formulations.nu_regression, C=self.C, nu=self.nu)
