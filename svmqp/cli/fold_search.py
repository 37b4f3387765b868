"""The search of `tune`, in which each fold has features of its own."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import clone

import svmqp
from svmqp.cli.arguments import UsageError
from svmqp.cli.fitting import dealt_folds
from svmqp.errors import DataError
from svmqp.estimators.grid import results_table
from svmqp.runtime.arrays import Array, Rows

# The commands say these themselves, in their own terms, or they are no fault: a fold may well
# lack a rare class.
KNOWN_WARNINGS = (
    *(".* on the edge of the grid", "The labels look", ".* no support v"),
    *("y_pred contains classes not in", "A single label was found", "The number of unique classes"),
)
FEWEST_OF_A_CLASS = 50  # rows in a sample: ten for each of five folds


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


def _folds(y: Array, options: Namespace) -> list[Array]:
    """A class cannot do without its only row, so the search never holds that out."""
    folds = dealt_folds(y, options.folds, options.kind == "SVM")
    if options.kind != "SVM":
        return folds
    _, position, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if sizes.max() == 1:
        raise DataError(f"{options.data}: every class has one row, so none can be held out")
    return [test for fold in folds if len(test := fold[sizes[position[fold]] > 1])]


def _grid(results: dict[str, Any]) -> dict[str, list[float]]:
    axes = {"Cs": "param_C", "gammas": "param_gamma", "epsilon": "param_epsilon"}
    return {name: [*dict.fromkeys(results[key])] for name, key in axes.items() if key in results}
