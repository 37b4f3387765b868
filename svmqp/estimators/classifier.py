"""What the classifiers share: labels, one function for each pair of classes, and voting."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from svmqp.estimators import inputs
from svmqp.estimators.base import BaseSVM, ClassifierMixin, where_X_is
from svmqp.estimators.parameters import calibrates
from svmqp.estimators.programmes import Programmes
from svmqp.model.fitted import Fitted
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import Array, shallow_copy
from svmqp.training.advice import FEW_CLASSES, measurements_as_labels
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, training_set


def wants_probabilities(estimator: Any) -> bool:
    if not calibrates(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseClassifier(ClassifierMixin, Programmes, BaseSVM):
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    probability: bool
    random_state: Any

    def _training_set(self, spec: Spec, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        X = inputs.samples(self, X, reset=True)
        y = inputs.labels(self, y, X.shape[0])
        few = y.dtype.kind not in "iuf" or float(y.max()) - float(y.min()) < FEW_CLASSES
        if not few and (message := measurements_as_labels(y)):
            warnings.warn(message, stacklevel=3)
        return training_set(spec, X, y, inputs.weights(sample_weight, len(y)))

    def decision_function(self, X: Any) -> Array:
        """The value f(x) of each row: 0 on the boundary, and ±1 on the margins.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray
            For two classes, one value for each row, positive for `classes_[1]`. For more, a score
            for each class. With `decision_function_shape="ovo"`, the f(x) of each pair of classes,
            positive for its first.

        Examples
        --------
        >>> from svmqp import SVM
        >>> model = SVM(kernel="linear").fit([[-1], [1]], ["no", "yes"])
        >>> model.decision_function([[-1], [3]]).round(6).tolist()
        [-1.0, 3.0]
        """
        if len(self.intercept_) == 1:
            return self._apply(Fitted.decisions, X)[:, 0]
        by_class = self.decision_function_shape == "ovr"
        return self._apply(Fitted.class_scores if by_class else Fitted.decisions, X)

    def predict(self, X: Any) -> Array:
        """The class that wins the most pairs or, with `probability=True`, the likeliest.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray of shape (rows,)
            One of `classes_` for each row.

        Examples
        --------
        >>> from svmqp import SVM
        >>> model = SVM().fit([[-1], [1]], ["no", "yes"])
        >>> model.predict([[0.8]]).tolist()
        ['yes']
        """
        return self._apply(Fitted.predict, X, self.break_ties, calibrates(self))

    @available_if(wants_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class. It needs `probability=True`.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray of shape (rows, classes)
            The columns are in the order of `classes_`.

        Examples
        --------
        >>> from svmqp import SVM
        >>> model = SVM(probability=True).fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
        >>> model.predict_proba([[0]]).round(1).tolist()
        [[0.5, 0.5]]
        """
        if self._fitted.model.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._apply(Fitted.probabilities, X)

    @available_if(wants_probabilities)
    @where_X_is
    def predict_log_proba(self, X: Any) -> Array:
        """The natural logarithm of `predict_proba`.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray of shape (rows, classes)
            The columns are in the order of `classes_`.

        Examples
        --------
        >>> from svmqp import SVM
        >>> model = SVM(probability=True).fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
        >>> model.predict_log_proba([[0]]).shape
        (1, 2)
        """
        return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> Array:
        """libsvm's A of each pair: P(first class) = 1/(1 + exp(A·f + B)), f positive for it."""
        sigmoids = self._fitted.model.sigmoids
        return np.empty(0) if sigmoids is None else -sigmoids[:, 0]

    @property
    def probB_(self) -> Array:
        """libsvm's B of each pair."""
        sigmoids = self._fitted.model.sigmoids
        return (
            np.empty(0) if sigmoids is None else sigmoids[:, 1] * (1 if len(sigmoids) == 1 else -1)
        )

    def pair(self, a: Any, b: Any) -> Self:
        """The model of two of the classes, with its own `alpha_`, `slack_` and `margin_`.

        Parameters
        ----------
        a : label
            One of `classes_`.
        b : label
            Another.

        Returns
        -------
        SVM or NuSVC
            A fitted model of two classes. Its rows are numbered as in the whole X.

        Examples
        --------
        >>> from svmqp import SVM
        >>> model = SVM(kernel="linear").fit([[0], [4], [10]], ["a", "b", "c"])
        >>> round(model.pair("b", "c").margin_, 6)
        3.0
        """
        fitted, known = self._fitted, self.classes_.tolist()
        if a == b or a not in known or b not in known:
            raise ValueError(f"pair needs two different classes out of {known}. Got {a!r}, {b!r}.")
        both = sorted([known.index(a), known.index(b)])
        first, second = class_pairs(len(known))
        (index,) = np.flatnonzero((first == both[0]) & (second == both[1])).tolist()
        binary = shallow_copy(self)
        binary._keep(fitted.pair(index))
        return binary

    def _require_binary(self, attribute: str) -> None:
        if len(self.intercept_) > 1:
            raise AttributeError(f"{attribute} is of two classes; use pair(a, b).{attribute}")

    @property
    def alpha_(self) -> Array:
        """The multiplier of each training row; exactly 0 off the support."""
        self._require_binary("alpha_")
        return np.bincount(self.support_, np.abs(self._fitted.model.coef[0]), self.shape_fit_[0])

    @property
    def slack_(self) -> Array:
        """ξ = max(0, 1 − y·f(x)) of each training row; exactly 0 unless its α is at the cap."""
        self._require_binary("slack_")
        return np.bincount(self.support_, self._evidence.slack[0], self.shape_fit_[0])

    @property
    def margin_(self) -> float:
        """1/‖w‖: the distance from the boundary to either margin, in the kernel's space."""
        self._require_binary("margin_")
        return float(self._evidence.margin[0])
