"""Linear SVMs for large data, with the objectives and the parameters of scikit-learn's."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin

from svmqp.estimators import inputs
from svmqp.estimators.base import Estimator, public, store
from svmqp.estimators.parameters import check_linear_parameters
from svmqp.model.hyperplanes import LinearFitted
from svmqp.runtime.arrays import Array, Rows, dense
from svmqp.training.advice import targets_inside_tube
from svmqp.training.one_vs_rest import fit_linear
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, training_set


class BaseLinear(Estimator[LinearFitted]):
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
        return self._fitted.intercept

    @intercept_.setter
    def intercept_(self, intercept: Any) -> None:
        self._fit = replace(self._fitted, intercept=np.zeros_like(self.intercept_) + intercept)

    @property
    def n_iter_(self) -> int:
        """The most rounds that any decision function took."""
        return int(self._certificates["iterations"].max())


@public
class LinearSVC(ClassifierMixin, BaseLinear):
    """A linear classifier for many rows or features: each class against the rest.

    It minimises ½‖w‖² + C Σ loss(y·f(x)). Unlike in `SVM(kernel="linear")`, the intercept is the
    weight of one more feature, and is penalised with the others. A y with a column of 0 and 1 for
    each label gives a row any number of labels.

    Parameters
    ----------
    penalty : "l2", or "l1" for ‖w‖₁ in place of ½‖w‖², which makes many weights exactly 0.
    loss : "squared_hinge" or "hinge". The "l1" penalty takes only the first.
    dual : accepted for scikit-learn's sake; the solver is chosen from the data.
    tol : the relative duality gap at which each decision function is done.
    C : the price of the loss. Smaller is smoother.
    multi_class : only "ovr".
    fit_intercept : whether there is an intercept.
    intercept_scaling : the value of its feature. Larger means less penalty on the intercept.
    class_weight : None, "balanced", or a dict of factors on C for the rows of a class.
    verbose : whether to show progress. With 0, it shows once a watched fit is slow.
    random_state : accepted for scikit-learn's sake; every fit gives the same answer.
    max_iter : the most rounds, each of which scores all rows and works on those near the margin.
    time_limit : seconds after which the fit returns the model that it has, with a warning.
    warm_start : whether to start from the weights of the last fit.
    n_jobs : threads; None takes all cores.

    Attributes
    ----------
    coef_, intercept_ : f(x) = coef_·x + intercept_; one function for two classes, else one each.
    certificate_ : the two objectives, between which the optimum lies, summed over the functions.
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
        """For two classes f(x), positive for `classes_[1]`. Otherwise a column for each class."""
        values = self._apply(LinearFitted.decisions, X)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict(self, X: Any) -> Array:
        """The class with the largest f(x) or, of several labels, a 1 wherever f(x) > 0."""
        return self._apply(LinearFitted.predict, X)

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which saves memory after the "l1" penalty."""
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again."""
        self.coef_ = dense(self.coef_)
        return self


@public
class LinearSVR(RegressorMixin, BaseLinear):
    """Linear regression for many rows or features, which ignores errors of up to `epsilon`.

    `loss` is "epsilon_insensitive" or "squared_epsilon_insensitive". The other parameters are those
    of `LinearSVC`.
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
        return self._apply(LinearFitted.predict, X)
