"""Fits and searches on a real Dask cluster of two worker processes on loopback."""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from typing import NamedTuple

import internals
import joblib
import numpy as np
import oracle
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from toy_data import KINDS, PACKAGE, blobs, data_for, decisions, overlap

import svmqp
from svmqp import SVM, SVMCV, SVR, NotSeparableError, NuSVC, OneClassSVM, tuning
from svmqp.operators import sharded
from svmqp.runtime.hardware import dask_worker
from svmqp.runtime.tasks import Tasks
from svmqp.solvers import plan

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The best")]

GRID = {"Cs": [0.1, 1, 10], "gammas": [0.01, 0.03, 0.1, 0.3, 1, 3], "cv": 3}
X, Y = make_classification(600, 8, n_informative=6, n_classes=4, random_state=0)


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def worker_ids(client):
    return set(client.run(os.getpid).values())


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_empty(client):
    """Whether no worker runs our code or holds a result, and the scheduler knows of no task."""

    def is_in_use(dask_worker):
        stacks = [traceback.extract_stack(frame) for frame in sys._current_frames().values()]
        running = any(call.filename.startswith(str(PACKAGE)) for calls in stacks for call in calls)
        return running or len(dask_worker.state.tasks) + len(dask_worker.data) > 0

    return not any(client.run(is_in_use).values()) and not client.cluster.scheduler.tasks


@pytest.fixture(autouse=True)
def _two_workers_before_and_nothing_left_after(client):
    client.wait_for_workers(2)
    yield
    eventually(lambda: is_empty(client))


@pytest.fixture
def all_is_large(monkeypatch):
    """Any job goes to the cluster, and so does any round of a fit of over 200 rows."""
    internals.tune(monkeypatch, internals.A_TENTH | {"MOST_VIOLATORS": (64, 128, 128)})
    monkeypatch.setattr(tuning, "CLUSTER_COST", 0)
    monkeypatch.setattr(tuning, "SHARDED_ROWS", 0)
    monkeypatch.setattr(tuning, "SHARDED_ROUND_COST", 1)


class Traffic(NamedTuple):
    data: list  # the worker and the value of all that was sent to stay
    tasks: list  # the worker and the arguments of each
    rounds: list  # the message of each

    def __bool__(self):
        return any(map(len, self))


@pytest.fixture
def sent(monkeypatch):
    traffic = Traffic([], [], [])

    def record(name, log, entry):
        real = getattr(Tasks, name)

        def recording(tasks, *arguments):
            log.append(entry(*arguments))
            return real(tasks, *arguments)

        monkeypatch.setattr(Tasks, name, recording)

    record("send", traffic.data, lambda value, home=None: (home, value))
    record("start", traffic.tasks, lambda home, function, value, *others: (home, others))
    record("ask", traffic.rounds, lambda held, function, *message: message)
    return traffic


def on_the_cluster(method, *arguments):
    with joblib.parallel_config(backend="dask"):
        return method(*arguments)


# One problem, with its rows in shards


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize("kind", KINDS)
def test_every_formulation_is_sharded_and_as_optimal_as_a_local_fit(client, sent, kind):
    X, y = data_for(kind, 500)
    weight = np.random.default_rng(0).integers(0, 3, len(y)).astype(float)
    remote = on_the_cluster(getattr(svmqp, kind)().fit, X, y, weight)
    assert sent.rounds
    assert {home for home, _ in sent.data} == set(client.nthreads())
    assert remote.certificate_.status == "optimal"
    assert oracle.violation(remote, X, y, weight, float) <= remote.tol
    local = getattr(svmqp, kind)().fit(X, y, weight)
    assert remote.certificate_.dual_objective == pytest.approx(local.certificate_.dual_objective)
    scale = np.abs(local.dual_coef_).max()
    np.testing.assert_allclose(decisions(remote, X), decisions(local, X), atol=5e-3 * scale)


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize(
    ("numbers", "settings", "form"),
    [
        (internals.NO_PANELS | internals.VERY_DEAR, {}, lambda X: np.tile(X, 30) + 1000),
        (internals.NO_PANELS | internals.WIDE, {}, sparse.csr_array),
        ({}, {"kernel": "poly", "coef0": 1}, sparse.csr_array),
        ({}, {"kernel": "laplacian"}, np.asarray),
        ({}, {"solver": "qp"}, np.asarray),
        ({}, {"gamma": 0.3}, lambda X: X + 40 * (np.arange(len(X)) < 3)[:, None]),
        (internals.SHRINKING, {}, np.asarray),
        ({"AUDITS": 1}, {"tol": 1e-7}, np.asarray),
    ],
    ids=["cached", "wide", "poly", "laplacian", "qp", "far rows", "shrunk", "float32, then 64"],
)
def test_every_way_to_compute_the_kernel(monkeypatch, sent, numbers, settings, form):
    internals.tune(monkeypatch, numbers)
    X, y = overlap(400, 3, apart=0.5)
    model = on_the_cluster(SVM(**settings).fit, X := form(X), y)
    assert sent.rounds
    assert len(sent.data) == 2  # the shards serve them all
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y, dtype=float) <= model.tol


