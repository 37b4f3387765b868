"""Estimators that choose C, gamma, epsilon and the kernel by cross-validation."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmqp import schema
from svmqp.estimators import inputs
from svmqp.estimators.base import ClassifierMixin, RegressorMixin, public, store, with_kernel_tags
from svmqp.estimators.classifier import wants_probabilities
from svmqp.estimators.exportable import Exportable
from svmqp.estimators.folds import Scorer, split
from svmqp.estimators.glossary import documented_search
from svmqp.estimators.grid import Grid, results_table
from svmqp.estimators.parameters import axis, check_parameters, kernel_list
from svmqp.estimators.regression import SVR
from svmqp.estimators.svm import SVM
from svmqp.runtime.arrays import Array
from svmqp.runtime.device import device_of, to_host, using
from svmqp.training.cross_validation import Folds
from svmqp.training.training_set import training_set

DEFAULT_CS = np.array([0.01, 0.1, 1, 10, 100, 1000])
DEFAULT_GAMMAS = 4.0 ** np.arange(-3, 3)  # times gamma="scale"
DEFAULT_EPSILONS = np.array([0.01, 0.1, 0.5])  # times the spread of y; each costs a whole search
_GRIDS = {"C": "Cs", "epsilon": "epsilon", "gamma": "gammas"}
_OF_THE_WINNER = (
    *("classes_", "n_features_in_", "feature_names_in_", "certificate_", "n_iter_"),
    *("coef_", "intercept_"),
)


class BaseSearch(Exportable, BaseEstimator):
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    kernel: Any
    _base: Callable[..., Any]
    __metadata_request__fit: ClassVar = {"groups": False}  # it is for the splitter to ask for them

    def __sklearn_tags__(self) -> Any:
        kernels = list(self.kernel) if self._compares_kernels else [self.kernel]
        strictest = next((name for name in ("precomputed", "chi2") if name in kernels), "rbf")
        return with_kernel_tags(super().__sklearn_tags__(), strictest)

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)

    def __getattr__(self, name: str) -> Any:
        if name in _OF_THE_WINNER and "best_estimator_" in vars(self):
            return getattr(self.best_estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __getstate__(self) -> schema.State:
        own = vars(self).copy()
        winner = own.pop("best_estimator_", None)
        return schema.to_pickle(own, winner and winner.__getstate__())

    def __setstate__(self, pickled: schema.State) -> None:
        own, winner = schema.from_pickle(pickled)
        self.__dict__.update(own)
        if winner is not None:
            self.best_estimator_ = self._base()
            self.best_estimator_.__setstate__(winner)

    def get_metadata_routing(self) -> MetadataRouter:
        """The search takes `sample_weight` if asked to, and whatever its splitter requests."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=self.cv, method_mapping=to_split)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **metadata: Any
    ) -> Self:
        """Score every cell of the grid, then fit the best to all rows.

        After Ctrl-C, `cv_results_` holds the finished cells, and there is no model.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to search and train on.
        y : array of shape (rows,)
            The class or the target of each row.
        sample_weight : array of shape (rows,), optional
            How much each row counts, in both fitting and scoring.
        groups : array of shape (rows,), optional
            Goes to the splitter `cv`.
        **metadata : dict
            Under scikit-learn's metadata routing, whatever else the splitter requests.

        Returns
        -------
        self
            The fitted search.

        Examples
        --------
        >>> from svmqp import SVMCV
        >>> X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
        >>> search = SVMCV(Cs=[1], gammas=[1], cv=2).fit(X, y)
        >>> search.best_score_
        1.0
        """
        searched = ["epsilon"] * self._searches_epsilon + ["kernel"] * self._compares_kernels
        check_parameters(self, searched)
        own = ["Cs", "gammas", "cv", "scoring", *searched]
        shared = {name: value for name, value in self.get_params(False).items() if name not in own}
        choices = [{"kernel": k} for k in kernel_list(self.kernel)] if "kernel" in own else [{}]
        bases = [self._base(**shared, **choice) for choice in choices]
        for_splitter = self._routed(sample_weight, to_host(groups), metadata)
        with using(device_of(X)):
            results = self._search(bases, X, y, sample_weight, for_splitter)
        best = results["params"][results["rank_test_score"].argmin()]
        winner = self._base(**shared, **best).fit(X, y, sample_weight)
        self._report(results)
        self.best_estimator_ = winner
        for name in self.on_edge_:
            warnings.warn(
                f"The best {name}, {best[name]:g}, is on the edge of the grid, so a better one "
                f"may lie beyond it. Extend {_GRIDS[name]}.",
                stacklevel=2,
            )
        return self

    @property
    def _searches_epsilon(self) -> bool:
        return not isinstance(getattr(self, "epsilon", 0), Real)

    @property
    def _compares_kernels(self) -> bool:
        return isinstance(self.kernel, list | tuple | np.ndarray)

    def _routed(self, sample_weight: Any, groups: Any, metadata: dict[str, Any]) -> dict[str, Any]:
        """The splitter's arguments after X and y."""
        if get_config()["enable_metadata_routing"]:
            named = {"sample_weight": sample_weight, "groups": groups}
            metadata = metadata | {name: v for name, v in named.items() if v is not None}
            requested = process_routing(self, "fit", **metadata).splitter.split
            return {"groups": groups} | requested
        if metadata:
            raise TypeError(f"fit takes {', '.join(metadata)} only with metadata routing enabled.")
        return {"groups": groups}

    def _search(
        self, bases: list[Any], X: Any, y: Any, sample_weight: Any, for_splitter: dict[str, Any]
    ) -> dict[str, Any]:
        """`bases` has an unfitted estimator for each kernel. All are scored on the same folds."""
        base, spec = bases[0].__sklearn_clone__(), bases[0]._spec()
        if is_classifier(self):
            data, unit = base._training_set(spec, X, y, sample_weight), 1.0
            y = inputs.targets(self, y, len(data.y))
        else:
            X = inputs.samples(base, X, reset=True)
            y = inputs.values(self, y, X.shape[0])
            data = training_set(spec, X, y, inputs.weights(sample_weight, len(y)))
            unit = _spread(y, data.weight)  # C and epsilon have the unit of y
        if sample_weight is not None:
            sample_weight = inputs.weights(sample_weight, len(y))
        default = self.scoring in (None, "accuracy" if is_classifier(self) else "r2")
        scoring = None if default else get_scorer(self.scoring)
        folds = Folds(spec, data, split(self.cv, data, y, by_r2=default, **for_splitter))

        grids = [self._grid(base, folds, unit) for base in bases]  # any fault shows before the work
        try:
            unproven = sum(
                grid.run(folds, Scorer(grid.base, data.X, y, sample_weight, scoring))
                for grid in grids
            )
        except KeyboardInterrupt:
            if np.isfinite((results := self._results(grids))["mean_test_score"]).any():
                self.__dict__.pop("best_estimator_", None)  # it belongs to another search
                self._report(results)
            raise
        if np.isnan((results := self._results(grids))["mean_test_score"]).all():
            raise ValueError(
                "scoring gave NaN in every cell of the grid; choose another, or other cv."
            )
        if unproven:
            warnings.warn(
                f"{unproven} of {len(results['params']) * len(folds)} fits did not reach tol, so "
                "their scores are approximate. Scale the features, lower the largest C, or raise "
                "max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return results

    def _grid(self, base: Any, folds: Folds, unit: float) -> Grid:
        with base._team() as team:
            kernel, columns = base._spec().kernel_on(folds.data.X, folds.data.sample_weight, team)
        axes = {"C": axis("Cs", self.Cs, unit * DEFAULT_CS)}
        if self._searches_epsilon:
            axes["epsilon"] = axis("epsilon", self.epsilon, unit * DEFAULT_EPSILONS)
        if kernel.has_gamma:
            axes["gamma"] = axis("gammas", self.gammas, kernel.gamma * DEFAULT_GAMMAS)
        return Grid(base, kernel, columns, axes, len(folds))

    def _results(self, grids: list[Grid]) -> dict[str, Any]:
        cells = [
            cell | {"kernel": grid.base.kernel} if self._compares_kernels else cell
            for grid in grids
            for cell in grid.cells()
        ]
        return results_table(cells, np.vstack([grid.scores() for grid in grids]))

    def _report(self, results: dict[str, Any]) -> None:
        self.cv_results_ = results
        self.n_splits_ = sum(name.startswith("split") for name in results)
        self.best_index_ = int(results["rank_test_score"].argmin())
        self.best_params_ = results["params"][self.best_index_]
        self.best_score_ = float(results["mean_test_score"][self.best_index_])
        self.on_edge_ = [name for name in self.best_params_ if self._is_on_edge(name)]

    def _is_on_edge(self, name: str) -> bool:
        best, kernel = self.best_params_[name], self.best_params_.get("kernel")
        if name == "kernel":
            return False
        if name == "epsilon" and (best == 0 or self.epsilon is None):
            return False  # nothing lies below 0, and the default goes from thin to very wide
        tried = {cell[name] for cell in self.cv_results_["params"] if cell.get("kernel") == kernel}
        return len(tried) > 1 and best in (min(tried), max(tried))

    def _winner(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def predict(self, X: Any) -> Array:
        """Predict with the best estimator.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray of shape (rows,)
            A class or a target for each row.

        Examples
        --------
        >>> from svmqp import SVMCV
        >>> X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
        >>> search = SVMCV(Cs=[1], gammas=[1], cv=2).fit(X, y)
        >>> search.predict([[1.5]]).tolist()
        [1]
        """
        return self._winner().predict(X)

    def summary(self) -> str:
        """The summary of the best estimator.

        Returns
        -------
        str
            One line for each fact.

        Examples
        --------
        >>> from svmqp import SVMCV
        >>> X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
        >>> search = SVMCV(Cs=[1], gammas=[1], cv=2).fit(X, y)
        >>> "optimal" in search.summary()
        True
        """
        return self._winner().summary()


def _spread(y: Array, weight: Array) -> float:
    """The weighted standard deviation, or 1 if y is constant."""
    deviation = y - np.average(y, weights=weight)
    return float(np.average(deviation**2, weights=weight) ** 0.5) if np.ptp(y[weight > 0]) else 1.0


@public
@documented_search
class SVMCV(ClassifierMixin, BaseSearch):
    """An `SVM` that finds its C and gamma by cross-validation, and is then fitted to all rows.

    Cross-validation splits the rows into folds. Each is scored by a model fitted to the others.

    Parameters
    ----------
    Cs : list of float or None, default=None
        The values of C to try. None is the six powers of ten from 0.01 to 1000.
    scoring : str, callable or None, default=None
        Any scikit-learn scorer, or its name. None is accuracy.
    <parameters>

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    <search attributes>

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from svmqp import SVMCV
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> SVMCV(Cs=[10], gammas=[0.001, 1, 1000]).fit(X, y).best_params_
    {'C': 10.0, 'gamma': 1.0}
    """

    _base = SVM

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: Any = None,
        verbose: bool | int | None = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        solver: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        store(self, locals())

    def decision_function(self, X: Any) -> Array:
        """The decision values of the best estimator.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to predict for.

        Returns
        -------
        ndarray
            As from `SVM.decision_function`.

        Examples
        --------
        >>> from svmqp import SVMCV
        >>> X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
        >>> search = SVMCV(Cs=[1], gammas=[1], cv=2).fit(X, y)
        >>> search.decision_function(X).shape
        (4,)
        """
        return self._winner().decision_function(X)

    @available_if(wants_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, by the best estimator. It needs `probability=True`.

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
        >>> from svmqp import SVMCV
        >>> X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
        >>> search = SVMCV(Cs=[1], gammas=[1], cv=2, probability=True).fit(X, y)
        >>> search.predict_proba(X).shape
        (4, 2)
        """
        return self._winner().predict_proba(X)

    @available_if(wants_probabilities)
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
        >>> from svmqp import SVMCV
        >>> X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
        >>> search = SVMCV(Cs=[1], gammas=[1], cv=2, probability=True).fit(X, y)
        >>> search.predict_log_proba(X).shape
        (4, 2)
        """
        return self._winner().predict_log_proba(X)


@public
@documented_search
class SVRCV(RegressorMixin, BaseSearch):
    """An `SVR` that finds its C, gamma and epsilon by cross-validation, then fits all rows.

    Parameters
    ----------
    Cs : list of float or None, default=None
        The values of C to try. None is 0.01, 0.1, …, 1000 times the standard deviation of y.
    epsilon : float, list of float or None, default=None
        The tubes to try, or the only one. None is 0.01, 0.1 and 0.5 times that deviation.
    scoring : str, callable or None, default=None
        Any scikit-learn scorer, or its name. None is R².
    <parameters>

    Attributes
    ----------
    <search attributes>

    Examples
    --------
    >>> import numpy as np
    >>> from svmqp import SVRCV
    >>> X = np.random.default_rng(0).uniform(0, 6, (60, 1))
    >>> SVRCV(Cs=[10], gammas=[0.001, 1, 1000], epsilon=0.1).fit(X, np.sin(X[:, 0])).best_params_
    {'C': 10.0, 'gamma': 1.0}
    """

    _base = SVR

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        epsilon: Any = None,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int | None = None,
        max_iter: int = -1,
        solver: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        store(self, locals())
