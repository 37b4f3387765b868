"""A search over several kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold
from toy_data import overlap

from svmqp import SVM, SVMCV, SVR, SVRCV

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")
X, Y = overlap(80)
RING = (X**2).sum(axis=1) > 2


def squared(A, B):
    return (A @ B.T + 1) ** 2


@pytest.mark.parametrize(
    ("search", "base", "y", "scoring"),
    [(SVMCV(), SVM(), RING, "roc_auc"), (SVRCV(epsilon=0.1), SVR(), X[:, 0] ** 2, None)],
)
def test_the_scores_are_those_of_a_grid_search(search, base, y, scoring):
    Cs, gammas, kernels = [10, 0.1], [0.1, 1], ["linear", "laplacian", squared, "rbf"]
    grids = [
        {"kernel": [k], "C": Cs} | ({} if k in ("linear", squared) else {"gamma": gammas})
        for k in kernels
    ]
    expected = GridSearchCV(base.set_params(tol=1e-7), grids, cv=3, scoring=scoring).fit(X, y)
    search.set_params(kernel=kernels, Cs=Cs, gammas=gammas, cv=3, scoring=scoring, tol=1e-7)
    found, wanted = search.fit(X, y).cv_results_, expected.cv_results_
    assert found["params"] == wanted["params"]
    assert_array_equal(found["param_kernel"], wanted["param_kernel"])
    assert_array_equal(found["param_gamma"], wanted["param_gamma"].filled(np.nan))
    assert_allclose(found["mean_test_score"], wanted["mean_test_score"], atol=1e-5)
    assert search.best_params_ == expected.best_params_
    assert_allclose(search.predict(X), expected.predict(X))


def test_all_kernels_meet_the_same_folds():
    shuffling = KFold(3, shuffle=True, random_state=np.random.RandomState(0))
    search = SVRCV(kernel=("rbf", "rbf"), cv=shuffling.split(X), epsilon=0.1).fit(X, X[:, 0] ** 2)
    assert_array_equal(*search.cv_results_["split0_test_score"].reshape(2, -1))


@pytest.mark.slow
def test_a_linear_winner_has_weights():
    search = SVRCV(kernel=np.array(["rbf", "linear"])).fit(X, X @ [2, -1] + 3)
    assert search.best_params_.keys() == {"C", "epsilon", "kernel"}
    assert_allclose([*search.coef_[0], *search.intercept_], [2, -1, 3], atol=0.05)
    search = SVMCV(kernel=["linear", "rbf"]).fit(X, RING)
    with pytest.raises(AttributeError, match="linear kernel"):
        _ = search.coef_
    assert not hasattr(SVMCV(kernel="linear"), "coef_")


def test_the_edge_is_that_of_the_winners_own_grid():
    def prefers_the_least_gamma_of_rbf(model, X, y):
        return -model._gamma if model.kernel == "rbf" else -9e9

    search = SVMCV(kernel=["laplacian", "rbf"], Cs=[1], scoring=prefers_the_least_gamma_of_rbf)
    search.fit(X / 100, Y)
    assert search.best_params_["gamma"] > search.cv_results_["param_gamma"].min()
    assert search.on_edge_ == ["gamma"]


@pytest.mark.parametrize(
    ("kernels", "words"),
    [
        ([], "Each entry of kernel"),
        (["rbf", "gauss"], "Each entry of kernel"),
        (["rbf", "precomputed"], "search it alone"),
        (["rbf", "chi2"], "Negative values"),
    ],
)
def test_a_bad_list_is_refused_before_any_fit(kernels, words):
    with pytest.raises(ValueError, match=words):
        SVMCV(kernel=kernels, scoring=lambda *_: pytest.fail("scored")).fit(X, Y)
