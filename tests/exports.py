"""Runs an exported model as a user would."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svmqp.runtime.arrays import dense

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx")

METHODS = {"probabilities": "predict_proba", "decisions": "decision_function"}


def outputs(exported, X):
    """By name. X is a matrix, or a table with the inputs as its columns."""
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    names = [given.name for given in session.get_inputs()]
    feed = {"X": np.asarray(dense(X))} if names == ["X"] else {n: X[[n]].to_numpy() for n in names}
    found = session.run(None, feed)
    return {output.name: v for output, v in zip(session.get_outputs(), found, strict=True)}


def assert_agrees(exported, model, X, given=None, tolerance=1e-9):
    """`given` is X as the export takes it, if that differs."""
    onnx.checker.check_model(exported, full_check=True)
    found = outputs(exported, X if given is None else given)
    if "variable" in found:
        assert_allclose(found.pop("variable"), model.predict(X)[:, None], tolerance, tolerance)
    else:
        assert_array_equal(found.pop("label"), model.predict(X))
    assert found.keys() == {name for name, method in METHODS.items() if hasattr(model, method)}
    for name, values in found.items():
        expected = getattr(model, METHODS[name])(X)
        assert values.shape == expected.shape
        assert_allclose(values, expected, tolerance, tolerance)
