"""Whole-process timings of our commands against libsvm's: `python -m benchmarks.commands`.

Needs svm-train, svm-predict and svm-scale on the path, and a9a in the folder SVMQP_DATA names.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.data_sets import path
from svmqp.files.content import read_content

Command = list[str | Path]

# With no support vectors there is nothing to compute, so predicting is reading.
EMPTY_MODEL = "svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 0\nrho 0\nSV\n"


def timed(command: Command, runs: int) -> tuple[float, str]:
    """The median seconds of a process, and the end of what it printed."""
    seconds = []
    for _ in range(runs):
        with tempfile.TemporaryFile() as output:
            start = time.perf_counter()
            subprocess.run(command, stdout=output, stderr=subprocess.DEVNULL, check=True)
            seconds.append(time.perf_counter() - start)
            output.seek(max(0, output.tell() - 200))
            said = output.read().decode()
    return statistics.median(seconds), said


def write_numbers(target: Path, form: str, megabytes: int) -> None:
    """Seeded rows of 100 normal numbers."""
    line = "1 " + " ".join(f"{k}:{form}" for k in range(1, 101)) + "\n"
    rows = np.random.default_rng(0).normal(size=(1000, 100))
    block = "".join(line % tuple(row) for row in rows.tolist())
    target.write_text(block * round(megabytes * 1e6 / len(block)))


def jobs(folder: Path) -> Iterator[tuple[str, str, Command]]:
    """A title, a command and its arguments, with the files made just before they are needed."""
    train, test, model = folder / "a9a", folder / "a9a.t", folder / "a9a.model"
    for target in (train, test):
        target.write_bytes(read_content(path(f"libsvm/{target.name}")))
    subprocess.run([sys.executable, "-m", "svmqp", "train", "-q", train, model], check=True)
    yield "train a9a", "train", [train, folder / "new.model"]
    yield "predict a9a.t", "predict", [test, model, folder / "out"]

    large, empty = folder / "large", folder / "empty.model"
    empty.write_text(EMPTY_MODEL)
    reading: Command = [large, empty, folder / "out"]
    large.write_bytes(train.read_bytes() * round(1e8 / train.stat().st_size))
    yield "read 100 MB, a9a repeated", "predict", reading
    for digits in (17, 6):
        write_numbers(large, f"%.{digits}g", 100)
        yield f"read 100 MB, {digits} digits", "predict", reading
    yield "scale 100 MB, 6 digits", "scale", [large]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a regex for the titles")
    parser.add_argument("--runs", type=int, default=3, help="of each command; libsvm trains once")
    parser.add_argument("--ours", action="store_true", help="leave out libsvm")
    options = parser.parse_args()
    print("| job | svmqp | libsvm | ratio | results |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, name, arguments in jobs(Path(folder)):
            if not re.search(options.only, title):
                continue
            command = [sys.executable, "-m", "svmqp", name, *arguments]
            timed(command, 1)  # the first run after installing compiles
            ours, said = timed(command, options.runs)
            theirs = np.nan
            if not options.ours:
                runs = 1 if name != "predict" else options.runs
                theirs, more = timed([f"svm-{name}", *arguments], runs)
                said += more
            results = ", ".join(re.findall(r"obj = [-0-9.]+|\d+/\d+", said))
            row = f"| {title} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} | {results} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
