"""What all the estimators share."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import sklearn.base
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svmqp import schema
from svmqp.estimators import inputs
from svmqp.estimators.exportable import Exportable
from svmqp.estimators.parameters import calibrates, check_parameters
from svmqp.estimators.replay import Replay, replay_if_small
from svmqp.estimators.summary import summary
from svmqp.kernels.functions import Linear
from svmqp.model.fitted import Evidence, Fitted
from svmqp.model.hyperplanes import LinearFitted
from svmqp.problem.certificate import PROVEN, TABLE, combined
from svmqp.runtime.arrays import Array, Rows, dense
from svmqp.runtime.device import device_of, to_host, using
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.team import Team
from svmqp.training.advice import shortfall
from svmqp.training.fit import fit
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet

Value = TypeVar("Value", Fitted, LinearFitted)

# A libsvm file keeps the decision functions, and nothing of how they were found.
UNKNOWN = np.array(("unknown", np.nan, np.nan, np.nan, np.nan, "no", np.nan, "libsvm", 0), TABLE)
_FROM_THE_FIT = (
    *("_fit", "certificate_", "fit_status_", "shape_fit_", "classes_", "class_weight_"),
    *("n_features_in_", "feature_names_in_", "_replay"),
)


def public(kind: type) -> Any:
    """Pickles then name the class as users import it, and so outlive the module that it is in."""
    kind.__module__ = "svmqp"
    return kind


def store(estimator: Any, parameters: dict[str, Any]) -> None:
    """Keep a constructor's arguments under their own names, as scikit-learn requires."""
    vars(estimator).update({name: value for name, value in parameters.items() if name != "self"})


def where_X_is(method: Callable[..., Any]) -> Any:
    """Lets a method that is written for NumPy take X on a GPU, and leave its answer there."""

    @wraps(method)
    def wrapped(self: Any, X: Any, *others: Any, **named: Any) -> Any:
        named = {name: to_host(value) for name, value in named.items()}
        with using(device := device_of(X)):
            answer = method(self, to_host(X), *map(to_host, others), **named)
        return answer if device is None else device.put(answer)

    return wrapped


class ClassifierMixin(sklearn.base.ClassifierMixin):
    score = where_X_is(sklearn.base.ClassifierMixin.score)


class RegressorMixin(sklearn.base.RegressorMixin):
    score = where_X_is(sklearn.base.RegressorMixin.score)


def with_kernel_tags(tags: Any, kernel: Any) -> Any:
    tags.input_tags.pairwise = kernel == "precomputed"
    tags.input_tags.sparse = kernel != "precomputed"
    tags.input_tags.positive_only = kernel == "chi2"
    return tags


def _largest_product(data: TrainingSet) -> float:
    """The cost of K, or of factorising it."""
    return len(data.y) * max(data.X.size, len(data.y) ** 2 / 8)


class Estimator(Exportable, BaseEstimator, Generic[Value]):
    """Translates between scikit-learn's conventions and a fitted value."""

    _kind: ClassVar[str]
    _train: Callable[[Spec, TrainingSet, Team, Value | None], Value]  # the last is a warm start
    tol: float
    verbose: bool | int | None
    max_iter: int
    time_limit: float | None
    warm_start: bool
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    # Fitting

    def _team(self, cost: float = np.inf) -> Team:
        return Team(thread_count(self.n_jobs), cost)

    def _spec(self) -> Spec:
        raise NotImplementedError

    def _training_set(self, spec: Spec, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        """Checks the input, and notes its features."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model to training data.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The training rows. If they are on a GPU, the kernel is computed there.
        y : array of shape (rows,)
            The class or the target of each row. `OneClassSVM` ignores it.
        sample_weight : array of shape (rows,), optional
            A row of weight k counts as k copies of it, and one of weight 0 as absent.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> from svmqp import SVM
        >>> SVM().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"]).classes_.tolist()
        ['high', 'low']
        """
        spec, before = self._spec(), vars(self).copy()
        try:
            data = self._training_set(spec, X, y, sample_weight)
            earlier = before.get("_fit") if self.warm_start else None
            with using(device_of(X)), self._team(_largest_product(data)) as team:
                self._keep(self._train(spec, data, team, earlier))  # `fit` in training/fit.py
            self._replay: Replay | None = replay_if_small(spec, data)
        except BaseException:  # a fit that fails or is interrupted leaves the estimator as it was
            self.__dict__ = before
            raise
        if self.fit_status_ and (message := shortfall(self.certificate_, spec)):
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _keep(self, fitted: Value) -> None:
        self._fit: Value = fitted
        self.shape_fit_ = fitted.shape
        if fitted.classes is not None:
            self.classes_, self.class_weight_ = fitted.classes, fitted.class_weight
        self.certificate_ = combined(self._certificates)
        self.fit_status_ = int(self.certificate_.status not in (*PROVEN, "unknown"))

    # Files and pickles

    def _as_saved(self) -> Value:
        names = getattr(self, "feature_names_in_", None)
        return replace(self._fitted, parameters=self.get_params(deep=False), feature_names=names)

    def _restore(self, fitted: Value) -> None:
        self._keep(fitted)
        if len(fitted.shape) == 2:
            self.n_features_in_ = fitted.shape[1]
        if fitted.feature_names is not None:
            self.feature_names_in_ = fitted.feature_names

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in _FROM_THE_FIT}
        state = schema.state_of(self._as_saved()) if "_fit" in vars(self) else None
        return schema.to_pickle(own, state)

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        own, state = schema.from_pickle(pickled)
        self.__dict__.update(own)
        if state is not None:
            self._restore(schema.fitted_from(self._kind, {}, state))

    # The fitted model

    @property
    def _fitted(self) -> Value:
        if "_fit" not in vars(self):
            check_is_fitted(self)
        return self._fit

    @property
    def _certificates(self) -> Array:
        raise NotImplementedError

    def _apply(self, method: Callable[..., Array], X: Any, *arguments: Any) -> Array:
        """One of the ways in which the fitted value predicts."""
        if type(X) is not np.ndarray and (device := device_of(X)):
            with using(device):
                return device.put(self._apply(method, to_host(X), *arguments))
        fitted = self._fitted
        X = inputs.samples(self, X, reset=False)
        with self._team(X.size * fitted.product_width) as team:
            return method(fitted, X, team, *arguments)


