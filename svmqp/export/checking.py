"""Runs an export under ONNX Runtime, and names the step that is to blame if it fails."""

import re
from typing import Any

import numpy as np
import onnxruntime
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from svmqp.export.composition import compose, input_name
from svmqp.export.feeds import Inputs, batches, inputs_of
from svmqp.export.translations import Translation, translation_of
from svmqp.runtime.arrays import Array, Rows, dense

# Relative to the spread of an output. Our own nodes come far closer, but skl2onnx has some
# steps, such as TfidfVectorizer, in float32 only.
TOLERANCE = 1e-4
NEGLIGIBLE = 1e-9  # of 1 or of the values: this always passes, for all of them may be alike
BLAMING_ROWS = 100  # on which the steps are tried one by one; their features are dense here

Steps = list[tuple[str, Any]]


def checked_export(model: Any, X: Any) -> Any:
    steps = flat_steps(model)
    translation = translation_of(steps[-1][1]) if steps else None
    if translation is None:
        last = type(steps[-1][1] if steps else model).__name__
        raise ValueError(f"Cannot export a {last}: the last step must be an SVM of svmqp's.")
    features = _transformed(steps[:-1], X)
    expected = [getattr(translation.estimator, out.method)(features) for out in translation.outputs]
    inputs = inputs_of(steps[0][1], X)
    try:
        exported, found = _export_and_run(steps, inputs)
    except Exception as error:  # skl2onnx and ONNX Runtime have many kinds
        raise ValueError(_unexportable(steps, inputs, error)) from error
    if fault := _disagreement(translation, features, expected, found):
        raise ValueError(f"The export disagrees with the model {fault}.{_inexact(steps, X)}")
    return exported


def flat_steps(model: Any, name: str = "") -> Steps:
    """The steps in order, however pipelines and searches are nested, each with its name."""
    if isinstance(model, Pipeline):
        return [found for label, step in model.steps for found in flat_steps(step, label)]
    if hasattr(model, "best_estimator_"):
        return flat_steps(model.best_estimator_, name)
    return [] if model is None or isinstance(model, str) else [(name, model)]


def _transformed(steps: Steps, X: Any) -> Rows:
    for _, step in steps:
        X = step.transform(X)
    return X


def _export_and_run(steps: Steps, inputs: Inputs) -> tuple[Any, list[Array]]:
    """scikit-learn's steps are in float64, unless skl2onnx has one of them in float32 only."""
    estimators = [step for _, step in steps]
    try:
        return (exported := compose(estimators, inputs, DoubleTensorType)), _run(exported, inputs)
    except Exception:
        if all(type(step).__module__ == "svmqp" for step in estimators):
            raise
    return (exported := compose(estimators, inputs, FloatTensorType)), _run(exported, inputs)


def _run(exported: Any, inputs: Inputs) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # an error is raised, and need not be printed too
    session = onnxruntime.InferenceSession(
        exported.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    named = {input_name(column, exported.graph): X for column, X in inputs.items()}
    used = {x.name: named[x.name] for x in exported.graph.input}
    parts = [session.run(None, batch) for batch in batches(used)]
    return [np.concatenate(output) for output in zip(*parts, strict=True)]


def _allowed(values: Array) -> float:
    size = np.abs(values).max()
    return max(TOLERANCE * (np.ptp(values) or size), NEGLIGIBLE * max(1, size))


def _differs(found: Array, expected: Array, allowed: float) -> Array:
    """For each row."""
    found, expected = (np.reshape(values, (len(expected), -1)) for values in (found, expected))
    return np.any(~np.isclose(found, expected, 0, allowed, equal_nan=True), axis=1)


def _disagreement(
    translation: Translation, features: Rows, expected: list[Array], found: list[Array]
) -> str | None:
    for output, wanted, given in zip(translation.outputs, expected, found, strict=True):
        if output.name == "label":  # a row may have several
            wrong = (given != wanted).reshape(len(wanted), -1).any(axis=1)
        else:
            wrong = _differs(given, wanted, _allowed(wanted))
        if wrong.any() and output.has_votes:
            wrong &= ~translation.undecided(features, _allowed)
        if wrong.any():
            row = wrong.argmax()
            return (
                f"in {wrong.sum():,} of the {len(wrong):,} rows of X. In row {row}, "
                f"{output.method} gives {wanted[row]} and ONNX Runtime {given[row]}"
            )
    return None


def _called(name: str, step: Any) -> str:
    return f"the step {name!r} ({type(step).__name__})" if name else f"the {type(step).__name__}"


def _unexportable(steps: Steps, inputs: Inputs, error: Exception) -> str:
    culprit, few = steps[-1], {name: X[:BLAMING_ROWS] for name, X in inputs.items()}
    for end in range(1, len(steps)):
        try:
            _export_and_run(steps[:end], few)
        except Exception as earlier:
            culprit, error = steps[end - 1], earlier
            break
    reason = str(error).strip().partition("\n")[0]
    if "Unable to find a" in reason:  # the rest of skl2onnx's message is advice to its authors
        reason = "there is no ONNX converter for " + re.findall(r"(\w+)'>", reason)[-1]
    return f"Cannot export {_called(*culprit)}: {reason}"


def _inexact(steps: Steps, X: Any) -> str:
    """A sentence on the first step whose features differ under ONNX Runtime, if there is one."""
    X = _safe_indexing(X, slice(BLAMING_ROWS))
    inputs = inputs_of(steps[0][1], X)
    for end in range(1, len(steps)):
        expected = np.asarray(dense(_transformed(steps[:end], X)))
        _, (found,) = _export_and_run(steps[:end], inputs)
        if expected.dtype.kind == "f" and _differs(found, expected, NEGLIGIBLE).any():
            cause = ", which is in float32" if np.float32 in (expected.dtype, found.dtype) else ""
            return f" The features first differ after {_called(*steps[end - 1])}{cause}."
    return ""
