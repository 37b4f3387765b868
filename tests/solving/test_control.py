"""Progress, Ctrl-C, limits and warm starts."""

import io
import os
import re
import select
import signal
import subprocess
import sys
import threading
import warnings
from types import SimpleNamespace

import internals
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from toy_data import KINDS, SOLVERS, blobs, data_for, decisions, environment, overlap

import svmqp
from svmqp import SVM
from svmqp.runtime import progress

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs terminals and signals")
LINE = r"svmqp: \d+ s, violation \S+, \d+ support vectors"


def noise(n, d=20, classes=2):
    """Random labels, which take minutes to fit at a large C."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)), rng.integers(classes, size=n)


@pytest.mark.slow
@posix_only
def test_a_slow_fit_shows_progress_on_a_terminal_and_stops_at_ctrl_c():
    import pty

    code = """if True:
        import signal, numpy as np, svmqp
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        svmqp.SVM(C=1000).fit(rng.normal(size=(50000, 20)), rng.integers(3, size=50000))
    """
    screen, terminal = pty.openpty()
    child = subprocess.Popen([sys.executable, "-c", code], stderr=terminal, env=environment())
    try:
        shown = ""
        while not re.search(rf"\r{LINE}, \d/3 pairs done", shown):
            assert select.select([screen], [], [], 120)[0], shown
            shown += os.read(screen, 4096).decode(errors="replace")
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == -signal.SIGINT
    finally:
        child.kill()
        os.close(screen)
        os.close(terminal)


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream", "verbose", "slow", "shows"),
    [
        (Notebook, None, True, True),
        (Notebook, None, False, False),
        (Notebook, False, True, False),
        (io.StringIO, None, True, False),
        (io.StringIO, True, False, True),
    ],
)
def test_who_sees_progress(stream, verbose, slow, shows, monkeypatch, capfd):
    SVM().fit(*blobs())  # compile first
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0 if slow else 1000)
    monkeypatch.setattr(sys, "stderr", stream())
    SVM(verbose=verbose).fit(*blobs())
    text = sys.stderr.getvalue()
    assert re.search(rf"{LINE}, 6/6 pairs done *\n$", text) if shows else not text
    assert ("\r" in text) == (shows and stream is Notebook)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("verbose", [None, True])
@pytest.mark.parametrize("kind", ["none", "closed", "logger"])
def test_a_fit_needs_no_standard_error(kind, verbose, monkeypatch):
    closed, logger = io.StringIO(), SimpleNamespace(write=len, flush=lambda: None)
    closed.close()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", {"closed": closed, "logger": logger}.get(kind))
    assert SVM(verbose=verbose).fit(*overlap()).certificate_.status == "optimal"


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(
    ("settings", "classes"), [({}, 2), ({}, 4), ({"solver": "qp"}, 2), ({"C": None}, 2)], ids=str
)
def test_ctrl_c_leaves_no_thread_and_the_earlier_model(settings, classes):
    X, y = overlap()
    model = SVM(**{"C": 1000, "n_jobs": 3, **settings}).fit(X, y)
    before, threads = model.decision_function(X), threading.active_count()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.4, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    slow = noise(50000, classes=classes)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            model.fit(*slow)
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert threading.active_count() == threads
    assert np.array_equal(model.decision_function(X), before)


def assert_stopped_truthfully(model, X, y, limit):
    with pytest.warns(ConvergenceWarning, match=f"stopped at {limit}=.*warm_start=True") as caught:
        model.fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    proof = model.certificate_
    assert (proof.status, model.fit_status_) == (limit, 1)
    true = oracle.violation(model, X, y, dtype=float)  # which also checks feasibility
    assert 0 < true <= proof.kkt_violation + proof.error_bound + 1e-9
    f = decisions(model, X)
    assert np.isfinite(f).all()
    assert np.ptp(f) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "value"), [("max_iter", 3), ("time_limit", 1e-9)], ids=["max_iter", "time_limit"]
)
@pytest.mark.parametrize(
    ("kernel", "solver", "n"),
    [("rbf", "auto", 2100), ("rbf", "qp", 600), ("linear", "auto", 5000), ("linear", "smo", 2100)],
)
@pytest.mark.parametrize("kind", KINDS)
def test_a_limit_gives_a_usable_model_that_can_be_resumed(kind, kernel, solver, n, limit, value):
    X, y = data_for(kind, n)
    X += 2
    if (kernel, solver, limit) == ("linear", "auto", "max_iter") and kind in ("SVC", "SVR"):
        value = 1  # three rounds of the linear methods would finish the fit
    model = getattr(svmqp, kind)(kernel=kernel, solver=solver)
    model.set_params(**({"nu": 0.7} if "Nu" in kind else {}))
    expected = clone(model).fit(X, y).certificate_.dual_objective
    assert_stopped_truthfully(model.set_params(**{limit: value}), X, y, limit)
    assert limit == "time_limit" or np.max(model.n_iter_) <= value
    assert model.certificate_.dual_objective <= expected
    model.set_params(warm_start=True, max_iter=-1, time_limit=None).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert_allclose(model.certificate_.dual_objective, expected, rtol=1e-5)


def test_a_thin_nu_margin_is_not_called_zero_for_want_of_iterations():
    X, y = noise(40, 2)
    whole = svmqp.NuSVC(nu=0.3).fit(X, y).certificate_
    assert whole.status == "optimal"
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        short = [
            svmqp.NuSVC(nu=0.3, max_iter=steps).fit(X, y).certificate_
            for steps in range(1, whole.iterations)
        ]
    assert any(proof.status == "max_iter" and proof.kkt_violation < 1e-3 for proof in short)


@pytest.mark.parametrize("solver", ["auto", "qp"])
def test_a_nu_below_the_noise_is_refused_where_float64_loses_w(solver):
    X, y = noise(300, 1)
    with pytest.raises(ValueError, match="nu is too small"):
        svmqp.NuSVC(nu=0.1, solver=solver).fit(X, y)


def test_a_nu_regression_without_time_predicts_within_its_targets(monkeypatch):
    internals.tune(monkeypatch, internals.LARGE | {"TASK_COST": (1, 1e5), "GRACE_SECONDS": 0})
    X, y = noise(301)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = svmqp.NuSVR(time_limit=1e-9).fit(X, y)
    assert y.min() <= model.predict(X).mean() <= y.max()
    assert "never binds" not in model.summary()


def test_a_time_limit_ends_a_fit_that_would_take_minutes():
    X, y = noise(50000, classes=3)
    with pytest.warns(ConvergenceWarning, match="time_limit=0.3"):
        model = SVM(C=1000, time_limit=0.3).fit(X, y)
    assert model.certificate_.status == "time_limit"
    assert model.n_support_.all()


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_short_fits_add_up_to_the_optimum(solver, kernel):
    X, y = overlap(1200)
    model = SVM(kernel=kernel, solver=solver, max_iter=100 if solver == "smo" else 30)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for _ in range(200):
            if model.set_params(warm_start=True).fit(X, y).certificate_.status == "optimal":
                break
    assert oracle.violation(model, X, y, dtype=float) <= model.tol


@pytest.mark.parametrize("n", [600, 3000])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_saves_iterations(classes, n):
    X, y = blobs(n, 10, classes, apart=0.4)
    for rows, C in (n, 1), (n, 1.1), (n - 10, 1):
        model = SVM(C=C, gamma=0.1, warm_start=True).fit(X[:rows], y[:rows])
        cold = SVM(gamma=0.1).fit(X, y)
        model.set_params(C=1).fit(X, y)
        assert model.n_iter_.sum() < cold.n_iter_.sum()
        assert_allclose(model.certificate_.dual_objective, cold.certificate_.dual_objective, 1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_start_from_anything_reaches_the_same_model(kind, solver):
    model = getattr(svmqp, kind)(warm_start=True, solver=solver)
    model.set_params(**({"nu": 0.7} if "Nu" in kind else {}))
    steps = [(80, 3, "rbf", 1), (40, 2, "linear", 1e-3), (90, 5, "poly", 1), (60, 2, "linear", 1e3)]
    for seed, (n, d, kernel, unit) in enumerate(steps):
        X, y = data_for(kind, n, d, seed)
        X, y = unit * (X + 2), y * (-1) ** seed
        expected = decisions(clone(model.set_params(kernel=kernel)).fit(X, y), X)
        assert_allclose(decisions(model.fit(X, y), X), expected, atol=1e-6 * abs(expected).max())
