"""The bench from start to end: load, measure, print, save and judge."""

from functools import partial
from pathlib import Path
from typing import Any

from svmqp.bench import data
from svmqp.bench.front_ends import FrontEnd, PlugIn
from svmqp.bench.messages import BenchError, say
from svmqp.bench.mnist import run_mnist
from svmqp.bench.rows import write_json
from svmqp.bench.tables import print_report
from svmqp.bench.uci import run_uci
from svmqp.datasets import DataError
from svmqp.runtime.optional import MissingPackageError


def run(
    experiments: list[str],
    transformers: dict[str, Any],
    *,
    data_dir: Path | None,
    classic: bool,
    quick: bool,
    json_path: Path | None,
) -> int:
    """Return 1 if one of our solvers fell short, else 0."""
    plug_ins: list[FrontEnd] = [PlugIn(*item) for item in transformers.items()]
    steps = {
        "mnist": (data.mnist, partial(run_mnist, plug_ins=plug_ins)),
        "uci": (data.uci, partial(run_uci, plug_ins=plug_ins, classic=classic, quick=quick)),
    }

    # Load everything first, so that a damaged file shows before the work starts.
    ready = []
    for name in experiments:
        load, experiment = steps[name]
        try:
            ready.append(partial(experiment, load(data_dir)))
        except DataError as error:
            raise BenchError(error) from error
        except MissingPackageError as error:
            say(f"Skipped {name}. {error}")

    rows, failures = [], []
    for start in ready:
        report = start()
        print_report(report)
        rows += report.rows
        failures += [f"{report.experiment}, {failure}" for failure in report.failures]
    if not rows:
        raise BenchError("nothing could run; see above for what to install")

    if json_path is not None:
        write_json(rows, json_path)
    for failure in failures:
        say(f"FAILED: {failure}")
    return 1 if failures else 0
