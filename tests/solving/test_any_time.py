"""A fit that `time_limit` stops is useful, and says what it knows. Time is simulated here."""

import io
import re
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import oracle
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from toy_data import KINDS, blobs, data_for, decisions

import svmqp
from svmqp import SVM, NotSeparableError
from svmqp.runtime import progress
from svmqp.solvers import run
from svmqp.training import deadline, fit, spec


@pytest.fixture
def machine(monkeypatch):
    """On it a fit takes `seconds(rows)`, all before its first step. `fits` lists their rows."""
    machine = SimpleNamespace(now=0.0, fits=[], seconds=lambda rows: (rows / 1000) ** 2)
    machine.time = lambda: machine.now
    real = fit.Trainer

    def trainer(spec, data, *arguments):
        rows = int(np.count_nonzero(data.weight))
        machine.fits.append(rows)
        machine.now += machine.seconds(rows)
        return real(spec, data, *arguments)

    monkeypatch.setattr(fit, "Trainer", trainer)
    for module in run, spec, deadline:
        monkeypatch.setattr(module, "time", machine)
        monkeypatch.setattr(module, "seconds_compiling", lambda since: 0.0, raising=False)
    return machine


def stopped(model, *data):
    with pytest.warns(ConvergenceWarning, match="stopped at time_limit.*no time to compute"):
        model.fit(*data)
    proof = model.certificate_
    assert (proof.status, proof.checked, proof.gap) == ("time_limit", "no", np.inf)
    return model


@pytest.mark.parametrize("power", [1, 1.5, 2, 2.5])
@pytest.mark.parametrize("share", [0.03, 0.1, 0.3, 0.6, 0.9])
def test_the_sample_is_larger_than_one_that_takes_a_quarter_of_the_time(share, power, machine):
    machine.seconds = lambda rows: 100 * (rows / 33000) ** power
    stopped(SVM(time_limit=100 * share), *blobs(33000, 2, 2, apart=6))
    assert machine.now <= 100 * share
    assert machine.seconds(machine.fits[-1]) >= 100 * share / 4


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_is_libsvms_on_that_sample_and_can_be_resumed(kind, machine):
    X, y = data_for(kind, 2400)
    settings = {"tol": 1e-6} | ({"nu": 0.7} if "Nu" in kind else {})
    model = stopped(getattr(svmqp, kind)(time_limit=3, **settings), X, y)
    classes = np.unique(y, return_inverse=True) if kind in ("SVC", "NuSVC") else (None, y)
    order = deadline._shuffled(
        SimpleNamespace(weight=np.ones(2400), classes=classes[0], y=classes[1])
    )
    rows = order[: machine.fits[-1]]
    theirs = getattr(sklearn.svm, kind)
    theirs = theirs(gamma=1 / (X.shape[1] * X.var()), **settings).fit(X[rows], y[rows])
    expected = decisions(theirs, X)
    assert_allclose(decisions(model, X), expected, atol=1e-3 * np.abs(expected).max())
    assert model.shape_fit_ == X.shape
    assert_array_equal(model.support_vectors_, X[model.support_])

    model.set_params(time_limit=None, warm_start=True).fit(X, y)
    assert oracle.violation(model, X, y, dtype=float) <= model.tol


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_every_class_and_weight_counts_in_a_sample(form, machine, tmp_path):
    X, y = blobs(2600, 4, 5, apart=6)
    weight = np.where((y > 0) | (np.cumsum(y == 0) <= 2), 1.0, 0)  # a class of two rows
    X[(y == 0) & (weight == 0)] = X[y == 1][0]  # which those left out would spoil
    given = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": rbf_kernel(X, gamma=0.02)}
    kernel = "precomputed" if form == "precomputed" else "rbf"
    model = SVM(C=100, kernel=kernel, gamma=0.02, probability=True, time_limit=2)
    stopped(model, given[form], y, weight)
    assert machine.fits[-1] < 2000
    assert weight[model.support_].all()
    assert model.n_support_.all()
    svmqp.save(model, tmp_path / "model")
    votes = svmqp.load(tmp_path / "model").decision_function(given[form]).argmax(axis=1)
    assert np.mean((votes == y)[weight > 0]) > 0.99
    assert (votes == 0)[(y == 0) & (weight > 0)].all()


