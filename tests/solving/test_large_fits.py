"""Fits of over 2,000 rows, which may run in float32, audited in float64 on every row."""

import internals
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from toy_data import KINDS, blobs, data_for, decisions, overlap

import svmqp
from svmqp import SVM

pytestmark = pytest.mark.slow

N = 2400


def kernel(model, A, B, gamma):
    A, B = oracle.dense(A).astype(float), oracle.dense(B).astype(float)
    if model.kernel == "rbf":
        A, B = A - np.median(B, axis=0), B - np.median(B, axis=0)
    settings = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    return pairwise_kernels(A, B, model.kernel, filter_params=True, **settings)


@pytest.fixture(autouse=True)
def _kernels_by_matrix_products(monkeypatch):
    """Extended precision would take most of the time here, and only a huge C needs it."""
    extended = oracle.kernel

    def cheapest(model, A, B, gamma, dtype):
        huge = (getattr(model, "C", None) or 0) > 1e4
        return (extended if huge else kernel)(model, A, B, gamma)

    monkeypatch.setattr(oracle, "kernel", cheapest)


def audit(model, X, y, weight=None):
    proof = model.certificate_
    assert proof.status == ("stationary" if model.kernel == "sigmoid" else "optimal")
    true = oracle.violation(model, X, y, weight)
    assert true <= model.tol
    assert true <= proof.kkt_violation + proof.error_bound + 1e-8


