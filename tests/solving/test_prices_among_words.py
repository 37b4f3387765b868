"""One huge column in sparse X leaves XXᵀ no digits for the others. Every route must do without."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import sparse

from svmqp import SVM, SVMCV, SVR, SVRCV, NuSVC, NuSVR, tuning


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr(tuning, "WIDE_ENTRIES", 0)  # so that a small X takes a large one's routes
    monkeypatch.setattr(tuning, "WIDE_ZEROS", 10)
    random = np.random.default_rng(0)
    words = sparse.random(150, 100, 0.05, random_state=random, format="csr")
    prices = random.uniform(0, 1e8, (150, 1))
    return sparse.hstack([words, prices]).tocsr(), words @ random.normal(size=100)


def decisions(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize(
    "model",
    [
        *(SVM(solver=solver) for solver in ("auto", "qp", "smo")),
        *(SVM(C=None), NuSVC(), SVR(solver="smo"), NuSVR()),
        *(SVMCV(Cs=[3, 10], cv=2), SVRCV(Cs=[3, 10], cv=2, epsilon=0.1)),
    ],
    ids=repr,
)
def test_a_sparse_matrix_gives_the_answer_of_its_dense_copy(model, data):
    X, target = data
    y = target if "SVR" in repr(model) else target > 0
    found = []
    for form in X, X.toarray():
        with warnings.catch_warnings(action="error"):
            warnings.filterwarnings("ignore", "The best")  # is on the edge of so small a grid
            model.set_params(kernel="linear").fit(form, y)
        assert model.score(form, y) > 0.9
        scores = getattr(model, "cv_results_", {}).get("mean_test_score", [])
        found.append(np.append(decisions(model, form), scores))
    assert np.abs(found[0] - found[1]).max() < 0.02


@pytest.mark.parametrize("classes", [2, 4])
def test_so_do_billions_of_hashed_features(classes, data):
    X, target = data
    y = np.digitize(target, np.quantile(target, np.arange(1, classes) / classes))
    hashed = sparse.csr_array((X.data, X.indices * 2**24, X.indptr), (len(y), 2**32))
    ours, copy = (SVM(kernel="linear", decision_function_shape="ovo") for _ in range(2))
    assert ours.fit(hashed, y).certificate_.status == "optimal"
    expected = copy.fit(X.toarray(), y).decision_function(X)
    assert np.abs(ours.decision_function(hashed) - expected).max() < 0.02
    assert np.array_equal(pickle.loads(pickle.dumps(ours)).predict(hashed), copy.predict(X))
