"""A regression on one feature, with its tube."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import column_or_1d

from svmqp.plot.canvas import INK, PLAIN, Axes, axes, colour, legend
from svmqp.plot.models import mark_rows, mark_slack, mark_support, training_rows, unwrapped
from svmqp.runtime.arrays import dense


def tube(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a regression on one feature, with its tube f(x) ± ε.

    Rows inside the tube cost nothing. Free support vectors lie on its edge, and bounded ones
    outside, with a line for their slack.

    Parameters
    ----------
    model : estimator
        A fitted `SVR` or `NuSVR`, or a pipeline or search that ends in one.
    X : array, data frame or sparse matrix of shape (rows, 1)
        The training rows, in the order of the fit.
    y : array of shape (rows,)
        Their targets.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The one that was drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from svmqp import SVR, plot
    >>> X = np.linspace(0, 6, 40)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> ax = plot.tube(SVR().fit(X, y), X, y)
    """
    svm, prepare = unwrapped(model, X)
    if not is_regressor(svm):
        raise TypeError("Only a regression has a tube: draw this model with plot.boundary.")
    rows, targets = training_rows(svm, X, features=1), column_or_1d(y, dtype=np.float64)
    if len(targets) != len(rows):
        raise ValueError(f"Got {len(rows)} rows but {len(targets)} targets.")
    points, fitted = np.column_stack([rows, targets]), svm.predict(prepare(rows))

    distance = np.abs(targets - fitted)[svm.support_]
    # NuSVR finds its own ε: the tube reaches to the nearest support vector.
    epsilon = svm.epsilon if hasattr(svm, "epsilon") else min(distance, default=0.0)
    # A weighted row has a cap other than C, and is known by lying outside.
    at_cap = (np.abs(dense(svm.dual_coef_)[0]) == svm.C) | (distance > epsilon + 2 * svm.tol)
    bounded = svm.support_[at_cap]
    edge = np.column_stack([rows, fitted + epsilon * np.sign(targets - fitted)])

    ax = axes(ax)
    x = np.linspace(rows.min(), rows.max(), 500)
    f = svm.predict(prepare(x[:, None]))
    dots = mark_rows(ax, points, colour(0))
    band = ax.fill_between(x, f - epsilon, f + epsilon, color=colour(1), alpha=0.25, linewidth=0)
    band.set_gid("tube")
    (curve,) = ax.plot(x, f, color=INK, linewidth=1.6)
    ax.set_xlabel(str(getattr(X, "columns", ["x"])[0]), **PLAIN)
    ax.set_ylabel(str(getattr(y, "name", None) or "y"), **PLAIN)
    entries = [(dots, "training rows"), (curve, "f(x)"), (band, f"tube, ε = {epsilon:.3g}")]
    entries += mark_support(ax, points, svm.support_, bounded)
    legend(ax, [*entries, *mark_slack(ax, points[bounded], edge[bounded])])
    return ax
