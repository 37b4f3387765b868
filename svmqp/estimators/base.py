"""What all the estimators share."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svmqp.estimators import inputs
from svmqp.estimators.parameters import check_parameters
from svmqp.estimators.summary import summary
from svmqp.model.model import Model
from svmqp.problem.certificate import combined
from svmqp.runtime import machine
from svmqp.runtime.arrays import Array, Rows, dense
from svmqp.runtime.team import Team
from svmqp.training.assembly import assemble
from svmqp.training.data import Data, prepare
from svmqp.training.fit import Settings, Task, deadline_after, train
from svmqp.training.machine import Formulation, Machine
from svmqp.training.verdict import complaint


def store(estimator: Any, parameters: dict[str, Any]) -> None:
    """Keep a constructor's arguments under their own names, as scikit-learn requires."""
    vars(estimator).update({name: value for name, value in parameters.items() if name != "self"})


def with_kernel_tags(tags: Any, kernel: Any) -> Any:
    tags.input_tags.pairwise = kernel == "precomputed"
    tags.input_tags.sparse = kernel != "precomputed"
    return tags


class BaseSVM(BaseEstimator):
    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    cache_size: float | str
    verbose: bool | int | None
    max_iter: int
    solver: str
    time_limit: float | None
    warm_start: bool
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        return with_kernel_tags(super().__sklearn_tags__(), self.kernel)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    # Fitting

    def _team(self) -> Team:
        # A user's function need not be safe to call from several threads.
        alone = callable(self.kernel) and self.n_jobs is None
        return Team(1 if alone else machine.thread_count(self.n_jobs))

    def _settings(self) -> Settings:
        return Settings(
            solver=self.solver,
            tol=self.tol,
            max_iter=np.inf if self.max_iter == -1 else self.max_iter,
            deadline=deadline_after(self.time_limit),
            cache_bytes=machine.cache_bytes(self.cache_size),
            verbose=self.verbose,
        )

    @contextmanager
    def _fitting(self) -> Iterator[tuple[Settings, Team]]:
        """A fit that fails or is interrupted leaves the estimator as it was."""
        check_parameters(self)
        before = vars(self).copy()
        try:
            with self._team() as team:
                yield self._settings(), team
        except BaseException:
            self.__dict__ = before
            raise
        if message := complaint(self.certificate_, self.tol, self.max_iter, self.time_limit):
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _data(self, X: Rows, weight: Array, team: Team) -> Data:
        return prepare(X, weight, self.kernel, self.gamma, self.degree, self.coef0, team)

    def _resumed(self, tasks: list[Task]) -> list[Task]:
        earlier = getattr(self, "_machines", []) if self.warm_start else []
        if len(earlier) != len(tasks):
            return tasks
        return [task._replace(start=start) for task, start in zip(tasks, earlier, strict=True)]

    def _adopt(self, data: Data, machines: Sequence[Machine], labels: Array, classes: int) -> None:
        self.shape_fit_ = data.X.shape
        self._keep(assemble(data.kernel, data.X, machines, labels, classes), machines)

    def _keep(self, model: Model, machines: Sequence[Machine]) -> None:
        self._model, self._machines = model, machines
        self._gamma = model.kernel.gamma
        self.certificate_ = combined([machine.certificate for machine in machines])
        self.fit_status_ = int(self.certificate_.status not in ("optimal", "stationary"))

    # The fitted model

    @property
    def _fitted(self) -> Model:
        if "_model" not in vars(self):
            check_is_fitted(self)
        return self._model

    def _decisions(
        self,
        X: Any,
        then: Callable[[Array], Array] = lambda values: values,
        to_classify: bool = False,
    ) -> Array:
        model = self._fitted
        X = inputs.samples(self, X, reset=False)
        with self._team() as team:
            return model.decisions(X, team, then, to_classify)

    def _like_input(self, values: Rows) -> Rows:
        """scikit-learn gives sparse coefficients for sparse training data."""
        vectors = self._fitted.vectors
        return type(vectors)(values) if sparse.issparse(vectors) else dense(values)

    @property
    def support_(self) -> Array:
        """The training rows that are support vectors, sorted by class."""
        return self._fitted.support

    @property
    def support_vectors_(self) -> Rows:
        return self._fitted.vectors

    @property
    def n_support_(self) -> Array:
        return self._fitted.counts

    @property
    def dual_coef_(self) -> Rows:
        """The support vectors' coefficients in the decision function."""
        return self._like_input(self._fitted.coef)

    @property
    def intercept_(self) -> Array:
        return self._fitted.intercept

    def summary(self) -> str:
        """The margin, the free and bounded support vectors, the gap, and whether C binds."""
        check_is_fitted(self)
        return summary(self, self._machines)

    @property
    def history_(self) -> list[Array]:
        """For each decision function, a row (iterations, KKT violation) for each round."""
        return [np.array(machine.history, float).reshape(-1, 2) for machine in self._machines]

    @property
    def coef_(self) -> Rows:
        """The w of a linear kernel, one row for each decision function."""
        model = self._fitted
        if model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        w = self._like_input(
            model.pair_coef() @ model.vectors if model.w is None else model.w.copy()
        )
        (w.data if sparse.issparse(w) else w).flags.writeable = False
        return w


class SingleMachine(BaseSVM):
    """An estimator without classes, which solves one problem on all its rows."""

    _balanced = True  # whether the multipliers sum to zero

    def _formulation(self) -> Formulation:
        raise NotImplementedError

    def _fit_rows(self, X: Rows, y: Array, weight: Array, settings: Settings, team: Team) -> None:
        formulation = self._formulation()
        data, rows = self._data(X, weight, team), np.flatnonzero(weight)
        tasks = self._resumed([Task(rows, y[rows])])
        machines = train(data, weight, tasks, formulation, settings, team, self._balanced)
        self._adopt(data, machines, np.zeros(len(y), np.intp), 1)

    @property
    def n_iter_(self) -> int:
        return self.certificate_.iterations
