"""The suite's results as tables, headline figures and a chart."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from benchmarks.workloads import (
    BASELINE,
    DEFAULTS,
    EQUAL,
    GROUPS,
    LIBSVM,
    LINEAR_PEERS,
    OURS,
    PEERS,
    WORKLOADS,
    Workload,
)

DOCS = Path(__file__).parent.parent / "docs"
FITS = ("small", "classes", "dense", "large", "degenerate", "probability")
RIVALS = PEERS + LINEAR_PEERS  # a workload has peers of one kind only
FIGURES = {"fit": "fit", "predict": "predict", "predict_one": "one row"}


class Ratio(NamedTuple):
    value: float
    bound: str  # ">" if they were stopped, "<" if we were

    def __str__(self) -> str:
        return f"{self.bound}{number(self.value)}x"


class Entry(NamedTuple):
    """A workload and what was measured on it."""

    workload: Workload
    solvers: dict[str, dict[str, Any]]
    floor: dict[str, float]

    @property
    def name(self) -> str:
        return self.workload.name + " ‡" * self.workload.held_out

    def ratio(self, figure: str, among: Iterable[str] = RIVALS) -> Ratio | None:
        """To the fastest of `among`, counting only those that did not miss the optimum, if any."""
        ours = self.solvers[OURS]
        ran = [self.solvers[name] for name in among if figure in self.solvers.get(name, {})]
        if not ran or figure not in ours:
            return None
        rival = min(ran, key=lambda each: (bool(each.get("missed")), each[figure]))
        stopped = [each.get("stopped") == figure for each in (ours, rival)]
        return Ratio(rival[figure] / ours[figure], "<" if stopped[0] else ">" * stopped[1])

    def time(self, figure: str, solver: str, unit: float = 1e3) -> str:
        found = self.solvers.get(solver, {})
        if figure not in found:
            return "failed" * ("failed" in found)
        if found.get("stopped") == figure:
            return f"over {found[figure]:g} s"
        return number(found[figure] * unit) + "†" * bool(figure == "fit" and found.get("missed"))

    def value(self, key: str, solver: str, form: str = "") -> str:
        found = self.solvers.get(solver, {})
        return format(found[key], form) if key in found else ""

    def over(self, figure: str, base: float | None) -> str:
        """Our time as a multiple of `base`."""
        ours = self.solvers[OURS].get(figure)
        return f"{number(ours / base)}x" if ours and base else ""

    def beyond(self, figure: str, base: float | None) -> str:
        """Our time less `base`, in seconds."""
        ours = self.solvers[OURS].get(figure)
        return f"{ours - base:+.2f}" if ours and base else ""

    @property
    def fault(self) -> str | None:
        ours = self.solvers[OURS]
        if "stopped" in ours:
            return f"was stopped in {ours['stopped']}"
        return "missed the optimum" if ours.get("missed") else ours.get("failed")


def entries(results: dict[str, Any]) -> list[Entry]:
    found = [(each, results[each.title]) for each in WORKLOADS if each.title in results]
    return [Entry(each, result["solvers"], result.get("floor", {})) for each, result in found]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{float(f'{value:.2g}'):g}"


def line(entry: Entry) -> str:
    """For watching a run."""
    figure = "later_process" if entry.workload.group == "first" else "fit"
    times = ", ".join(f"{solver} {entry.time(figure, solver)}" for solver in entry.solvers)
    return f"{entry.workload.title}: ms for {times}; {entry.ratio('fit') or ''}".rstrip("; ")


Columns = dict[str, Callable[[Entry], Any]]


def _times(figure: str, solvers: Iterable[str], unit: float = 1e3, label: str = "") -> Columns:
    return {label + s: partial(Entry.time, figure=figure, solver=s, unit=unit) for s in solvers}


def _values(key: str, solvers: Iterable[str], form: str, label: str) -> Columns:
    return {label + s: partial(Entry.value, key=key, solver=s, form=form) for s in solvers}


def _speed(figure: str) -> Columns:
    return _times(figure, (OURS, *PEERS, "LIBLINEAR", "textbook")) | {
        "ratio": lambda entry: entry.ratio(figure, (*PEERS, "textbook")),
        "to libsvm": lambda entry: entry.ratio(figure, LIBSVM),
        "over floor": lambda entry: entry.over(figure, entry.floor.get(figure)),
    }


def _memory(solvers: Iterable[str]) -> Columns:
    peak = _values("peak_mb", solvers, ",.0f", "peak: ")
    return peak | _values("added_mb", solvers, ",.0f", "added by the fit: ")


def _linear_tables(found: list[Entry]) -> dict[str, Columns]:
    def growth(entry: Entry) -> str:
        tenth = entry.workload.title.replace("1,000,000", "100,000")
        smaller = [e for e in found if e.workload.title == tenth and e is not entry]
        return entry.over("fit", smaller[0].solvers[OURS].get("fit")) if smaller else ""

    everyone, both = (OURS, *LINEAR_PEERS), (OURS, *DEFAULTS)
    fit = _times("fit", (*everyone, "LIBLINEAR"))
    fit["ratio"] = partial(Entry.ratio, figure="fit", among=(*LINEAR_PEERS, "LIBLINEAR"))
    fit["to the defaults"] = partial(Entry.ratio, figure="fit", among=DEFAULTS)
    equal = _times("fit", (OURS, EQUAL))
    equal["which is"] = partial(Entry.value, key="peer", solver=EQUAL)
    equal["ratio"] = partial(Entry.ratio, figure="fit", among=[EQUAL])
    predict = _times("predict", (*both, "LIBLINEAR"))
    predict["ratio"] = partial(Entry.ratio, figure="predict", among=(*DEFAULTS, "LIBLINEAR"))
    scale = {"time over that of a tenth of the rows": growth} | _memory(everyone)
    return {
        "Fit, with each peer at its own tolerance, in milliseconds": fit,
        "Fit, against the fastest peer that reaches our objective, in milliseconds": equal,
        "Predict, in milliseconds": predict,
        "Growth, and memory in MB": scale,
        "The objective, relatively above the best": _values("excess", everyone, ".0e", ""),
    }


def _tables(found: list[Entry], group: str) -> dict[str, Columns]:
    """The captions and columns of a group's tables."""
    if group == "linear":
        return _linear_tables(found)
    both, ending = (OURS, *LIBSVM), {"ends as": partial(Entry.value, key="status", solver=OURS)}
    if group == "first":
        columns = _times("first_process", [OURS], 1, "first time: ")
        columns |= _times("later_process", both, 1, "later: ")
        columns["extra"] = lambda e: e.beyond("first_process", e.solvers[OURS]["later_process"])
        return {"Seconds for a new process to import and fit": columns}
    violations = _values("violation", (OURS, *PEERS), ".0e", "violation: ")
    if group == "limit":
        overrun = {"overrun": lambda e: e.beyond("fit", e.workload.parameters["time_limit"])}
        return {"Seconds": _times("fit", [OURS], 1) | overrun | ending | violations}
    fit = _speed("fit") | (ending if group == "degenerate" else {})
    fit["over a plain fit"] = lambda entry: entry.over("fit", entry.solvers[OURS].get("plain_fit"))
    predict = _speed("predict") | _times("predict_one", both, 1e6, "one row: ")
    predict["one row: ratio"] = lambda entry: entry.ratio("predict_one")
    quality = violations | _values("score", (OURS, *PEERS), ".4f", "score: ")
    return {
        "Fit, in milliseconds": fit,
        "Predict, in milliseconds; one row, in microseconds": predict,
        "Memory, in MB": _memory(both),
        "Quality": quality | _values("log_loss", both, ".4f", "log loss: "),
    }