@pytest.mark.usefixtures("all_is_large")
def test_samples_of_any_kind_with_probabilities(sent):
    X, y = overlap(300)
    words = [f"{a} {b}" for a, b in X]

    def kernel(A, B):
        return rbf_kernel(*(np.loadtxt(some, ndmin=2) for some in (A, B)))

    remote = on_the_cluster(SVM(kernel=kernel, probability=True).fit, words, y)
    assert sent.rounds
    local = SVM(gamma="auto", probability=True).fit(X, y)
    np.testing.assert_allclose(remote.predict_proba(words), local.predict_proba(X), atol=0.01)


@pytest.mark.usefixtures("all_is_large")
def test_few_pairs_on_many_threads_are_sharded_in_turn(monkeypatch, sent):
    monkeypatch.setattr(plan, "slots", lambda team: 16)
    X, y = blobs(600, classes=3)
    model = on_the_cluster(SVM().fit, X, y)
    assert sent.rounds
    assert oracle.worst_violation(model, X, y, dtype=float) <= model.tol


@pytest.mark.usefixtures("all_is_large")
def test_the_data_go_out_once_and_a_round_sends_only_the_rows_that_moved(monkeypatch, sent):
    X, y = overlap(2000, 20, apart=0.4)
    moved, real = [], internals.Cached.times

    def times(K, step, likely=None):
        moved.append(np.count_nonzero(step))
        return real(K, step, likely)

    monkeypatch.setattr(internals.Cached, "times", times)
    on_the_cluster(SVM().fit, X, y)
    shards = [shard for _, shard in sent.data]
    assert [len(shard) for shard in shards] == [1000, 1000]
    np.testing.assert_array_equal(np.sort(np.vstack(shards), axis=0), np.sort(X, axis=0))
    assert [len(samples) for *_, samples in sent.rounds] == [count for count in moved if count]
    assert max(len(pickle.dumps(message)) for message in sent.rounds) < X.nbytes / 3


@pytest.mark.usefixtures("all_is_large")
def test_a_row_that_the_workers_have_cached_is_not_sent_again(sent):
    X, y = overlap(500, 3)
    on_the_cluster(SVM(kernel="laplacian", C=10).fit, X, y)
    moves = sum(len(rows) for rows, *_ in sent.rounds)
    assert sum(len(samples) for *_, samples in sent.rounds) < moves / 2


def test_a_shard_that_dask_has_moved_asks_for_its_rows_again():
    (X, _), team = overlap(90, 3), internals.Team()
    gram = internals.choice.exact_gram(internals.functions.RBF(0.5), X[::3], team)
    columns, rows, step = sharded.Columns(gram, len(X), 2**20), np.array([1, 40, 89]), np.ones(3)
    expected = step @ oracle.kernel(SVM(), X[rows], X[::3], 0.5, float)

    def answer(columns, new):
        return columns.answer(team, rows, step, rows, new, X[new])[0]

    np.testing.assert_allclose([answer(columns, rows), answer(columns, rows[:0])], [expected] * 2)
    moved = pickle.loads(pickle.dumps(columns))
    assert answer(moved, rows[:0]) is None
    np.testing.assert_allclose(answer(moved, rows), expected)


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"], ids=["computed anew", "cached"])
def test_a_sharded_fit_survives_the_loss_of_a_worker(client, monkeypatch, sent, kernel):
    X, y = overlap(1000, 3)
    workers, real = worker_ids(client), sharded.ShardedCache._round

    def lose_one_in_the_third(*arguments):
        if len(sent.rounds) == 2:
            os.kill(min(workers), signal.SIGTERM)
        return real(*arguments)

    monkeypatch.setattr(sharded.ShardedCache, "_round", lose_one_in_the_third)
    model = on_the_cluster(SVM(kernel=kernel).fit, X, y)
    assert min(workers) not in worker_ids(client)
    assert len(sent.rounds) > 4
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y, dtype=float) <= model.tol


