"""A report's figures as the text of a table, for the terminal and for the page."""

import math
from typing import NamedTuple

from svmqp.bench.findings import Report, Row

SOLVERS_LEGEND = (
    "x libsvm: libsvm's fit time over this one; above 1 is faster. pred: the time to predict. "
    "SVs: support vectors. dual objective: what every solver maximises. KKT: the largest "
    "violation of the optimality conditions, in float64; 0 is exact. agree: share of test "
    "predictions equal to libsvm's. The textbook call runs on the slow, single-threaded BLAS in "
    "cvxopt's wheel, which flatters any ratio against it."
)
FRONT_ENDS_LEGEND = (
    "Every row is an RBF SVM with the same settings. front: seconds to fit the front-end and "
    "transform both sets. total: seconds from pixels to predictions."
)


class Group(NamedTuple):
    heading: str
    lines: list[list[str]]
    remarks: list[str]


class Layout(NamedTuple):
    headings: list[str]
    groups: list[Group]
    legend: str


def layout(report: Report) -> Layout:
    table = _front_ends(report) if report.compares_front_ends else _solvers(report)
    if "accuracy_handwriting" in report.scores.values():
        return table._replace(legend=f"{table.legend} own hand: the accuracy on your pictures.")
    return table


def _solvers(report: Report) -> Layout:
    headings = ["solver", "fit\nms", "x\nlibsvm", "pred\nms", "SVs", "dual\nobjective", "KKT"]
    groups = []
    for problem, rows in report.problems.items():
        lines = [_solver_cells(row) + _scores(row, report) for row in rows]
        remarks = [f"{row.solver}: {row.stopped}" for row in rows if row.stopped]
        remarks += [
            f"{row.solver}: {percent(row.shortfall)} short of the optimum"
            for row in rows
            if row.shortfall and not row.found_optimum
        ]
        groups.append(Group(problem, lines, remarks))
    return Layout([*headings, "agree", *report.scores], groups, SOLVERS_LEGEND)


def _solver_cells(row: Row) -> list[str]:
    return [
        row.solver,
        rounded(row.fit_seconds, times=1000),
        rounded(row.ratio_to_libsvm),
        rounded(row.predict_seconds, times=1000),
        _formatted(row.n_support, "d"),
        _formatted(row.dual_objective, "#.6g"),
        _formatted(row.kkt_violation, ".1e"),
        _formatted(row.agreement, ".4f"),
    ]


def _front_ends(report: Report) -> Layout:
    headings = [
        "front-end",
        "values",
        "SVs",
        "front\ns",
        "fit\ns",
        "total\ns",
        "errors",
        "error\n%",
    ]
    lines = [_front_end_cells(row) + _scores(row, report) for row in report.rows]
    return Layout([*headings, *report.scores], [Group("", lines, [])], FRONT_ENDS_LEGEND)


def _front_end_cells(row: Row) -> list[str]:
    return [
        row.features,
        _formatted(row.n_features, "d"),
        _formatted(row.n_support, "d"),
        rounded(row.feature_seconds),
        rounded(row.fit_seconds),
        rounded(row.total_seconds),
        f"{row.error * row.n_test * row.splits:.0f}",
        f"{100 * row.error:.2f}",
    ]


def _scores(row: Row, report: Report) -> list[str]:
    return [_formatted(getattr(row, name), ".3f") for name in report.scores.values()]


def _formatted(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def percent(share: float) -> str:
    return f"{rounded(share, times=100)}%"


def rounded(value: float | None, times: float = 1) -> str:
    """At least two significant digits, with no exponent: 0.034, 1.2, 56, 3712."""
    if value is None:
        return "-"
    value *= times
    decimals = 1 - math.floor(math.log10(value)) if 0 < value < 10 else 0
    return f"{value:.{decimals}f}"
