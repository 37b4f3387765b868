"""The bench in plain words: who takes part, and a verdict computed from the rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from svmqp.bench.findings import OURS, Report, Row
from svmqp.bench.layout import percent, rounded

EXACT = 1e-9  # a KKT violation below this is rounding

SOLVERS = {
    "textbook": "The coursework recipe: six dense matrices, handed to cvxopt.",
    "qp": "Ours. cvxopt on just the rows that matter, with an exact finish.",
    "smo": "Ours. Sequential minimal optimisation, tuned for speed.",
    "libsvm": "The standard SVM library, as scikit-learn's SVC runs it.",
}
FRONT_ENDS = {"front-end": "What turns an image into numbers. Each feeds the same SVM, ours."}


class Passage(NamedTuple):
    title: str
    entries: list[tuple[str, str]]  # a term, and what there is to say of it
    notice: str | None = None


def introduction(experiments: Collection[str], notice: str | None) -> Passage:
    if set(experiments) == {"digits"}:
        return Passage("Ways to read handwritten digits", [*FRONT_ENDS.items()], notice)
    title = "Four solvers train the same SVMs to read handwritten digits"
    return Passage(title, [*SOLVERS.items()], notice)


def verdict(reports: Sequence[Report]) -> Passage:
    compared = [report for report in reports if not report.compares_front_ends]
    problems = [rows for report in compared for rows in report.problems.values() if rows[0].kernel]
    parts = {
        "Optimum": list(_optimum(problems)),
        "Speed": list(_speed(problems)),
        "Accuracy": [_accuracy(report) for report in reports if _scored(report)],
    }
    entries = [(term * (i == 0), text) for term in parts for i, text in enumerate(parts[term])]
    failures = sum(len(report.failures) for report in reports)
    notice = f"Our solvers failed {failures} of their checks: see FAILED." if failures else None
    return Passage("Verdict", entries, notice)


def _optimum(problems: list[list[Row]]) -> Iterator[str]:
    """Of the problems on which some solver proved what the optimum is."""
    proved = [rows for rows in problems if any(row.shortfall is not None for row in rows)]
    for solver in SOLVERS:
        if tried := _rows_of(solver, proved):
            found = [row for row in tried if row.found_optimum]
            exact = sum(
                row.kkt_violation is not None and row.kkt_violation <= EXACT for row in found
            )
            text = f"{solver} found it on {len(found)} of {_count(len(tried))}"
            text += f", exactly on {exact or 'none'}"
            worst = max(tried, key=lambda row: row.shortfall or 0)
            if worst.shortfall and not worst.found_optimum:
                text += f". It fell {percent(worst.shortfall)} short on {worst.problem}"
            yield f"{text}."
    if unproved := len(problems) - len(proved):
        yield f"No solver proved an optimum on {_count(unproved)}."


def _speed(problems: list[list[Row]]) -> Iterator[str]:
    """A quick wrong answer wins nothing."""
    finishers = [[row for row in rows if row.found_optimum] for rows in problems]
    wins = Counter(
        min(rows, key=lambda row: row.fit_seconds or 0).solver for rows in finishers if rows
    )
    if wins:
        (first, most), *others = wins.most_common()
        rest = "".join(f", {solver} on {count}" for solver, count in others)
        yield f"{first} was the fastest to the optimum on {most} of {_count(wins.total())}{rest}."
    for solver in OURS:
        if ratios := list(filter(None, (r.ratio_to_libsvm for r in _rows_of(solver, finishers)))):
            mean, worst = _pace(geometric_mean(ratios)), _pace(min(ratios))
            yield f"{solver} was {mean} than libsvm on average, and at worst {worst}."


def _accuracy(report: Report) -> str:
    rows = _scored(report)
    best, worst = (pick(rows, key=lambda row: row.error) for pick in (min, max))
    model = best.features if report.compares_front_ends else best.problem
    text = f"{report.title}. The best of our models got {1 - best.error:.2%} right ({model})"
    return text + (f", and the worst {1 - worst.error:.2%}." if worst.error > best.error else ".")


def _scored(report: Report) -> list[Row]:
    ours = [row for row in report.rows if report.compares_front_ends or row.solver in OURS]
    return [row for row in ours if row.accuracy is not None]


def _rows_of(solver: str, problems: list[list[Row]]) -> list[Row]:
    return [row for rows in problems for row in rows if row.solver == solver]


def _pace(ratio: float) -> str:
    return f"{rounded(ratio)}x faster" if ratio >= 1 else f"{rounded(1 / ratio)}x slower"


def _count(problems: int) -> str:
    return f"{problems} problem{'s' * (problems != 1)}"
