"""Fits and searches on a real Dask cluster of two worker processes on loopback."""

import os
import time

import joblib
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score

from svmqp import SVM, SVMCV, NotSeparableError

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


def test_a_large_fit_with_probabilities_is_the_local_one(client):
    X, y = make_classification(3000, 8, n_informative=6, n_classes=3, random_state=0)
    with joblib.parallel_config(backend="dask"):
        remote = SVM(probability=True).fit(X, y)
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
