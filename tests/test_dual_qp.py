"""The textbook programme, cvxopt's part in `solver="qp"`, and `certify`."""

import cvxopt
import cvxopt.solvers
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm as libsvm
from toy_data import KINDS, blobs, data_for, overlap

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
@pytest.mark.parametrize("n", [80, 2500])
def test_every_formulation_goes_through_cvxopt_in_blocks(kind, n, calls):
    X, y = data_for(kind, n)
    options = dict(cvxopt.solvers.options)
    model = getattr(svmqp, kind)(solver="qp", **({"nu": 0.7} if "Nu" in kind else {})).fit(X, y)
    assert calls
    assert max(len(call[1]) for call in calls) < 2500
    assert (model.certificate_.solver, model.certificate_.status) == ("qp", "optimal")
    assert oracle.violation(model, X, y, dtype=float) <= model.tol
    assert cvxopt.solvers.options == options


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
