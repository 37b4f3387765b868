"""The one-class SVM, for finding outliers."""

from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from svmqp.estimators import inputs
from svmqp.estimators.base import BaseSVM, public, store
from svmqp.model.fitted import Fitted
from svmqp.runtime.arrays import Array
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, training_set


@public
class OneClassSVM(OutlierMixin, BaseSVM):
    """A region that leaves out at most a share `nu` of the training rows. `fit` ignores y.

    The other parameters are those of `SVM`.
    """

    nu: float
    _kind = "OneClassSVM"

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

    def _training_set(self, spec: Spec, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        X = inputs.samples(self, X, reset=True)
        weight = inputs.weights(sample_weight, X.shape[0])
        return training_set(spec, X, np.ones(len(weight)), weight)

    def decision_function(self, X: Any) -> Array:
        """Positive inside the region, negative outside."""
        return self._apply(Fitted.decisions, X)[:, 0]

    def score_samples(self, X: Any) -> Array:
        """The decision function without its threshold."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """+1 inside the region, −1 outside."""
        return self._apply(Fitted.predict, X)

    @property
    def offset_(self) -> Array:
        return -self.intercept_
