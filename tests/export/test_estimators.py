"""An exported estimator gives its own answers under ONNX Runtime, on rows that are new to it."""

from dataclasses import replace

import numpy as np
import pytest
from exports import assert_agrees, outputs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.svm import SVC as TheirSVC
from toy_data import KINDS, blobs, data_for, overlap, run_python

import svmqp
from svmqp import SVM, SVMCV, SVR, SVRCV, LinearSVC, LinearSVR, OneClassSVM, to_onnx
from svmqp.export import class_outputs, decisions, graph
from svmqp.kernels.functions import KERNELS

X, Y = blobs(100, classes=5, apart=0.4)
NEW = np.random.default_rng(1).normal(size=(400, 3))


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_formulation_with_every_kernel(kind, kernel):
    (rows, y), new = data_for(kind), NEW
    if kernel == "chi2":
        rows, new = rows.clip(0), new.clip(0)
    if kernel == "precomputed":
        rows, new = rows @ rows.T + 1, new @ rows.T + 1
    model = getattr(svmqp, kind)(kernel=kernel, gamma=0.11, coef0=0.3)
    if kind == "NuSVC":
        model.set_params(nu=0.9)
    assert_agrees(to_onnx(model.fit(rows, y), rows), model, new)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LinearSVC(), Y > 1),
        (LinearSVC(), np.array(list("abcde"))[Y]),
        (LinearSVC(fit_intercept=False), (X > 0).astype(int)),
        (LinearSVC(), (X[:, :2] > 0).astype(int)),
        (LinearSVR(), X.sum(axis=1) + Y),
    ],
    ids=["two", "five", "three labels", "two labels", "numbers"],
)
def test_the_linear_estimators(model, y):
    assert_agrees(to_onnx(model.fit(X, y), X), model, NEW)


def test_sparsified_weights_stay_sparse():
    rows, new = (sparse.hstack([A, sparse.csr_array((len(A), 5000))]).tocsr() for A in (X, NEW))
    model = LinearSVC(penalty="l1").fit(rows, Y).sparsify()
    exported = to_onnx(model, rows)
    assert exported.ByteSize() < 10_000
    assert_agrees(exported, model, new)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_both_rules_for_tied_votes(kernel, shape):
    model, labels = SVM(kernel=kernel, C=50, decision_function_shape=shape).fit(X, Y), []
    for break_ties in True, False:
        assert_agrees(to_onnx(model.set_params(break_ties=break_ties), X), model, NEW)
        labels.append(model.predict(NEW))
    assert (labels[0] != labels[1]).any()


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_probabilities(classes):
    rows, y = blobs(150, classes=classes, apart=3)
    model = SVM(probability=True).fit(rows, y)
    assert_agrees(to_onnx(model, rows), model, 4 * NEW)


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "é, ü", ""],
        [True, False],
        [2.0, -7.0],
        np.uint8([200, 3]),
        np.array([2**40, 5], object),
    ],
    ids=str,
)
def test_labels_keep_their_kind(labels):
    y = np.asarray(labels)[Y % len(labels)]
    model = SVM().fit(X, y.astype(int) if y.dtype == object else y)
    found = outputs(to_onnx(model, X), NEW)["label"]
    assert repr(found.tolist()) == repr(model.predict(NEW).tolist())


def test_a_c_too_large_for_float32():
    rows, y = overlap(200, 2, apart=0.3)
    model = SVM(C=1e7, gamma=0.05).fit(rows + 100, y)
    assert np.spacing(np.float32(model.dual_coef_.max())) == 1  # as wide as the margin
    assert_agrees(to_onnx(model, rows + 100), model, NEW[:, :2] + 100, tolerance=1e-5)


def test_clusters_too_far_apart_for_a_matrix_product():
    def far(rows):
        return rows + 1e8 * (np.arange(len(rows)) % 2)[:, None]

    model = SVM(gamma=1.0).fit(far(X), Y)
    assert_agrees(to_onnx(model, far(X)), model, far(NEW))


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [name for name in KERNELS if name != "precomputed"])
def test_very_sparse_vectors_stay_sparse(kernel):
    rows = sparse.random_array((90, 40_000), density=2e-4, format="csr", rng=0)
    model = SVM(kernel=kernel, gamma=0.3).fit(rows, Y[:90] % 3)
    exported = to_onnx(model, rows)
    assert exported.ByteSize() < 200_000
    assert_agrees(exported, model, 0.7 * rows[:20] + 0.4 * rows[20:40])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64, bool])
def test_the_input_has_the_type_of_x(dtype):
    rows, new = ((20 * values).clip(0, 99).astype(dtype) for values in (X, NEW))
    model = SVR().fit(rows, Y)
    assert_agrees(to_onnx(model, rows), model, new)


def test_a_model_that_predicts_in_float32():
    exact, rough = SVM(C=100).fit(X, Y), SVM(C=100).fit(X, Y)
    rough._keep(replace(rough._fitted, model=replace(rough._fitted.model, precision="float32")))
    assert_agrees(to_onnx(rough, X), exact, NEW)
    assert rough._fitted.model.precision == "float32"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The best", "ignore:.*no support vector")
