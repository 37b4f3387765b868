"""Support vector regression."""

import warnings
from typing import Any

from svmqp.estimators import inputs
from svmqp.estimators.base import BaseSVM, RegressorMixin, public, store
from svmqp.estimators.glossary import documented
from svmqp.estimators.programmes import Programmes
from svmqp.model.fitted import Fitted
from svmqp.runtime.arrays import Array
from svmqp.training.advice import targets_inside_tube
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, training_set


class BaseRegressor(RegressorMixin, Programmes, BaseSVM):
    C: float | None

    def _training_set(self, spec: Spec, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        X = inputs.samples(self, X, reset=True)
        y, weight = inputs.values(self, y, X.shape[0]), inputs.weights(sample_weight, X.shape[0])
        if message := targets_inside_tube(y[weight > 0], getattr(self, "epsilon", 0)):
            warnings.warn(message, stacklevel=3)
        return training_set(spec, X, y, weight)

    def predict(self, X: Any) -> Array:
        """The value f(x) of each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray of shape (rows,)
            The predicted targets.

        Examples
        --------
        >>> from svmqp import SVR
        >>> model = SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1]], [0, 2])
        >>> model.predict([[3]]).round(6).tolist()
        [6.0]
        """
        return self._apply(Fitted.predict, X)


@public
@documented
class SVR(BaseRegressor):
    """Support vector regression: the flattest function that stays near the targets.

    The band within `epsilon` of the function is its tube. Rows inside it cost nothing.

    Parameters
    ----------
    C : float or None, default=1.0
        The price of each unit by which a row lies outside the tube. None allows no row outside.
    epsilon : float, default=0.1
        How far the tube reaches above and below the function, in the units of y.
    <parameters>

    Attributes
    ----------
    <kernel attributes>

    Examples
    --------
    >>> from svmqp import SVR
    >>> model = SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.predict([[0], [2]]).round(6).tolist()
    [0.5, 3.5]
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
@documented
class NuSVR(BaseRegressor):
    """Support vector regression that finds the width of its own tube.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows lie outside the tube, and at least this share are support
        vectors. It is above 0 and at most 1.
    C : float, default=1.0
        The price of each unit by which a row lies outside the tube.
    <parameters>

    Attributes
    ----------
    <kernel attributes>

    Examples
    --------
    >>> from svmqp import NuSVR
    >>> model = NuSVR(kernel="linear", C=10).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[10]]).round(3).tolist()
    [21.0]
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