def table(header: list[str], rows: list[list[str]]) -> str:
    """Markdown, without the rows and columns that have no figure."""
    rows = [row for row in rows if any(row[1:])]
    used = [i for i in range(len(header)) if any(row[i] for row in rows)]
    lines = (header, ["---", *["--:"] * len(header)], *rows) if rows else ()
    return "".join("| " + " | ".join(cells[i] for i in used) + " |\n" for cells in lines)


def _entry_table(found: list[Entry], columns: Columns) -> str:
    rows = [[entry.name, *(str(cell(entry) or "") for cell in columns.values())] for entry in found]
    return table(["", *columns], rows)


def _in(found: list[Entry], *groups: str, dtype: str = "") -> list[Entry]:
    return [e for e in found if e.workload.group in groups and dtype in e.workload.dtype]


def group_tables(found: list[Entry], group: str) -> str:
    members = _in(found, group)
    made = {text: _entry_table(members, each) for text, each in _tables(members, group).items()}
    return "\n".join(f"{caption}:\n\n{text}" for caption, text in made.items() if text)


def _means(found: list[Entry], figure: str, among: Iterable[str]) -> list[str]:
    """How many ratios there are, their geometric mean, that of the held out, and the worst."""
    ratios = [(ratio, entry) for entry in found if (ratio := entry.ratio(figure, among))]
    if not ratios:
        return [""] * 5
    held_out = [pair for pair in ratios if pair[1].workload.held_out]
    means = [
        f"{number(geometric_mean(ratio.value for ratio, _ in part))}x" if part else ""
        for part in (ratios, held_out)
    ]
    worst, where = min(ratios, key=lambda pair: pair[0].value)
    return [str(len(ratios)), *means, str(worst), where.workload.title]


