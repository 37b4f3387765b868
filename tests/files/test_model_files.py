"""save and load."""

import json
import os
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import blobs, run, write_libsvm
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn import decomposition, preprocessing
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline, make_union

from svmqp import SVM, SVR, NuSVC, NuSVR, OneClassSVM, RangeScaler, load, save

pytestmark = pytest.mark.usefixtures("in_empty_folder")

X, Y = blobs((3, 1, 2))
NEW = blobs((3, 1, 2), seed=1)[0]
METHODS = ("predict", "decision_function", "predict_proba", "score_samples")
ATTRIBUTES = (
    *("support_", "support_vectors_", "dual_coef_", "intercept_", "n_support_", "coef_"),
    *("classes_", "class_weight_", "n_features_in_", "feature_names_in_", "shape_fit_"),
    *("certificate_", "alpha_", "slack_", "margin_", "n_iter_", "history_", "fit_status_"),
)


def check_round_trip(model, new=NEW):
    save(model, "m")
    loaded = load("m")
    assert type(loaded) is type(model)
    for method in filter(lambda name: hasattr(model, name), METHODS):
        assert_array_equal(getattr(loaded, method)(new), getattr(model, method)(new), strict=True)
    return loaded


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    "model",
    [
        SVM(C=np.inf, gamma=5.0),
        SVM(kernel="linear", probability=True, class_weight={1: 2.0}),
        SVM(kernel="poly", degree=2, coef0=1, decision_function_shape="ovo"),
        NuSVC(nu=0.6, probability=True),
        SVR(kernel="linear"),
        NuSVR(),
        OneClassSVM(),
    ],
)
@pytest.mark.parametrize("y", [Y, Y % 2])
def test_estimators_come_back_the_same(model, y):
    model = clone(model).fit(X, y)
    loaded = check_round_trip(model)
    assert loaded.get_params() == model.get_params()
    for name in ATTRIBUTES:
        assert_equal(getattr(loaded, name, "absent"), getattr(model, name, "absent"), err_msg=name)
    first = Path("m").read_bytes()
    save(loaded, "m")
    assert load("m").get_params() == model.get_params()
    save(model, "m")
    assert Path("m").read_bytes() == first


def test_large_sparse_and_precomputed_models():
    check_round_trip(SVM().fit(*blobs((1, 2), 2500)))
    wide = sparse.random_array((60, 50_000), density=1e-3, rng=0, format="csr")
    for kernel in ("linear", "rbf"):
        for kind in (sparse.csr_array, sparse.csr_matrix):
            loaded = check_round_trip(SVM(kernel=kernel).fit(kind(wide), Y), wide)
            assert type(loaded.support_vectors_) is kind
    check_round_trip(SVM(kernel="precomputed").fit(rbf_kernel(X), Y), rbf_kernel(NEW, X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["ä", "$array", ""]),
        np.array(["a", "b", "1"], object),
        np.array([True, False, True]),
        np.array([1, 2, 3], np.uint8),
        np.array([1, 2, 3], np.float32),
        np.array([2**62, 2**62 + 1, 0]),
    ],
)
def test_labels_keep_their_type(labels):
    check_round_trip(SVM(class_weight={labels[1]: 2}).fit(X, labels[Y - 1]))


def test_a_loaded_model_gives_its_pairs_and_goes_on_fitting():
    model = SVM(warm_start=True, random_state=np.random.RandomState(0)).fit(X, Y)
    loaded = check_round_trip(model)
    assert_array_equal(check_round_trip(loaded.pair(1, 3)).alpha_, model.pair(1, 3).alpha_)
    assert_allclose(loaded.fit(X, Y).dual_coef_, model.dual_coef_, atol=1e-6)


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.StandardScaler(),
        preprocessing.StandardScaler(with_mean=False, with_std=False),
        preprocessing.MinMaxScaler((-1, 1), clip=True),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(),
        preprocessing.Normalizer("l1"),
        decomposition.PCA(2, whiten=True),
        decomposition.TruncatedSVD(2),
        RangeScaler(0, 1),
        make_union(decomposition.PCA(1), make_pipeline(RangeScaler(), decomposition.PCA(2))),
        "passthrough",
    ],
)
def test_pipelines(step):
    train, new = (pd.DataFrame(rows, columns=["a", "b", "c"]) for rows in (X, NEW))
    model = Pipeline([("first", step), ("svm", SVM())]).fit(train, Y)
    loaded = check_round_trip(model, new)
    assert repr(loaded) == repr(model)
    write_libsvm("new", NEW, Y)
    assert_array_equal(np.loadtxt(run("predict new m").splitlines()), model.predict(new))


