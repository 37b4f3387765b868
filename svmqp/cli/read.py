"""svmqp read"""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from svmqp.cli.answers import answers, as_cell
from svmqp.cli.arguments import UsageError
from svmqp.cli.kept_model import kept_model
from svmqp.cli.outputs import Kind, check_output
from svmqp.cli.predictor import Predictor
from svmqp.errors import DataError
from svmqp.features.decoding import read_photo
from svmqp.features.overlay import FORMATS, SIGNATURE, save_overlay
from svmqp.features.sheets import split_digits
from svmqp.files import kinds
from svmqp.files.atomic import replacing
from svmqp.model.fitted import REGRESSORS
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.team import Team

OVERLAY = Kind("a picture that read drew", partial(kinds.mentions, words=SIGNATURE.encode()))


def run(options: Namespace) -> None:
    photo, suffix = Path(options.photo), Path(options.show or "").suffix.lower()
    if options.show is not None and suffix not in FORMATS:
        raise UsageError(f"--show needs a name that ends in .png or .jpg, not {options.show!r}")
    check_output(options.show, OVERLAY, [options.photo, options.model], options.force)
    named = None if options.model is None else _model_of_pictures(options.model)
    lines = split_digits(photo)
    if not lines:
        raise DataError(f"found no digits on {photo}")

    digits = [digit for line in lines for digit in line]
    labels = _labels(named or kept_model(options.quiet), [digit.image for digit in digits])
    between, unread = " " * any(len(label) != 1 for label in labels), iter(labels)
    for line in lines:
        print(between.join(next(unread) for _ in line))
    if options.show:
        colours = read_photo(photo, colour=True)
        with replacing(options.show) as stream:
            save_overlay(colours, [digit.box for digit in digits], labels, stream, FORMATS[suffix])


def _model_of_pictures(path: str) -> Predictor:
    model = Predictor(path)
    if model.width is not None or model.fitted.kind in REGRESSORS:
        raise DataError(
            f"{path} is not a model that classifies pictures; train one with --features multiscale"
        )
    return model


def _labels(model: Predictor, images: list[np.ndarray]) -> list[str]:
    X: Any = np.array(images)
    for step, transform in zip(model.steps, model.transforms, strict=True):
        X = X if step["type"] == "CenterDigit" else transform(X)  # they are centred already
    with Team(thread_count(None)) as team:
        found = answers(model.fitted, X, False, False, team)
    return [as_cell(label, " ") for label in found.values.tolist()]