_MEANS = ["workloads", "mean", "held out", "worst", "which is"]


def headlines(found: list[Entry]) -> str:
    """The means, and every workload on which svmqp did not deliver."""
    parts = {"all": _in(found, *FITS)}
    parts |= {f"all {dtype}": _in(found, *FITS, dtype=dtype) for dtype in ("float64", "float32")}
    parts |= {group: _in(found, group) for group in FITS}
    parts |= {f"dense {d}": _in(found, "dense", dtype=d) for d in ("float64", "float32")}
    rows = [
        [f"{FIGURES[figure]}, {name}", *_means(part, figure, PEERS)]
        for figure in FIGURES
        for name, part in parts.items()
        if figure != "predict_one" or name in ("all", "small", "dense")
    ]
    for group in "small", "classes", "degenerate", "search":
        rows.append([f"fit, {group}, to libsvm", *_means(_in(found, group), "fit", LIBSVM)])
    for name, among in ("linear", LINEAR_PEERS), ("linear, to scikit-learn's defaults", DEFAULTS):
        rows.append([f"fit, {name}", *_means(found, "fit", among)])
    rows.append(["fit, linear, at an equal objective", *_means(found, "fit", [EQUAL])])
    rows.append(["fit, to LIBLINEAR", *_means(found, "fit", ["LIBLINEAR"])])
    faults = [f"- **svmqp on {e.workload.title}: {e.fault}**\n" for e in found if e.fault]
    count = f"Measured: {len(found)} of the {len(WORKLOADS)} workloads.\n"
    return "\n".join(filter(None, [table(["", *_MEANS], rows), count, "".join(faults)]))


def against_baseline(found: list[Entry]) -> str:
    """The other checkout's time over ours: above 1x, this one is faster."""
    figures = FIGURES | {"first_process": "first process", "later_process": "later process"}
    columns: Columns = {
        label: partial(Entry.ratio, figure=figure, among=[BASELINE])
        for figure, label in figures.items()
    }
    means = [[label, *_means(found, figure, [BASELINE])] for figure, label in figures.items()]
    return _entry_table(found, columns) + "\n" + table(["", *_MEANS], means)


def publish(found: list[Entry]) -> None:
    """Put each table between the page's two comments of its name, and draw the chart."""
    page = DOCS / "benchmarks.md"
    text = page.read_text("utf-8")
    sections = {"means": headlines(found)} | {name: group_tables(found, name) for name in GROUPS}
    for name, section in sections.items():
        before, _, after = re.split(f"<!-- (?:end of )?{name} -->", text)
        text = f"{before}<!-- {name} -->\n{section}<!-- end of {name} -->{after}"
    page.write_text(text, "utf-8")
    _chart(found, DOCS / "images" / "speed.png")


def _chart(found: list[Entry], path: Path) -> None:
    """A dot for each workload, in a row for its group."""
    from matplotlib.figure import Figure

    groups = (*FITS, "linear", "search")
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, what in zip(panels, ("fit", "predict"), strict=True):
        for held_out, colour, offset in (False, "#2a7ab0", -0.12), (True, "#d98324", 0.12):
            dots = [
                (ratio.value, groups.index(entry.workload.group) + offset)
                for entry in _in(found, *groups)
                if entry.workload.held_out == held_out and (ratio := entry.ratio(what))
            ]
            label = ("held out" if held_out else "profiled") if what == "fit" else None
            axes.plot([x for x, _ in dots], [y for _, y in dots], "o", c=colour, ms=4, label=label)
        for level, style in (1, "-"), (2, ":"):
            axes.axvline(level, color="0.3", linestyle=style, linewidth=1)
        axes.set(xscale="log", xlabel=f"{what}: the fastest peer's time ÷ ours (dotted: 2x)")
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.xaxis.set_minor_formatter("")
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
    panels[0].set(yticks=range(len(groups)), yticklabels=groups, ylim=(len(groups) - 0.5, -0.5))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
