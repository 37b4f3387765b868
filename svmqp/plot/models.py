"""Reaching the fitted SVM inside a pipeline or a search, and marking its support vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from svmqp.estimators.base import BaseSVM
from svmqp.plot.canvas import GREY, INK, RED, Axes
from svmqp.runtime.arrays import Array, dense

INK_FOR_DOTS = 6000  # square points, shared among the rows
SOLID_MARKS = 150  # more of them are faded in proportion


def unwrapped(model: Any, columns: Any = None) -> tuple[Any, Callable[[Array], Any]]:
    """The SVM itself, and the function that takes plain rows to its input."""
    check_is_fitted(model)
    steps = []
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        if isinstance(model, Pipeline):
            steps += [model[:-1]] if len(model) > 1 else []
            model = model[-1]
        else:
            model = model.best_estimator_
    if not isinstance(model, BaseSVM):
        raise TypeError(f"This picture needs an estimator from svmqp, got {type(model).__name__}.")

    def prepare(rows: Any) -> Any:
        if hasattr(columns, "iloc"):  # fitted on a table, it expects the same column names
            rows = type(columns)(rows, columns=columns.columns)
        for step in steps:
            rows = step.transform(rows)
        return rows

    return model, prepare


def training_rows(svm: Any, X: Any, features: int) -> Array:
    """X as an array. `support_` numbers the training rows, so no others will do."""
    if svm.kernel == "precomputed":
        raise ValueError(
            "A precomputed kernel cannot be evaluated between the points of a picture."
        )
    rows = plain_rows(X, features)
    if len(rows) != svm.shape_fit_[0]:
        raise ValueError(
            f"Pass the {svm.shape_fit_[0]} training rows, not these {len(rows)}."
            + " A test set goes beside them, as test=(X_test, y_test)." * (features == 2)
        )
    return rows


def plain_rows(X: Any, features: int, name: str = "X") -> Array:
    rows = dense(check_array(X, accept_sparse=True, dtype=np.float64, input_name=name))
    if rows.shape[1] != features:
        raise ValueError(
            f"This picture needs {features} feature{'s' * (features > 1)}, but {name} has "
            f"{rows.shape[1]}. Fit a model to a projection of X, such as PCA({features})."
        )
    return rows


def dot_size(count: int) -> float:
    return float(np.clip(INK_FOR_DOTS / count, 3, 24))


def mark_rows(ax: Axes, points: Array, tint: str, chosen: Array | slice = slice(None)) -> Any:
    x, y = points[chosen].T
    return ax.scatter(x, y, s=dot_size(len(points)), c=tint, linewidths=0, zorder=3)


def _faded(count: int) -> float:
    """Many marks are drawn faintly, so that the rows beneath them still show."""
    return float(np.clip(SOLID_MARKS / max(count, 1), 0.12, 1))


def mark_support(ax: Axes, points: Array, support: Array, bounded: Array) -> list[tuple[Any, str]]:
    """Ring the free support vectors and box the bounded ones. Returns their legend entries."""
    size = 3.2 * dot_size(len(points)) + 3
    entries = []
    for name, rows, marker, edge, width in (
        ("free", np.setdiff1d(support, bounded), "o", INK, 1.3),
        ("bounded", bounded, "s", GREY, 0.7),
    ):
        x, y = points[rows].T
        marks = ax.scatter(x, y, s=size, c="none", marker=marker, edgecolors=edge, linewidths=width)
        marks.set(zorder=4, gid=name, alpha=_faded(len(rows)))
        entries.append((marks, f"{name} SVs ({len(rows):,})"))
    return entries


def mark_slack(ax: Axes, starts: Array, ends: Array) -> list[tuple[Any, str]]:
    """A thin line from each start to its end. Returns the legend entry, if there is any."""
    gaps = np.full_like(starts, np.nan)
    path = np.stack([starts, ends, gaps], axis=1).reshape(-1, 2)
    (line,) = ax.plot(*path.T, color=RED, linewidth=0.8, alpha=_faded(3 * len(starts)), gid="slack")
    return [(line, "slack")] if len(starts) else []
