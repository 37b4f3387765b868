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
from svmqp.estimators.grid import results_table
from svmqp.runtime.arrays import Array, Rows

# The commands say these themselves, in their own terms, or they are no fault: a fold may well
# lack a rare class.
KNOWN_WARNINGS = (
    *(".* on the edge of the grid", "The labels look", ".* no support v"),
    *("y_pred contains classes not in", "A single label was found", "The number of unique classes"),
)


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


def searched(
    options: Namespace,
    parameters: dict[str, Any],
    features: Callable[[Array], Rows],
    y: Array,
    folds: list[Array],
) -> Any:
    """An `SVMCV` or `SVRCV` with the scores of all folds, and its winner fitted to all rows."""
    kind = svmqp.SVMCV if options.kind == "SVM" else svmqp.SVRCV
    searches: list[Any] = []
    with warnings.catch_warnings():
        for known in KNOWN_WARNINGS:
            warnings.filterwarnings("ignore", known)
        for test in folds:
            used = ~np.isin(np.arange(len(y)), test)
            searches.append(kind(cv=[(used, test)], **parameters).fit(features(used), y))
            parameters = parameters | _grid(searches[0].cv_results_)  # the first fold settles it
        search = searches[0].set_params(cv=len(folds))
        scores = np.column_stack([each.cv_results_["mean_test_score"] for each in searches])
        search._report(results_table(search.cv_results_["params"], scores))
        winner = clone(search.best_estimator_).set_params(**search.best_params_)
        search.best_estimator_ = winner.fit(features(np.ones(len(y), bool)), y)
    return search


def _grid(results: dict[str, Any]) -> dict[str, list[float]]:
    axes = {"Cs": "param_C", "gammas": "param_gamma", "epsilon": "param_epsilon"}
    return {name: [*dict.fromkeys(results[key])] for name, key in axes.items() if key in results}
