"""The suite's tables and chart."""

import re
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.workloads import ALL_PEERS, WORKLOADS

DOCS = Path(__file__).parent.parent / "docs"
Result = dict[str, Any]


def rival(result: Result, what: str = "fit") -> Result | None:
    """The fastest kernel-SVM peer, among those that reached the optimum if any did."""
    ran = [r for name, r in result["solvers"].items() if name in ALL_PEERS and what in r]
    return min(ran, key=lambda r: (bool(r.get("missed")), r[what]), default=None)


def ratio(result: Result, what: str = "fit") -> float | None:
    other, ours = rival(result, what), result["solvers"]["svmqp"]
    return other[what] / ours[what] if other and what in ours else None


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{float(f'{value:.2g}'):g}"


def _time(solver: Result | None, what: str, unit: float = 1e3) -> str:
    if not solver or what not in solver:
        return "failed" if solver and solver.get("failed") else ""
    bound = ">" if solver.get("bound") and (what != "fit" or "precision" not in solver) else ""
    return bound + number(solver[what] * unit) + "†" * bool(what == "fit" and solver.get("missed"))


def _ratio(result: Result, what: str) -> str:
    value, other = ratio(result, what), rival(result, what) or {}
    bound = ">" if _time(other, what).startswith(">") else ""
    return "" if value is None else f"**{bound}{number(value)}x**"


def line(title: str, result: Result) -> str:
    parts = [
        f"{name} {_time(r, 'fit')}/{_time(r, 'predict')} ms"
        for name, r in result["solvers"].items()
    ]
    return f"{title}: {', '.join(parts)}; {_ratio(result, 'fit').strip('*')}"


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (header, rule, *rows)) + "\n"


def tables(results: dict[str, Result]) -> str:
    names = ("svmqp", *ALL_PEERS)
    fits, predictions, quality, group = [], [], [], None
    for title, result in results.items():
        section, name = title.split(": ")
        if section != group:
            group = section
            for rows, width in ((fits, 7), (predictions, 7), (quality, 5)):
                rows.append([f"*{section}*", *[""] * width])
        solvers, floor = result["solvers"], result["floor"]
        ours = solvers["svmqp"]
        fits.append(
            [
                name,
                *(_time(solvers.get(solver), "fit") for solver in (*names, "LIBLINEAR")),
                _ratio(result, "fit"),
                f"{number(ours['fit'] / floor)}x" if floor else "",
            ]
        )
        predictions.append(
            [
                name,
                *(_time(solvers.get(solver), "predict") for solver in names),
                _ratio(result, "predict"),
                *(_time(solvers.get(solver), "predict_one", 1e6) for solver in names[:2]),
            ]
        )
        cells = [_quality(solvers.get(solver, {})) for solver in names]
        quality.append([name, number(result["input_megabytes"]), *cells])
    return "\n".join(
        [
            "### Fit, in milliseconds\n",
            table(["", *names, "LIBLINEAR", "ratio", "over floor"], fits),
            "### Predict, in milliseconds; one row, in microseconds\n",
            table(["", *names, "ratio", "one row: svmqp", "libsvm"], predictions),
            "### Working precision, audited violation, and peak memory in MB\n",
            table(["", "input MB", *names], quality),
            "### Geometric means of the ratio\n",
            _means(results),
        ]
    )


def _quality(solver: Result) -> str:
    if "violation" not in solver:
        return ""
    precision = solver["precision"].replace("float", "f")
    return f"{precision}, {solver['violation']:.0e}, {number(solver['megabytes'])}"


def _means(results: dict[str, Result]) -> str:
    rows = []
    for label, what, float32 in (
        ("fit, float64 input", "fit", False),
        ("fit, float32 input", "fit", True),
        ("predict, float64 input", "predict", False),
        ("predict, float32 input", "predict", True),
    ):
        ratios = [
            value
            for title, result in results.items()
            if ("float32" in title) == float32
            and not title.startswith("Linear")
            and (rival(result) or {}).get("fit", 0) > 0.01
            and (value := ratio(result, what))
        ]
        if ratios:
            figures = (geometric_mean(ratios), min(ratios))
            rows.append([label, str(len(ratios)), *(f"{number(value)}x" for value in figures)])
    return table(["", "workloads", "mean", "worst"], rows)


def replace_section(page: Path, name: str, text: str) -> None:
    """Put `text` between the page's two comments of that name."""
    marks = f"<!-- {name} -->\n", f"<!-- end of {name} -->"
    pattern = re.compile(".*".join(marks), re.DOTALL)
    page.write_text(pattern.sub(lambda _: text.join(marks), page.read_text("utf-8")), "utf-8")


def publish(stored: dict[str, Result]) -> None:
    titles = [f"{workload.group}: {workload.name}" for workload in WORKLOADS]
    results = {title: stored[title] for title in titles if title in stored}
    replace_section(DOCS / "benchmarks.md", "suite", tables(results))
    _chart(results, DOCS / "images" / "speed.png")


def _chart(results: dict[str, Result], path: Path) -> None:
    from matplotlib.figure import Figure

    ratios = {title: value for title, result in results.items() if (value := ratio(result))}
    figure = Figure(figsize=(9, 1 + 0.2 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7ab0" if value >= 2 else "#d98324" for value in ratios.values()]
    bars = axes.barh(list(ratios), [value - 1 for value in ratios.values()], left=1, color=colours)
    labels = [_ratio(results[title], "fit").strip("*") for title in ratios]
    axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.axvline(2, color="0.3", linestyle=":", linewidth=1)
    axes.set(xscale="log", xlabel="fit time of the fastest peer ÷ that of svmqp (dotted: 2x)")
    axes.set(
        xlim=(min(1, *ratios.values()) / 2, 2 * max(ratios.values())),
        ylim=(len(ratios) - 0.3, -0.7),
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, dpi=100)
