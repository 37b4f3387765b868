"""The chart beside each table of the page."""

import io
from collections.abc import Callable
from typing import Any

from svmqp.bench.findings import OURS, Report, Row
from svmqp.bench.layout import rounded
from svmqp.plot.canvas import GREY, INK, PLAIN, colour
from svmqp.runtime.optional import require

SOLVER_MARKS = {
    "textbook": {"color": GREY, "marker": "x"},
    "libsvm": {"color": colour(1), "marker": "s"},
    "qp": {"color": colour(2), "marker": "D"},
    "smo": {"color": colour(0), "marker": "o"},
}
ROUNDING = 1e-16  # float64 resolves no smaller violation, and a log scale has no zero
PANELS: dict[str, Callable[[Row], float]] = {
    "milliseconds to fit": lambda row: 1000 * (row.fit_seconds or 0),
    "milliseconds to predict": lambda row: 1000 * (row.predict_seconds or 0),
    "exactness: the KKT violation": lambda row: max(row.kkt_violation or 0, ROUNDING),
}


def matplotlib() -> Any:
    return require("matplotlib", package="matplotlib", needed_by="--report")


def chart(report: Report) -> tuple[bytes, str]:
    """An SVG picture, and what it shows in words."""
    with matplotlib().rc_context({"font.size": 9, "text.color": INK}):
        from matplotlib.figure import Figure

        figure = Figure(layout="constrained")
        draw = _errors_and_seconds if report.compares_front_ends else _solvers
        description = draw(figure, report)
        for ax in figure.axes:
            ax.spines[["top", "right", "left"]].set_visible(False)
            ax.tick_params(axis="y", length=0)
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Type"]))
    return picture.getvalue(), description


def _solvers(figure: Any, report: Report) -> str:
    problems = {name: rows for name, rows in report.problems.items() if rows[0].kernel}
    figure.set_size_inches(8.6, 1.1 + 0.45 * len(problems))
    axes = figure.subplots(1, len(PANELS), sharey=True)
    for ax, (label, figure_of) in zip(axes, PANELS.items(), strict=True):
        for slot, (solver, marks) in enumerate(SOLVER_MARKS.items()):
            # Each solver has its own height in the row, so that equal figures hide none.
            dots = [
                (figure_of(row), place + 0.16 * (slot - 1.5))
                for place, rows in enumerate(problems.values())
                for row in rows
                if row.solver == solver and row.fit_seconds
            ]
            name = solver + " (ours)" * (solver in OURS) if ax is axes[0] else None
            ax.scatter([x for x, _ in dots], [y for _, y in dots], 20, label=name, **marks)
        for place in range(0, len(problems), 2):
            ax.axhspan(place - 0.5, place + 0.5, color=GREY, alpha=0.1, linewidth=0, zorder=0)
        ax.set(xscale="log", xlabel=label, xmargin=0.08)
        ax.xaxis.set_minor_formatter("")
        ax.grid(axis="x", alpha=0.25)
    for ax in axes[:2]:
        low, high = ax.get_xlim()
        ax.locator_params("x", subs=(1, 3) if high < 300 * low else (1,))
        ax.xaxis.set_major_formatter("{x:,g}")
    axes[2].locator_params("x", numticks=5)
    names = [name.replace(", ", "\n", 1) for name in problems]
    axes[0].set_yticks(range(len(problems)), names, **PLAIN)
    axes[0].set_ylim(len(problems) - 0.5, -0.5)
    figure.legend(loc="outside upper right", ncols=len(SOLVER_MARKS), frameon=False)
    figure.supxlabel("In every panel, further left is better.", fontsize="medium")
    return "The fit time, prediction time and exactness of each solver on each problem"


def _errors_and_seconds(figure: Any, report: Report) -> str:
    figure.set_size_inches(8.6, 0.7 + 0.3 * len(report.rows))
    left, right = figure.subplots(1, 2, sharey=True)
    places = range(len(report.rows))
    errors = [100 * row.error for row in report.rows]
    seconds = [row.total_seconds for row in report.rows]
    left.bar_label(left.barh(places, errors, 0.65, color=colour(0)), fmt="%.2f", padding=3)
    bars = right.barh(places, seconds, 0.65, color=colour(1))
    right.bar_label(bars, [rounded(value) for value in seconds], padding=3)
    left.set_yticks(places, [row.features for row in report.rows], **PLAIN)
    left.set(xlabel="test error, %", xmargin=0.15, ylim=(len(places) - 0.5, -0.5))
    right.set(xlabel="seconds from pixels to predictions", xmargin=0.15)
    return "The test error and the time of each front-end"