@pytest.mark.parametrize("limit", [1.1 * 8.4**2, 1e6])
def test_a_limit_that_suffices_changes_nothing(limit, machine):
    X, y = blobs(8400, 5, 2)
    free = SVM().fit(X, y)
    machine.fits.clear()
    assert_array_equal(SVM(time_limit=limit).fit(X, y).dual_coef_, free.dual_coef_)
    assert sum(map(machine.seconds, machine.fits)) < 1.07 * machine.seconds(8400)


def test_the_linear_methods_take_no_sample(machine):
    """A sample is small enough to be made dense, and may then take longer than all rows."""
    X = sparse.random_array((2500, 1500), density=0.005, format="csr", rng=0)
    y = X @ np.random.default_rng(0).normal(size=1500) > 0
    assert SVM(kernel="linear", time_limit=10).fit(X, y).certificate_.status == "optimal"
    assert machine.fits == [2500]


def test_a_fit_that_is_slower_than_foreseen_leaves_the_last_sample(machine):
    X, y = blobs(8400, 5, 3)
    machine.seconds = lambda rows: 1000.0 if rows == 8400 else (rows / 1000) ** 2
    model = stopped(SVM(time_limit=100), X, y)
    assert machine.fits == [525, 2100, 8400]
    assert model.score(X, y) > SVM().fit(X, y).score(X, y) - 0.02


def test_rows_with_no_margin_are_named_by_their_own_numbers(machine):
    X, y = blobs(2400, 2, 2, apart=0.5)
    with pytest.raises(NotSeparableError) as error:
        SVM(C=None, kernel="linear", time_limit=100).fit(X, y)
    with pytest.raises(NotSeparableError):
        SVM(C=None, kernel="linear").fit(X[error.value.rows], y[error.value.rows])


@pytest.mark.slow
def test_wherever_a_fit_is_stopped_it_predicts_like_a_sample(machine, monkeypatch):
    """Here time passes with the kernel values that are computed."""
    from svmqp.kernels.panels import PanelGram

    X, y = make_classification(18000, 20, flip_y=0.1, random_state=1)
    (X, X_test), (y, y_test) = np.split(X, [12000]), np.split(y, [12000])
    real, machine.seconds = PanelGram.sweep, lambda rows: 0.0

    def sweep(gram, rows, *arguments):
        machine.now += 1e-7 * len(rows) * len(gram)
        return real(gram, rows, *arguments)

    monkeypatch.setattr(PanelGram, "sweep", sweep)
    SVM().fit(X, y)
    whole, sample = machine.now, SVM().fit(X[:3000], y[:3000]).score(X_test, y_test)
    monkeypatch.setattr(deadline, "_next_size", lambda timings, rows, seconds: rows)
    monkeypatch.setattr(deadline, "_first_size", lambda data: 3000)
    for share in 0.2, 0.4, 0.6, 0.8, 0.95:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = SVM(time_limit=share * whole).fit(X, y)
        assert model.score(X_test, y_test) > sample - 0.005
        if (proof := model.certificate_).checked != "no":
            slack = (2 * y - 1) * (1 - (2 * y - 1) * model.decision_function(X))
            rises = np.where(y == 1, model.alpha_ < 1, model.alpha_ > 0)
            falls = np.where(y == 1, model.alpha_ > 0, model.alpha_ < 1)
            assert_allclose(slack[rises].max() - slack[falls].min(), proof.kkt_violation, atol=1e-3)


def test_progress_estimates_the_time_left(monkeypatch):
    """With a second for each line, the estimate is within a factor of three."""
    X, y = make_classification(12000, 20, flip_y=0.1, random_state=1)
    model = SVM(verbose=True, n_jobs=1)
    ticks = iter(range(10**6))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    clone(model).fit(X, y)
    lines = sys.stderr.getvalue().splitlines()
    for now in len(lines) // 2, 2 * len(lines) // 3:
        left = int(re.search(r"about (\d+) s left", lines[now])[1])
        assert 1 / 3 <= left / (len(lines) - now) <= 3
    assert "left" not in lines[-1]