def test_range_scaler_agrees_with_min_max_scaler_on_dense_and_sparse_rows():
    rows = np.column_stack([np.maximum(X, 0), X[:, 0]])
    for limits in [(-1, 1), (0, 2)]:
        expected = preprocessing.MinMaxScaler(limits).fit(rows[:30]).transform(rows)
        assert_allclose(RangeScaler(*limits).fit(rows[:30]).transform(rows), expected, atol=1e-12)
        scaler = RangeScaler(*limits).fit(sparse.csr_array(rows[:30]))
        assert_allclose(scaler.transform(sparse.csr_array(rows)).toarray(), expected, atol=1e-12)


class Mine(SVM):
    pass


@pytest.mark.parametrize(
    ("model", "y", "format", "message"),
    [
        (SVM(kernel=rbf_kernel), Y, "svmqp", "Python function"),
        (Mine(), Y, "svmqp", "Cannot save a .*Mine.*skops.*MLflow"),
        (make_pipeline(preprocessing.FunctionTransformer(), SVM()), Y, "svmqp", "FunctionTransf"),
        (make_pipeline(RangeScaler(), SVM()), Y, "libsvm", "no place for a RangeScaler"),
        (SVM(), Y.astype(str), "libsvm", "integers, and one is '1'"),
        (SVM(), Y > 1, "libsvm", "integers, and one is False"),
        (SVM(), Y * 2**31, "libsvm", "32-bit"),
        (SVM(), Y, "json", "format must be"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(model, y, format, message):
    with pytest.raises(ValueError, match=message):
        save(model.fit(X, y), "m", format=format)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("model", [SVM(), make_pipeline(preprocessing.StandardScaler(), SVR())])
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(NotFittedError):
        save(model, "m")


def test_libsvms_format_keeps_the_number_of_features():
    padded = np.column_stack([X, np.zeros(len(X))])
    model = SVM().fit(padded, Y)
    save(model, "m", format="libsvm")
    loaded = load("m")
    assert_allclose(loaded.decision_function(padded), model.decision_function(padded), atol=1e-12)
    assert_allclose(loaded.pair(1, 2).predict(padded), model.pair(1, 2).predict(padded))
    assert loaded.certificate_.status == "unknown"
    assert load("m", n_features=9).n_features_in_ == 9
    with pytest.raises(ValueError, match="uses 4 features"):
        load("m", n_features=2)


@pytest.mark.filterwarnings("ignore:.*no support vector")
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_model_without_support_vectors_survives_libsvms_format(kernel):
    save(SVR(kernel=kernel, epsilon=5).fit(X, Y), "m", format="libsvm")
    assert_allclose(load("m").predict(NEW), 2)
    assert not len(load("m").support_)


@pytest.mark.parametrize("format", ["svmqp", "libsvm"])
@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(monkeypatch, format, error):
    def fail(descriptor):
        raise error

    Path("m").write_text("old")
    Path("m").chmod(0o600)
    model = SVM().fit(X, Y)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        with pytest.raises(type(error)):
            save(model, "m", format=format)
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
    mode = Path("m").stat().st_mode
    save(model, "m", format=format)
    assert Path("m").stat().st_mode == mode


def test_foreign_and_newer_files_are_named_as_such():
    model = SVM().fit(X, Y)
    Path("pickled").write_bytes(pickle.dumps(model))
    Path("empty").touch()
    np.savez("arrays.npz", X=X)
    save(model, "newer")
    rewrite("newer", lambda document: document.update(version=2))
    for name, message in {
        "pickled": "looks like a pickle",
        "empty": "is empty",
        "arrays.npz": "not a model",
        "newer": "format version 2.*upgrade",
        "absent": "cannot read absent",
    }.items():
        with pytest.raises(ValueError, match=message):
            load(name)


def test_a_name_in_the_file_is_never_imported(monkeypatch):
    Path("planted.py").write_text("class Model: pass")
    monkeypatch.syspath_prepend(".")
    save(SVM().fit(X, Y), "m")
    rewrite("m", lambda document: document["model"].update(type="planted.Model"))
    with pytest.raises(ValueError, match="does not know"):
        load("m")
    assert "planted" not in sys.modules
