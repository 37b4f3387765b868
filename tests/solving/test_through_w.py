"""SVM and SVR with a linear kernel, on the loop for linear problems."""

import internals
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm as libsvm
from toy_data import data_for, decisions, peak_bytes, spread_over

import svmqp
from svmqp.solvers import finishing, plan, solve
from svmqp.solvers.weights_loop import LinearSolver

LINEAR_METHODS = {"descent", "newton"}


@pytest.fixture(params=["tall", "sparse"])
def form(request, monkeypatch):
    internals.tune(monkeypatch, internals.LARGE | internals.WIDE | internals.TALL)
    return np.asarray if request.param == "tall" else sparse.csr_array


def methods(model):
    return set(model.certificate_.solver.split("+"))


@pytest.mark.parametrize("C", [0.1, 10])  # beyond, libsvm's float32 cache shows in its plane
@pytest.mark.parametrize("kind", ["SVC", "SVR"])
def test_it_finds_libsvms_plane(kind, C, form):
    X, y = data_for(kind, 200)
    X, weight = X + 2, np.random.default_rng(0).integers(1, 4, len(y))
    model = getattr(svmqp, kind)(kernel="linear", C=C, tol=1e-6).fit(form(X), y, weight)
    assert methods(model) <= LINEAR_METHODS
    assert oracle.violation(model, X, y, weight) <= model.tol
    peer = getattr(libsvm, kind)(kernel="linear", C=C, tol=1e-8).fit(X, y, weight)
    assert_allclose(decisions(model, X), decisions(peer, X), atol=2e-3)


@pytest.mark.parametrize(
    ("kind", "C", "offset"),
    [("SVC", 1e-8, 0), ("SVC", 1e-5, 0), ("SVR", 0.01, 2e5), ("SVR", 1, 1e8)],
)
def test_b_does_not_creep_while_every_multiplier_is_at_a_bound(kind, C, offset, form):
    X, y = data_for(kind, 301)
    y = offset + 1e4 * y if offset else np.where(np.arange(len(y)) % 3, y, 1)
    model = getattr(svmqp, kind)(kernel="linear", C=C, max_iter=100).fit(form(X), y)
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y) <= model.tol
    peer = getattr(libsvm, kind)(kernel="linear", C=C, tol=1e-9).fit(X, y)
    assert_allclose(model.intercept_, peer.intercept_, rtol=1e-6)


@pytest.mark.parametrize("kind", ["SVC", "SVR"])
def test_on_tall_data_the_primal_takes_over(kind, monkeypatch):
    internals.tune(monkeypatch, internals.LARGE | internals.TALL | {"TALL_ROUNDS": 1})
    X, y = data_for(kind, 200)
    model = getattr(svmqp, kind)(kernel="linear", tol=1e-7).fit(X, y)
    assert methods(model) - LINEAR_METHODS == {"primal"}
    assert methods(model) & LINEAR_METHODS
    assert oracle.violation(model, X, y) <= model.tol


@pytest.mark.parametrize("seed", range(40))
def test_degenerate_problems_are_finished(seed, form):
    """Few distinct rows, a rare class or a tiny C leave few multipliers free, or none."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(random.choice([12, 400]), 2))
    X = X[random.integers(0, len(X), 400)]
    target = X[:, 0] + random.choice([0.1, 10]) * random.normal(size=len(X))
    C = 10.0 ** random.choice([-8, -4, 0])
    if seed % 2:
        model, y = svmqp.SVR(kernel="linear", C=C), 1e5 * (target + 30)
    else:
        model, y = svmqp.SVC(kernel="linear", C=C), target.argsort().argsort() < 4
    model.fit(form(X), y, weight := random.integers(1, 4, len(y)))
    assert model.certificate_.status == "optimal"
    assert methods(model) <= {*LINEAR_METHODS, "primal", "smo", "qp"}
    assert oracle.violation(model, X, y, weight) <= model.tol


@pytest.mark.parametrize("seed", range(3))
def test_tol_shrinks_with_the_decisions_of_a_tiny_C(seed, form, monkeypatch):
    """Even if the linear methods give up, at a violation that is far below the plain tol."""
    monkeypatch.setattr(LinearSolver, "_is_stuck", lambda solver: solver.run.iterations >= 2)
    random = np.random.default_rng(seed)
    X = 1.0 * (random.random((600, 20)) < 0.2)
    y = (X @ random.normal(size=20) + random.normal(size=len(X))).argsort().argsort() < 280
    model = svmqp.SVC(kernel="linear", C=1e-8).fit(form(X), y)
    assert oracle.violation(model, X, y) <= model.tol * np.ptp(decisions(model, X))


def test_the_polish_makes_no_dense_copy_of_wide_rows(monkeypatch):
    """Large targets blur K, and the polish then asks for the free variables' features."""
    internals.tune(monkeypatch, internals.LARGE | internals.WIDE | {"BLURRED_ERROR": 0})
    monkeypatch.setattr(plan, "methods", lambda point, run: ["smo"])
    monkeypatch.setattr(solve, "finished", finishing.polished)
    X, y = data_for("SVR", 200, 30)
    wide, model = spread_over(X, 200_000), svmqp.SVR(kernel="linear")
    assert peak_bytes(lambda: model.fit(wide, y)) < 20 * 8 * wide.shape[1]
    assert model.certificate_.kkt_violation < 1e-9  # so the polish has run
