"""Every engine solves every formulation. Routes are forced, so the data can be small."""

import internals
import numpy as np
import oracle
import pytest
from internals import PADDING, ROUTES, forced
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm as libsvm
from sklearn.exceptions import ConvergenceWarning
from toy_data import KINDS, blobs, data_for, decisions, overlap, run_python

import svmqp
from svmqp import SVM


def fitted_on(name, kind, X, y, weight=None, **settings):
    """A model that took this route, and is what it claims to be."""
    route = ROUTES[name]
    settings = {"kernel": route.kernel, "degree": 2, "coef0": 1, "solver": route.solver} | settings
    model = getattr(svmqp, kind)(n_jobs=2, **({"nu": 0.7} if "Nu" in kind else {}), **settings)
    with forced(name) as witnessed:
        model.fit(sparse.csr_array(X) if route.sparse else X, y, weight)
    proof, true = model.certificate_, oracle.worst_violation(model, X, y, weight, float)
    assert proof.status == "optimal"
    assert true <= (1e-8 if route.exact else model.tol)
    assert true <= proof.kkt_violation + proof.error_bound + 1e-10
    return model, witnessed


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("route", ROUTES)
def test_a_route_reaches_the_optimum(route, kind, weighted):
    X, y = data_for(kind, 150)
    X = X / 4 + 0.3  # without an offset, a linear kernel would find w = 0 for one class
    weight = np.random.default_rng(0).integers(0, 8, len(y)) / 3 if weighted else None
    model, witnessed = fitted_on(route, kind, X, y, weight)
    assert witnessed
    K = oracle.kernel(model, X, model.support_vectors_, oracle.gamma_of(model, X, weight), float)
    f = K @ oracle.dense(model.dual_coef_)[0] + model.intercept_
    assert_allclose(decisions(model, X), f, atol=1e-9 if ROUTES[route].exact else model.tol)
    if not weighted:  # the oracle's violation does not see the intercept
        given = {name: getattr(model, name) for name in ("kernel", "degree", "coef0")}
        if model.kernel == "laplacian":
            given["kernel"] = lambda A, B: oracle.kernel(
                model, A, B, oracle.gamma_of(model, X), float
            )
        peer = getattr(libsvm, kind)(tol=1e-7, **given, **({"nu": 0.7} if "Nu" in kind else {}))
        expected = decisions(peer.fit(X, y), X)
        assert_allclose(f, expected, atol=(1e-3 if ROUTES[route].exact else 0.02) * np.ptp(f))


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
def test_a_route_finds_a_hard_margin_or_that_there_is_none(route):
    X, y = overlap(150, 3, apart=1.6)
    model, _ = fitted_on(route, "SVM", X, y, C=None)
    assert (y * model.decision_function(X)).min() == pytest.approx(1, abs=model.tol)
    X[1] = X[0]
    with pytest.raises(svmqp.NotSeparableError):
        fitted_on(route, "SVM", X, y, C=None)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["SVC", "NuSVC"])
@pytest.mark.parametrize("route", ROUTES)
def test_a_route_with_several_classes_and_probabilities(route, kind):
    X, y = blobs(135, 4, classes=3, apart=1.2)
    settings = {"probability": True, "random_state": 0}
    model, _ = fitted_on(route, kind, X, y, **settings)
    plain = getattr(svmqp, kind)(**model.get_params()).fit(X, y)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_the_stack_finishes_with_its_active_set_method(kind, monkeypatch):
    stacks = internals.stacks(monkeypatch)
    handed_over = internals.spy(monkeypatch, ROUTES["hand-over"].witness)
    fitted_on("stack", kind, *data_for(kind, 150))
    [(_, turns)] = stacks
    assert turns.all()
    assert not handed_over


