"""A classifier of two features: its regions, boundary, margins, support vectors and slacks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import is_regressor
from sklearn.utils import column_or_1d

from svmqp.model.voting import class_pairs, class_scores
from svmqp.plot.canvas import GREY, INK, PLAIN, Axes, axes, colour, legend
from svmqp.plot.models import (
    dot_size,
    mark_rows,
    mark_slack,
    mark_support,
    plain_rows,
    training_rows,
    unwrapped,
)
from svmqp.runtime.arrays import Array, dense

BORDER = 0.1  # around the rows, as a share of their range
MOST_OBLONG = 3  # the ratio of the two ranges up to which both axes have one scale
RESOLUTION = 300
FADED = 0.3  # the opacity of the training rows behind a test set
BOUNDARY: dict[str, Any] = {"color": INK, "linewidth": 1.6, "zorder": 5}
MARGIN: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 5}
Entries = list[tuple[Any, Any]]


class Grid(NamedTuple):
    """The points at which the model is evaluated."""

    x: Array
    y: Array
    rows: Any  # the same points, as the SVM takes them

    def curves(self, values: Array, level: float) -> list[Array]:
        """The lines along which `values` equal `level`, as arrays of points."""
        from contourpy import contour_generator  # comes with matplotlib

        field = values.reshape(self.x.shape)
        return contour_generator(self.x, self.y, field).lines(level)  # type: ignore[return-value]


class HeldOut(NamedTuple):
    """A test set."""

    points: Array
    labels: Array | None
    predicted: Array


def boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    test: tuple[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a classifier of two features: its boundary, margins, support vectors and slacks.

    A free support vector lies on a margin. A bounded one falls short of it, by a slack that is
    drawn as a line. With several classes, a row is bounded if it is so in any pair.

    Parameters
    ----------
    model : estimator
        A fitted `SVM`, `NuSVC` or `OneClassSVM`, or a pipeline or search that ends in one.
    X : array, data frame or sparse matrix of shape (rows, 2)
        The training rows, in the order of the fit.
    y : array of shape (rows,)
        Their classes. A one-class model needs none.
    test : tuple, optional
        `(X_test, y_test)`: other rows, drawn as triangles, with a cross on each that the model
        gets wrong. For a one-class model, y_test is +1 for inside and −1 for outside, or None.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The one that was drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from svmqp import SVM, plot
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> model = SVM(C=10).fit(X[:70], y[:70])
    >>> ax = plot.boundary(model, X[:70], y[:70], test=(X[70:], y[70:]))
    """
    svm, prepare = unwrapped(model, X)
    if is_regressor(svm):
        raise TypeError("A regression has no boundary: draw it with plot.tube.")
    points = training_rows(svm, X, features=2)
    labels = _labels(svm, y, len(points)) if hasattr(svm, "classes_") else None
    held_out = None if test is None else _test_set(svm, prepare, X, test)

    ax = axes(ax)
    shown = points if held_out is None else np.vstack([points, held_out.points])
    low, high = shown.min(axis=0), shown.max(axis=0)
    spare = BORDER * np.where(high > low, high - low, 1)
    low, high = low - spare, high + spare
    xs, ys = np.meshgrid(*np.linspace(low, high, RESOLUTION).T)
    grid = Grid(xs, ys, prepare(np.column_stack([xs.ravel(), ys.ravel()])))

    # Equal scales keep right angles right; they are given up only for very unequal features.
    alike = spare.max() < MOST_OBLONG * spare.min()
    if labels is None:
        entries = _one_class(ax, svm, grid, points)
    else:
        entries = _classes(ax, svm, grid, points, labels, unit=np.ones(2) if alike else spare)
    if held_out is not None:
        for marks, _ in entries:
            if marks.get_gid() not in ("boundary", "margins"):
                marks.set_alpha(FADED * (marks.get_alpha() or 1))
        entries += _mark_test_set(ax, held_out, getattr(svm, "classes_", [1, -1]), len(shown))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal" if alike else "auto")
    if hasattr(X, "columns"):
        ax.set_xlabel(str(X.columns[0]), **PLAIN)
        ax.set_ylabel(str(X.columns[1]), **PLAIN)
    legend(ax, entries)
    return ax


def _labels(svm: Any, y: Any, count: int) -> Array:
    if y is None:
        raise ValueError("A classifier's picture needs the training labels y.")
    labels = column_or_1d(y)
    if len(labels) != count or not np.isin(svm.classes_, labels).all():
        raise ValueError(f"y must be the {count} training labels, of {svm.classes_.tolist()}.")
    return labels


