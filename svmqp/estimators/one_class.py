"""The one-class SVM, for finding outliers."""

from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from svmqp.estimators import inputs
from svmqp.estimators.base import BaseSVM, public, store, where_X_is
from svmqp.estimators.glossary import documented
from svmqp.estimators.programmes import Programmes
from svmqp.model.fitted import Fitted
from svmqp.runtime.arrays import Array
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, training_set


@public
@documented
class OneClassSVM(OutlierMixin, Programmes, BaseSVM):
    """A region that holds most of the training rows, for telling outliers from them.

    It needs no labels: `fit` ignores y.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows are left outside, and at least this share are
        support vectors. It is above 0 and at most 1.
    <parameters>

    Attributes
    ----------
    offset_ : ndarray
        The value of `score_samples` on the region's boundary.
    <kernel attributes>

    Examples
    --------
    >>> from svmqp import OneClassSVM
    >>> model = OneClassSVM(nu=0.2, gamma=0.1).fit([[0], [1], [1], [2], [2]])
    >>> model.predict([[1], [9]]).tolist()
    [1, -1]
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
        """The value f(x) of each row: positive inside the region, and negative outside.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to judge.

        Returns
        -------
        ndarray of shape (rows,)
            One value for each row.

        Examples
        --------
        >>> from svmqp import OneClassSVM
        >>> model = OneClassSVM(nu=0.2, gamma=0.1).fit([[0], [1], [1], [2], [2]])
        >>> (model.decision_function([[1], [9]]) > 0).tolist()
        [True, False]
        """
        return self._apply(Fitted.decisions, X)[:, 0]

    @where_X_is
    def score_samples(self, X: Any) -> Array:
        """How usual each row is: `decision_function` plus `offset_`.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to judge.

        Returns
        -------
        ndarray of shape (rows,)
            Larger is more like the training rows.

        Examples
        --------
        >>> from svmqp import OneClassSVM
        >>> model = OneClassSVM(nu=0.2, gamma=0.1).fit([[0], [1], [1], [2], [2]])
        >>> model.score_samples([[1], [9]]).round(1).tolist()
        [0.9, 0.0]
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """Tell outliers from the usual rows.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to judge.

        Returns
        -------
        ndarray of shape (rows,)
            +1 inside the region, and −1 outside.

        Examples
        --------
        >>> from svmqp import OneClassSVM
        >>> model = OneClassSVM(nu=0.2, gamma=0.1).fit([[0], [1], [1], [2], [2]])
        >>> model.predict([[1], [9]]).tolist()
        [1, -1]
        """
        return self._apply(Fitted.predict, X)

    @property
    def offset_(self) -> Array:
        """The value of `score_samples` on the boundary."""
        return -self.intercept_
