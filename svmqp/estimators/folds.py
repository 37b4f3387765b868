"""The folds of a search, and how a fit in one of them is scored."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, check_cv

from svmqp.runtime.arrays import Array, Rows, shallow_copy
from svmqp.training.cross_validation import Trial
from svmqp.training.training_set import TrainingSet


def split(
    cv: Any, data: TrainingSet, y: Array, by_r2: bool, **metadata: Any
) -> Iterable[tuple[Any, Any]]:
    """The training and test rows of each fold. A number of folds adapts to very few rows."""
    splitter = check_cv(cv, y, classifier=data.classes is not None)
    if isinstance(cv, Integral | None):
        if data.classes is None:
            most = len(y) // 2 if by_r2 else len(y)  # R² needs two test rows
            splitter.n_splits = min(splitter.n_splits, max(2, most))
        elif np.bincount(data.y[data.weight > 0]).min() < splitter.n_splits:
            return PredefinedSplit(_dealt(data, splitter.n_splits)).split()
    groups = metadata.pop("groups")
    return splitter.split(data.X, y, groups, **metadata)


def _dealt(data: TrainingSet, folds: int) -> Array:
    """Each row's fold as in `StratifiedKFold`, which needs large classes; −1 for no fold."""
    rows = np.flatnonzero(data.weight)
    _, first, labels, sizes = np.unique_all(data.y[rows])
    if sizes.max() == 1:
        raise ValueError("Every class has a single row, so none can be held out to score a fit.")
    order, turn = np.argsort(first[labels], kind="stable"), np.arange(len(rows)) % folds
    fold = np.full(len(data.y), -1)
    fold[rows[order]] = turn[np.lexsort((turn, first[labels[order]]))]
    fold[rows[sizes[labels] == 1]] = -1  # a class cannot do without its only row
    return fold


@dataclass(frozen=True)
class Scorer:
    """Scores a trial by `scoring` or, if that is None, as the estimator's own `score` would."""

    estimator: Any  # unfitted, with the parameters that all trials share
    X: Rows
    y: Array
    sample_weight: Array | None
    scoring: Callable[..., float] | None

    def __call__(self, trial: Trial) -> float:
        test = trial.test
        y, weight = self.y[test], None if self.sample_weight is None else self.sample_weight[test]
        if self.scoring is None:
            return self._default(y, trial.predictions(), weight)
        model, fitted = shallow_copy(self.estimator), trial.fitted()
        vars(model).update(fitted.parameters, n_jobs=1)
        model._restore(fitted)
        weighs = weight is not None and _takes_weights(self.scoring)
        return float(
            self.scoring(model, self.X[test], y, **({"sample_weight": weight} if weighs else {}))
        )

    def _default(self, y: Array, predicted: Array, weight: Array | None) -> float:
        if weight is not None and not weight.any():
            raise ValueError("A fold of cv has no test row with a positive sample_weight.")
        if hasattr(self.estimator, "class_weight"):
            return float(np.average(y == predicted, weights=weight))
        if len(y) < 2:
            raise ValueError(
                'R2 needs two test rows in a fold; use scoring="neg_mean_squared_error".'
            )
        return float(r2_score(y, predicted, sample_weight=weight))


def _takes_weights(scorer: Any) -> bool:
    """scikit-learn's own scorers always take the argument, and pass it on to their metric."""
    function = getattr(scorer, "_score_func", scorer)
    return "sample_weight" in inspect.signature(function).parameters
