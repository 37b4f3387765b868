"""The kernels "laplacian" and "chi2", against scikit-learn's functions of those names."""

from functools import partial

import internals
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm as libsvm
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel, laplacian_kernel
from sklearn.metrics.pairwise import manhattan_distances as city_block
from sklearn.model_selection import GridSearchCV, KFold
from toy_data import KINDS, SOLVERS, blobs, data_for, decisions, spread_over

import svmqp
from svmqp import SVM

FUNCTIONS = {"laplacian": laplacian_kernel, "chi2": chi2_kernel}
DISTANCES = {"laplacian": city_block, "chi2": lambda A, B: -additive_chi2_kernel(A, B)}
FORMS = {
    "dense": np.asarray,
    "sparse": sparse.csr_array,
    "wide": partial(spread_over, width=10**5),
    "very wide": partial(spread_over, width=2**33),
}

both = pytest.mark.parametrize("kernel", FUNCTIONS)


def histograms(kind, n=90):
    """Half of the bins are empty, and so is the whole first row. Only new rows fill the last."""
    X, y = blobs(n + 20, 8, classes=3, apart=0.8) if "SVC" in kind else data_for(kind, n + 20, 8)
    X = np.maximum(X, 0)
    X[0], X[:n, -1] = 0, 0
    return X[:n], y[:n], X[n - 5 :]


@pytest.mark.slow
@both
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize("kind", KINDS)
def test_the_model_is_libsvms_on_scikit_learns_kernel(kind, solver, form, kernel):
    (X, y, new), function = histograms(kind), partial(FUNCTIONS[kernel], gamma=0.2)
    model = getattr(svmqp, kind)(kernel=kernel, gamma=0.2, solver=solver).fit(FORMS[form](X), y)
    assert model.certificate_.status == "optimal"
    found = decisions(model, FORMS[form](new))
    given = getattr(svmqp, kind)(kernel="precomputed").fit(function(X), y)
    assert_allclose(found, decisions(given, function(new, X)), atol=1e-8)
    peer = getattr(libsvm, kind)(kernel="precomputed", tol=1e-8).fit(function(X), y)
    assert_allclose(found, decisions(peer, function(new, X)), atol=1e-5)


@both
@pytest.mark.parametrize("form", ["dense", "wide"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_that_is_treated_as_large(kind, form, kernel, monkeypatch):
    internals.tune(monkeypatch, internals.LARGE | internals.BLOCKS | internals.LARGE_BATCHES)
    X, y, _ = histograms(kind)
    model = getattr(svmqp, kind)(kernel=kernel).fit(FORMS[form](X), y)
    assert (model.certificate_.status, model.certificate_.checked) == ("optimal", "all rows")
    assert oracle.worst_violation(model, X, y) <= model.tol


@both
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weighted", [False, True])
def test_gamma_scale_is_one_over_the_mean_distance_from_the_mean_row(weighted, form, kernel):
    X, y, new = histograms("SVR")
    weight = np.arange(len(y)) % 4 if weighted else np.ones(len(y), int)
    copies = X.repeat(weight, axis=0)
    gamma = 1 / DISTANCES[kernel](copies, copies.mean(axis=0)[None]).mean()
    expected = svmqp.SVR(kernel=kernel, gamma=gamma).fit(X, y, weight).predict(new)
    for unit in 1, 1e-9, 1e9:
        model = svmqp.SVR(kernel=kernel).fit(FORMS[form](unit * X), y, weight)
        assert_allclose(model.predict(FORMS[form](unit * new)), expected, atol=1e-8)


@both
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float32, bool])
@pytest.mark.parametrize("form", FORMS)
def test_counts_of_any_type(form, dtype, kernel):
    X, y, _ = histograms("SVC")
    X = (40 * X).round().clip(0, 127).astype(dtype)  # differences and sums overflow these types
    expected = SVM(kernel=kernel).fit(X.astype(float), y).decision_function(X.astype(float))
    model = SVM(kernel=kernel).fit(FORMS[form](X), y)
    assert_allclose(model.decision_function(FORMS[form](X)), expected, atol=1e-8)


@pytest.mark.parametrize("form", FORMS)
def test_the_laplacian_kernel_takes_negative_values(form):
    X, y = data_for("SVR", d=8)
    X[abs(X) < 0.5] = 0
    assert oracle.violation(svmqp.SVR(kernel="laplacian").fit(FORMS[form](X), y), X, y) < 1e-9


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [*KINDS, "SVMCV", "SVRCV"])
def test_chi2_refuses_negative_values(kind, form):
    X, y, _ = histograms(kind.replace("SVM", "SVC"))
    bad, model = X.copy(), getattr(svmqp, kind)(kernel="chi2")
    model.set_params(**({"Cs": [1], "gammas": [1]} if "CV" in kind else {}))
    bad[7, 2] = -0.25
    for refused in partial(model.fit, y=y), model.fit(FORMS[form](X), y).predict:
        with pytest.raises(ValueError, match=r"Negative values.*chi2.*-0\.25"):
            refused(FORMS[form](bad))


@pytest.mark.slow
@both
@pytest.mark.filterwarnings("ignore:.*on the edge of the grid")
@pytest.mark.parametrize("form", ["dense", "wide"])
@pytest.mark.parametrize(("search", "kind"), [("SVMCV", "SVC"), ("SVRCV", "SVR")])
def test_a_search_scores_as_a_grid_over_scikit_learns_kernel(search, kind, form, kernel):
    (X, y, _), Cs, gammas, cv = histograms(kind), [0.3, 10], [0.05, 0.5], KFold(3)
    settings = {"epsilon": 0.1} if kind == "SVR" else {}
    ours = getattr(svmqp, search)(kernel=kernel, Cs=Cs, gammas=gammas, cv=cv, **settings)
    results = ours.fit(FORMS[form](X), y).cv_results_
    assert len(results["params"]) == 4
    settings = {"break_ties": True} if kind == "SVC" else {}
    peer = getattr(libsvm, kind)(kernel="precomputed", tol=1e-8, **settings)
    for point, score in zip(results["params"], results["mean_test_score"], strict=True):
        K = FUNCTIONS[kernel](X, gamma=point["gamma"])
        theirs = GridSearchCV(peer, {"C": [point["C"]]}, cv=cv, refit=False).fit(K, y)
        assert score == pytest.approx(theirs.best_score_, abs=2e-3)


@both
@pytest.mark.parametrize("form", ["dense", "very wide"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_keeps_its_kernel(kind, form, kernel, tmp_path):
    X, y, new = histograms(kind)
    model, new = getattr(svmqp, kind)(kernel=kernel).fit(FORMS[form](X), y), FORMS[form](new)
    svmqp.save(model, tmp_path / "model")
    loaded = svmqp.load(tmp_path / "model")
    assert loaded.kernel == kernel
    assert_array_equal(decisions(loaded, new), decisions(model, new))
    with pytest.raises(ValueError, match=kernel):
        svmqp.save(model, tmp_path / "other", format="libsvm")
