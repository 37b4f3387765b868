"""Exact models on many samples at once, where prediction takes its faster routes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import dense
from scipy import sparse
from scipy.spatial.distance import cdist
from toy_data import blobs, data_for, overlap

from svmqp import SVM, SVR


def exact(model, X):
    V = dense(model.support_vectors_)
    if model.kernel == "rbf":
        K = np.exp(-model.gamma * cdist(X, V, "sqeuclidean"))
    else:
        K = (model.gamma * X @ V.T + model.coef0) ** model.degree
    return K @ dense(model.dual_coef_)[0] + model.intercept_


def test_values_keep_all_their_digits_near_and_far():
    model = SVR(gamma=0.5).fit(*data_for("SVR", 300))
    X = np.random.default_rng(0).normal(size=(6000, 3)) * np.geomspace(0.01, 100, 6000)[:, None]
    assert_allclose(model.predict(X), exact(model, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "settings", [{}, {"C": 1e4}, {"gamma": 1e-4, "C": 100}, {"kernel": "poly", "coef0": 1}], ids=str
)
def test_samples_on_the_boundary_get_the_side_that_float64_gives(settings, form):
    X, y = overlap(400, 4, 0.3)
    model = SVM(**{"gamma": 0.3, **settings}).fit(form(X), y)
    f = exact(model, X)
    low, high = X[f < 0][:50], X[f > 0][:50]
    for _ in range(24):  # bisect until float32 cannot tell the sides apart
        middle = (low + high) / 2
        above = exact(model, middle)[:, None] > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    new = np.r_[low, high, overlap(6000, 4, seed=1)[0]]
    assert_array_equal(model.predict(form(new)) > 0, exact(model, new) > 0)


@pytest.mark.parametrize("rows", [400, 2400])
def test_samples_that_overflow_only_float32_are_predicted(rows):
    model = SVM(kernel="poly", gamma=0.3).fit(*overlap(rows, 4, 0.3))
    new = overlap(6000, 4, seed=1)[0] * np.geomspace(1, 1e20, 6000)[:, None]
    assert_array_equal(model.predict(new) > 0, exact(model, new) > 0)


def test_tied_votes_go_to_the_class_with_the_highest_score():
    X, y = blobs(600, classes=6, apart=0.3)
    model = SVM(C=10).fit(X, y)
    new = np.random.default_rng(1).normal(size=(6000, 3))
    scores = model.decision_function(new)
    assert (np.diff(np.sort(scores.round())[:, -2:]) == 0).sum() > 100
    assert_array_equal(model.predict(new), scores.argmax(axis=1))
