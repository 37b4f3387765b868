"""LinearSVC and LinearSVR against their objectives, and the linear kernel on wide data."""

import _thread
import pickle
import signal
import threading

import numpy as np
import pytest
import sklearn.svm
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning

from svmqp import SVM, SVR, LinearSVC, LinearSVR, tuning
from svmqp.solvers import descent, lasso, newton

FORMS = [
    ("LinearSVC", {}),
    ("LinearSVC", {"loss": "hinge"}),
    ("LinearSVC", {"penalty": "l1", "C": 0.1}),
    ("LinearSVC", {"fit_intercept": False, "class_weight": {0: 3}}),
    ("LinearSVC", {"intercept_scaling": 5, "class_weight": "balanced"}),
    ("LinearSVR", {"epsilon": 0.2}),
    ("LinearSVR", {"epsilon": 0.2, "loss": "squared_epsilon_insensitive"}),
]
ENGINES = {
    "descent": {"NEWTON_FEATURES": 0, "DESCENT_FEWEST": 0, "CONJUGATE_PASSES": 10**6},
    "conjugate gradients": {"NEWTON_FEATURES": 0, "DESCENT_FEWEST": np.inf},
    "factorised": {"DESCENT_FEWEST": np.inf, "CONJUGATE_PASSES": 10**6},
}


def rows(n=300, d=20, classes=5):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < 0.4) / 2
    scores = X @ random.normal(size=(d, classes)) + 0.3 * random.normal(size=(n, classes))
    return X, scores.argmax(axis=1), scores[:, 0] + 1


def words(n, d=1500):
    random = np.random.default_rng(0)
    X = sparse.random(n, d, 0.005, random_state=random, format="csr")
    return X, X @ random.normal(size=d)


def objective(model, X, y, weight, class_weight):
    """Straight from the definition, summed over the functions."""
    w = np.column_stack([np.atleast_2d(model.coef_), np.zeros(len(np.atleast_2d(model.coef_)))])
    w[:, -1] = model.intercept_ / model.intercept_scaling
    f, cost = X @ w[:, :-1].T + model.intercept_, model.C * weight[:, None]
    if class_weight is None:
        slack = np.maximum(np.abs(f - y[:, None]) - model.epsilon, 0)
    else:
        own = y[:, None] == model.classes_
        slack, cost = np.maximum(1 - np.where(own, f, -f), 0), cost * np.where(own, class_weight, 1)
    penalty = np.abs(w).sum() if getattr(model, "penalty", "") == "l1" else (w**2).sum() / 2
    return penalty + (cost * slack ** (1 + model.loss.startswith("squared"))).sum()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("kind", "given"), FORMS)
def test_the_optimum_of_liblinear_lies_in_the_certificate(kind, given, engine, form, monkeypatch):
    for name, value in (ENGINES[engine] | {"EXACT_ENTRIES": 0}).items():
        monkeypatch.setattr(tuning, name, value)
    X, labels, targets = rows()
    y, weight = labels if kind == "LinearSVC" else targets, np.arange(len(X)) % 3 / 2
    ours = {"LinearSVC": LinearSVC, "LinearSVR": LinearSVR}[kind](**given).fit(form(X), y, weight)
    theirs = getattr(sklearn.svm, kind)(**given, tol=1e-7, max_iter=10**6, random_state=0)
    factors, certificate = getattr(ours, "class_weight_", None), ours.certificate_
    best = objective(theirs.fit(X, y, weight), X, y, weight, factors)
    assert certificate.status == "optimal"
    assert certificate.primal_objective == pytest.approx(objective(ours, X, y, weight, factors))
    assert certificate.dual_objective <= best * (1 + 1e-12)
    assert certificate.primal_objective == pytest.approx(best, rel=1e-4)


def test_the_l1_penalty_has_exact_zeros_and_survives_sparsify():
    X, y, _ = rows(100, 300)
    model = LinearSVC(penalty="l1", C=0.3).fit(X, y)
    decisions, count = model.decision_function(X), np.count_nonzero(model.coef_)
    assert 0 < count < model.coef_.size / 5
    model = pickle.loads(pickle.dumps(model.sparsify()))
    assert model.coef_.nnz == count
    for samples in X, sparse.csr_array(X):
        assert np.allclose(model.decision_function(samples), decisions)


