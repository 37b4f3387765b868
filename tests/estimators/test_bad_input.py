"""Bad input gets an error that names the argument, and leaves a fitted model as it was."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from toy_data import KINDS, blobs, decisions, overlap

import svmqp
from svmqp import SVM, NuSVC

X, y = overlap(40, 3, apart=0.3)
K, ONES = X @ X.T, np.ones(40)


def spoiled(array, value):
    array = array.astype(float)
    array.flat[7] = value
    return array


def assert_refused(model, says, settings=None, data=(X, y)):
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    expected, parameters = decisions(model.fit(frame, y), frame), model.get_params()
    attributes = dict(vars(model))
    with pytest.raises((ValueError, TypeError), match=says):
        model.set_params(**settings or {}).fit(*data)
    model.set_params(**parameters)
    assert vars(model).keys() == attributes.keys()
    assert all(vars(model)[name] is value for name, value in attributes.items())
    assert_array_equal(decisions(model, frame), expected)


BAD_DATA = {
    "NaN": ((spoiled(X, np.nan), y), "X contains NaN"),
    "infinity": ((spoiled(X, np.inf), y), "X contains infinity"),
    "sparse NaN": ((sparse.csr_array(spoiled(X, np.nan)), y), "X contains NaN"),
    "None": ((np.where(X > 1, None, X), y), "X contains NaN"),
    "None in a list": ((np.where(X > 1, None, X).tolist(), y), "X contains NaN"),
    "huge": ((X * 1e200, y), "Scale the features"),
    "tiny": ((X * 1e-160, y), "Scale the features"),
    "complex": ((X * 1j, y), "Complex data"),
    "text": ((np.full(X.shape, "a"), y), "strings"),
    "one dimension": ((X[:, 0], y), "Expected 2D array"),
    "three dimensions": ((X[:, :, None], y), "dim 3"),
    "no rows": ((X[:0], y[:0]), "0 sample"),
    "no features": ((X[:, :0], y), "0 feature"),
    "negative weight": ((X, y, spoiled(ONES, -1)), "sample_weight is negative in row 7.*use 0"),
    "NaN weight": ((X, y, spoiled(ONES, np.nan)), "sample_weight contains NaN"),
    "no weight": ((X, y, 0 * ONES), "sample_weight is zero"),
    "too few weights": ((X, y, ONES[1:]), "sample_weight has shape"),
    "a table of weights": ((X, y, K), "sample_weight has shape"),
    "huge weights": ((X, y, 1e308 * ONES), "sample_weight"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BAD_DATA)
@pytest.mark.parametrize("kind", KINDS)
def test_bad_samples_and_weights(kind, name, capfd):
    data, says = BAD_DATA[name]
    assert_refused(getattr(svmqp, kind)(), says, data=data)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("targets", "says"),
    [
        (None, "requires y"),
        (y[1:], "X has 40 rows but y has 39"),
        (np.c_[y, y], "y should be a 1d array"),
        (spoiled(y, np.nan), "y contains NaN"),
        (spoiled(y, np.inf), "y contains infinity"),
        ([None, *y[1:]], r"\by\b"),
        (np.array(["a", *y[1:].tolist()], dtype=object), r"\by\b"),
        (pd.Series(["a", "b", None, "a"] * 10), r"\by\b"),
    ],
)
@pytest.mark.parametrize("kind", KINDS[:4])
def test_bad_targets(kind, targets, says):
    assert_refused(getattr(svmqp, kind)(), says, data=(X, targets))


@pytest.mark.parametrize("kind", [SVM, NuSVC])
def test_bad_classes(kind):
    assert_refused(kind(), "two classes.*OneClassSVM", data=(X, ONES))
    assert_refused(kind(), "two classes with positive weight", data=(X, y, y > 0))
    assert_refused(kind(), "Unknown label type: continuous", data=(X, X[:, 0]))
    for class_weight in {1: -1}, {1: np.nan}, {"1": 2}, {1: "heavy"}, {1: None}, {1: [1, 2]}:
        assert_refused(kind(), "class_weight", {"class_weight": class_weight})


BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "1", True],
    "nu": [0, 1.1, None],
    "epsilon": [-1, np.inf],
    "kernel": ["gaussian", None, K],
    "degree": [-1, 2.5],
    "gamma": [-1, "mean", np.inf, None],
    "coef0": [np.nan],
    "tol": [0, np.inf],
    "cache_size": [0, "big"],
    "class_weight": ["even", [1, 2]],
    "max_iter": [-2, 1.5],
    "time_limit": [0, "1s"],
    "solver": ["libsvm"],
    "n_jobs": [0, 1.5],
    "decision_function_shape": ["ova"],
    "verbose": ["yes"],
    "random_state": [-1, "seed"],
    **{name: ["no"] for name in ("shrinking", "probability", "break_ties", "warm_start")},
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_parameter_is_checked(kind):
    model = getattr(svmqp, kind)()
    for name in model.get_params():
        for value in BAD_PARAMETERS[name]:
            assert_refused(model, f"The '{name}' parameter of .* must be", {name: value})


@pytest.mark.parametrize(
    ("kernel", "samples", "says"),
    [
        ("precomputed", X, r"square.*\(40, 3\)"),
        ("precomputed", spoiled(K, 99), r"symmetric, but X\[0, 7\]"),
        ("precomputed", sparse.csr_array(K), "toarray"),
        (lambda A, B: A, X, r"kernel must be k\(A, B\)"),
        (lambda A, B: B @ A.T @ A, X, r"kernel must be k\(A, B\)"),
        (lambda A: A, X, r"kernel must be k\(A, B\)"),
        (lambda A, B: None, X, r"kernel must be k\(A, B\)"),
        (lambda A, B: A @ B.T * np.nan, X, "kernel returned NaN"),
        (lambda A, B: A @ (B + 1).T, X, "not symmetric"),
        (lambda A, B: (A @ B.T)[:10], X, "kernel returned shape"),
        (np.inner, X[:0], "0 sample"),
        (np.inner, [], "Expected 2D array"),
        (np.inner, None, r"\bX\b"),
    ],
)
def test_bad_kernels(kernel, samples, says):
    assert_refused(SVM(), says, {"kernel": kernel}, (samples, y))


def test_problems_that_have_no_answer():
    assert_refused(SVM(), "not separable", {"C": None, "kernel": "linear"})
    assert_refused(SVM(), "overflows.*degree", {"kernel": "poly", "degree": 500, "gamma": 10})
    assert_refused(NuSVC(), "nu is too small.*Raise nu", {"nu": 0.05, "kernel": "linear"})
    assert_refused(svmqp.NuSVR(), "'C' parameter of NuSVR must be finite", {"C": None})


def test_an_infeasible_nu_is_refused_with_the_largest_feasible_one():
    X, y = blobs(100, classes=3)
    y[(y == 2) & (np.arange(100) > 20)] = 0
    with pytest.raises(ValueError, match="nu is infeasible") as caught:
        NuSVC(nu=0.9).fit(X, y)
    largest = float(re.search(r"largest feasible nu is ([\d.]+),", str(caught.value))[1])
    assert NuSVC(nu=largest).fit(X, y).certificate_.status == "optimal"
    with pytest.raises(ValueError, match="nu is infeasible"):
        NuSVC(nu=largest * 1.0001).fit(X, y)


@pytest.mark.parametrize("kind", KINDS)
def test_bad_samples_to_predict(kind):
    model = getattr(svmqp, kind)()
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert not hasattr(model, "support_")
    model.fit(X, y)
    for samples, says in [
        (X[:, :2], "X has 2 features, but .* is expecting 3"),
        (sparse.csr_array(K), "X has 40 features"),
        (spoiled(X, np.nan), "X contains NaN"),
        (X[0], "Reshape your data"),
    ]:
        with pytest.raises(ValueError, match=says):
            model.predict(samples)
    with pytest.raises(ValueError, match="X has 39 features"):
        model.set_params(kernel="precomputed").fit(np.eye(40), y).predict(K[:, 1:])


@pytest.mark.parametrize("n", [40, 2100])
def test_samples_on_which_the_kernel_overflows_get_no_label(n):
    model = SVM(kernel="poly").fit(*overlap(n))
    with pytest.raises(ValueError, match=r"overflows.*Scale"):
        model.predict([[1e200, -1e200]])
