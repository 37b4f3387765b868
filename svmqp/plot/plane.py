"""A classifier of two features: its regions, boundary, margins, support vectors and slacks."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import is_regressor
from sklearn.utils import column_or_1d

from svmqp.model.voting import class_pairs, class_scores
from svmqp.plot.canvas import INK, PLAIN, Axes, axes, colour, legend
from svmqp.plot.models import mark_rows, mark_slack, mark_support, training_rows, unwrapped
from svmqp.runtime.arrays import Array, dense

BORDER = 0.1  # around the rows, as a share of their range
MOST_OBLONG = 3  # the ratio of the two ranges up to which both axes have one scale
RESOLUTION = 300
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


def boundary(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a classifier or a one-class model over its training rows X, (n, 2), and labels y.

    Free support vectors lie on a margin. Bounded ones have slack, drawn as a line to their class's
    margin. With several classes, a row is bounded if it is so in any pair.
    `model` may be a pipeline or a search that ends in the SVM.
    """
    svm, prepare = unwrapped(model, X)
    if is_regressor(svm):
        raise TypeError("A regression has no boundary: draw it with plot.tube.")
    points = training_rows(svm, X, features=2)
    labels = _labels(svm, y, len(points)) if hasattr(svm, "classes_") else None

    ax = axes(ax)
    low, high = points.min(axis=0), points.max(axis=0)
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
