"""The command line. It imports nothing heavy, so that --help and mistakes answer at once."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from svmqp.bench.notices import BenchError, say
from svmqp.bench.plug_in import load_transformer

DEFAULT = ("mnist", "uci")
EXPERIMENTS = (*DEFAULT, "digits")

EXAMPLES = """\
examples:
  python -m svmqp.bench
  python -m svmqp.bench uci --quick --json rows.json
  python -m svmqp.bench mnist --front-end my_features:Zoning
  python -m svmqp.bench digits --handwriting my_digits --report report.html

exit status: 0 if all is well; 1 if qp or smo missed its certificate or
libsvm's objective; 2 if the bench could not run."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the bench with command-line arguments, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may be outside its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = _parser().parse_args(argv)
        for path in filter(None, (options.json, options.report)):
            _check_writable(path)
        if options.json and options.report and options.json.resolve() == options.report.resolve():
            raise BenchError("--json and --report need different files")
        transformers = {name: load_transformer(name) for name in options.front_end}

        from svmqp.bench.experiments import run

        return run(
            list(dict.fromkeys(options.experiments or DEFAULT)),
            transformers,
            data_dir=options.data_dir,
            handwriting=options.handwriting,
            classic=options.classic,
            quick=options.quick,
            json_path=options.json,
            page_path=options.report,
        )
    except BenchError as error:
        say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        say("interrupted")
        return 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BenchError(f"{message} (see --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="python -m svmqp.bench",
        description="Compare svmqp's solvers with the textbook cvxopt call and libsvm on digits.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "experiments",
        nargs="*",
        type=_experiment,
        metavar="EXPERIMENT",
        help="mnist (6 against 4), uci (7 against the rest) or digits (all ten); "
        "default: mnist and uci",
    )
    parser.add_argument(
        "--data-dir",
        type=_folder,
        metavar="DIR",
        help="folder with the data; default: SVMQP_DATA, else the cache, else a download",
    )
    parser.add_argument(
        "--handwriting",
        type=_folder,
        metavar="DIR",
        help="mnist, digits: also test on your own pictures, in a sub-folder for each digit",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="two splits instead of ten; digits: 10,000 MNIST images to train",
    )
    front_ends = parser.add_mutually_exclusive_group()
    front_ends.add_argument(
        "--classic", action="store_true", help="uci: train the classic CNN, for ten times the steps"
    )
    front_ends.add_argument(
        "--front-end",
        action="append",
        default=[],
        metavar="MODULE:NAME",
        help="your own transformer (class, factory or instance) instead of ours; may be repeated",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows as JSON")
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="also write one HTML page with charts and mistakes",
    )
    return parser


def _experiment(name: str) -> str:
    # argparse's own `choices` rejects an empty list before Python 3.12.
    if name not in EXPERIMENTS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(EXPERIMENTS)}")
    return name


def _folder(name: str) -> Path:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise argparse.ArgumentTypeError(f"no such folder: {name}")
    return folder


def _check_writable(path: Path) -> None:
    """Try the file now, not after minutes of work, and leave it as it was."""
    try:
        is_new = not path.exists()
        path.open("a").close()
        if is_new:
            path.resolve().unlink()
    except OSError as error:
        raise BenchError(f"cannot write {path}: {error.strerror}") from error