@pytest.mark.usefixtures("all_is_large")
def test_an_error_in_a_round_comes_back():
    here = os.getpid()

    def kernel(A, B):
        if os.getpid() != here and len(A) > 40:
            raise ZeroDivisionError("on a worker")
        return rbf_kernel(A, B)

    with pytest.raises(ZeroDivisionError, match="on a worker"):
        on_the_cluster(OneClassSVM(kernel=kernel).fit, X)


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize("job", ["first round", "later round", "pairs", "prediction"])
def test_ctrl_c_frees_the_workers(client, monkeypatch, request, tmp_path, job):
    monkeypatch.setattr(tuning, "MESSAGE_VALUES", 3000)  # the first step then takes two rounds
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    X, y = blobs(4000, classes=4 if job == "pairs" else 2, apart=0.5)
    here, calls = os.getpid(), tmp_path / "calls"

    def kernel(A, B):
        is_late = job != "later round" or dask_worker() is None  # and so not in a task
        if os.getpid() != here and is_late and min(len(A), len(B)) > 40:  # there are dozens of such
            with open(calls, "a") as log:
                log.write(".")
            time.sleep(0.3)
        return rbf_kernel(A, B)

    def press_ctrl_c():
        eventually(calls.exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    model = (NuSVC if job == "pairs" else OneClassSVM)(kernel=kernel, tol=0.5)
    work = (model.fit(X, y).predict, X) if job == "prediction" else (model.fit, X, y)
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as kept:  # as a notebook keeps it, with all its frames
        on_the_cluster(*work)
    eventually(lambda: is_empty(client))
    assert kept.traceback
    assert len(calls.read_text()) < 20


def test_small_jobs_stay_here(sent):
    for classes in 2, 3:
        X, y = blobs(4000, classes=classes)
        on_the_cluster(on_the_cluster(SVM().fit, X, y).predict, X)
    assert not sent


@pytest.mark.usefixtures("all_is_large")
def test_a_linear_kernel_stays_here(sent):
    X, y = overlap(500)
    on_the_cluster(on_the_cluster(SVM(kernel="linear").fit, X, y).predict, X)
    assert not sent


# Prediction


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function", "regression"])
def test_many_rows_are_predicted_in_parts(client, monkeypatch, sent, method):
    monkeypatch.setattr(tuning, "MESSAGE_VALUES", 1000)
    monkeypatch.setattr(tuning, "SENDING_COST", 0)
    model = SVR() if method == "regression" else SVM(probability=method == "predict_proba")
    predict = getattr(model.fit(X, Y), method.replace("regression", "predict"))
    np.testing.assert_allclose(on_the_cluster(predict, X), predict(X), atol=1e-5)
    assert {home for home, _ in sent.tasks} == set(client.nthreads())
    np.testing.assert_array_equal(np.vstack([rows for _, (_, rows) in sent.tasks]), X)


# Pairs of classes, and searches


def test_pairs_run_on_the_workers_and_the_data_travel_once(client, tmp_path):
    workers = worker_ids(client)

    class Kernel:
        def __call__(self, A, B):
            (tmp_path / f"ran {os.getpid()}").touch()
            time.sleep(0.1 * (os.getpid() in workers))  # too long for one worker to do it all
            return (1 + A @ B.T / 8) ** 2

        def __setstate__(self, state):
            vars(self).update(state)
            with open(tmp_path / f"arrived {os.getpid()}", "a") as log:
                log.write(".")

    kernel = Kernel()
    kernel.state = "so that unpickling calls __setstate__"
    with joblib.parallel_config(backend="dask"):
        remote = SVM(kernel=kernel).fit(X, Y)
    for worker in workers:
        assert (tmp_path / f"arrived {worker}").read_text() == "."
        assert (tmp_path / f"ran {worker}").exists()
    local = SVM(kernel="poly", degree=2, gamma=1 / 8, coef0=1).fit(X, Y)
    np.testing.assert_allclose(remote.decision_function(X), local.decision_function(X), atol=1e-3)


def test_a_large_fit_with_probabilities_is_the_local_one(monkeypatch, sent):
    monkeypatch.setattr(tuning, "CLUSTER_COST", 0)
    X, y = make_classification(3300, 8, n_informative=6, n_classes=3, random_state=0)
    with joblib.parallel_config(backend="dask"):
        remote = SVM(probability=True).fit(X, y)
    assert sent
    assert remote.certificate_.status == "optimal"
    local = SVM(probability=True).fit(X, y)
    np.testing.assert_allclose(remote.predict_proba(X), local.predict_proba(X), atol=1e-3)


def test_a_fit_that_already_runs_on_a_worker_stays_there(client):
    with joblib.parallel_config(backend="dask"):
        remote = cross_val_score(SVM(), X, Y, n_jobs=-1)
    np.testing.assert_array_equal(remote, cross_val_score(SVM(), X, Y))


def test_errors_come_back_whole(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(NotSeparableError) as caught:
        SVM(C=None, kernel="linear").fit(X, Y)
    assert len(set(Y[caught.value.rows])) == 2


def test_a_search_survives_the_loss_of_a_worker(client, tmp_path):
    workers = worker_ids(client)

    def score(model, X, y):
        (tmp_path / f"scored {os.getpid()}").touch()
        if model.C == 10 and model.gamma == 0.1 and not (tmp_path / "lost").exists():
            (tmp_path / "lost").touch()
            if os.getpid() in workers:
                os._exit(1)
        return model.score(X, y)

    with joblib.parallel_config(backend="dask"):
        remote = SVMCV(**GRID, scoring=score).fit(X, Y)
    assert len(workers - worker_ids(client)) == 1
    assert all((tmp_path / f"scored {worker}").exists() for worker in workers)
    assert not (tmp_path / f"scored {os.getpid()}").exists()
    local = SVMCV(**GRID).fit(X, Y)
    np.testing.assert_array_equal(
        remote.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"]
    )
    np.testing.assert_allclose(remote.decision_function(X), local.decision_function(X), atol=1e-3)
