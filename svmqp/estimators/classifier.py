"""What the classifiers share: labels, one machine for each pair of classes, and voting."""

import copy
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from svmqp.estimators import inputs
from svmqp.estimators.base import BaseSVM
from svmqp.estimators.parameters import calibrates
from svmqp.model.probability import probabilities
from svmqp.model.voting import class_pairs, class_scores
from svmqp.model.winners import winners
from svmqp.runtime.arrays import Array
from svmqp.training.advice import measurements_as_labels
from svmqp.training.assembly import pair_model
from svmqp.training.calibration import calibration_folds
from svmqp.training.fit import pair_tasks, train
from svmqp.training.labels import Labelled, labelled
from svmqp.training.machine import Formulation, Machine


def wants_probabilities(estimator: Any) -> bool:
    if not calibrates(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseClassifier(ClassifierMixin, BaseSVM):
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    probability: bool
    random_state: Any

    def _formulation(self, given: Labelled) -> Formulation:
        raise NotImplementedError

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> Labelled:
        X = inputs.samples(self, X, reset=True)
        classes, labels = inputs.labels(self, y, X.shape[0])
        if message := measurements_as_labels(classes[labels]):
            warnings.warn(message, stacklevel=3)
        sample_weight = inputs.weights(sample_weight, len(labels))
        return labelled(X, classes, labels, sample_weight, self.class_weight)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples X and labels y. A row of weight k counts as k copies of it."""
        with self._fitting() as (settings, team):
            given = self._labelled(X, y, sample_weight)
            formulation, count = self._formulation(given), len(given.classes)
            data = self._data(given.X, given.sample_weight, team)
            tasks = self._resumed(pair_tasks(given.labels, count, given.weight))
            if calibrates(self):
                fold = calibration_folds(given, self.random_state)
                tasks = [
                    task._replace(fold=fold[task.rows], copies=given.sample_weight[task.rows])
                    for task in tasks
                ]
            machines = train(data, given.weight, tasks, formulation, settings, team)
            self.classes_, self.class_weight_ = given.classes, given.class_weight
            self._adopt(data, machines, given.labels, count)
        return self

    def decision_function(self, X: Any) -> Array:
        """For two classes f(x), positive for `classes_[1]`. For more, a score for each class, or
        with `decision_function_shape="ovo"` the f(x) of each pair, positive for its first class.
        """
        if len(self._fitted.intercept) == 1:
            return self._decisions(X)[:, 0]
        if self.decision_function_shape == "ovr":
            return self._decisions(X, partial(class_scores, classes=len(self.classes_)))
        return self._decisions(X)

    def predict(self, X: Any) -> Array:
        """The class that wins the most pairs or, with `probability=True`, the likeliest."""
        if calibrates(self) and self._fitted.sigmoids is not None:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        choose = partial(winners, self._fitted, break_ties=self.break_ties)
        return self.classes_[self._decisions(X, choose, to_classify=True)]

    @available_if(wants_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        sigmoids = self._fitted.sigmoids
        if sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._decisions(X, lambda f: probabilities(f, sigmoids, len(self.classes_)))

    @available_if(wants_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> Array:
        """libsvm's A of each pair: P(first class) = 1/(1 + exp(A·f + B)), f positive for it."""
        sigmoids = self._fitted.sigmoids
        return np.empty(0) if sigmoids is None else -sigmoids[:, 0]

    @property
    def probB_(self) -> Array:
        sigmoids = self._fitted.sigmoids
        return (
            np.empty(0) if sigmoids is None else sigmoids[:, 1] * (1 if len(sigmoids) == 1 else -1)
        )

    def pair(self, a: Any, b: Any) -> Self:
        """The binary model of classes a and b. Its rows are numbered as in the whole X."""
        model, known = self._fitted, self.classes_.tolist()
        if a == b or a not in known or b not in known:
            raise ValueError(f"pair needs two different classes out of {known}. Got {a!r}, {b!r}.")
        both = sorted([known.index(a), known.index(b)])
        first, second = class_pairs(len(known))
        (index,) = np.flatnonzero((first == both[0]) & (second == both[1])).tolist()
        binary = copy.copy(self)
        binary.classes_, binary.class_weight_ = self.classes_[both], self.class_weight_[both]
        binary._keep(pair_model(model, index), self._machines[index : index + 1])
        return binary

    @property
    def n_iter_(self) -> Array:
        """The iterations of each pair."""
        return np.array([machine.certificate.iterations for machine in self._machines], np.int32)

    def _binary(self, attribute: str) -> Machine:
        if len(self._fitted.intercept) > 1:
            raise AttributeError(f"{attribute} is of two classes; use pair(a, b).{attribute}")
        return self._machines[0]

    def _per_row(self, support: Array, values: Array) -> Array:
        return np.bincount(support, values, self.shape_fit_[0])

    @property
    def alpha_(self) -> Array:
        """The multiplier of each training row; exactly 0 off the support."""
        machine = self._binary("alpha_")
        return self._per_row(machine.support, np.abs(machine.coef))

    @property
    def slack_(self) -> Array:
        """ξ = max(0, 1 − y·f(x)) of each training row; exactly 0 unless its α is at the cap."""
        machine = self._binary("slack_")
        return self._per_row(machine.support, machine.slack)

    @property
    def margin_(self) -> float:
        """1/‖w‖: the distance from the boundary to either margin, in the kernel's space."""
        return self._binary("margin_").margin
