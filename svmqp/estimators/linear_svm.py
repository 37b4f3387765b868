"""Linear SVMs for large data, with the objectives and the parameters of scikit-learn's."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.estimators import inputs
from svmqp.estimators.base import ClassifierMixin, Estimator, RegressorMixin, public, store
from svmqp.estimators.glossary import documented_linear
from svmqp.estimators.parameters import check_linear_parameters
from svmqp.estimators.programmes import Programmes
from svmqp.model.hyperplanes import LinearFitted
from svmqp.runtime.arrays import Array, Rows, dense
from svmqp.training.advice import targets_inside_tube
from svmqp.training.one_vs_rest import fit_linear
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, training_set


class BaseLinear(Programmes, Estimator[LinearFitted]):
    _train = staticmethod(fit_linear)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _spec(self) -> Spec:
        check_linear_parameters(self)
        # scikit-learn's default of 0 leaves it to us, as None does for the other estimators.
        verbose = self.verbose if self.verbose is False else self.verbose or None
        return Spec.of(self._kind, {}, **vars(self) | {"verbose": verbose})

    @property
    def _certificates(self) -> Array:
        return self._fitted.certificates

    @property
    def coef_(self) -> Rows:
        """The weights of the features; of a classifier, one row for each decision function."""
        coef = self._fitted.coef
        return coef[0] if self._fitted.classes is None else coef

    @coef_.setter
    def coef_(self, coef: Rows) -> None:
        coef = coef if sparse.issparse(coef) else np.atleast_2d(np.asarray(coef, np.float64))
        self._fit = replace(self._fitted, coef=coef)

    @property
    def intercept_(self) -> Array:
        """The constant b of each decision function."""
        return self._fitted.intercept

    @intercept_.setter
    def intercept_(self, intercept: Any) -> None:
        self._fit = replace(self._fitted, intercept=np.zeros_like(self.intercept_) + intercept)

    @property
    def n_iter_(self) -> int:
        """The most rounds that any decision function took."""
        return int(self._certificates["iterations"].max())


@public
@documented_linear
class LinearSVC(ClassifierMixin, BaseLinear):
    """A linear classifier for many rows or features: each class against the rest.

    It minimises ½‖w‖² + C Σ loss(y·f(x)). Unlike in `SVM(kernel="linear")`, the intercept is the
    weight of one more feature, and is penalised with the others. A y with a column of 0 and 1 for
    each label gives a row any number of labels.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" has ‖w‖₁ in the place of ½‖w‖², which makes many weights exactly 0.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The hinge is a row's slack, max(0, 1 − y·f(x)). The "l1" penalty takes only its square.
    multi_class : {"ovr"}, default="ovr"
        Accepted for scikit-learn's sake.
    <parameters>

    Attributes
    ----------
    coef_ : ndarray or sparse matrix
        The w in f(x) = w·x + b. It has one row for two classes, and otherwise one for each class.
    <classes attributes>
    <linear attributes>

    Examples
    --------
    >>> from svmqp import LinearSVC
    >>> model = LinearSVC().fit([[-2, 0], [-1, 1], [1, 0], [2, 1]], ["no", "no", "yes", "yes"])
    >>> model.predict([[3, 0]]).tolist(), model.coef_.shape
    (['yes'], (1, 2))
    """

    _kind = "LinearSVC"

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: bool | int | None = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        store(self, locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _training_set(self, spec: Spec, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        X = inputs.samples(self, X, reset=True)
        y = inputs.labels_or_indicators(self, y, X.shape[0])
        return training_set(spec, X, y, inputs.weights(sample_weight, len(y)))

    def decision_function(self, X: Any) -> Array:
        """The value f(x) = w·x + b of each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray
            For two classes, one value for each row, positive for `classes_[1]`. Otherwise a column
            for each class.

        Examples
        --------
        >>> from svmqp import LinearSVC
        >>> model = LinearSVC().fit([[-1], [1]], ["no", "yes"])
        >>> model.decision_function([[-1], [1]]).round(2).tolist()
        [-0.8, 0.8]
        """
        values = self._apply(LinearFitted.decisions, X)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict(self, X: Any) -> Array:
        """The class with the largest f(x).

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray
            One of `classes_` for each row. With several labels for a row, a column for each label,
            which is 1 wherever f(x) > 0.

        Examples
        --------
        >>> from svmqp import LinearSVC
        >>> model = LinearSVC().fit([[-1], [1]], ["no", "yes"])
        >>> model.predict([[3]]).tolist()
        ['yes']
        """
        return self._apply(LinearFitted.predict, X)

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which saves memory after the "l1" penalty.

        Returns
        -------
        self
            The same estimator.

        Examples
        --------
        >>> from svmqp import LinearSVC
        >>> model = LinearSVC(penalty="l1").fit([[-1, 0], [1, 0]], [0, 1])
        >>> model.sparsify().coef_.nnz
        1
        """
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again.

        Returns
        -------
        self
            The same estimator.

        Examples
        --------
        >>> from svmqp import LinearSVC
        >>> model = LinearSVC().fit([[-1], [1]], ["no", "yes"])
        >>> type(model.sparsify().densify().coef_).__name__
        'ndarray'
        """
        self.coef_ = dense(self.coef_)
        return self


@public
@documented_linear
class LinearSVR(RegressorMixin, BaseLinear):
    """Linear regression for many rows or features, which ignores errors of up to `epsilon`.

    It minimises ½‖w‖² + C Σ loss(y − f(x)). As in `LinearSVC`, the intercept is penalised too.

    Parameters
    ----------
    epsilon : float, default=0.0
        The largest error that costs nothing, in the units of y.
    loss : str, default="epsilon_insensitive"
        That is the error beyond `epsilon`. "squared_epsilon_insensitive" is its square.
    <parameters>

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
        The w in f(x) = w·x + b.
    <linear attributes>

    Examples
    --------
    >>> from svmqp import LinearSVR
    >>> model = LinearSVR(C=100).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[10]]).round(1).tolist()
    [21.0]
    """

    _kind = "LinearSVR"

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int | None = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        store(self, locals())

    def _training_set(self, spec: Spec, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        X = inputs.samples(self, X, reset=True)
        y, weight = inputs.values(self, y, X.shape[0]), inputs.weights(sample_weight, X.shape[0])
        if spec.epsilon and (
            message := targets_inside_tube(y[weight > 0], spec.epsilon, "Lower epsilon.")
        ):
            warnings.warn(message, stacklevel=3)
        return training_set(spec, X, y, weight)

    def predict(self, X: Any) -> Array:
        """The value w·x + b of each row.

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
        >>> from svmqp import LinearSVR
        >>> model = LinearSVR(C=10).fit([[0], [1]], [0, 2])
        >>> model.predict([[3]]).round(1).tolist()
        [6.0]
        """
        return self._apply(LinearFitted.predict, X)