@pytest.mark.parametrize("factorised_cost", [0, 2**28])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csr_matrix.toarray])
def test_the_l1_penalty_on_wide_rows(form, factorised_cost, monkeypatch):
    monkeypatch.setattr(tuning, "LASSO_FACTORISED_COST", (factorised_cost, factorised_cost))
    monkeypatch.setattr(tuning, "FIRST_TASK_COST", 1e5)  # so that threads share the transposing
    X, target = words(1000)
    y = np.digitize(target, [-1, 1])
    ours, alone = (LinearSVC(penalty="l1", n_jobs=jobs).fit(form(X), y) for jobs in (3, 1))
    theirs = sklearn.svm.LinearSVC(penalty="l1", tol=1e-7, max_iter=10**5).fit(X, y)
    found, best = (objective(model, X, y, np.ones(len(y)), 1) for model in (ours, theirs))
    assert ours.certificate_.status == "optimal"
    assert ours.certificate_.dual_objective <= best
    assert found == pytest.approx(best, rel=1e-4)
    assert np.array_equal(ours.coef_, alone.coef_)


@pytest.mark.parametrize("given", [{}, {"loss": "hinge"}, {"penalty": "l1"}])
@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_unscaled_data_converge(load, given):
    assert LinearSVC(**given).fit(*load(return_X_y=True)).certificate_.status == "optimal"


def test_the_l1_penalty_converges_on_separable_classes():
    X, y = load_digits(return_X_y=True)
    assert LinearSVC(penalty="l1", C=100).fit(X, y).certificate_.status == "optimal"


def test_the_hinge_converges_on_separable_wide_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 5)) @ random.normal(size=(5, 3000))
    X += random.normal(size=X.shape)
    model = LinearSVC(loss="hinge", C=100).fit(X, X[:, :9].sum(axis=1) > 0)
    assert model.certificate_.status == "optimal"


def test_the_form_of_the_input_and_the_threads_do_not_matter():
    X, y, _ = rows(1000)
    X = X.astype(np.float32)
    X.flags.writeable = False
    wide_indices = sparse.csr_array(X)
    wide_indices.indices = wide_indices.indices.astype(np.int64)
    wide_indices.indptr = wide_indices.indptr.astype(np.int64)
    expected = LinearSVC(tol=1e-12, n_jobs=1).fit(X.astype(float), y).coef_
    assert np.array_equal(LinearSVC(tol=1e-12, n_jobs=3).fit(X.astype(float), y).coef_, expected)
    for samples in X, np.asfortranarray(X), wide_indices:
        assert np.allclose(LinearSVC(tol=1e-12).fit(samples, y).coef_, expected, atol=1e-5)


