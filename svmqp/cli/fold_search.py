"""The search of `tune`, in which each fold has features of its own."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import svmqp
from svmqp.cli.arguments import UsageError
from svmqp.cli.fitting import dealt_folds
from svmqp.cli.messages import warn
from svmqp.errors import DataError
from svmqp.estimators.grid import results_table
from svmqp.model.fitted import CLASSIFIERS
from svmqp.runtime.arrays import Array, Rows

# The commands say these themselves, in their own terms, or they are no fault: a fold may well
# lack a rare class.
KNOWN_WARNINGS = (
    *(".* on the edge of the grid", "The labels look", ".* no support v"),
    *("y_pred contains classes not in", "A single label was found", "The number of unique classes"),
)
FEWEST_OF_A_CLASS = 50  # rows in a sample: ten for each of five folds
LINEAR_CS = 2.0 ** np.arange(-11, 8, 2)  # from many scaled features to few rows of unit length


class LinearSearch(NamedTuple):
    """What `tune` reads of a search, under the names that `SVMCV` has for it."""

    best_estimator_: Any
    best_params_: dict[str, float]
    best_score_: float
    on_edge_: list[str]


def scoring_for(metric: str, y: Array, folds: int) -> Any:
    """For scikit-learn. Of two classes, the rarer is the one to be found."""
    errors = {"mse": "neg_mean_squared_error", "mae": "neg_mean_absolute_error"}
    if metric in (*errors, "r2", "accuracy", "balanced_accuracy"):
        return errors.get(metric, metric)
    classes, sizes = np.unique(y, return_counts=True)
    if metric == "f1_macro" or (metric == "f1" and len(classes) > 2):
        return metrics.make_scorer(
            metrics.f1_score, average="macro", pos_label=None, zero_division=0
        )
    if len(classes) > 2 or sizes.min() < folds:
        raise UsageError(f"--metric {metric} needs two classes, and a row of each for every fold")
    rare = classes[::-1][sizes[::-1].argmin()]
    if metric == "f1":
        return metrics.make_scorer(metrics.f1_score, pos_label=rare, zero_division=0)
    if metric == "roc_auc":
        return metric
    return metrics.make_scorer(
        metrics.average_precision_score, response_method="decision_function", pos_label=rare
    )


def sampled_rows(y: Array, most: int, are_classes: bool) -> Array:
    """About so many rows at random, with the same share of each class, but no class too small."""
    order = np.random.RandomState(0).permutation(len(y))
    groups = [order[y[order] == label] for label in np.unique(y)] if are_classes else [order]
    kept = [rows[: max(FEWEST_OF_A_CLASS, most * len(rows) // len(y))] for rows in groups]
    return np.sort(np.concatenate(kept))


def searched(
    options: Namespace,
    parameters: dict[str, Any],
    features: Callable[[Array], Rows],
    y: Array,
    rows: Array,
) -> Any:
    """An `SVMCV` or `SVRCV` with its scores on `rows`, and its winner fitted to all rows."""
    kind = svmqp.SVMCV if options.kind == "SVM" else svmqp.SVRCV
    searches: list[Any] = []
    with warnings.catch_warnings():
        for known in KNOWN_WARNINGS:
            warnings.filterwarnings("ignore", known)
        for test in _folds(y[rows], options):
            used = np.isin(np.arange(len(y)), np.delete(rows, test))
            search = kind(cv=[(used[rows], test)], **parameters)
            searches.append(search.fit(features(used)[rows], y[rows]))
            parameters = parameters | _grid(searches[0].cv_results_)  # the first fold settles it
        search = searches[0].set_params(cv=len(searches))
        scores = np.column_stack([each.cv_results_["mean_test_score"] for each in searches])
        search._report(results_table(search.cv_results_["params"], scores))
        winner = clone(search.best_estimator_).set_params(**search.best_params_)
        search.best_estimator_ = winner.fit(features(np.ones(len(y), bool)), y)
    return search


def searched_linear(
    options: Namespace,
    parameters: dict[str, Any],
    features: Callable[[Array], Rows],
    y: Array,
    rows: Array,
) -> LinearSearch:
    """Each fold goes up through the Cs, and each fit starts from the weights of the last."""
    settings = parameters.copy()
    scorer, Cs = metrics.get_scorer(settings.pop("scoring")), settings.pop("Cs", None)
    model = getattr(svmqp, options.kind)(**settings)
    if Cs is None:  # against a penalty in the targets' unit squared, a plain loss needs C in it
        Cs = LINEAR_CS * ((y.std() or 1) if model.loss == "epsilon_insensitive" else 1)
    Cs, folds = np.sort(Cs).tolist(), _folds(y[rows], options)
    scores, unproven = np.empty((len(Cs), len(folds))), 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for known in KNOWN_WARNINGS:
            warnings.filterwarnings("ignore", known)
        for fold, test in enumerate(folds):
            used, held = np.isin(np.arange(len(y)), np.delete(rows, test)), rows[test]
            X, path = features(used), clone(model).set_params(warm_start=True)
            training, testing = (X[used], y[used]), (X[held], y[held])
            for c, C in enumerate(Cs):
                scores[c, fold] = scorer(path.set_params(C=C).fit(*training), *testing)
                unproven += path.fit_status_
    if unproven:
        warn(f"{unproven} fits of the search did not reach the tolerance, so it is approximate")
    mean = scores.mean(axis=1)
    best = int(mean.argmax())  # of equals, the smoothest
    is_on_edge = len(Cs) > 1 and best in (0, len(Cs) - 1) and np.sum(mean == mean[best]) == 1
    model.set_params(C=Cs[best]).fit(features(np.ones(len(y), bool)), y)
    return LinearSearch(model, {"C": Cs[best]}, mean[best], ["C"] * bool(is_on_edge))


def _folds(y: Array, options: Namespace) -> list[Array]:
    """A class cannot do without its only row, so the search never holds that out."""
    folds = dealt_folds(y, options.folds, options.kind in CLASSIFIERS)
    if options.kind not in CLASSIFIERS:
        return folds
    _, position, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if sizes.max() == 1:
        raise DataError(f"{options.data}: every class has one row, so none can be held out")
    return [test for fold in folds if len(test := fold[sizes[position[fold]] > 1])]


def _grid(results: dict[str, Any]) -> dict[str, list[float]]:
    axes = {"Cs": "param_C", "gammas": "param_gamma", "epsilon": "param_epsilon"}
    return {name: [*dict.fromkeys(results[key])] for name, key in axes.items() if key in results}
