"""The scores of a search over C and gamma."""

from numbers import Real
from typing import Any

import numpy as np

from svmqp.plot.canvas import INK, PLAIN, RED, Axes, axes

NUMBERED_AT_MOST = 12  # cells along a side; beyond that the figures would overlap
LIGHT_FROM = 0.6  # of the colour scale: from there on it needs dark figures


def search_map(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated score at each C and gamma, and frame the best.

    Parameters
    ----------
    search : estimator
        A fitted `SVMCV`, `SVRCV` or `GridSearchCV`, of an SVM or a pipeline. If it varied other
        parameters too, a cell shows the best score over them.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The one that was drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from svmqp import SVMCV, plot
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> ax = plot.search_map(SVMCV(Cs=[10], gammas=[0.001, 1, 1000]).fit(X, y))
    >>> ax.get_title().endswith("at C = 10, gamma = 1")
    True
    """
    results = getattr(search, "cv_results_", {})
    if "mean_test_score" not in results:
        raise ValueError("search_map needs a fitted search with one score, such as SVMCV.")
    settings = [
        {name.split("__")[-1]: value for name, value in candidate.items()}
        for candidate in results["params"]
    ]
    if not any("C" in setting or "gamma" in setting for setting in settings):
        raise ValueError("This search varied neither C nor gamma.")
    Cs, columns = _places([setting.get("C", "–") for setting in settings])
    gammas, rows = _places([setting.get("gamma", "–") for setting in settings])
    scores = np.full((len(gammas), len(Cs)), np.nan)
    np.fmax.at(scores, (rows, columns), results["mean_test_score"])
    best = np.nanargmax(results["mean_test_score"])

    ax = axes(ax, size=(6.8, min(4.8, 1.4 + 0.5 * len(gammas))))
    # Hopeless settings would use up all the colours, so the scale starts at the median.
    low, high = float(np.nanmedian(scores)), float(np.nanmax(scores))
    low = low if low < high else float(np.nanmin(scores))
    image = ax.imshow(scores, "viridis", vmin=low, vmax=high, origin="lower", aspect="auto")
    clipped = "min" if np.nanmin(scores) < low else "neither"
    ax.figure.colorbar(image, ax=ax, label="cross-validated score", extend=clipped)
    if max(scores.shape) <= NUMBERED_AT_MOST:
        for row, column in np.argwhere(np.isfinite(scores)):
            score = scores[row, column]
            tint = INK if score - low > LIGHT_FROM * (high - low) else "white"
            ax.text(column, row, f"{score:#.3g}", color=tint, size=8, ha="center", va="center")

    x, y = columns[best] + np.array([-1, 1, 1, -1]) / 2, rows[best] + np.array([-1, -1, 1, 1]) / 2
    ax.fill(x, y, fill=False, edgecolor=RED, linewidth=2.2, clip_on=False, zorder=3)
    for axis, names in (ax.xaxis, Cs), (ax.yaxis, gammas):
        step = -(-len(names) // NUMBERED_AT_MOST)
        axis.set_ticks(range(len(names))[::step], names[::step], size="small", **PLAIN)
    ax.set(xlabel="C", ylabel="gamma")
    title = f"best: {high:#.4g} at C = {Cs[columns[best]]}, gamma = {gammas[rows[best]]}"
    title = title.removesuffix(", gamma = –").replace("C = –, ", "")
    if "epsilon" in settings[best]:
        title += f", epsilon = {settings[best]['epsilon']:.3g}"
    ax.set_title(title, size="medium", **PLAIN)
    return ax


def _places(values: list[Any]) -> tuple[list[str], list[int]]:
    """The names of the distinct values, numbers first, and the place of each value among them."""
    numbers = sorted({value for value in values if isinstance(value, Real)})
    others = [value for value in dict.fromkeys(values) if not isinstance(value, Real)]
    names = [f"{float(f'{number:.3g}'):g}" for number in numbers] + [str(other) for other in others]
    return names, [(numbers + others).index(value) for value in values]
