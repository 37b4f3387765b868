import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import log_loss

from svmqp import SVM, SVMCV, NuSVC


def gaussians(first, second, seed=0):
    """Unit Gaussians at ±(0.7, 0.7), and the true probability of the second class."""
    y = np.repeat([0, 1], [first, second])
    X = np.random.default_rng(seed).normal(size=(len(y), 2)) + 0.7 * (2 * y[:, None] - 1)
    return X, y, expit(1.4 * X.sum(axis=1) + np.log(second / first))


@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize(
    "model", [SVM(kernel="linear"), SVM(gamma=0.02), NuSVC(gamma=0.02, nu=0.45)], ids=str
)
def test_probabilities_approach_the_true_ones(model, rows):
    X, y, _ = gaussians(2 * rows, rows)
    X_test, _, truth = gaussians(2000, 1000, seed=1)
    chance = model.set_params(probability=True).fit(X, y).predict_proba(X_test)[:, 1]
    assert np.abs(chance - truth).mean() < 0.03


def test_an_overfitted_model_is_not_overconfident():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 10)), rng.integers(0, 2, 600)
    model = SVM(C=None, probability=True).fit(X[:300], y[:300])
    assert log_loss(y[300:], model.predict_proba(X[300:])) < np.log(2) + 0.02


@pytest.mark.parametrize("seed", range(5))
def test_the_predicted_class_is_the_likeliest(seed):
    for X, y in (
        gaussians(30, 8, seed)[:2],
        make_blobs(90, centers=4, cluster_std=5, random_state=seed),
    ):
        model = SVM(probability=True).fit(X, y)
        points = np.random.default_rng(seed).uniform(X.min(), X.max(), (500, 2))
        chance = model.predict_proba(points)
        np.testing.assert_array_equal(model.predict(points), chance.argmax(axis=1))
        np.testing.assert_allclose(chance.sum(axis=1), 1)
        plain = SVM().fit(X, y).decision_function(points)
        np.testing.assert_array_equal(model.decision_function(points), plain)


def test_columns_follow_the_sorted_classes():
    X, y = load_iris(return_X_y=True)
    names = np.array(["z", "a", "m"])[y]
    model = SVM(probability=True).fit(X, names)
    assert list(model.classes_) == ["a", "m", "z"]
    assert model.predict_proba(X[:50])[:, 2].min() > 0.8


def test_coupling_fits_the_pairs_best():
    X, y = load_iris(return_X_y=True)
    model, row = SVM(probability=True).fit(X, y), X[[70]]
    pairs = {(a, b): model.pair(a, b).predict_proba(row)[0] for a, b in [(0, 1), (0, 2), (1, 2)]}

    def misfit(two):
        p = np.append(two, 1 - two.sum())
        return sum((r[1] * p[a] - r[0] * p[b]) ** 2 for (a, b), r in pairs.items())

    best = minimize(misfit, [0.3, 0.3], method="Nelder-Mead", tol=1e-10).x
    np.testing.assert_allclose(model.predict_proba(row)[0, :2], best, atol=1e-6)


def test_folds_are_seeded():
    X, y, _ = gaussians(60, 60)
    default, again, other = (
        SVM(probability=True, random_state=seed).fit(X, y).predict_proba(X)
        for seed in (None, None, 7)
    )
    np.testing.assert_array_equal(default, again)
    assert not np.array_equal(default, other)


def test_rows_without_weight_change_nothing():
    X, y, _ = gaussians(60, 60)
    weight = (np.arange(120) % 4 > 0) * 1.0
    weighted = SVM(probability=True).fit(X, y, sample_weight=weight)
    without = SVM(probability=True).fit(X[weight > 0], y[weight > 0])
    np.testing.assert_allclose(weighted.predict_proba(X), without.predict_proba(X), atol=0.01)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 20), (2, 2), (3, 1, 2), (20, 20, 2)])
def test_tiny_classes(sizes):
    X, y = make_blobs(sizes, centers=10 * np.eye(3)[: len(sizes)], random_state=0)
    model = SVM(probability=True, C=10, kernel="linear").fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert np.isfinite(model.predict_log_proba(X)).all()


@pytest.mark.parametrize("class_weight", ["balanced", {1: 6}])
@pytest.mark.parametrize("model", [SVM(kernel="linear"), NuSVC(gamma=0.02, nu=0.4)], ids=str)
def test_class_weights_move_the_boundary_and_leave_the_probabilities_true(model, class_weight):
    X, y, _ = gaussians(900, 100)
    X_test, _, truth = gaussians(1800, 200, seed=1)
    model.set_params(probability=True, class_weight=class_weight).fit(X, y)
    assert np.abs(model.predict_proba(X_test)[:, 1] - truth).mean() < 0.025
    assert np.mean(model.decision_function(X_test) > 0) > 2 * np.mean(truth > 0.5)


def test_class_weights_leave_the_shares_of_several_classes():
    X, y = make_blobs([600, 150, 50], centers=1.5 * np.eye(3), random_state=0)
    model = SVM(class_weight="balanced", probability=True, kernel="linear").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).mean(axis=0), np.bincount(y) / 800, atol=0.01)


@pytest.mark.parametrize("times", [1, 4])
def test_only_sample_weights_count_rows_in_a_fit_and_in_a_search(times):
    X, y, _ = gaussians(900, 100)
    weight, share = np.where(y, times, 1), times / (9 + times)

    def mean_chance(model, X, y, sample_weight):
        return np.average(model.predict_proba(X)[:, 1], weights=sample_weight)

    search = SVMCV(Cs=[1], kernel="linear", class_weight="balanced", probability=True)
    search.set_params(scoring=mean_chance).fit(X, y, weight)
    assert search.best_score_ == pytest.approx(share, abs=0.01)
    assert mean_chance(search, X, y, weight) == pytest.approx(share, abs=0.01)
