"""Fits and predictions on a device, by default array-api-strict's second, which NumPy cannot read.

SVMQP_TEST_DEVICE names another as `--device` does: torch:cuda or cupy:cuda.
"""

import gc
import os
import pickle
import sys
from typing import NamedTuple

import command_line
import internals
import numpy as np
import oracle
import pytest
from sklearn.model_selection import GroupKFold
from toy_data import KINDS, blobs, data_for, decisions, overlap, run_python

import svmqp
from svmqp import SVM, SVMCV, SVRCV, LinearSVC, OneClassSVM, tuning
from svmqp.kernels import on_device
from svmqp.runtime import device as devices

strict = pytest.importorskip("array_api_strict")
pytest.importorskip("array_api_compat")
pytestmark = pytest.mark.filterwarnings("ignore:The best")

SECOND = "array_api_strict:device1"
NAME = os.environ.get("SVMQP_TEST_DEVICE", SECOND)
only_simulated = pytest.mark.skipif(NAME != SECOND, reason="changes array-api-strict's arithmetic")
LARGE = internals.LARGE | internals.BLOCKS | internals.LARGE_BATCHES
KERNELS = ["rbf", "poly", "sigmoid", "laplacian", "chi2"]
SETTINGS = {"poly": {"coef0": 1}, "sigmoid": {"gamma": 0.02}}


class Bench(NamedTuple):
    """A device, and the shape and type of each tile of kernel values that it has computed."""

    device: devices.Device
    tiles: list

    def put(self, *arrays):
        there = [self.device.put(np.asarray(array)) for array in arrays]
        return there if len(there) > 1 else there[0]

    def get(self, array):
        """It must be on the device."""
        assert devices.is_on_a_device(array)
        assert devices.Device.of(array).place == self.device.place
        return devices.fetch(array)

    def precisions(self):
        return {str(dtype).split(".")[-1] for _, dtype in self.tiles}


def bench_on(name, patch):
    bench, real = Bench(devices.device_named(name), []), on_device.DeviceGram._tile

    def tile(*arguments):
        K = real(*arguments)
        bench.tiles.append((K.shape, K.dtype))
        return K

    patch.setattr(on_device.DeviceGram, "_tile", tile)
    if name == "torch:cpu":  # PyTorch's arithmetic, for want of a GPU
        patch.setattr(devices, "is_on_a_device", lambda value: "torch" in str(type(value)))
    return bench


@pytest.fixture
def gpu(monkeypatch):
    return bench_on(NAME, monkeypatch)


@pytest.fixture
def large(monkeypatch):
    """Small data go the way of large data, in many tiles."""
    internals.tune(monkeypatch, LARGE)
    monkeypatch.setattr(tuning, "DEVICE_TILE_VALUES", 2**13)
    monkeypatch.setattr(tuning, "DEVICE_TILE_ROWS", 64)


@pytest.fixture
def no_kernel_on_the_host(monkeypatch):
    for path in "dense.DenseGram.block", "panels.PanelGram._sweep", "pairwise.RadialGram.block":
        monkeypatch.setattr(f"svmqp.kernels.{path}", lambda *_: pytest.fail("on the host"))


def by_definition(model, X, Z):
    K = oracle.kernel(model, Z, X[model.support_], oracle.gamma_of(model, X), float)
    return K @ model.dual_coef_[0] + model.intercept_


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("no_kernel_on_the_host")
def test_every_estimator_and_kernel_is_optimal(gpu, request, kind, kernel, size):
    if size == "large":
        request.getfixturevalue("large")
    X, y = data_for(kind, 120)
    X = X - X.min() * (kernel == "chi2")
    model = getattr(svmqp, kind)(kernel=kernel, **SETTINGS.get(kernel, {}))
    model.fit(*gpu.put(X, y))
    assert model.certificate_.status == ("stationary" if kernel == "sigmoid" else "optimal")
    assert oracle.violation(model, X, y) <= (model.tol if size == "large" else 1e-9)
    Z = 0.9 * X[:50]
    gpu.tiles.clear()
    found, expected = gpu.get(decisions(model, gpu.put(Z))), by_definition(model, X, Z)
    assert gpu.tiles
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(model.dual_coef_).sum())


