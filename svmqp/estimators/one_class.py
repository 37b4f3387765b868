"""The one-class SVM, for finding outliers."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from svmqp.estimators import inputs
from svmqp.estimators.base import SingleMachine, store
from svmqp.problem import formulations
from svmqp.runtime.arrays import Array
from svmqp.training.machine import Formulation


class OneClassSVM(OutlierMixin, SingleMachine):
    """A region that leaves out at most a share `nu` of the training rows.

    The other parameters are those of `SVM`.
    """

    nu: float
    _balanced = False

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        return partial(formulations.one_class, nu=self.nu)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to samples X; y is ignored. A row of weight k counts as k copies of it."""
        with self._fitting() as (settings, team):
            X = inputs.samples(self, X, reset=True)
            weight = inputs.weights(sample_weight, X.shape[0])
            self._fit_rows(X, np.ones(len(weight)), weight, settings, team)
        return self

    def decision_function(self, X: Any) -> Array:
        """Positive inside the region, negative outside."""
        return self._decisions(X)[:, 0]

    def score_samples(self, X: Any) -> Array:
        """The decision function without its threshold."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """+1 inside the region, −1 outside."""
        return np.where(self.decision_function(X) > 0, 1, -1).astype(np.intp)

    @property
    def offset_(self) -> Array:
        return -self.intercept_
