"""Checks, before any work is done, that an output can be written and will destroy nothing."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from svmqp.cli.answers import as_cell
from svmqp.files import kinds
from svmqp.files.atomic import check_writable, is_same_file, would_replace


class Kind(NamedTuple):
    name: str
    holds: Callable[[str], bool]  # whether an existing file is of this kind


MODEL = Kind("a model", kinds.is_model_file)
RANGES = Kind("a range file", kinds.is_range_file)
SCALED = Kind("an output of scale", kinds.is_scaled_file)
MAP_TITLE = "svmqp tune"  # in the picture's metadata
MAP = Kind("a map of tune", partial(kinds.mentions, words=MAP_TITLE.encode()))


def predictions_of(classes: Iterable[Any], carried: Iterable[str] = ()) -> Kind:
    """`carried` are the names of the columns that will come before the predictions."""

    def spelled(cells: Iterable[Any], between: str) -> bytes:
        return between.join(as_cell(cell, ",") for cell in cells).encode(errors="surrogateescape")

    labels, lead = set(spelled(classes, "\n").splitlines()), spelled(carried, ",")
    return Kind(
        "a file of predictions", partial(kinds.is_prediction_file, labels=labels, lead=lead)
    )


def check_output(path: str | None, kind: Kind, inputs: Iterable[str | None], force: bool) -> None:
    """A slip in the order of the arguments must not cost a file."""
    if path is None:
        return
    check_not_input(path, inputs)
    check_writable(path)
    if not force and would_replace(path) and not kind.holds(path):
        raise ValueError(
            f"{path} exists and is not {kind.name}; choose another name, or replace it with --force"
        )


def check_not_input(path: str | None, inputs: Iterable[str | None]) -> None:
    if path and any(is_same_file(path, source) for source in filter(None, inputs)):
        raise ValueError(f"{path} is also an input or another output; choose another name")


def model_path(
    named: str | None, data: str, suffix: str, inputs: Iterable[str | None], force: bool
) -> str:
    """Like libsvm, default to the name of the data, in the current folder."""
    path = named or ("stdin" if data == "-" else Path(os.path.abspath(data)).name) + suffix
    check_output(path, MODEL, [data, *inputs], force)
    return path