def _test_set(svm: Any, prepare: Callable[[Array], Any], X: Any, test: Any) -> HeldOut:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise ValueError("test must be a pair: (X_test, y_test).")
    rows, labels = test
    if hasattr(X, "columns") and hasattr(rows, "columns") and list(X.columns) != list(rows.columns):
        raise ValueError(f"The test set has the columns {list(rows)}, but X has {list(X)}.")
    points = plain_rows(rows, features=2, name="the test set")
    if labels is not None:
        labels, known = column_or_1d(labels), list(getattr(svm, "classes_", np.array([1, -1])))
        if len(labels) != len(points) or not set(labels) <= set(known):
            raise ValueError(
                f"The test set needs {len(points)} labels, each one of {np.array(known).tolist()}."
            )
    return HeldOut(points, labels, svm.predict(prepare(points)))


def _mark_test_set(ax: Axes, test: HeldOut, classes: Any, crowd: int) -> Entries:
    """Triangles in the colours of their classes; without labels, of the predicted ones."""
    labels, size = test.predicted if test.labels is None else test.labels, 2 * dot_size(crowd)
    tint = {name: colour(k) for k, name in enumerate(classes)}
    style: dict[str, Any] = {"marker": "^", "s": size, "edgecolors": "white", "linewidths": 0.5}
    x, y = test.points.T
    ax.scatter(x, y, c=[tint[name] for name in labels], zorder=6, gid="test", **style)
    entries = [(ax.scatter([], [], c=GREY, **style), f"test rows ({len(labels):,})")]
    if test.labels is not None:
        wrong = test.labels != test.predicted
        crosses = ax.scatter(x[wrong], y[wrong], s=size, c=INK, marker="x", linewidths=1, zorder=7)
        crosses.set_gid("wrong")
        entries.append((crosses, f"wrong ({wrong.sum():,}, {wrong.mean():.1%})"))
    return entries


def _classes(ax: Axes, svm: Any, grid: Grid, points: Array, labels: Array, unit: Array) -> Entries:
    classes = svm.classes_
    first, second = class_pairs(len(classes))
    pairs = [svm.pair(classes[a], classes[b]) for a, b in zip(first, second, strict=True)]
    f = -np.column_stack([pair.decision_function(grid.rows) for pair in pairs])  # + for the first
    winner = class_scores(f, len(classes)).argmax(axis=1)
    has_slack = np.any([pair.slack_ > 0 for pair in pairs], axis=0)

    entries: Entries = []
    edges, margins, starts, ends = [], [], [np.empty((0, 2))], [np.empty((0, 2))]
    for k, name in enumerate(classes):
        _shade(ax, grid, winner == k, colour(k))
        entries.append((mark_rows(ax, points, colour(k), labels == name), name))
        # How far the class is ahead of its closest rival: 0 on the boundary, 1 on its margin.
        lead = np.hstack([f[:, first == k], -f[:, second == k]]).min(axis=1)
        edges += grid.curves(lead, 0)
        if curves := grid.curves(lead, 1):
            margins += curves
            margin, short = np.concatenate(curves), points[has_slack & (labels == name)]
            starts.append(short)
            ends.append(margin[KDTree(margin / unit).query(short / unit)[1]])
    return [
        *entries,
        (_line(ax, edges, gid="boundary", **BOUNDARY), "boundary"),
        (_line(ax, margins, gid="margins", **MARGIN), "margins"),
        *mark_support(ax, points, svm.support_, np.flatnonzero(has_slack)),
        *mark_slack(ax, np.concatenate(starts), np.concatenate(ends)),
    ]


def _one_class(ax: Axes, svm: Any, grid: Grid, points: Array) -> Entries:
    f = svm.decision_function(grid.rows)
    _shade(ax, grid, f > 0, colour(0))
    at_cap = dense(svm.dual_coef_)[0] == 1
    return [
        (mark_rows(ax, points, colour(0)), "training rows"),
        (_line(ax, grid.curves(f, 0), gid="boundary", **BOUNDARY), "boundary"),
        *mark_support(ax, points, svm.support_, svm.support_[at_cap]),
    ]


def _shade(ax: Axes, grid: Grid, inside: Array, tint: str) -> None:
    region = inside.reshape(grid.x.shape).astype(float)
    ax.contourf(grid.x, grid.y, region, levels=[0.5, 1.5], colors=[tint], alpha=0.13)


def _line(ax: Axes, curves: list[Array], **style: Any) -> Any:
    """Many curves as one artist: matplotlib lifts the pen at a NaN."""
    lifted = [np.vstack([curve, [np.nan, np.nan]]) for curve in curves]
    return ax.plot(*np.vstack([np.empty((0, 2)), *lifted]).T, **style)[0]
