"""The folds of a search, and how a fit in one of them is scored."""

import copy
import inspect
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, check_cv

from svmqp.estimators.parameters import calibrates
from svmqp.runtime.arrays import Array, Rows
from svmqp.training.calibration import calibration_folds
from svmqp.training.data import Data
from svmqp.training.labels import Labelled, labelled
from svmqp.training.search import FEW_FOLDS, Outcome


def split(
    cv: Any, X: Rows, y: Array, given: Labelled | None, by_r2: bool, **metadata: Any
) -> Iterable[tuple[Any, Any]]:
    """The training and test rows of each fold. A number of folds adapts to very few rows."""
    splitter = check_cv(cv, y, classifier=given is not None)
    if isinstance(cv, Integral | None):
        if given is None:
            most = len(y) // 2 if by_r2 else len(y)  # R² needs two test rows
            splitter.n_splits = min(splitter.n_splits, max(2, most))
        elif np.bincount(given.labels[given.weight > 0]).min() < splitter.n_splits:
            return PredefinedSplit(_dealt(given, splitter.n_splits)).split()
    groups = metadata.pop("groups")
    return splitter.split(X, y, groups, **metadata)


def _dealt(given: Labelled, folds: int) -> Array:
    """Each row's fold as in `StratifiedKFold`, which needs large classes; −1 for no fold."""
    rows = np.flatnonzero(given.weight)
    _, first, labels, sizes = np.unique_all(given.labels[rows])
    if sizes.max() == 1:
        raise ValueError("Every class has a single row, so none can be held out to score a fit.")
    order, turn = np.argsort(first[labels], kind="stable"), np.arange(len(rows)) % folds
    fold = np.full(len(given.labels), -1)
    fold[rows[order]] = turn[np.lexsort((turn, first[labels[order]]))]
    fold[rows[sizes[labels] == 1]] = -1  # a class cannot do without its only row
    return fold


class Fold(NamedTuple):
    """Stores only the rows that are not trained on exactly once, so leave-one-out stays small."""

    test: Array
    unusual: Array
    copies: Array


class Folds:
    """The `Judge` of a search. `given` is None for regression; `scorer` None means `score`."""

    def __init__(
        self,
        estimator: Any,
        X: Rows,
        y: Array,
        sample_weight: Array | None,
        given: Labelled | None,
        splits: Iterable[tuple[Any, Any]],
        scorer: Callable[..., float] | None,
    ) -> None:
        self.estimator, self.X, self.y, self.given = estimator, X, y, given
        self.sample_weight, self.scorer = sample_weight, scorer
        self.splits, every = [], np.arange(len(y))
        for train, test in splits:
            copies = np.bincount(every[train], minlength=len(y))
            unusual = np.flatnonzero(copies != 1)
            self.splits.append(Fold(every[test], unusual, copies[unusual]))
        self.folds = len(self.splits)
        if not self.folds:
            raise ValueError("cv gives no splits. If it is a generator, it may be used up.")
        self.regression = given is None
        self.probability = calibrates(estimator)
        # The gradient has the decisions of one problem's rows, which excludes those of weight 0.
        weight = given.weight if given else sample_weight
        left_out = weight is not None and not weight.all()
        several = given is not None and len(given.classes) > 2
        self.needs_machines = bool(scorer or self.probability or several or left_out)
        self._known: dict[int, tuple[Array, Labelled | None]] = {}
        for fold in range(self.folds):  # a fold that cannot be fitted fails before the work starts
            self._training(fold)

    def _training(self, fold: int) -> tuple[Array, Labelled | None]:
        """The fold's weights. Those of "balanced" classes come from its own rows only."""
        if fold in self._known:
            return self._known[fold]
        split, whole = self.splits[fold], self.given
        weight = np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight.copy()
        weight[split.unusual] *= split.copies
        given = None
        try:
            if whole is not None:
                weight *= whole.weight > 0
                rule = self.estimator.class_weight
                if isinstance(rule, dict):  # it may name classes that have no weight
                    rule = dict(zip(whole.classes.tolist(), whole.class_weight, strict=True))
                given = labelled(self.X, whole.classes, whole.labels, weight, rule)
            elif not weight.any():
                raise ValueError("it has no training row with a positive weight.")
        except ValueError as error:
            raise ValueError(f"Fold {fold} of cv cannot be fitted: {error}") from None
        found = (given.weight if given else weight), given
        if self.folds <= FEW_FOLDS:
            self._known[fold] = found
        return found

    def weight(self, fold: int) -> Array:
        return self._training(fold)[0]

    def copies(self, fold: int) -> Array:
        weight, given = self._training(fold)
        return given.sample_weight if given else weight

    def test_rows(self, fold: int) -> Array:
        return self.splits[fold].test

    def calibration_folds(self, fold: int) -> Array | None:
        given = self._training(fold)[1] if self.probability else None
        return given and calibration_folds(given, self.estimator.random_state)

    def score(self, fold: int, C: float, data: Data, outcomes: list[Outcome | None]) -> float:
        test = self.test_rows(fold)
        y, weight = self.y[test], None if self.sample_weight is None else self.sample_weight[test]
        if not self.needs_machines:
            assert outcomes[0] is not None
            return self._default_score(y, self._predictions(outcomes[0].decisions), weight)
        model, X = self._fitted(fold, C, data, outcomes), self.X[test]
        if self.scorer is None:
            return self._default_score(y, model.predict(X), weight)
        weighs = weight is not None and _takes_weights(self.scorer)
        return float(self.scorer(model, X, y, **({"sample_weight": weight} if weighs else {})))

    def _predictions(self, decisions: Any) -> Array:
        return self.given.classes[(decisions > 0).astype(np.intp)] if self.given else decisions

    def _default_score(self, y: Array, predicted: Array, weight: Array | None) -> float:
        if weight is not None and not weight.any():
            raise ValueError("A fold of cv has no test row with a positive sample_weight.")
        if self.given is not None:
            return float(np.average(y == predicted, weights=weight))
        if len(y) < 2:
            raise ValueError(
                'R2 needs two test rows in a fold; use scoring="neg_mean_squared_error".'
            )
        return float(r2_score(y, predicted, sample_weight=weight))

    def _fitted(self, fold: int, C: float, data: Data, outcomes: list[Outcome | None]) -> Any:
        """The estimator that a fit on the fold alone would have given."""
        model, given = copy.copy(self.estimator), self._training(fold)[1]
        model.C, model.n_jobs, model.n_features_in_ = C, 1, self.X.shape[-1]
        if data.kernel.name in ("rbf", "poly", "sigmoid"):
            model.gamma = data.kernel.gamma
        machines = [outcome.machine for outcome in outcomes if outcome]
        if given is None:
            model._adopt(data, machines, np.zeros(len(self.y), np.intp), 1)
        else:
            model.classes_, model.class_weight_ = given.classes, given.class_weight
            model._adopt(data, machines, given.labels, len(given.classes))
        return model


def _takes_weights(scorer: Any) -> bool:
    """scikit-learn's own scorers always take the argument, and pass it on to their metric."""
    function = getattr(scorer, "_score_func", scorer)
    return "sample_weight" in inspect.signature(function).parameters
