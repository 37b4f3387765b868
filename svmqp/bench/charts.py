"""The chart beside each table of the page."""

import io
from typing import Any

from svmqp.bench.layout import rounded
from svmqp.bench.rows import Report
from svmqp.plot.canvas import GREY, INK, PLAIN, colour
from svmqp.runtime.optional import require

SOLVER_MARKS = {
    "textbook": {"color": GREY, "marker": "x"},
    "libsvm": {"color": colour(1), "marker": "s"},
    "qp": {"color": colour(2), "marker": "D"},
    "smo": {"color": colour(0), "marker": "o"},
}


def matplotlib() -> Any:
    return require("matplotlib", package="matplotlib", needed_by="--report")


def chart(report: Report) -> tuple[bytes, str]:
    """An SVG picture, and what it shows in words."""
    with matplotlib().rc_context({"font.size": 9, "text.color": INK}):
        from matplotlib.figure import Figure

        figure = Figure(layout="constrained")
        draw = _errors_and_seconds if report.compares_front_ends else _fit_times
        description = draw(figure, report)
        for ax in figure.axes:
            ax.spines[["top", "right", "left"]].set_visible(False)
            ax.tick_params(axis="y", length=0)
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Type"]))
    return picture.getvalue(), description


def _fit_times(figure: Any, report: Report) -> str:
    problems = list(dict.fromkeys(row.problem for row in report.rows if row.kernel))
    figure.set_size_inches(8.6, 0.9 + 0.32 * len(problems))
    ax = figure.subplots()
    for solver, marks in SOLVER_MARKS.items():
        timed = [row for row in report.rows if row.solver == solver and row.fit_seconds]
        places = [problems.index(row.problem) for row in timed]
        times = [1000 * (row.fit_seconds or 0) for row in timed]
        ax.scatter(times, places, 30, label=solver, zorder=3, alpha=0.9, **marks)
    ax.set_yticks(range(len(problems)), problems, **PLAIN)
    ax.set(xscale="log", xlabel="milliseconds to fit", ylim=(len(problems) - 0.5, -0.5))
    ax.locator_params("x", subs=(1, 3))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter("")
    ax.grid(alpha=0.25)
    figure.legend(loc="outside upper right", ncols=len(SOLVER_MARKS), frameon=False)
    return "The fit time of each solver on each problem"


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
