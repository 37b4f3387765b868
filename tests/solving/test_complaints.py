"""What users of other SVM solvers report. Progress and Ctrl-C are in `test_control.py`."""

import gc
import sys
import tracemalloc
import warnings

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from toy_data import SOLVERS, blobs, overlap, peak_bytes

from svmqp import SVM, NuSVC, OneClassSVM


@pytest.mark.parametrize("solver", SOLVERS)
def test_unscaled_features_are_solved(solver):
    X, y = overlap()
    model = SVM(kernel="linear", solver=solver).fit(1e4 * X, y)
    assert oracle.violation(model, 1e4 * X, y) < 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n", [60, 250])
def test_a_hopeless_polynomial_stops_and_names_the_cause(n, solver, large_beyond_200_rows):
    X, y = overlap(n)
    model = SVM(kernel="poly", degree=7, gamma=1000, solver=solver, time_limit=120)
    with pytest.warns(ConvergenceWarning, match="Rounding in float64.*Scale the features"):
        model.fit(X + 5, y)
    assert (model.certificate_.status, model.fit_status_) == ("rounding", 1)


def test_a_tol_below_rounding_is_not_called_met():
    with pytest.warns(ConvergenceWarning, match="raise tol"):
        model = SVM(tol=1e-30).fit(*overlap())
    assert model.certificate_.status == "rounding"
    assert oracle.violation(model, *overlap()) < 1e-12


@pytest.mark.parametrize("precomputed", [False, True])
def test_zero_weights_leave_the_callers_row_numbers(precomputed):
    X, y = overlap()
    without = SVM(kernel="linear").fit(X[10:], y[10:])
    given = X @ X.T if precomputed else X
    model = SVM(kernel="precomputed" if precomputed else "linear")
    model.fit(given, y, np.arange(60) >= 10)
    assert_array_equal(model.support_, without.support_ + 10)
    assert_allclose(model.decision_function(given), without.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_wild_row_without_weight_costs_no_digits(kernel):
    X, y = overlap()
    expected = SVM(kernel=kernel).fit(X[1:], y[1:]).decision_function(X)
    model = SVM(kernel=kernel).fit(np.r_[[[1e12, -1e12]], X[1:]], y, np.arange(60) > 0)
    assert_allclose(model.decision_function(X), expected, atol=1e-9)


@pytest.mark.parametrize("kind", [SVM, NuSVC])
def test_class_weights_are_row_weights(kind):
    X, y = overlap()
    settings = {"gamma": 0.5, **({"nu": 0.035} if kind is NuSVC else {})}
    model = kind(class_weight={1: 50}, **settings).fit(X, y)
    copies = np.where(y > 0, 50, 1)
    repeated = kind(**settings).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_allclose(model.decision_function(X), repeated.decision_function(X), atol=1e-6)
    assert_array_equal(model.class_weight_, [1, 50])


def test_class_weights_never_make_nu_infeasible():
    X, y = overlap()
    model = NuSVC(class_weight={1: 50}).fit(X, y)
    assert_array_equal(model.slack_[y > 0], 0)
    assert np.ptp(model.alpha_[y < 0]) == 0  # all at their cap
    assert (model.predict(X) > 0).sum() > (NuSVC().fit(X, y).predict(X) > 0).sum()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_without_weight_is_absent(absent, form):
    X, y = blobs(classes=3)
    expected = SVM().fit(X[y != absent], y[y != absent])
    by_rows = SVM().fit(form(X), y, y != absent)
    by_class = SVM(class_weight={absent: 0}).fit(form(X), y)
    for model in by_rows, by_class:
        assert_array_equal(model.classes_, expected.classes_)
        assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-9)


@pytest.mark.slow
def test_small_integers_are_converted_by_blocks():
    X = np.random.default_rng(0).integers(-9, 9, (70000, 800), dtype=np.int8)
    y = np.arange(len(X)) % 2
    X[y > 0] += 40
    model = SVM(cache_size=1, n_jobs=2)
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < 4 * X.size  # one copy in float32
    assert_array_equal(model.predict(X[:100]), y[:100])


def test_a_small_cache_gives_the_same_model():
    X, y = overlap(2400, 200, apart=0.06)
    whole, tenth = (SVM(C=10, cache_size=size).fit(X, y) for size in (100, 2))
    assert_allclose(tenth.decision_function(X), whole.decision_function(X), atol=0.005)
    assert tenth.n_iter_ < 2 * whole.n_iter_


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"solver": "qp"}, {"warm_start": True}], ids=str)
def test_memory_stays_flat_over_refits(settings):
    (X, y), model, held = overlap(), SVM(**settings), []
    model.fit(X, y)
    tracemalloc.start()
    for count in 5, 40:
        for _ in range(count):
            model.fit(X, y).predict(X)
        gc.collect()
        # CPython keeps the last few thousand names of attributes that C code has looked up.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 30000  # one kernel matrix is 28,800


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_predict_is_the_argmax_even_where_votes_tie(shape):
    X, y = blobs(classes=6, apart=0.5)
    new = np.random.default_rng(1).normal(size=(2000, 3))
    scores = SVM().fit(X, y).decision_function(new)
    assert_array_equal(SVM(decision_function_shape=shape).fit(X, y).predict(new), scores.argmax(1))
    by_order = SVM(break_ties=False).fit(X, y).predict(new)
    assert_array_equal(by_order, scores.round().argmax(axis=1))
    assert (by_order != scores.argmax(axis=1)).any()


def test_the_likeliest_class_is_the_predicted_one():
    X, y = overlap()
    rows = np.r_[np.flatnonzero(y > 0), np.flatnonzero(y < 0)[:8]]  # the larger label comes first
    with warnings.catch_warnings(action="error"):
        model = SVM(probability=True, random_state=0).fit(X[rows], y[rows])
    likelihood = model.predict_proba(X)
    assert_array_equal(model.predict(X), model.classes_[likelihood.argmax(axis=1)])
    assert likelihood[y > 0, 1].mean() > likelihood[y < 0, 1].mean()


def test_a_callable_sees_only_support_vectors_in_blocks():
    X, y = overlap(2500, apart=2)
    shapes = []

    def linear(A, B):
        shapes.append((len(A), len(B)))
        return A @ B.T

    model = SVM(kernel=linear).fit(X, y)
    assert oracle.violation(model.set_params(kernel="poly", degree=1, gamma=1), X, y) <= model.tol
    shapes.clear()
    model.set_params(kernel=linear).predict(np.tile(X, (10, 1)))
    rows, columns = np.max(shapes, axis=0)
    assert rows < 2500
    assert columns <= len(model.support_) < 100


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n", [200, 250])
def test_one_class_at_the_ends_of_nu(n, solver, large_beyond_200_rows):
    X = np.random.default_rng(0).uniform(size=(n, 2))
    tiny = OneClassSVM(nu=1e-6, solver=solver).fit(X)
    assert (tiny.predict(X) == 1).all()
    assert (tiny.predict(X + 2) == -1).all()
    full = OneClassSVM(nu=1, solver=solver).fit(X)
    assert_array_equal(full.dual_coef_, np.ones((1, n)))
    assert np.isfinite(full.decision_function(X)).all()
