"""The bench from start to end: load, measure, print, save and judge."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from svmqp.bench import digit_sets
from svmqp.bench.charts import matplotlib
from svmqp.bench.conclusions import introduction, verdict
from svmqp.bench.digit_sets import Data, offline_notice
from svmqp.bench.extraction import FrontEnd, PlugIn
from svmqp.bench.findings import Report, write_json
from svmqp.bench.handwriting import Handwriting, read_handwriting
from svmqp.bench.mnist import NEGATIVE, POSITIVE, run_mnist
from svmqp.bench.notices import BenchError, say
from svmqp.bench.page import write_page
from svmqp.bench.ten_digits import run_digits
from svmqp.bench.terminal import print_passage, print_report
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

    opening = introduction(experiments, offline_notice([data for _, data in ready]))
    if ready:
        print_passage(opening)
    reports = []
    for experiment, data in ready:
        reports.append(experiment(data))
        print_report(reports[-1])
    rows = [row for report in reports for row in report.rows]
    failures = [f"{report.experiment}, {text}" for report in reports for text in report.failures]
    if not rows:
        raise BenchError("nothing could run; see above for what to install")

    ending = verdict(reports)
    print_passage(ending)
    if json_path is not None:
        write_json(rows, json_path)
    if page_path is not None:
        write_page(opening, reports, ending, failures, page_path)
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
) -> list[tuple[Callable[[Data], Report], Data]]:
    """A call for each table, and its data."""
    plug_ins: list[FrontEnd] = [PlugIn(*item) for item in transformers.items()]
    mnist, uci = cache(digit_sets.mnist), cache(digit_sets.uci)
    digits = partial(run_digits, own=own, quick=quick)
    tables: dict[str, list[tuple[Callable[..., Data], Callable[..., Report]]]] = {
        "mnist": [(mnist, partial(run_mnist, handwriting=own))],
        "uci": [(uci, partial(run_uci, classic=classic, quick=quick))],
        "digits": [(mnist, digits), (uci, digits)],
    }
    ready: list[tuple[Callable[[Data], Report], Data]] = []
    for name in experiments:
        for load, experiment in tables[name]:
            try:
                ready.append((partial(experiment, plug_ins=plug_ins), load(data_dir)))
            except MissingPackageError as error:
                say(f"Skipped {name}. {error}")
    return ready