class BaseSVM(Estimator[Fitted]):
    """The estimators with a kernel."""

    _train = staticmethod(fit)
    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    cache_size: float | str
    solver: str

    def __sklearn_tags__(self) -> Any:
        return with_kernel_tags(super().__sklearn_tags__(), self.kernel)

    def _team(self, cost: float = np.inf) -> Team:
        # A user's function need not be safe to call from several threads.
        alone = callable(self.kernel) and self.n_jobs is None
        return Team(1 if alone else thread_count(self.n_jobs), cost)

    def _spec(self) -> Spec:
        check_parameters(self)
        return Spec.of(self._kind, {}, **vars(self) | {"probability": calibrates(self)})

    @property
    def _gamma(self) -> float:
        return self._fitted.model.kernel.gamma

    @property
    def _certificates(self) -> Array:
        return self._evidence.certificates

    @property
    def _evidence(self) -> Evidence:
        if (evidence := self._fitted.evidence) is not None:
            return evidence
        model = self._fitted.model
        count, slack = len(model.intercept), np.broadcast_to(np.nan, model.coef.shape)
        margin, history = np.full(count, np.nan), np.empty((0, 3))
        return Evidence(np.full(count, UNKNOWN), margin, np.ones(count), slack, history)

    def _like_input(self, values: Rows) -> Rows:
        """scikit-learn gives sparse coefficients for sparse training data."""
        vectors = self._fitted.model.vectors
        return type(vectors)(values) if sparse.issparse(vectors) else dense(values)

    @property
    def support_(self) -> Array:
        """The training rows that are support vectors, sorted by class."""
        return self._fitted.model.support

    @property
    def support_vectors_(self) -> Rows:
        """Those rows of X."""
        return self._fitted.model.vectors

    @property
    def n_support_(self) -> Array:
        """How many support vectors each class has."""
        return self._fitted.model.counts

    @property
    def dual_coef_(self) -> Rows:
        """The support vectors' coefficients in the decision function."""
        return self._like_input(self._fitted.model.coef)

    @property
    def intercept_(self) -> Array:
        """The constant b of each decision function."""
        return self._fitted.model.intercept

    def summary(self) -> str:
        """The margin, the free and bounded support vectors, the gap, and whether C binds.

        Returns
        -------
        str
            One line for each fact.

        Examples
        --------
        >>> from svmqp import SVM
        >>> model = SVM(kernel="linear").fit([[-2], [2], [3]], [0, 1, 1])
        >>> print(model.summary().splitlines()[2])
        support vectors  2 of 3 rows: 2 free (on the margin), 0 bounded (with slack)
        """
        return summary(self, self._fitted.model, self._evidence)

    @property
    def history_(self) -> list[Array]:
        """For each decision function, a row (iterations, KKT violation) for each round."""
        history = self._evidence.history
        history = history[history[:, 0].argsort(kind="stable")]
        starts = history[:, 0].searchsorted(np.arange(1, len(self.intercept_)))
        return np.split(history[:, 1:], starts)

    @property
    def coef_(self) -> Rows:
        """The w of a linear kernel, one row for each decision function."""
        model = self._fitted.model
        if not isinstance(model.kernel, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        w = self._like_input(
            model.pair_coef() @ model.vectors if model.w is None else model.w.copy()
        )
        (w.data if sparse.issparse(w) else w).flags.writeable = False
        return w

    @property
    def n_iter_(self) -> Any:
        """The solver's steps; of a classifier, for each pair of classes."""
        iterations = self._evidence.certificates["iterations"]
        return int(iterations[0]) if self._fitted.classes is None else iterations.astype(np.int32)
