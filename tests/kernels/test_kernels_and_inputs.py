"""Every kernel, and every form that samples come in, gives the model of the definition."""

from collections import Counter

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm as libsvm
from sklearn.model_selection import cross_val_score
from toy_data import KINDS, blobs, data_for, decisions, overlap, spread_over

import svmqp
from svmqp import SVM

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf", "gamma": "auto"},
    {"kernel": "rbf", "gamma": 0},
    *({"kernel": "poly", "degree": degree, "coef0": 1} for degree in (0, 1, 2, 5, 6)),
    {"kernel": "poly", "degree": 3, "coef0": -0.5},
    {"kernel": "sigmoid", "gamma": 0.05, "coef0": -1},
    {"kernel": "sigmoid", "gamma": 2, "coef0": 1},
]


@pytest.mark.parametrize("settings", KERNELS, ids=str)
@pytest.mark.parametrize("kind", ["SVC", "SVR", "NuSVR", "OneClassSVM"])
def test_a_kernel_is_its_definition(kind, settings):
    (X, y), (new, _) = data_for(kind), data_for(kind, seed=1)
    model = getattr(svmqp, kind)(**settings).fit(X, y)
    K = oracle.kernel(model, new, model.support_vectors_, oracle.gamma_of(model, X), float)
    assert_allclose(decisions(model, new), K @ model.dual_coef_[0] + model.intercept_, atol=1e-8)
    assert oracle.violation(model, X, y) < 1e-7


def test_an_indefinite_kernel_is_never_called_optimal():
    X, y = overlap()
    sigmoid = {"kernel": "sigmoid", "gamma": 2, "coef0": 1}
    assert SVM(**sigmoid).fit(X, y).certificate_.status == "stationary"
    K = np.tanh(2 * X @ X.T + 1)
    assert SVM(kernel="precomputed").fit(K, y).certificate_.status == "stationary"
    for refused in {"solver": "qp"}, {"C": None}:
        with pytest.raises(ValueError, match="sigmoid kernel is indefinite"):
            SVM(**sigmoid, **refused).fit(X, y)


def gaussian_of_sets(A, B):
    return np.exp(-0.5 * np.square(A[:, None] - B).sum(axis=2))


def gaussian_of_vectors(x, z):
    return np.exp(-0.5 * np.linalg.norm(x - z) ** 2)


@pytest.mark.parametrize("solver", ["auto", "qp"])
@pytest.mark.parametrize("kind", KINDS)
def test_precomputed_and_callable_kernels_equal_the_built_in(kind, solver):
    X, y = blobs(45, classes=3) if kind.endswith("SVC") else data_for(kind, 45)
    new, make = X[:7] + 0.3, getattr(svmqp, kind)
    expected = decisions(make(gamma=0.5).fit(X, y), new)
    for function in gaussian_of_sets, gaussian_of_vectors:
        model = make(kernel=function, solver=solver).fit(X, y)
        assert_allclose(decisions(model, new), expected, atol=1e-8)
    model = make(kernel="precomputed", solver=solver).fit(gaussian_of_sets(X, X), y)
    assert_allclose(decisions(model, gaussian_of_sets(new, X)), expected, atol=1e-8)


@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6])
@pytest.mark.parametrize(
    "function",
    [np.dot, np.inner, lambda x, z: x @ z.T, lambda x, z: np.sum(x * z), lambda x, z: x.T @ z],
)
def test_the_two_kinds_of_callable_are_never_mistaken(function, d):
    X, y = overlap(6, d)  # few rows, so that wrong products have plausible shapes
    expected = SVM(kernel="linear").fit(X, y).decision_function(X)
    assert_allclose(SVM(kernel=function).fit(X, y).decision_function(X), expected, atol=1e-9)


def test_a_precomputed_kernel_is_cut_both_ways_in_cross_validation():
    X, y = overlap()
    scores = cross_val_score(SVM(kernel="precomputed"), X @ X.T, y)
    assert_array_equal(scores, cross_val_score(SVM(kernel="linear"), X, y))


def shared_letters(a, b):
    return sum((Counter(a) & Counter(b)).values())


def shared_letters_of_sets(A, B):
    return np.array([[shared_letters(a, b) for b in B] for a in A])


WORDS = ["aab", "abab", "aaa", "bab", "ccd", "cdcd", "dddc", "acd"]
DIGITS = [word.translate(str.maketrans("abcd", "0123")) for word in WORDS]


@pytest.mark.parametrize("function", [shared_letters, shared_letters_of_sets])
@pytest.mark.parametrize(
    "samples",
    [
        WORDS,
        DIGITS,
        np.array(WORDS),
        [list(word) for word in WORDS],
        [list(word[:3]) for word in DIGITS],
        [list(map(int, word)) for word in DIGITS],
        pd.Series(DIGITS, index=range(10, 18)),
    ],
    ids=["words", "digits", "array", "tokens", "tokens of digits", "ragged", "series"],
)
def test_samples_need_not_be_numbers(samples, function):
    y, K = np.repeat([0, 1], 4), shared_letters_of_sets(samples, samples)
    expected = libsvm.SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K)
    model = SVM(kernel=function).fit(samples, y)
    assert_allclose(model.decision_function(samples), expected, atol=1e-6)
    assert_allclose(model.decision_function(samples[:1]), expected[:1], atol=1e-6)