@pytest.mark.parametrize("route", ["qp", "float32, shrinking", "float32, then 64"])
@pytest.mark.usefixtures("no_kernel_on_the_host")
def test_the_other_ways_of_the_solver_stay_on_the_device(gpu, route):
    X, y = overlap(200, 3)
    with internals.forced(route) as witnessed:
        model = SVM(C=10, solver=internals.ROUTES[route].solver).fit(*gpu.put(X, y))
    assert witnessed
    assert oracle.violation(model, X, y) <= model.tol


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_kernels_with_no_values_to_compute_answer_on_the_device(gpu, kernel):
    X, y = overlap(80, 3)
    X = X @ X.T if kernel == "precomputed" else X
    found = SVM(kernel=kernel).fit(*gpu.put(X, y)).decision_function(gpu.put(X))
    expected = SVM(kernel=kernel).fit(X, y).decision_function(X)
    np.testing.assert_array_equal(gpu.get(found), expected)


def test_a_linear_svc_takes_several_labels_from_the_device(gpu):
    X, y = blobs()
    Y = np.column_stack([y < 2, y % 2]).astype(int)
    found = LinearSVC().fit(*gpu.put(X, Y)).predict(gpu.put(X))
    np.testing.assert_array_equal(gpu.get(found), LinearSVC().fit(X, Y).predict(X))


@pytest.mark.parametrize("of_two_rows", [False, True])
def test_a_function_gets_arrays_on_the_device(gpu, of_two_rows):
    (X, y), seen = overlap(20), set()

    def kernel(A, B):
        seen.add(devices.is_on_a_device(A) and devices.is_on_a_device(B))
        return (1 + (A @ B if of_two_rows else A @ B.T)) ** 2

    found = SVM(kernel=kernel, n_jobs=2).fit(*gpu.put(X, y)).decision_function(gpu.put(X))
    assert seen == {True}
    expected = SVM(kernel="poly", degree=2, gamma=1, coef0=1).fit(X, y).decision_function(X)
    np.testing.assert_allclose(gpu.get(found), expected, atol=1e-8)


@pytest.mark.usefixtures("large")
def test_many_classes_with_weights_and_probabilities_on_threads(gpu, request):
    X, y = blobs(240)
    weight = np.random.default_rng(0).integers(0, 3, len(y)).astype(float)
    settings = {"gamma": 0.2, "probability": True, "class_weight": {0: 3}, "n_jobs": 3}
    local = SVM(**settings).fit(X, y, weight)
    methods = "predict", "predict_proba", "predict_log_proba", "decision_function"
    expected = {name: getattr(local, name)(X) for name in methods}
    score = local.score(X, y, weight)

    request.getfixturevalue("no_kernel_on_the_host")
    model = SVM(**settings).fit(*gpu.put(X, y, weight))
    assert oracle.worst_violation(model, X, y, weight * np.where(y, 1, 3)) <= model.tol
    for name in methods:
        found = gpu.get(getattr(model, name)(gpu.put(X)))
        np.testing.assert_allclose(found, expected[name], atol=0.05)
    assert model.score(*gpu.put(X, y), sample_weight=gpu.put(weight)) == score


