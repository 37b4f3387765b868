"""How the solver closed in on the optimum."""

from itertools import combinations
from typing import Any

import numpy as np

from svmqp.estimators.replay import Replay
from svmqp.plot.canvas import GREY, INK, Axes, axes, colour, legend
from svmqp.plot.models import unwrapped
from svmqp.runtime.arrays import EPS, Array

NAMED_AT_MOST = 10
EXACT = 1e-10  # a violation below this is rounding
FEW_ROUNDS = 5  # a history with no more rows says nothing of the way between them


def convergence(
    model: Any, X: Any = None, y: Any = None, sample_weight: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw how far the solver was from the optimum after each of its iterations.

    The measure is the KKT violation: by how much the worst pair of rows breaks the optimality
    conditions. Each pair of classes has a line. To find the steps, the fit is run again and stopped
    at up to 40 places. A large or a loaded model needs its training data for that. Without them,
    the picture shows the rounds that `history_` has.

    Parameters
    ----------
    model : estimator
        A fitted estimator with a kernel, or a pipeline or search that ends in one.
    X : array, data frame or sparse matrix of shape (rows, features), optional
        The training rows. A small model that was fitted in this process needs none.
    y : array of shape (rows,), optional
        Their classes or targets.
    sample_weight : array of shape (rows,), optional
        Their weights, if the fit had any.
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
    >>> ax = plot.convergence(SVM(C=10, solver="qp").fit(X, y))
    >>> len(ax.lines[0].get_xdata()) > 5
    True
    """
    svm, prepare = unwrapped(model)
    histories = svm.history_
    if not sum(map(len, histories)):
        raise ValueError("This model has no history of its fit: fit it again to draw one.")
    if X is not None:
        steps = Replay.of(svm, prepare(X), y, sample_weight).histories(svm)
        if steps is None:
            raise ValueError(
                "These data do not lead to this model. Pass the X, y and sample_weight of its fit."
            )
    else:
        kept = getattr(svm, "_replay", None)
        steps = None if kept is None else kept.histories(svm)
    is_bare = steps is None and max(map(len, histories)) <= FEW_ROUNDS

    ax = axes(ax, size=(6.8, 4))
    lines = _draw(ax, steps or histories, svm.tol, "o" if is_bare else ".-")
    if is_bare:
        advice = "For the steps between these points, pass the training data too."
        ax.set_title(advice, size="small", color=GREY)
    limit = ax.axhline(svm.tol, color=INK, linewidth=0.8, linestyle=(0, (4, 3)))
    ax.set(xlabel="solver iterations", ylabel="largest KKT violation")
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.25)
    pairs = combinations(getattr(svm, "classes_", ()), 2)
    names = [f"{a} against {b}" for a, b in pairs] or ["this fit"]
    names = names if len(lines) <= NAMED_AT_MOST else [f"{len(lines)} pairs"]
    legend(ax, [*zip(lines, names, strict=False), (limit, f"tol = {svm.tol:g}")])
    return ax


def _draw(ax: Axes, histories: list[Array], tol: float, marks: str) -> list[Any]:
    violations = np.concatenate([history[:, 1] for history in histories])
    # A logarithmic axis has no zero, and the last digits would take up most of it. So an answer
    # that is exact to rounding is drawn at the bottom.
    real = violations[violations > min(EXACT, tol)]
    floor = max(real.min(initial=tol) / 100, min(EPS, tol))
    few, lines = len(histories) <= NAMED_AT_MOST, []
    for k, (iterations, violation) in enumerate(history.T for history in histories):
        style: dict[str, Any] = {"color": colour(k)} if few else {"color": colour(0), "alpha": 0.3}
        lines += ax.semilogy(iterations, np.maximum(violation, floor), marks, lw=1.2, **style)
    if violations.min() < floor:
        ax.annotate(
            "exact",
            (0.01, floor),
            xycoords=("axes fraction", "data"),
            color=GREY,
            va="center",
            size="small",
        )
    return lines
