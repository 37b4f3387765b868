"""Running our commands in this process and libsvm's in their own, and small data for both."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from svmqp.cli.main import main

ROOT = Path(__file__).resolve().parents[1]


class Result(NamedTuple):
    status: int
    out: str
    err: str


def words(arguments):
    """Text is split at spaces, and paths are not."""
    return [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]


def attempt(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(words(arguments))
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def run(*arguments):
    result = attempt(*arguments)
    assert result.status == 0, result.err
    return result.out


def failure(*arguments):
    """The one line in which a command says why it failed."""
    result = attempt(*arguments)
    assert result.status in (1, 2)
    (line,) = [line for line in result.err.splitlines() if line.startswith("svmqp: error: ")]
    assert result.err.endswith(line + "\n")
    return line


def libsvm(*arguments):
    command = words(arguments)
    if not shutil.which(command[0]):
        pytest.skip("needs libsvm's tools")
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def imported_by(*commands):
    code = (
        "import sys; from svmqp.cli.main import main\n"
        f"assert not any(main(command.split()) for command in {commands!r})\n"
        "print(*sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    said = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    return set(said.splitlines()[-1].split())


def figures(name, text):
    return [float(word) for word in re.findall(rf"\b{name} ?= ?(-?[0-9.]+(?:e-?\d+)?)", text)]


def blobs(labels, rows=60, seed=0, features=3):
    """Overlapping clouds. The labels first occur in the given order."""
    random = np.random.default_rng(seed)
    position = np.arange(rows) % len(labels)
    centres = np.random.default_rng(99).normal(size=(len(labels), features))
    X = centres[position] + random.normal(size=(rows, features))
    return X.round(4), np.array(labels)[position]


def write_libsvm(path, X, y, first=1):
    lines = [
        " ".join([str(label), *(f"{k}:{v!r}" for k, v in enumerate(row, first) if v or not k)])
        for label, row in zip(y.tolist(), X.tolist(), strict=True)
    ]
    Path(path).write_text("\n".join(lines) + "\n")