def test_strings_stay_on_the_host_and_numbers_follow_X(gpu):
    X, y = blobs()
    names = np.array(["ant", "bee", "cow", "dog"])[y]
    expected = SVM().fit(X, y).predict(X)
    found = SVM().fit(gpu.put(X), names).predict(gpu.put(X))
    np.testing.assert_array_equal(found, np.unique(names)[expected])
    np.testing.assert_array_equal(gpu.get(SVM().fit(X, list(y)).predict(gpu.put(X))), expected)
    np.testing.assert_array_equal(SVM().fit(X, gpu.put(y)).predict(X), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
def test_any_type_of_number_and_any_order(gpu, dtype):
    X, y = blobs()
    X = (10 * np.abs(X)).astype(dtype)
    found = SVM().fit(gpu.put(X.T).T, gpu.put(y)).decision_function(gpu.put(X[:1]))
    np.testing.assert_allclose(gpu.get(found), SVM().fit(X, y).decision_function(X[:1]), atol=1e-8)


def test_one_class_scores(gpu):
    X, _ = overlap()
    model, local = OneClassSVM(), OneClassSVM().fit(X)
    assert set(gpu.get(model.fit_predict(gpu.put(X)))) == {-1, 1}
    np.testing.assert_allclose(gpu.get(model.score_samples(gpu.put(X))), local.score_samples(X))


@pytest.mark.parametrize(
    ("search", "kind", "scoring"),
    [(SVMCV, "SVC", None), (SVMCV, "SVC", "roc_auc"), (SVRCV, "SVR", None)],
)
def test_searches(gpu, request, search, kind, scoring):
    (X, y), groups = data_for(kind, 90, 210), np.arange(90) // 9
    grid = {"Cs": [1, 10], "gammas": [1e-4, 1e-3, 1e-2], "cv": GroupKFold(3), "scoring": scoring}
    local = search(**grid).fit(X, y, groups=groups)
    predicted, score = local.predict(X), local.score(X, y)
    request.getfixturevalue("no_kernel_on_the_host")
    found = search(**grid).fit(*gpu.put(X, y), groups=gpu.put(groups))
    scores = [each.cv_results_["mean_test_score"] for each in (found, local)]
    np.testing.assert_allclose(*scores, atol=1e-3)
    np.testing.assert_allclose(gpu.get(found.predict(gpu.put(X))), predicted, atol=1e-8)
    assert found.score(*gpu.put(X, y)) == pytest.approx(score)


@pytest.mark.usefixtures("large")
@pytest.mark.slow
def test_a_model_moves_between_the_device_and_a_machine_without_one(gpu, tmp_path):
    X, y = blobs()
    model = SVM().fit(*gpu.put(X, y))
    predicted = gpu.get(model.predict(gpu.put(X)))
    svmqp.save(model, tmp_path / "model.svmqp")
    (tmp_path / "all.pickle").write_bytes(pickle.dumps((model, X, predicted)))
    code = """
        import pickle, sys
        sys.modules.update(dict.fromkeys(["array_api_compat", "array_api_strict"]))
        import svmqp
        model, X, predicted = pickle.load(open("all.pickle", "rb"))
        assert (model.predict(X) == predicted).all()
        assert (svmqp.load("model.svmqp").predict(X) == predicted).all()
        assert not {"cupy", "torch"} & set(sys.modules)
    """
    run_python(code, tmp_path)
    gpu.tiles.clear()
    loaded = svmqp.load(tmp_path / "model.svmqp")
    np.testing.assert_array_equal(gpu.get(loaded.predict(gpu.put(X))), predicted)
    assert gpu.tiles


def test_bad_input_is_named_as_on_the_host(gpu):
    X, y = overlap()
    model = SVM().fit(*gpu.put(X, y))
    for bad, message in (X * np.nan, "NaN"), (X[:, :1], "1 features"), (X[:0], "0 sample"):
        with pytest.raises(ValueError, match=message):
            model.predict(gpu.put(bad))


# Precision


@only_simulated
@pytest.mark.usefixtures("large", "no_kernel_on_the_host")
@pytest.mark.parametrize("tf32", [False, True])
def test_float32_is_used_unless_its_products_are_coarse(gpu, monkeypatch, tf32):
    real = type(strict.zeros(1)).__matmul__

    def ten_bits(A):
        if A.dtype != strict.float32:
            return A
        return gpu.put((devices.fetch(A).view(np.int32) & ~(2**13 - 1)).view(np.float32))

    if tf32:
        monkeypatch.setattr(type(strict.zeros(1)), "__matmul__", lambda *a: real(*map(ten_bits, a)))
    X, y = overlap(300, 3)
    model = SVM(C=10).fit(*gpu.put(X, y))
    assert ("float32" in gpu.precisions()) != tf32
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y) <= model.tol


@only_simulated
@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_a_device_without_float64_leaves_that_to_the_host(monkeypatch, tol):
    if "no_float64" not in str(strict.__array_namespace_info__().devices()):
        pytest.skip("needs a later array-api-strict")
    gpu = bench_on("array_api_strict:no_float64", monkeypatch)
    X, y = overlap(300, 3)
    X = X.astype(np.float32)
    model = SVM(tol=tol).fit(*gpu.put(X, y))
    assert gpu.precisions() == {"float32"}
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y) <= tol
    found = gpu.get(model.decision_function(gpu.put(X)))
    np.testing.assert_allclose(found, by_definition(model, X, X), atol=1e-4)


# Memory