def samples(name, kind="SVC"):
    d = {"mostly zero": 200, "sparse": 200, "many features": 300, "wide": 50}.get(name, 5)
    X, y = data_for(kind, N, d)
    rng = np.random.default_rng(1)
    if name in ("mostly zero", "sparse", "wide"):
        X = np.where(X > 1.2, X, 0)
    if name == "wide":
        extra = sparse.random_array((N, 3000), density=0.003, rng=rng)
        return sparse.hstack([sparse.csr_array(X), extra], format="csr"), y
    if name == "duplicates":
        X = X[np.arange(N) % 301]
    if name == "outliers":
        X[::200] *= 300
    if name == "two clusters":
        X[: N // 2, 0] += 500
    if name == "offset":
        X += 1e5
    return (sparse.csr_array(X) if name == "sparse" else X), y


CASES = [
    ("few features", {}),
    ("few features", {"C": 1e3, "gamma": 0.02}),
    ("few features", {"C": 1e5, "gamma": 1e-3}),
    ("few features", {"C": 1e-4}),
    ("few features", {"C": None, "gamma": 3}),
    ("few features", {"tol": 1e-7}),
    ("few features", {"kernel": "poly", "degree": 2, "coef0": 1}),
    ("few features", {"kernel": "poly", "degree": 3}),
    ("few features", {"kernel": "poly", "degree": 4, "coef0": 1}),
    ("few features", {"kernel": "sigmoid"}),
    ("mostly zero", {}),
    ("mostly zero", {"kernel": "poly"}),
    ("sparse", {"C": 10}),
    ("wide", {}),
    ("wide", {"kernel": "poly", "coef0": 1}),
    ("many features", {"C": 10}),
    ("many features", {"C": 10, "cache_size": 0.5}),
    ("many features", {"cache_size": 1e-6}),
    ("many features", {"kernel": "poly", "coef0": 1}),
    ("duplicates", {"C": 100}),
    ("outliers", {"gamma": 0.2}),
    ("outliers", {"kernel": "poly", "degree": 2}),
    ("two clusters", {"gamma": 0.2}),
    ("offset", {}),
]


@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
def test_a_classifier_is_what_it_claims(name, settings):
    X, y = samples(name)
    model = SVM(**settings).fit(X, y)
    audit(model, X, y)

    K = kernel(model, X[:600], model.support_vectors_, oracle.gamma_of(model, X))
    exact = K @ oracle.dense(model.dual_coef_)[0] + model.intercept_
    f = model.decision_function(X[:600])
    assert_allclose(f, exact, atol=model.tol, rtol=1e-5)
    assert_array_equal(f > 0, exact > 0)


@pytest.mark.parametrize("name", ["few features", "sparse", "many features", "duplicates"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_formulation_with_weights(kind, name):
    (X, y), weight = samples(name, kind), np.random.default_rng(2).uniform(0.1, 3, N)
    weight[::10] = 0
    model = getattr(svmqp, kind)(**({"nu": 0.85} if kind == "NuSVC" else {})).fit(X, y, weight)
    audit(model, X, y, weight)


def test_an_ordinary_large_fit_stays_in_float32():
    assert SVM().fit(*samples("few features")).certificate_.checked == "estimated"


@pytest.mark.parametrize(("d", "classes"), [(5, 3), (150, 3), (5, 15)])
def test_every_pair_of_classes(d, classes):
    X, y = blobs(3000, d, classes, apart=2 / d**0.5)
    model = SVM(gamma=1 / d, decision_function_shape="ovo").fit(X, y)
    pairs = zip(*np.triu_indices(classes, 1), strict=True)
    for (a, b), f in zip(pairs, model.decision_function(X[:200]).T, strict=True):
        pair = model.pair(a, b)
        audit(pair, X, y, weight=1.0 * np.isin(y, [a, b]))
        K = kernel(model, X[:200], pair.support_vectors_, 1 / d)
        assert_allclose(-f, K @ pair.dual_coef_[0] + pair.intercept_, atol=model.tol)


@pytest.mark.parametrize("name", ["few features", "mostly zero", "many features"])
def test_signs_on_the_boundary_do_not_depend_on_precision_or_batch(name):
    X, y = samples(name)
    model, gamma = SVM().fit(X, y), 1 / (X.shape[1] * X.var())

    def exact(samples):
        K = kernel(model, samples, model.support_vectors_, gamma)
        return K @ model.dual_coef_[0] + model.intercept_

    f = exact(X[:400])
    low, high = X[:400][f < 0][:30], X[:400][f > 0][:30]
    for _ in range(28):  # bisect until float32 cannot tell the sides apart
        middle = (low + high) / 2
        above = exact(middle)[:, None] > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    new = np.r_[low, high, X[:300]]
    whole = model.decision_function(new)
    assert_array_equal(whole > 0, exact(new) > 0)
    for count in 7, len(new):
        parts = np.concatenate([model.decision_function(p) for p in np.array_split(new, count)])
        assert_array_equal(parts > 0, whole > 0)
        assert_allclose(parts, whole, atol=1e-5)


@pytest.mark.parametrize(("d", "classes"), [(5, 2), (200, 2), (5, 4)])
def test_the_same_call_gives_the_same_model(d, classes):
    X, y = blobs(3000, d, classes, apart=2 / d**0.5)
    first, again, alone = (SVM(n_jobs=n_jobs).fit(X, y) for n_jobs in (3, 3, 1))
    assert first.certificate_ == again.certificate_
    assert_array_equal(first.dual_coef_, again.dual_coef_)
    assert_array_equal(first.decision_function(X), again.decision_function(X))
    assert_allclose(first.certificate_.dual_objective, alone.certificate_.dual_objective, 1e-5)


@pytest.fixture(params=["primal", "through w"])
def first_method(request, monkeypatch):
    """Of a tall linear fit of SVM or SVR."""
    if request.param == "primal":
        internals.tune(monkeypatch, {"TALL_ROUNDS": 0})
    return request.param


@pytest.mark.parametrize("n", [5000, 64000])
@pytest.mark.parametrize("kind", KINDS)
def test_tall_linear_data_are_solved_for_w(kind, n, first_method):
    X, y = data_for(kind, n, 6)
    X = X * np.logspace(-1, 2, 6) + 50
    weight = np.random.default_rng(0).integers(0, 20, n) / 10
    model = getattr(svmqp, kind)(kernel="linear", **({"nu": 0.8} if kind == "NuSVC" else {}))
    model.fit(X, y, weight)
    through_w = first_method == "through w" and kind in ("SVC", "SVR")
    assert model.certificate_.solver == ("newton" if through_w else "primal")
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y, weight) <= model.tol
    f = X @ model.coef_[0] + model.intercept_
    assert_allclose(decisions(model, X), f, atol=1e-9 * np.abs(model.intercept_[0]))
    assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("quirk", ["rare class", "rare feature", "separable", "grid", "noise"])
def test_screening_survives_a_misleading_sample(quirk, first_method):
    X, y = overlap(64000, 4, apart={"separable": 5, "noise": 0}.get(quirk, 0.5))
    if quirk == "rare class":
        y = np.where(np.arange(len(y)) % 4000 == 1, 1, -1)
        X[y > 0] += 3
    elif quirk == "rare feature":
        X[:, 0] = 100 * y * (np.arange(len(y)) < 5)
    elif quirk == "grid":
        X = 1.0 * (X > 0)
    model = SVM(kernel="linear").fit(X, y)
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y) <= model.tol
