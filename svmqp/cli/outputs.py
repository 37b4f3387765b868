"""Checks, before any work is done, that an output can be written and will destroy nothing."""

import os
from collections.abc import Iterable
from pathlib import Path

from svmqp.files.atomic import check_writable
from svmqp.files.models.documents import is_model_file


def check_output(path: str | None, inputs: Iterable[str | None]) -> None:
    if path is None:
        return
    for source in filter(None, inputs):
        both_files = os.path.isfile(path) and os.path.isfile(source)
        if os.path.samefile(path, source) if both_files else _same_new_file(path, source):
            raise ValueError(f"{path} is also an input or another output; choose another name")
    check_writable(path)


def _same_new_file(path: str, other: str) -> bool:
    return not os.path.exists(path) and Path(path).resolve() == Path(other).resolve()


def model_path(named: str | None, data: str, suffix: str, inputs: Iterable[str | None]) -> str:
    """Like libsvm, default to the name of the data, in the current folder."""
    path = named or Path(os.path.abspath(data)).name + suffix
    check_output(path, [data, *inputs])
    # A second data file in the model's place is an easy slip, and would be lost for good.
    if os.path.isfile(path) and os.path.getsize(path) and not is_model_file(path):
        raise ValueError(f"{path} exists and is not a model; remove it, or choose another name")
    return path