@only_simulated
@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_no_array_on_the_device_grows_with_the_rows(gpu, monkeypatch, kernel):
    monkeypatch.setattr(tuning, "DEVICE_BYTES", 2**12)
    monkeypatch.setattr(tuning, "DEVICE_COPIED_VALUES", 2**13)
    monkeypatch.setattr(tuning, "DEVICE_PROBE_ROWS", 8)
    X, y = overlap(1000, 30, apart=0.5)
    there, sizes, array = gpu.put(X, y), [], type(strict.zeros(1))
    real = array._new

    def new(values, device):
        sizes.append(np.size(values))
        return real(values, device=device)

    monkeypatch.setattr(array, "_new", staticmethod(new))
    model = SVM(kernel=kernel).fit(*there)
    found = gpu.get(model.decision_function(there[0]))
    assert 2**12 < max(sizes) <= 2**13 < X.size / 3
    assert oracle.violation(model, X, y, dtype=float) <= model.tol
    np.testing.assert_allclose(found, by_definition(model, X, X), atol=1e-4)


def test_rows_stay_on_the_device_only_within_one_budget_and_while_in_use(gpu, monkeypatch):
    X, y = overlap(200, 3, apart=0.2)
    gc.collect()
    before = sum(on_device._kept.values())
    monkeypatch.setattr(tuning, "DEVICE_BYTES", before + 20_000)
    models = [SVM().fit(*gpu.put(X, y)) for _ in range(5)]
    assert len({gpu.get(model.predict(gpu.put(X))).tobytes() for model in models}) == 1
    assert before + 10_000 < sum(on_device._kept.values()) <= before + 20_000
    del models
    gc.collect()
    assert sum(on_device._kept.values()) == before


@pytest.mark.parametrize(
    "failure",
    [
        MemoryError("Out of memory allocating 134,217,728 bytes (allocated so far: 0 bytes)."),
        RuntimeError("CUDA out of memory. Tried to allocate 128.00 MiB.\nA second line."),
    ],
    ids=["as CuPy", "as PyTorch"],
)
@pytest.mark.usefixtures("in_empty_folder")
def test_too_little_memory_is_one_line_and_loses_nothing(gpu, monkeypatch, failure):
    def fail(*_):
        raise failure

    X, y = overlap()
    model = SVM().fit(X, y)
    monkeypatch.setattr(on_device.DeviceGram, "_tile", fail)
    with pytest.raises(MemoryError, match=r"\A.* is out of memory. .*on the CPU.\Z"):
        model.fit(*gpu.put(X[:20], y[:20]))
    assert model.shape_fit_ == X.shape
    command_line.write_libsvm("data", X, y)
    assert "out of memory" in command_line.failure(f"train --device {NAME} data")


# Libraries and commands


def test_a_missing_library_is_one_line(gpu, monkeypatch):
    X, y = gpu.put(*overlap())
    for library in "array_api_compat", "cupy", "torch":
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=r'\A.*pip install "svmqp\[gpu\]"\Z'):
        SVM().fit(X, y)
    for device, package in ("cuda", "torch"), ("mps", "torch"), ("cupy:cuda:1", "cupy"):
        assert f"pip install {package}" in command_line.failure(f"train --device {device} data")


def test_commands_refuse_a_device_that_they_cannot_use():
    assert "device9" in command_line.failure("predict --device array_api_strict:device9 data model")
    assert "--device" in command_line.failure(f"train --type linear_svc --device {NAME} data")


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize(
    "command",
    ["train data", "train -v 3 data", "predict data data.model", "tune --log2c 0,1,1 data data"],
)
def test_commands_say_the_same_on_a_device(gpu, command):
    command_line.write_libsvm("data", *command_line.blobs([1, 2, 3]))
    command_line.run("train data")
    quiet = "-q" if command == "train data" else ""  # its report counts the steps
    expected = command_line.run(command, quiet), command_line.run("predict data data.model")
    assert not gpu.tiles
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("svmqp.kernels.dense.DenseGram.block", lambda *_: pytest.fail("on the host"))
        said = command_line.run(command, quiet, f"--device {NAME}")
    assert (said, command_line.run("predict data data.model")) == expected
    assert gpu.tiles


def test_an_array_that_numpy_can_read_is_treated_as_numpys(gpu):
    X, y = overlap()
    found = SVM().fit(strict.asarray(X), strict.asarray(y)).predict(strict.asarray(X))
    assert type(found) is np.ndarray
    assert not gpu.tiles


@pytest.mark.slow
def test_a_fit_on_the_host_loads_no_library_of_a_device():
    run_python("""
        import sys, svmqp
        svmqp.SVM(solver="qp").fit([[0], [1]], [0, 1]).predict([[2]])
        assert not {"array_api_compat", "cupy", "torch", "distributed"} & set(sys.modules)
    """)