def test_a_refit_on_strings_forgets_the_earlier_features():
    model = SVM().fit(pd.DataFrame(np.eye(2), columns=["a", "b"]), [0, 1])
    model.set_params(kernel=shared_letters).fit(WORDS, np.repeat([0, 1], 4))
    assert not {"n_features_in_", "feature_names_in_"} & set(vars(model))


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def split_entries(X):
    """CSR with each value stored as two halves."""
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)


FORMS = {
    "int8": lambda X: X.astype(np.int8),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "bool": lambda X: X.astype(bool),
    "float16": lambda X: X.astype(np.float16),
    "float32": lambda X: X.astype(np.float32),
    "long double": lambda X: X.astype(np.longdouble),
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X).astype({0: int, 1: "Int64"}),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "sparse int8": lambda X: sparse.csr_array(X.astype(np.int8)),
    "sparse bool": lambda X: sparse.csr_array(X.astype(bool)),
    "int64 indices": long_indices,
    "repeated entries": split_entries,
}


@pytest.mark.slow
@pytest.mark.parametrize(("n", "kernel"), [(60, "linear"), (60, "poly"), (210, "rbf")])
@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_samples_does_not_matter(form, n, kernel, large_beyond_200_rows):
    X, y = overlap(n, 6)
    X = (X > 0) * 1.0 if "bool" in form else (40 * X).round().clip(0, 127)  # squares overflow int8
    given = FORMS[form](X)
    plain, model = SVM(kernel=kernel).fit(X, y), SVM(kernel=kernel).fit(given, y)
    expected, allowed = plain.decision_function(X), 1e-8 if n < 200 else 3 * model.tol
    assert_allclose(model.decision_function(given), expected, atol=allowed)
    assert_allclose(model.decision_function(X), expected, atol=allowed)
    assert_allclose(plain.decision_function(given), expected, atol=allowed)
    assert plain.decision_function(given).dtype == np.float64


@pytest.mark.parametrize("width", [10**5, 2**33])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize(("kind", "n"), [*((kind, 90) for kind in KINDS), ("SVC", 210)])
def test_very_wide_sparse_data(kind, n, kernel, width, large_beyond_200_rows):
    X, y = blobs(n, 12, classes=3)
    X = np.maximum(X, 0)
    new = X[:50] + 0.1
    X[:, -1] = 0  # a feature that only new samples have
    make = getattr(svmqp, kind)
    expected = decisions(make(kernel=kernel, gamma=0.05).fit(X, y), new)
    model = make(kernel=kernel, gamma=0.05).fit(spread_over(X, width), y)
    assert model.certificate_.status == "optimal"
    allowed = 1e-7 if n < 200 else 0.01
    assert_allclose(decisions(model, spread_over(new, width)), expected, atol=allowed)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, bool])
def test_gamma_scale_on_wide_sparse_data(dtype):
    X = (100 * sparse.random_array((80, 20000), density=0.01, format="csr", rng=0)).astype(dtype)
    model, y = SVM().fit(X, np.arange(80) % 2), np.arange(80) % 2
    assert oracle.violation(model, X, y, dtype=float) < 1e-9


def test_feature_names_are_checked():
    X, y = overlap()
    model = SVM().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    assert_array_equal(model.feature_names_in_, ["a", "b"])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(pd.DataFrame(X, columns=["b", "a"]))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("n", [9, 210])
def test_samples_that_are_all_the_same(n, kernel, form, large_beyond_200_rows):
    X, y = form(np.zeros((n, 3))), np.arange(n) % 3 > 0
    assert SVM(kernel=kernel).fit(X, y).predict(X).all()
    assert_allclose(svmqp.SVR(kernel=kernel, epsilon=0).fit(X, y).predict(X), 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf", gaussian_of_vectors])
def test_a_tube_that_holds_every_row_needs_no_support_vector(kernel, form):
    X, y = overlap(20)
    model = svmqp.SVR(kernel=kernel, epsilon=5).fit(form(X), y + 3)
    assert model.dual_coef_.shape == (1, 0)
    assert_allclose(model.predict(form(X)), 3)


@pytest.mark.parametrize("n", [60, 250])
@pytest.mark.parametrize("far", [1e6, 1e30, 1e200])
def test_far_from_the_data_an_rbf_decision_is_the_intercept(n, far, large_beyond_200_rows):
    model = SVM().fit(*overlap(n))
    assert_allclose(model.decision_function([[far, -far], [far, 0]]), model.intercept_[0])
