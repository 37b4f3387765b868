"""Support vector regression."""

import warnings
from typing import Any

from sklearn.base import RegressorMixin

from svmqp.estimators import inputs
from svmqp.estimators.base import BaseSVM, public, store
from svmqp.model.fitted import Fitted
from svmqp.runtime.arrays import Array
from svmqp.training.advice import targets_inside_tube
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, training_set


class BaseRegressor(RegressorMixin, BaseSVM):
    C: float | None

    def _training_set(self, spec: Spec, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        X = inputs.samples(self, X, reset=True)
        y, weight = inputs.values(self, y, X.shape[0]), inputs.weights(sample_weight, X.shape[0])
        if message := targets_inside_tube(y[weight > 0], getattr(self, "epsilon", 0)):
            warnings.warn(message, stacklevel=3)
        return training_set(spec, X, y, weight)

    def predict(self, X: Any) -> Array:
        return self._apply(Fitted.predict, X)


@public
class SVR(BaseRegressor):
    """The flattest function that stays within `epsilon` of y, paying C for each unit beyond.

    The other parameters are those of `SVM`. `C=None` allows no row outside the tube.
    """

    _kind = "SVR"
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


@public
class NuSVR(BaseRegressor):
    """Regression that finds its own tube: at most a share `nu` of the rows lie outside it.

    The other parameters are those of `SVM`.
    """

    _kind = "NuSVR"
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

    def _spec(self) -> Spec:
        if (spec := super()._spec()).hard:
            raise ValueError(f"The 'C' parameter of NuSVR must be finite. Got {self.C!r} instead.")
        return spec
