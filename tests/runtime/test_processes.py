"""Workers, threads, read-only installs, and what gets compiled."""

import multiprocessing
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits
from toy_data import PACKAGE, blobs, overlap, run_python

from svmqp import SVM


def fitted_decisions(seed):
    X, y = blobs(2400, classes=2 + seed % 2, seed=seed)
    return SVM(n_jobs=2, solver="qp" if seed == 3 else "auto").fit(X, y).decision_function(X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_give_the_same_model(method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    expected = [fitted_decisions(seed) for seed in range(2)]  # the parent has used its threads
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.map_async(fitted_decisions, range(2)).get(300)
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs)


def test_several_threads_fit_at_once_and_leave_blas_as_it_was():
    expected, before = [fitted_decisions(seed) for seed in range(4)], threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for ours, theirs in zip(pool.map(fitted_decisions, range(4)), expected, strict=True):
            assert_array_equal(ours, theirs)
    assert threadpool_info() == before


def test_a_fit_leaves_other_threads_free_to_limit_blas():
    def limited():
        with threadpool_limits(1, "blas"):
            return {part["num_threads"] for part in threadpool_info() if part["user_api"] == "blas"}

    SVM().fit(*overlap())
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() <= {1}


def test_several_threads_predict_with_one_model():
    X, y = overlap(3000)
    model = SVM().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.decision_function, [X] * 8))
    assert_array_equal(found, [model.decision_function(X)] * 8)


@pytest.mark.slow
def test_an_install_with_no_writable_cache_folder(tmp_path):
    # A file in the place of each folder stops even the superuser, which permissions would not.
    shutil.copytree(PACKAGE, tmp_path / "svmqp", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(tmp_path.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    files = set(tmp_path.rglob("*"))
    code = """
        import svmqp
        print(svmqp.__file__, svmqp.SVM(solver="smo").fit([[0], [1]], [4, 6]).predict([[2]]))
    """
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
    done = run_python(code, cwd=tmp_path, PYTHONPATH=str(tmp_path), **nowhere)
    assert (done.stdout, done.stderr) == (f"{tmp_path / 'svmqp' / '__init__.py'} [6]\n", "")
    assert set(tmp_path.rglob("*")) == files


@pytest.mark.slow
def test_a_small_qp_fit_compiles_nothing(tmp_path):
    code = """
        from numba.core import event
        import svmqp
        from toy_data import KINDS, blobs

        with event.install_recorder("numba:compile") as compilations:
            for kind in KINDS:
                for kernel, classes in ("linear", 2), ("rbf", 3), ("poly", 2):
                    X, y = blobs(400, classes=classes, apart=3)
                    getattr(svmqp, kind)(solver="qp", kernel=kernel).fit(X, y).predict(X)
        print({record.data["dispatcher"].__name__ for _, record in compilations.buffer})
    """
    done = run_python(code, NUMBA_CACHE_DIR=str(tmp_path))
    assert (done.stdout, done.stderr) == ("set()\n", "")