SIZES = [1, 2, 3, 3, 5, 9, 12, 20, 21, 45]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["SVC", "NuSVC"])
@pytest.mark.parametrize("largest", [1000, 50], ids=["all stacked", "some by the loop"])
@pytest.mark.parametrize("route", [name for name in ROUTES if name.startswith(("stack", "hand"))])
def test_tiles_of_classes_of_unequal_sizes(route, largest, kind, monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.permutation(rng.permutation(len(SIZES)).repeat(SIZES))
    X = rng.normal(size=(len(y), 4)) + 2 * rng.normal(size=(len(SIZES), 4))[y]
    weight = 1 / np.bincount(y)[y] if kind == "NuSVC" else rng.uniform(0.5, 2, len(y))
    internals.tune(monkeypatch, internals.TILES | internals.stacked_up_to(largest))
    stacks = internals.stacks(monkeypatch)
    fitted_on(route, kind, X, y, weight)
    assert len(stacks) > 2
    assert any((columns == PADDING).any() for columns, _ in stacks)
    pairs = np.add.outer(SIZES, SIZES)[np.triu_indices(len(SIZES), 1)]
    stacked = np.concatenate([(columns != PADDING).sum(axis=1) for columns, _ in stacks])
    assert sorted(stacked) == sorted(pairs[pairs <= largest])


@pytest.mark.slow
@pytest.mark.parametrize("tiles", [{}, internals.TILES], ids=["one stack", "tiles"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", ["SVC", "NuSVC"])
def test_many_classes_get_libsvms_predictions(kind, kernel, tiles, monkeypatch):
    internals.tune(monkeypatch, tiles)
    X, y = blobs(70 * 8, 12, classes=70, apart=1)
    kept = (np.arange(len(y)) < 400) | (y % 3 == 0)
    settings = {"kernel": kernel, "decision_function_shape": "ovo", "break_ties": False}
    settings |= {"nu": 0.21} if kind == "NuSVC" else {}  # so that b is unique: some α are free
    ours = getattr(svmqp, kind)(**settings).fit(X[kept], y[kept])
    theirs = getattr(libsvm, kind)(tol=1e-8, **settings).fit(X[kept], y[kept])
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("route", ["smo in blocks", "float32 blocks", "float32 panels"])
@pytest.mark.parametrize("kind", ["NuSVC", "OneClassSVM"])  # these do not start from β = 0
def test_a_fit_with_no_time_for_its_first_gradient_says_so_and_is_usable(kind, route, monkeypatch):
    X, y = overlap(300, apart=1.5)
    model = getattr(svmqp, kind)(time_limit=1)
    internals.stop_the_clock(monkeypatch)
    with (
        forced(route, **internals.GRADIENT_IN_PARTS),
        pytest.warns(ConvergenceWarning, match="time_limit=1"),
    ):
        model.fit(X, y)
    proof = model.certificate_
    assert (proof.status, proof.checked, proof.kkt_violation) == ("time_limit", "no", np.inf)
    assert oracle.violation(model, X, y) > model.tol  # which also checks feasibility
    if kind == "NuSVC":
        assert model.score(X, y) > 0.8
    else:
        assert 0.2 < np.mean(model.predict(X) > 0) < 0.8
    assert "time_limit" in str(model.summary())
    model.set_params(time_limit=None, warm_start=True).fit(X, y)
    assert oracle.violation(model, X, y) < 1e-8


@pytest.mark.slow
def test_every_route_runs_as_plain_python():
    code = """
        import internals, numba, pytest
        from solving.test_routes import ROUTES, blobs, data_for, fitted_on

        assert numba.config.DISABLE_JIT
        internals.tune(pytest.MonkeyPatch(), internals.LARGE_BATCHES)
        for route in ROUTES:
            X, y = blobs(42, 2, classes=3, apart=5, seed=1)
            model, _ = fitted_on(route, "SVC", X, y, probability=True)
            assert model.score(X, y) > 0.8, route
            assert (model.predict_proba(X).argmax(axis=1) == y).mean() > 0.8, route
            X, y = data_for("NuSVR", 30, 2)
            assert fitted_on(route, "NuSVR", X, y)[0].score(X, y) > 0.3, route
        assert fitted_on("stack", "SVR", abs(X), y, kernel="chi2")[0].score(abs(X), y) > 0
    """
    assert run_python(code, NUMBA_DISABLE_JIT="1").stderr == ""


def test_rows_are_computed_only_as_the_stack_needs_them(monkeypatch):
    X, y = overlap(600, apart=2.5)
    values = []

    def gaussian(A, B):
        values.append(len(A) * len(B))
        return np.exp(-0.1 * np.square(A[:, None] - B).sum(axis=2))

    internals.tune(monkeypatch, internals.FETCHING | internals.BRIEF_CONVEXITY_TEST)
    found = SVM(kernel=gaussian).fit(X, y).dual_coef_
    assert sum(values) < len(X) ** 2 / 2
    assert_allclose(found, SVM(gamma=0.1).fit(X, y).dual_coef_, atol=1e-6)
