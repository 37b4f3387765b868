"""The textbook programme, cvxopt's part in `solver="qp"`, and `certify`."""

import os
import sys
import traceback

import cvxopt
import cvxopt.solvers
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm as libsvm
from toy_data import KINDS, PACKAGE, blobs, data_for, overlap

import svmqp
from svmqp import SVM

FINE = {"show_progress": False, "abstol": 1e-12, "reltol": 1e-12, "feastol": 1e-12}


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each call of cvxopt."""
    seen, real = [], cvxopt.solvers.qp

    def spy(*arguments, **options):
        seen.append(arguments)
        return real(*arguments, **options)

    monkeypatch.setattr(cvxopt.solvers, "qp", spy)
    return seen


def matrix_of(operator, height, width, **how):
    columns = [cvxopt.matrix(0.0, (height, 1)) for _ in range(width)]
    for unit, column in zip(np.eye(width), columns, strict=True):
        operator(cvxopt.matrix(unit), column, **how)
    return np.hstack(columns)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
def test_the_six_matrices(kernel):
    X, y = overlap(10)
    model, weight = SVM(C=2, kernel=kernel, gamma=0.3, coef0=1), np.arange(1.0, 11)
    dual = model.dual_qp(X, np.where(y > 0, "b", "a"), weight)
    assert dual._fields == ("P", "q", "G", "h", "A", "b")
    P, q, G, h, A, b = map(np.array, dual)
    assert_allclose(P, np.outer(y, y) * oracle.kernel(model, X, X, 0.3, float), atol=1e-13)
    assert_array_equal(q, -np.ones((10, 1)))
    assert_array_equal(G, np.r_[-np.eye(10), np.eye(10)])
    assert_array_equal(h[:, 0], np.r_[np.zeros(10), 2 * weight])
    assert_array_equal(A, [y])
    assert_array_equal(b, [[0]])
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("C", [None, 1])
def test_cvxopt_solves_the_programme_as_it_is(C, kernel):
    X, y = overlap(apart=2.5 if C is None else 0.7)
    model = SVM(C=C, kernel=kernel).fit(X, y)
    answer = cvxopt.solvers.qp(*model.dual_qp(X, y), options=FINE)
    assert -answer["primal objective"] == pytest.approx(model.certificate_.dual_objective, rel=1e-9)
    assert_allclose(np.ravel(answer["x"]), model.alpha_, atol=1e-6)
    assert model.certify(X, y, answer["x"]).status == "optimal"


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("C", [None, 5])
def test_the_qp_engine_gives_cvxopt_those_matrices(C, kernel, calls):
    X, y = overlap(20, apart=2.5)
    # The engine sorts rows by class, and centres the features of a linear kernel.
    X, y = (X - X.mean(axis=0))[np.argsort(y)], np.sort(y)
    model = SVM(C=C, kernel=kernel, solver="qp").fit(X, y)
    book, (P, q, G, h, A, b) = model.dual_qp(X, y), calls[0]
    P, height = matrix_of(P, 20, 20), book.G.size[0]
    unit = P[0, 0] / book.P[0, 0]  # its unknowns are α / unit
    assert_allclose(P, unit * np.array(book.P), atol=1e-12 * P.max())
    assert_array_equal(matrix_of(G, height, 20), book.G)
    assert_array_equal(matrix_of(G, 20, height, trans="T"), book.G.T)
    for ours, expected in (q, book.q), (unit * h, book.h), (A, book.A), (b, book.b):
        assert_allclose(ours, expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [80, 250])
def test_every_formulation_goes_through_cvxopt_in_blocks(kind, n, calls, large_beyond_200_rows):
    X, y = data_for(kind, n)
    options = dict(cvxopt.solvers.options)
    model = getattr(svmqp, kind)(solver="qp", **({"nu": 0.7} if "Nu" in kind else {})).fit(X, y)
    assert calls
    assert max(len(call[1]) for call in calls) < 250
    assert (model.certificate_.solver, model.certificate_.status) == ("qp", "optimal")
    assert oracle.violation(model, X, y, dtype=float) <= model.tol
    assert cvxopt.solvers.options == options


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_is_seven_calls_from_cvxopt_and_runs_the_six_matrices(kind, kernel):
    ran, paths = [], []

    def watch(frame, event, _):
        if event == "call" and frame.f_code is cvxopt.solvers.qp.__code__:
            callers = [caller.f_code for caller, _ in traceback.walk_stack(frame)]
            paths.append([code.co_name for code in callers if is_ours(code.co_filename)])
        elif event == "call" and not paths:
            ran.append(frame.f_code.co_filename)

    def is_ours(file):
        return file.startswith(str(PACKAGE) + os.sep)

    model = getattr(svmqp, kind)(
        kernel=kernel, solver="qp", **({"nu": 0.7} if "Nu" in kind else {})
    )
    data, earlier = data_for(kind, 20), sys.getprofile()
    sys.setprofile(watch)
    try:
        model.fit(*data)
    finally:
        sys.setprofile(earlier)
    assert paths[0][-1] == "fit"
    assert len(paths[0]) <= 7, paths[0]
    assert str(PACKAGE / "problem" / "matrices.py") in ran


def test_smo_does_not_call_cvxopt(calls):
    SVM(solver="smo").fit(*overlap())
    assert not calls


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_certify_judges_the_multipliers_of_another_solver(kernel):
    X, y = overlap()
    judge = SVM(kernel=kernel)
    for tol, status in (1e-6, "optimal"), (0.5, "not optimal"):
        theirs = libsvm.SVC(kernel=kernel, tol=tol).fit(X, y)
        proof = judge.certify(X, y, np.abs(oracle.coefficients(theirs, len(y))))
        assert (proof.status, proof.checked) == (status, "all rows")
        assert proof.kkt_violation == pytest.approx(oracle.violation(theirs, X, y), abs=1e-10)
        assert proof.dual_objective == pytest.approx(oracle.dual_objective(theirs, X, y))
        best = SVM(kernel=kernel).fit(X, y).certificate_.dual_objective
        assert proof.dual_objective - 1e-9 <= best <= proof.primal_objective + 1e-9


def test_certify_sees_through_wrong_multipliers():
    X, y = overlap()
    model = SVM().fit(X, y)
    alpha = model.alpha_
    assert model.certify(X, y, 0 * alpha).status == "not optimal"
    for wrong in 2 * alpha, -alpha, alpha * (y > 0):
        assert model.certify(X, y, wrong).status == "infeasible"
    for malformed in alpha[1:], alpha * np.nan:
        with pytest.raises(ValueError, match="alpha must be 60 finite numbers"):
            model.certify(X, y, malformed)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("C", [1e-3, 1, 100, 1e6, None])
@pytest.mark.parametrize("seed", range(3))
def test_certify_accepts_cvxopt_at_its_defaults(kernel, C, seed):
    X, y = overlap(seed=seed, apart=2.5 if C is None else 0.7)
    model = SVM(C=C, kernel=kernel)
    answer = cvxopt.solvers.qp(*model.dual_qp(X, y), options={"show_progress": False})
    proof = model.certify(X, y, answer["x"])
    assert proof.status == "optimal"
    assert proof.dual_objective == pytest.approx(-answer["primal objective"])


@pytest.mark.parametrize("C", [10, None])
@pytest.mark.parametrize("seed", range(4))
def test_certify_accepts_libsvm_at_its_defaults(C, seed):
    y = np.resize([-1, 1], 200)
    X = np.random.default_rng(seed).normal(size=(200, 100)) + 0.3 * y[:, None]
    theirs = libsvm.SVC(C=C or 1e9).fit(X, y)
    assert SVM(C=C).certify(X, y, abs(oracle.coefficients(theirs, 200))).status == "optimal"


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("C", [1e-9, 1e-4, 1, 1e12, None])
def test_certify_tells_rounded_multipliers_from_wrong_ones_at_any_c(kernel, C):
    X, y = overlap(apart=0.7 if C and C <= 1 else 2.5)
    X, y = X[(y < 0) | (np.arange(60) < 30)], y[(y < 0) | (np.arange(60) < 30)]
    model = SVM(C=C, kernel=kernel).fit(X, y)
    alpha, best = model.alpha_, model.certificate_.dual_objective
    assert model.certify(X, y, [float(f"{value:.4g}") for value in alpha]).status == "optimal"
    other_rows = alpha.copy()
    other_rows[y < 0] = np.roll(alpha[y < 0], 7)
    for wrong in 0 * alpha, 0.97 * alpha, 1.03 * alpha, other_rows, 1e200 * alpha:
        proof = model.certify(X, y, wrong)
        assert proof.status in ("not optimal", "infeasible")
        assert not proof.dual_objective > best * (1 + 1e-9)
        assert not proof.primal_objective < best * (1 - 1e-9)


def test_certify_accepts_printed_multipliers_that_miss_the_equality():
    X, y, model = [[0, 0], [3, 1], [3, -1]], [0, 1, 1], SVM(kernel="linear", C=None)
    assert model.certify(X, y, [0.2222, 0.1111, 0.1112]).status == "optimal"  # 2/9, 1/9, 1/9
    assert model.certify(X, y, [0.23, 0.11, 0.11]).status == "infeasible"


def test_certify_honours_weights_and_leaves_the_fit_alone():
    X, y = overlap()
    weight = np.arange(60) % 3
    model = SVM(class_weight="balanced").fit(X, y, weight)
    assert model.certify(X, y, model.alpha_, weight).status == "optimal"
    assert model.certify(X[:, :1], y, model.alpha_, weight).status == "not optimal"
    assert model.n_features_in_ == 2


def test_programmes_that_cannot_be_stated():
    with pytest.raises(ValueError, match="y has 4 classes"):
        SVM().dual_qp(*blobs())
    with pytest.raises(ValueError, match=r'dual_qp would need .* GB.*solver="qp"'):
        SVM().dual_qp(*overlap(10**6))
