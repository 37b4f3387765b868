"""A pickle holds plain values under one public name, and gives the whole estimator back."""

import copy
import inspect
import io
import pickle
import pydoc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from toy_data import blobs

import svmqp
from svmqp import SVC, SVM, SVMCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM, RangeScaler
from svmqp.runtime.arrays import dense

X, Y = blobs(60, classes=3)
FRAME, NAMES = pd.DataFrame(X, columns=list("abc")), np.array(["ant", "bee", "cow"])[Y]
GRID = {"Cs": [1], "gammas": [0.5], "cv": 2}
METHODS = ("predict", "decision_function", "predict_proba", "transform")


def of_sets(A, B):
    return (A @ B.T + 1) ** 2


def of_vectors(x, z):
    return np.exp(-np.sum((x - z) ** 2))


def shared_letters(a, b):
    return len(set(a) & set(b))


CASES = {
    "two classes": (SVM(C=3), X, Y > 0),
    "names": (SVC(probability=True, class_weight={"bee": 2}), FRAME, NAMES),
    "sparse": (SVM(kernel="linear"), sparse.csr_array(X), Y),
    "precomputed": (SVM(kernel="precomputed"), X @ X.T, Y),
    "chi2": (SVM(kernel="chi2"), np.abs(X), Y),
    "nu": (NuSVC(kernel="poly", nu=0.3), X, Y),
    "regression": (SVR(kernel="laplacian"), X, X[:, 0]),
    "nu regression": (NuSVR(), X, X[:, 0]),
    "one class": (OneClassSVM(), X, None),
    "search": (SVMCV(probability=True, **GRID), FRAME, NAMES),
    "kernels": (SVMCV(kernel=["rbf", "linear"], **GRID), X, Y),
    "regression search": (SVRCV(**GRID), X, X[:, 0]),
    "scaler": (RangeScaler(0, 2, clip=True), FRAME, None),
    "encoder": (svmqp.TableEncoder(), FRAME.assign(name=NAMES), None),
}
WITH_CODE = {
    "k(A, B)": (SVM(kernel=of_sets), X, Y),
    "k(x, z)": (SVM(kernel=of_vectors), X, Y),
    "words": (SVM(kernel=shared_letters), ["ab", "abc", "b", "xy", "xyz"], [0, 0, 0, 1, 1]),
}


def trained(case):
    estimator, rows, y = (CASES | WITH_CODE)[case]
    return clone(estimator).fit(rows, y), rows


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def everything(model, rows):
    """All that a user can read of a fitted estimator."""
    found = {name: dense(getattr(model, name)(rows)) for name in METHODS if hasattr(model, name)}
    for name in dir(model):
        if name.endswith("_") and name[0] != "_" and hasattr(model, name):
            found[name] = dense(getattr(model, name))
    if "best_estimator_" in found:
        found["best_estimator_"] = everything(model.best_estimator_, rows)
    for name in {"certificate_", "ranges_", "encoding_"} & found.keys():
        found[name] = repr(found[name])
    if hasattr(model, "pair") and len(model.classes_) > 2:
        found["pair"] = everything(model.pair(*model.classes_[1:]), rows)
    return found | {"parameters": model.get_params(), "class": type(model)}


def our_names_in(model):
    names = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Reader(io.BytesIO(pickle.dumps(model))).load()
    return {name for name in names if name.startswith("svmqp")}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES | WITH_CODE)
def test_a_pickle_names_one_class_and_keeps_everything(case):
    model, rows = trained(case)
    expected = everything(model, rows)
    assert our_names_in(model) == {f"svmqp.{type(model).__name__}"}
    for twin in pickled(model), copy.deepcopy(model), copy.copy(model):
        assert_equal(everything(twin, rows), expected)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_skops_asks_to_trust_one_class(case):
    skops = pytest.importorskip("skops.io")
    model, rows = trained(case)
    data = skops.dumps(model)
    trusted = skops.get_untrusted_types(data=data)
    assert trusted == [f"svmqp.{type(model).__name__}"]
    assert_equal(everything(skops.loads(data, trusted), rows), everything(model, rows))


@pytest.mark.parametrize("case", ["scaler", "encoder", "kernels"])
def test_a_model_file_keeps_as_much(case, tmp_path):
    model, rows = trained(case)
    svmqp.save(model, tmp_path / "model")
    assert_equal(everything(svmqp.load(tmp_path / "model"), rows), everything(model, rows))


@pytest.mark.parametrize("case", CASES)
def test_an_unfitted_estimator_stays_so(case):
    estimator, rows, _ = CASES[case]
    twin = pickled(estimator)
    assert vars(twin) == vars(estimator)
    with pytest.raises(NotFittedError):
        getattr(twin, "transform" if hasattr(twin, "transform") else "predict")(rows)


def test_a_warm_start_goes_on_from_a_pickle():
    model = SVM(C=100, solver="smo", warm_start=True).fit(X, Y)
    cold, twin = model.n_iter_.sum(), pickled(model)
    assert twin.fit(X, Y).n_iter_.sum() == model.fit(X, Y).n_iter_.sum() < cold


def test_a_libsvm_model_keeps_its_order_of_labels(tmp_path):
    def written(model):
        svmqp.save(model, tmp_path / "written", format="libsvm")
        return (tmp_path / "written").read_text()

    text = written(SVM(break_ties=False).fit(X, Y)).replace("label 0 1 2", "label 7 3 5")
    (tmp_path / "given").write_text(text)
    model = svmqp.load(tmp_path / "given")
    assert our_names_in(model) == {"svmqp.SVC"}
    assert_equal(everything(pickled(model), X), everything(model, X))
    assert "label 7 3 5" in written(pickled(model))


@pytest.mark.parametrize("name", ["svm\nSVM", "search\nSVMCV", "range_scaler\nRangeScaler"])
def test_a_pickle_of_the_first_release_says_what_to_do(name):
    old = f"csvmqp.estimators.{name}\n)\x81}}Vtol\nF0.001\nsb.".encode("latin-1")
    with pytest.raises(ValueError, match=r"another version of svmqp.*svmqp\.save"):
        pickle.loads(old)


def test_help_and_source_are_still_found():
    assert "The price of a unit of slack" in pydoc.render_doc(SVM)
    assert "six_matrices" in inspect.getsource(SVM.dual_qp)
