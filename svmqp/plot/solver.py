"""How the solver closed in on the optimum."""

from itertools import combinations
from typing import Any

import numpy as np

from svmqp.plot.canvas import INK, Axes, axes, colour, legend
from svmqp.plot.models import unwrapped
from svmqp.runtime.arrays import EPS

NAMED_AT_MOST = 10


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the KKT violation after each round of the solver, with a line for each class pair."""
    svm, _ = unwrapped(model)
    histories = svm.history_
    violations = np.concatenate([history[:, 1] for history in histories])
    if not len(violations):
        raise ValueError("This model has no history of its fit: fit it again to draw one.")
    pairs = combinations(getattr(svm, "classes_", ()), 2)
    names = [f"{a} against {b}" for a, b in pairs] or ["this fit"]
    # A logarithmic axis has no zero, so an answer exact to rounding is drawn at the bottom.
    floor = max(violations[violations > 0].min(initial=svm.tol) / 10, min(EPS, svm.tol))

    ax = axes(ax, size=(6.8, 4))
    few = len(histories) <= NAMED_AT_MOST
    lines = []
    for k, (iterations, violation) in enumerate(history.T for history in histories):
        style: dict[str, Any] = {"color": colour(k)} if few else {"color": colour(0), "alpha": 0.3}
        lines += ax.semilogy(iterations, np.maximum(violation, floor), ".-", linewidth=1.2, **style)
    limit = ax.axhline(svm.tol, color=INK, linewidth=0.8, linestyle=(0, (4, 3)))
    ax.set(xlabel="solver iterations", ylabel="largest KKT violation")
    ax.set_xlim(left=0)
    ax.grid(alpha=0.25)
    entries = list(zip(lines, names, strict=True)) if few else [(lines[0], f"{len(lines)} pairs")]
    legend(ax, [*entries, (limit, f"tol = {svm.tol:g}")])
    return ax
