"""The outcome of grading, and its table for a terminal or a notebook."""

import html
from dataclasses import dataclass
from typing import Any, NamedTuple

LONGEST_WHY = 110  # characters in the table; a result's `details` has the rest
HEADINGS = ("problem", "result", "time", "why")
GREEN, RED = "#2e8b57", "#d1453b"  # legible on a light and on a dark page


class Result(NamedTuple):
    """How a solver did on one problem.

    Attributes
    ----------
    name : str
        The problem's.
    tier : str
        "by hand", "homework", "awkward" or "hard".
    passed : bool
        Whether the answer was right.
    why : str
        The main reason for that.
    seconds : float
        The time that the solver took.
    details : str
        What the problem tests, then every fault that was found, or the traceback.

    Examples
    --------
    >>> from svmqp import testing
    >>> report = testing.grade(lambda problem: [0.5, 0.5], testing.problems("by hand"))
    >>> result = report["two_points"]
    >>> result.passed, result.why
    (True, 'optimal')
    """

    name: str
    tier: str
    passed: bool
    why: str
    seconds: float
    details: str


@dataclass(frozen=True, repr=False)
class Report:
    """What `grade` returns. It prints as a table, and `report[name]` is one problem's `Result`.

    Attributes
    ----------
    results : tuple of Result
        One for each problem. `pandas.DataFrame(report.results)` makes a data frame of them.

    Examples
    --------
    >>> from svmqp import testing
    >>> report = testing.grade(lambda problem: [0.5, 0.5], testing.problems("by hand"))
    >>> report.passed, report.tiers
    (False, {'by hand': (1, 7)})
    """

    results: tuple[Result, ...]

    @property
    def passed(self) -> bool:
        """Whether every problem was passed."""
        return all(result.passed for result in self.results)

    @property
    def tiers(self) -> dict[str, tuple[int, int]]:
        """For each tier, how many of its problems were passed, and how many it has."""
        return {tier: _count(results) for tier, results in self._by_tier().items()}

    def __bool__(self) -> bool:
        return self.passed

    def __iter__(self) -> Any:
        return iter(self.results)

    def __getitem__(self, name: str) -> Result:
        return {result.name: result for result in self.results}[name]

    def __repr__(self) -> str:
        width = max(len(HEADINGS[0]), *(len(result.name) for result in self.results)) + 2
        layout = f"  {{:<{width}}}{{:<8}}{{:>9}}  {{}}"
        lines = [layout.format(*HEADINGS)]
        for tier, results in self._by_tier().items():
            lines += [_tally(tier, results), *(layout.format(*_cells(each)) for each in results)]
        return "\n".join([*lines, _tally("in all", self.results)])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Any, more: str = "") -> str:
            start = f'<{tag} style="text-align: left"{more}>'
            return "<tr>" + "".join(f"{start}{cell}</{tag}>" for cell in cells) + "</tr>"

        def tally(tier: str, results: Any) -> str:
            return row("th", [html.escape(_tally(tier, results))], ' colspan="4"')

        rows = [row("th", HEADINGS)]
        for tier, results in self._by_tier().items():
            rows.append(tally(tier, results))
            for result in results:
                name, mark, time, why = map(html.escape, _cells(result))
                mark = f'<b style="color: {GREEN if result.passed else RED}">{mark}</b>'
                details = f"<pre>{html.escape(result.details)}</pre>"
                why = f"<details><summary>{why}</summary>{details}</details>"
                rows.append(row("td", [name, mark, time, why]))
        rows.append(tally("in all", self.results))
        # Those classes keep a notebook from reading "$...$" in a solver's text as a formula.
        return '<table class="tex2jax_ignore mathjax_ignore">' + "\n".join(rows) + "</table>"

    def _by_tier(self) -> dict[str, list[Result]]:
        tiers: dict[str, list[Result]] = {}
        for result in self.results:
            tiers.setdefault(result.tier, []).append(result)
        return tiers


def _count(results: Any) -> tuple[int, int]:
    return sum(result.passed for result in results), len(results)


def _tally(title: str, results: Any) -> str:
    return "{}: {} of {} passed".format(title, *_count(results))


def _cells(result: Result) -> tuple[str, ...]:
    why = result.why if len(result.why) <= LONGEST_WHY else result.why[: LONGEST_WHY - 3] + "..."
    time = f"{1000 * result.seconds:.1f} ms" if result.seconds < 1 else f"{result.seconds:.1f} s"
    return result.name, "passed" if result.passed else "FAILED", time, why


def as_text(line: str) -> str:
    """On one line, and with whatever a terminal would act on written out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(line.split()))