def test_each_label_is_a_problem_of_its_own():
    X, y, target = rows()
    labels = np.column_stack([y == 0, target > 1, np.zeros(len(y))]).astype(int)
    model = LinearSVC(class_weight="balanced").fit(X, sparse.csr_array(labels))
    plain = LinearSVC().fit(X, labels)
    for k in 0, 1:
        assert np.allclose(plain.coef_[k], LinearSVC().fit(X, labels[:, k]).coef_)
    assert np.array_equal(plain.predict(X), plain.decision_function(X) > 0)
    assert not plain.predict(X)[:, 2].any()
    assert model.predict(X)[:, 0].sum() > plain.predict(X)[:, 0].sum()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_depends_on_its_row_alone(classes):
    X, y, _ = rows(classes=classes)
    model, between = LinearSVC().fit(X, y), [1] if classes == 2 else [1, -1, 0]
    w, b = between @ model.coef_, between @ model.intercept_
    on_the_boundary = X - np.outer(X @ w + b, w / (w @ w))
    together = model.predict(on_the_boundary)
    assert np.array_equal(together, [model.predict(x[None])[0] for x in on_the_boundary])
    assert np.array_equal(together, model.predict(sparse.csr_array(on_the_boundary)))


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 1e-9}])
def test_a_fit_that_is_cut_short_warns_and_can_go_on(limit):
    X, y, _ = rows(2000)
    with pytest.warns(ConvergenceWarning, match=f"{next(iter(limit))}.*duality gap"):
        model = LinearSVC(tol=1e-9, warm_start=True, **limit).fit(X, y)
    assert model.score(X, y) > 0.5
    assert model.set_params(max_iter=100, time_limit=None).fit(X, y).fit_status_ == 0
    assert model.fit(X, y).n_iter_ == 0


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    ("engine", "module", "step"),
    [
        ("descent", descent, "_passes"),
        ("conjugate gradients", newton, "conjugate_gradients"),
        ("factorised", newton, "cholesky"),
        ("lasso", lasso, "_sweep"),
    ],
)
def test_ctrl_c_leaves_no_thread_and_the_earlier_model(engine, module, step, classes, monkeypatch):
    for name, value in (ENGINES.get(engine, {}) | {"FIRST_TASK_COST": 1e5}).items():
        monkeypatch.setattr(tuning, name, value)
    X, y, _ = rows(2000, classes=classes)
    model = LinearSVC("l1" if engine == "lasso" else "l2", warm_start=True, n_jobs=3).fit(X, y)
    before, threads = model.coef_.copy(), threading.active_count()
    real, once = getattr(module, step), threading.Lock()

    def interrupted(*arguments):
        if once.acquire(blocking=False):
            _thread.interrupt_main()
        return real(*arguments)

    monkeypatch.setattr(module, step, interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y[::-1])
    finally:
        signal.signal(signal.SIGINT, handler)
    assert threading.active_count() == threads
    assert np.array_equal(model.coef_, before)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"multi_class": "crammer_singer"}, "Crammer and Singer"),
        ({"penalty": "l1", "loss": "hinge"}, "needs the squared hinge"),
        ({"C": None}, "'C'"),
        ({"loss": "epsilon_insensitive"}, "'loss'"),
        ({"intercept_scaling": 0}, "'intercept_scaling'"),
    ],
)
def test_what_is_refused(given, words):
    with pytest.raises(ValueError, match=words):
        LinearSVC(**given).fit(*rows()[:2])


@pytest.mark.parametrize("kind", ["two classes", "pairs large and small", "regression"])
@pytest.mark.slow
def test_the_linear_kernel_on_wide_rows_agrees_with_libsvm(kind):
    X, target = words(2500)
    cuts = {"two classes": [0.5], "pairs large and small": [-3, -2, 0.5]}.get(kind)
    y = target + 3 if cuts is None else np.digitize(target, cuts)
    if cuts is None:
        ours, theirs, method = SVR(), sklearn.svm.SVR(tol=1e-5), "predict"
    else:
        ours, theirs, method = SVM(), sklearn.svm.SVC(tol=1e-5), "decision_function"
        for model in ours, theirs:
            model.set_params(decision_function_shape="ovo")
    values = [getattr(m.set_params(kernel="linear").fit(X, y), method)(X) for m in (ours, theirs)]
    assert ours.certificate_.status == "optimal"
    assert "descent" in ours.certificate_.solver
    assert np.abs(values[0] - values[1]).max() < 0.02
    assert np.abs(ours.dual_coef_.sum()) < 1e-9 or kind == "pairs large and small"


@pytest.mark.parametrize("C", [0.01, 100])
def test_the_linear_kernel_on_tall_sparse_rows_agrees_with_their_dense_copy(C, monkeypatch):
    monkeypatch.setattr(tuning, "WIDE_ENTRIES", 0)
    X, y, _ = rows(2500, classes=2)
    X[:, 0] += 2000  # years
    ours, copy = (SVM(kernel="linear", C=C).fit(form, y) for form in (sparse.csr_array(X), X))
    assert (ours.certificate_.status, copy.certificate_.status) == ("optimal", "optimal")
    assert "newton" in ours.certificate_.solver
    assert np.abs(ours.decision_function(X) - copy.decision_function(X)).max() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize(("n", "d"), [(1500, 1500), (2500, 1500), (2500, 4000)])
def test_one_column_of_prices_among_words(n, d):
    X, target = words(n, d)
    X = sparse.hstack([X, np.random.default_rng(1).uniform(0, 1e8, (n, 1))]).tocsr()
    for model in SVM(kernel="linear"), LinearSVC():
        assert model.fit(X, target > 0).certificate_.status == "optimal"
        assert model.score(X, target > 0) > 0.96