@pytest.mark.parametrize(
    "model",
    [SVMCV(kernel=["linear", "rbf"], probability=True), SVRCV(Cs=[1]), SVR(epsilon=9)],
    ids=["search", "regression search", "no support vector"],
)
def test_other_models(model):
    assert_agrees(to_onnx(model.fit(X, Y), X), model, NEW)


@pytest.mark.parametrize("labels", ["3 1", "1 3", "3 1 2", "4"])
def test_a_libsvm_model_breaks_ties_in_its_own_order(labels, tmp_path):
    k = len(labels.split())
    vectors = "".join("1 " * (k - 1) + f"{c + 1}:1\n" for c in range(k)) if k > 1 else ""
    (tmp_path / "model").write_text(
        f"svm_type c_svc\nkernel_type linear\nnr_class {k}\ntotal_sv {k * (k > 1)}\n"
        f"rho{' 0' * (k * (k - 1) // 2)}\nlabel {labels}\n"
        f"nr_sv{f' {int(k > 1)}' * k}\nSV\n{vectors}"
    )
    model, rows = svmqp.load(tmp_path / "model", n_features=3), NEW.round()  # many decisions are 0
    assert_agrees(to_onnx(model, NEW), model, rows)


@pytest.mark.parametrize("rows", [0, 1, 6, 7, 8, 50, 400])
def test_any_number_of_rows_in_small_blocks(rows, monkeypatch):
    model = SVM(probability=True).fit(X, Y)
    monkeypatch.setattr(graph, "BLOCK_VALUES", 7 * len(model.support_))
    found = outputs(to_onnx(model, X), NEW[:rows])
    assert_array_equal(found["label"], model.predict(NEW)[:rows])
    assert_allclose(found["probabilities"], model.predict_proba(NEW)[:rows], atol=1e-12)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_batch(tmp_path):
    pytest.importorskip("resource")
    rows, y = overlap(600, 20, apart=0.05)
    model = SVM(kernel="laplacian").fit(rows, y)
    (tmp_path / "model").write_bytes(to_onnx(model, rows[:1]).SerializeToString())
    code = """
        import numpy, onnxruntime, psutil
        session, process = onnxruntime.InferenceSession("model"), psutil.Process()
        before = process.memory_info().rss
        session.run(None, {"X": numpy.ones((10_000, 20))})
        print(process.memory_info().rss - before)  # ONNX Runtime keeps what it has taken
    """
    at_once = 10_000 * model.support_vectors_.nbytes
    assert int(run_python(code, tmp_path).stdout) < 100e6 < at_once / 8


@pytest.mark.parametrize(("kernel", "value"), [("rbf", np.nan), ("linear", np.inf), ("chi2", -1)])
def test_the_graph_refuses_what_predict_refuses(kernel, value):
    exported = to_onnx(SVM(kernel=kernel).fit(np.abs(X), Y), np.abs(X))
    with pytest.raises(Exception, match="X must be finite"):
        outputs(exported, np.array([[1.0, 1, 1], [1, value, 1]]))


def test_rows_on_the_boundary_do_not_fail_the_check():
    model = OneClassSVM(gamma=2.0).fit(X)
    found = outputs(to_onnx(model, X), X)
    assert_allclose(found["decisions"], model.decision_function(X), atol=1e-12)


@pytest.mark.parametrize(
    ("module", "name", "fault", "words"),
    [
        (decisions, "class_pairs", lambda k: [s[::-1] for s in np.triu_indices(k, 1)], "predict"),
        (class_outputs, "SMALLEST", 0.3, "predict"),
    ],
)
def test_a_wrong_graph_is_not_returned(module, name, fault, words, monkeypatch):
    monkeypatch.setattr(module, name, fault)
    with pytest.raises(ValueError, match=rf"disagrees .* In row \d+, {words}"):
        to_onnx(SVM(probability=True).fit(X, Y), X)


def test_refusals(monkeypatch):
    def my_kernel(A, B):
        return A @ B.T

    for model, rows, words in [
        (SVM(kernel=my_kernel).fit(X, Y), X, "the kernel my_kernel"),
        (SVM(), X, "not fitted"),
        (SVMCV(), X, "not fitted"),
        (TheirSVC().fit(X, Y), X, "must be an SVM of svmqp's"),
        (SVM().fit(X, Y), X[:, :2], "has 2 features"),
        (SVM().fit(X, Y), X[:0], "0 sample"),
    ]:
        with pytest.raises(ValueError, match=words):
            to_onnx(model, rows)
    monkeypatch.setattr(decisions, "LARGEST_BYTES", 100)
    with pytest.raises(ValueError, match="an ONNX file holds 2"):
        to_onnx(SVM().fit(X, Y), X)


@pytest.mark.slow
def test_the_packages_are_optional():
    code = """
        import sys
        from svmqp import *
        assert not {"onnx", "onnxruntime", "skl2onnx"} & sys.modules.keys()
        sys.modules["onnx"] = None
        try:
            to_onnx(SVM(), [[0]])
        except ImportError as error:
            print(error)
    """
    assert "pip install onnx onnxruntime skl2onnx" in run_python(code).stdout
