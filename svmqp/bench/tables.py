"""A report as a table that fits 80 columns. Every cell is plain text, never markup."""

import math
from itertools import groupby

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from svmqp.bench.rows import Report, Row

LEGEND = (
    "x libsvm: libsvm's fit time over this one; above 1 is faster. KKT: the largest violation "
    "of the optimality conditions, in float64. agree: share of test predictions equal to "
    "libsvm's. The textbook call runs on the slow, single-threaded BLAS in cvxopt's wheel, "
    "which flatters any ratio against it."
)


def print_report(report: Report) -> None:
    console = Console()
    console.print(Text(report.title, style="bold"))
    if report.rows:
        _print_rows(console, report)
        console.print(Text(LEGEND, style="dim"))
    for note in report.notes:
        # Left for the terminal to wrap, so that an install command can be copied whole.
        console.print(Text(note), soft_wrap=True)
    console.print()


def _print_rows(console: Console, report: Report) -> None:
    headings = ["solver", "fit\nms", "x\nlibsvm", "pred\nms", "SVs", "dual\nobjective", "KKT"]
    headings += ["agree", *report.scores]
    cells = {row: _cells(row, report) for row in report.rows}
    widths = [
        max(len(line) for cell in column for line in cell.splitlines())
        for column in zip(headings, *cells.values(), strict=True)
    ]
    # In a narrow window, let lines overflow: rich would cut the numbers short instead.
    console.width = max(console.width, sum(widths) + len(widths) - 1)

    # rich has no cell that spans columns, so each problem gets a grid of the same widths.
    def print_grid(lines: list[list[str]], style: str = "") -> None:
        columns = [
            Column(width=size, justify="right" if i else "left", vertical="bottom")
            for i, size in enumerate(widths)
        ]
        grid = Table.grid(*columns, padding=(0, 1))
        for line in lines:
            grid.add_row(*map(Text, line), style=style)
        console.print(grid)

    print_grid([headings], style="bold")
    for problem, group in groupby(report.rows, key=lambda row: row.problem):
        rows = list(group)
        console.print(Text(f"\n{problem}", style="cyan"), soft_wrap=True)
        print_grid([cells[row] for row in rows])
        for row in rows:
            if row.stopped:
                console.print(Text(f"  {row.solver}: {row.stopped}", style="yellow"))
    console.print()


def _cells(row: Row, report: Report) -> list[str]:
    return [
        row.solver,
        _rounded(row.fit_seconds, times=1000),
        _rounded(row.ratio_to_libsvm),
        _rounded(row.predict_seconds, times=1000),
        _formatted(row.n_support, "d"),
        _formatted(row.dual_objective, "#.6g"),
        _formatted(row.kkt_violation, ".1e"),
        _formatted(row.agreement, ".4f"),
        *(_formatted(getattr(row, name), ".3f") for name in report.scores.values()),
    ]


def _formatted(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _rounded(value: float | None, times: float = 1) -> str:
    """At least two significant digits, with no exponent: 0.034, 1.2, 56, 3712."""
    if value is None:
        return "-"
    value *= times
    return f"{value:.{max(0, 1 - math.floor(math.log10(value)))}f}"
