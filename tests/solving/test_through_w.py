"""SVM and SVR with a linear kernel, on the loop for linear problems."""

import internals
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm as libsvm
from toy_data import data_for, decisions

import svmqp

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
