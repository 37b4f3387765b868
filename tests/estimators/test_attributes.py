"""A fitted model has scikit-learn's attributes, and ours mean what the textbook says."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm as libsvm
from toy_data import KINDS, SOLVERS, blobs, data_for, decisions, overlap

import svmqp
from svmqp import SVM, NotSeparableError


def assert_same_attributes(ours, theirs, X):
    names = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"]
    names += ["coef_", "classes_", "class_weight_", "offset_", "shape_fit_", "fit_status_"]
    for name in filter(lambda name: hasattr(theirs, name), names):
        mine, expected = getattr(ours, name), getattr(theirs, name)
        assert sparse.issparse(mine) == sparse.issparse(expected), name
        mine, expected = oracle.dense(mine), oracle.dense(expected)
        assert (mine.shape, mine.dtype) == (expected.shape, expected.dtype), name
        assert_allclose(mine, expected, atol=2e-3, rtol=1e-3, err_msg=name)  # libsvm's K is float32
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert ours.n_features_in_ == theirs.n_features_in_
    assert_allclose(decisions(ours, X), decisions(theirs, X), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", KINDS)
def test_attributes_are_those_of_scikit_learn(kind, kernel, form):
    X, y = data_for(kind)
    X, settings = form(X + 1), {"kernel": kernel, **({"nu": 0.71} if "Nu" in kind else {})}
    ours = getattr(svmqp, kind)(**settings).fit(X, y)
    assert_same_attributes(ours, getattr(libsvm, kind)(tol=1e-9, **settings).fit(X, y), X)


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", ["SVC", "NuSVC"])
def test_several_classes_are_laid_out_as_in_scikit_learn(kind, kernel, shape):
    X, y = blobs(apart=1)
    settings = {"kernel": kernel, "decision_function_shape": shape, "break_ties": False}
    settings |= {"nu": 0.71} if kind == "NuSVC" else {}
    ours = getattr(svmqp, kind)(**settings).fit(X, y)
    theirs = getattr(libsvm, kind)(tol=1e-9, **settings).fit(X, y)
    assert_same_attributes(ours, theirs, X)
    grid = np.random.default_rng(1).normal(size=(500, 3))
    assert_array_equal(ours.predict(grid), theirs.predict(grid))


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_are_those_of_scikit_learn(kind):
    ours, theirs = getattr(svmqp, kind)().get_params(), getattr(libsvm, kind)().get_params()
    different = {name for name in theirs if ours[name] != theirs[name]}
    assert different <= {"break_ties", "cache_size", "verbose", "probability"}


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["six", "four"]),
        np.array(["six", "four"], dtype=object),
        np.array([True, False]),
        np.array([7.0, -2.0]),
        np.array([255, 0], np.uint8),
        np.array([2**62 + 1, 2**62]),
    ],
)
@pytest.mark.parametrize("holder", [np.asarray, list, pd.Series, pd.Categorical])
def test_any_labels(labels, holder):
    X, y = overlap()
    model, plain = SVM().fit(X, holder(labels[(y < 0).astype(int)])), SVM().fit(X, y)
    assert_array_equal(model.classes_, labels[::-1])
    assert_array_equal(model.predict(X), labels[(plain.predict(X) < 0).astype(int)])


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_alpha_slack_margin_and_objectives(kernel, solver):
    X, y = overlap()
    model = SVM(C=3, kernel=kernel, gamma=0.5, solver=solver).fit(X, y)
    K, alpha = oracle.kernel(model, X, X, 0.5, float), model.alpha_
    f, squared_norm = K @ (alpha * y) + model.intercept_, (alpha * y) @ K @ (alpha * y)
    assert_array_equal(np.flatnonzero(alpha), np.sort(model.support_))
    assert_allclose(model.decision_function(X), f, atol=1e-10)
    assert_allclose(model.slack_, np.maximum(0, 1 - y * f), atol=1e-9)
    assert not model.slack_[alpha < 3].any()
    assert model.margin_ == pytest.approx(squared_norm**-0.5)
    proof = model.certificate_
    assert (proof.status, proof.checked) == ("optimal", "all rows")
    assert proof.dual_objective == pytest.approx(alpha.sum() - squared_norm / 2, rel=1e-10)
    assert proof.primal_objective == pytest.approx(squared_norm / 2 + 3 * model.slack_.sum())
    assert max(proof.gap, proof.kkt_violation, oracle.violation(model, X, y)) < 1e-9
    assert solver == "auto" or proof.solver == solver


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("C", [None, np.inf])
def test_a_hard_margin_is_the_distance_to_the_nearest_row(C, solver):
    X, y = overlap(apart=3)
    model = SVM(C=C, kernel="linear", solver=solver).fit(X, y)
    distance = y * (X @ model.coef_[0] + model.intercept_) / np.linalg.norm(model.coef_)
    assert model.margin_ == pytest.approx(distance.min())
    assert model.certificate_.primal_objective == pytest.approx(0.5 / distance.min() ** 2)
    assert not model.slack_.any()


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("kind", ["SVC", "NuSVC"])
def test_a_pair_is_the_model_of_its_two_classes(kind, kernel):
    X, y = blobs()
    y = np.array(list("abcd"))[y]
    rows = np.flatnonzero((y == "b") | (y == "d"))
    X = np.exp(X @ X.T / 9) if kernel == "precomputed" else X
    part = X[rows][:, rows] if kernel == "precomputed" else X[rows]
    model = getattr(svmqp, kind)(kernel=kernel, gamma=0.3).fit(X, y)
    pair, alone = model.pair("d", "b"), getattr(svmqp, kind)(kernel=kernel, gamma=0.3)
    alone.fit(part, y[rows])
    assert_array_equal(pair.classes_, ["b", "d"])
    assert_array_equal(pair.support_, rows[alone.support_])
    assert_array_equal(pair.n_support_, alone.n_support_)
    assert_allclose(pair.dual_coef_, alone.dual_coef_, atol=1e-8)
    assert_allclose(pair.alpha_[rows], alone.alpha_, atol=1e-8)
    assert_allclose(pair.slack_[rows], alone.slack_, atol=1e-8)
    assert not np.delete(pair.alpha_, rows).any()
    assert pair.margin_ == pytest.approx(alone.margin_)
    assert_allclose(pair.decision_function(X[rows]), alone.decision_function(part), atol=1e-8)
    assert_array_equal(pair.predict(X[rows]), alone.predict(part))
    assert len(model.classes_) == 4


def test_the_certificate_of_several_classes_covers_all_pairs():
    model = SVM().fit(*blobs(classes=3))
    parts = [model.pair(a, b).certificate_ for a, b in [(0, 1), (0, 2), (1, 2)]]
    assert model.certificate_.dual_objective == pytest.approx(sum(p.dual_objective for p in parts))
    assert model.certificate_.kkt_violation == max(p.kkt_violation for p in parts)
    for name in "alpha_", "slack_", "margin_":
        with pytest.raises(AttributeError, match=rf"pair\(a, b\).{name}"):
            getattr(model, name)
    for a, b in (0, 0), (0, 9):
        with pytest.raises(ValueError, match=r"two different classes out of \[0, 1, 2\]"):
            model.pair(a, b)


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n", [60, 5000])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_the_rows_of_the_error_prove_that_there_is_no_hard_margin(kernel, n, solver):
    from scipy.optimize import linprog

    X, y = overlap(n, apart=0.4)
    with pytest.raises(NotSeparableError, match=r"not separable in float64.*finite C") as caught:
        SVM(C=None, kernel=kernel, degree=2, coef0=1, solver=solver).fit(X, y)
    rows = caught.value.rows
    features = np.c_[X, np.ones(n)] if kernel == "linear" else np.c_[X, X**2, X.prod(1), np.ones(n)]
    assert len(rows) <= features.shape[1] + 1
    plane = linprog(
        np.zeros(features.shape[1]),
        A_ub=-(y[:, None] * features)[rows],
        b_ub=-np.ones(len(rows)),
        bounds=(None, None),
    )
    assert plane.status == 2  # infeasible
    assert isinstance(caught.value, ValueError)
    assert_array_equal(pickle.loads(pickle.dumps(caught.value)).rows, rows)


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n", [120, 3000])
def test_one_point_with_two_labels_is_named_in_the_callers_rows(n, solver):
    X, y = blobs(n, apart=20)
    twins = [np.flatnonzero(y == 1)[5], np.flatnonzero(y == 3)[7]]
    X[twins[0]] = X[twins[1]]
    with pytest.raises(NotSeparableError) as caught:
        SVM(C=None, gamma=1, solver=solver).fit(X, y)
    assert_array_equal(caught.value.rows, sorted(twins))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_model_keeps_nothing_of_the_callers_arrays(kind, kernel):
    X, y = data_for(kind)
    given, weight = X.copy(), np.ones(len(y))
    model = getattr(svmqp, kind)(kernel=kernel, **({"nu": 0.8} if "Nu" in kind else {}))
    twin = pickle.loads(pickle.dumps(model.fit(given, y, weight)))
    assert_array_equal(given, X)
    given[:], y[:], weight[:] = 0, 0, 0
    assert_array_equal(decisions(model, X), decisions(twin, X))


def test_nu_bounds_the_shares_of_errors_and_support_vectors():
    X, y = overlap(200)
    model = svmqp.NuSVC(nu=0.6).fit(X, y)
    assert np.count_nonzero(model.slack_) <= 120 <= len(model.support_)
    model = svmqp.OneClassSVM(nu=0.2).fit(X)
    assert np.count_nonzero(model.predict(X) < 0) <= 40 <= len(model.support_)
    assert_allclose(model.score_samples(X) - model.offset_, model.decision_function(X), atol=1e-12)
