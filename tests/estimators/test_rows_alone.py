"""A row's class depends on that row alone: not on its batch, its form or the precision."""

from functools import partial
from itertools import product

import internals
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from toy_data import blobs, spread_over

import svmqp
from svmqp.model.expansion import ByDefinition
from svmqp.model.voting import may_be_caught, votes

KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "precomputed", "callable"]
MODELS = {
    "two classes": ("SVM", 2, {}),
    "ties by score": ("SVM", 5, {}),
    "ties by order": ("NuSVC", 5, {"break_ties": False, "nu": 0.8}),
    "probabilities of two": ("SVM", 2, {"probability": True, "random_state": 0}),
    "probabilities of four": ("SVM", 4, {"probability": True, "random_state": 0}),
    "one class": ("OneClassSVM", 2, {}),
}


def quadratic(A, B):
    """By BLAS, whose rounding does vary with the shapes."""
    A, B = (M.toarray() if sparse.issparse(M) else M for M in (A, B))
    return (A @ B.T / 30 + 1) ** 2


def on_boundaries(classify, X):
    """Pairs of neighbouring rows, as near as float64 allows, that are given different classes."""
    found = classify(X)
    differ = np.flatnonzero(found[1:] != found[:-1])[:5]
    assert len(differ) == 5
    low, high = X[differ], X[differ + 1]
    for _ in range(56):
        middle = (low + high) / 2
        same = (classify(middle) == found[differ])[:, None]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return np.r_[low, high]


def assert_each_row_decides(classify, rows, forms, patch):
    alone = np.concatenate([classify(forms[0](row[None])) for row in rows])
    order = np.random.default_rng(0).permutation(len(rows))
    for numbers in {}, internals.MIDDLE_BATCHES, internals.LARGE_BATCHES:
        with patch.context() as tuned:
            internals.tune(tuned, numbers)
            for form, batch in product(forms, [np.resize(order, max(40, len(order))), order[:3]]):
                assert_array_equal(classify(form(rows[batch])), alone[batch])


FORMS = [np.asarray, np.asfortranarray, sparse.csr_array, pd.DataFrame]
CASES = [
    *((kernel, "stack", "dense") for kernel in KERNELS),
    *((kernel, "stack", "sparse") for kernel in ("linear", "rbf", "laplacian")),
    *((kernel, "stack", "wide") for kernel in ("linear", "poly", "rbf", "chi2")),
    *((kernel, "float32 on demand", "dense") for kernel in ("poly", "rbf")),
    ("rbf", "float32 blocks", "dense"),
    ("rbf", "float32 blocks", "wide"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "route", "training"), CASES)
@pytest.mark.parametrize("name", MODELS)
def test_rows_on_a_boundary(name, kernel, route, training, monkeypatch):
    kind, classes, settings = MODELS[name]
    X, y = blobs(100, 11, classes, apart=0.5)
    X = np.maximum(X + 1, 0)
    wide = partial(spread_over, width=10**5)
    given = {"dense": np.asarray, "sparse": sparse.csr_array, "wide": wide}[training]
    forms = [wide] if training == "wide" else FORMS
    if kernel == "precomputed":
        X, forms = quadratic(X, X), [np.asarray, np.asfortranarray, pd.DataFrame]
    model = getattr(svmqp, kind)(kernel=quadratic if kernel == "callable" else kernel, **settings)
    model.set_params(**({"gamma": 0.01} if kernel == "sigmoid" else {}))
    with internals.forced(route):
        model.fit(given(X), y)
    assert internals.precision(model) == ("float64" if route == "stack" else "float32")

    readings = [model.predict]
    if "probabilities" in name:
        readings = [lambda rows: model.predict_proba(rows).argmax(axis=1)]
    elif name == "ties by score":
        readings.append(lambda rows: model.decision_function(rows).argmax(axis=1))
    elif classes == 2:
        readings.append(lambda rows: model.decision_function(rows) > 0)
    rows = on_boundaries(lambda rows: readings[0](forms[0](rows)), X)
    for classify in readings:
        with monkeypatch.context() as patch:
            assert_each_row_decides(classify, rows, forms, patch)


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_ratings_of_which_many_lie_on_the_boundary(kernel, classes, monkeypatch):
    rng = np.random.default_rng(3)
    X = rng.integers(1, 6, (600, 3)) * 1.0
    y = (X[:, 0] + 1.5 * rng.normal(size=600)).argsort().argsort() * classes // 600
    model = svmqp.SVM(kernel=kernel, degree=1, decision_function_shape="ovo").fit(X, y)
    rows = np.unique(X, axis=0)
    assert (np.abs(model.decision_function(rows)) < 1e-9).any()
    forms = [*FORMS, lambda rows: rows.astype(np.int8), lambda rows: rows.astype(np.float32)]
    assert_each_row_decides(model.predict, rows, forms, monkeypatch)


def test_the_boundary_between_classes_whose_votes_tie(monkeypatch):
    model = svmqp.SVM(C=10).fit(*blobs(300, classes=6, apart=0.3))
    new = np.random.default_rng(1).normal(size=(3000, 3))
    votes = np.sort(model.decision_function(new).round())
    scores = model.decision_function(tied := new[votes[:, -1] == votes[:, -2]])
    # Rows near a tie of the scores too: the last digit of a sum then picks the class.
    close = tied[np.diff(np.sort(scores)[:, -2:]).ravel().argsort()[:30]]
    around = close.repeat(20, axis=0) + np.random.default_rng(2).normal(0, 0.01, (600, 3))
    rows = on_boundaries(model.predict, around)
    votes = np.sort(model.decision_function(rows).round())
    assert (votes[:, -1] == votes[:, -2]).sum() > 4
    assert_each_row_decides(model.predict, rows, FORMS, monkeypatch)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_of_a_row_on_the_boundary_are_settled_once(form, monkeypatch):
    X, y = blobs(classes=2)
    model = svmqp.SVM().fit(form(X), y)
    rows = on_boundaries(lambda rows: model.predict(form(rows)), X)
    alone, calls, by_definition = model.predict(form(rows)), [], ByDefinition.__call__
    monkeypatch.setattr(ByDefinition, "__call__", lambda *a: calls.append(1) or by_definition(*a))
    assert_array_equal(model.predict(form(np.tile(rows, (50, 1)))), np.tile(alone, 50))
    assert 0 < len(calls) <= len(rows)


def test_a_leader_is_safe_only_if_no_unsure_decisions_can_unseat_it():
    rng = np.random.default_rng(0)
    decisions, unsure = rng.normal(size=(300, 10)), rng.random((300, 10)) < 0.2
    tally = votes(decisions, 5)
    leads = np.arange(5) == tally.argmax(axis=1)[:, None]
    caught = np.zeros(300, bool)
    for flips in product([False, True], repeat=10):
        other = votes(np.where(unsure & flips, -decisions, decisions), 5)
        caught |= np.where(leads, 0, other).max(axis=1) >= other[leads]
    found = may_be_caught(tally, decisions, unsure)
    assert found[caught].all()
    assert found[~caught].mean() < 0.5
