"""The bench from start to end: load, measure, print, save and judge."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from svmqp.bench import data
from svmqp.bench.charts import matplotlib
from svmqp.bench.digits import run_digits
from svmqp.bench.front_ends import FrontEnd, PlugIn
from svmqp.bench.handwriting import Handwriting, read_handwriting
from svmqp.bench.messages import BenchError, say
from svmqp.bench.mnist import NEGATIVE, POSITIVE, run_mnist
from svmqp.bench.page import write_page
from svmqp.bench.rows import Report, write_json
from svmqp.bench.tables import print_report
from svmqp.bench.uci import run_uci
from svmqp.datasets import DataError
from svmqp.runtime.optional import MissingPackageError


def run(
    experiments: list[str],
    transformers: dict[str, Any],
    *,
    data_dir: Path | None,
    handwriting: Path | None,
    classic: bool,
    quick: bool,
    json_path: Path | None,
    page_path: Path | None,
) -> int:
    """Return 1 if one of our solvers fell short, else 0."""
    # Load everything first, so that a damaged file or a missing package shows before the work.
    try:
        if page_path is not None:
            matplotlib()
        own = _handwriting(handwriting, experiments)
        ready = _prepared(experiments, transformers, data_dir, own, classic, quick)
    except (DataError, MissingPackageError) as error:
        raise BenchError(error) from error

    reports = []
    for start in ready:
        reports.append(start())
        print_report(reports[-1])
    rows = [row for report in reports for row in report.rows]
    failures = [f"{report.experiment}, {text}" for report in reports for text in report.failures]
    if not rows:
        raise BenchError("nothing could run; see above for what to install")

    if json_path is not None:
        write_json(rows, json_path)
    if page_path is not None:
        write_page(reports, failures, page_path)
    for failure in failures:
        say(f"FAILED: {failure}")
    return 1 if failures else 0


def _handwriting(folder: Path | None, experiments: list[str]) -> Handwriting:
    if folder is None:
        return Handwriting()
    if experiments == ["uci"]:
        raise BenchError("--handwriting is a test set for mnist and digits, not for uci")
    own = read_handwriting(folder)
    if "digits" not in experiments and not own.only((POSITIVE, NEGATIVE)):
        raise BenchError(f"{folder} has no fours or sixes; for other digits, run digits")
    return own


def _prepared(
    experiments: list[str],
    transformers: dict[str, Any],
    data_dir: Path | None,
    own: Handwriting,
    classic: bool,
    quick: bool,
) -> list[Callable[[], Report]]:
    """A call for each table, with its data loaded."""
    plug_ins: list[FrontEnd] = [PlugIn(*item) for item in transformers.items()]
    mnist, uci = cache(data.mnist), cache(data.uci)
    digits = partial(run_digits, own=own, quick=quick)
    tables: dict[str, list[tuple[Callable[..., data.Data], Callable[..., Report]]]] = {
        "mnist": [(mnist, partial(run_mnist, handwriting=own))],
        "uci": [(uci, partial(run_uci, classic=classic, quick=quick))],
        "digits": [(mnist, digits), (uci, digits)],
    }
    ready: list[Callable[[], Report]] = []
    for name in experiments:
        for load, experiment in tables[name]:
            try:
                ready.append(partial(experiment, load(data_dir), plug_ins))
            except MissingPackageError as error:
                say(f"Skipped {name}. {error}")
    return ready
