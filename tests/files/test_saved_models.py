"""Models that earlier versions saved must keep loading and deciding the same.

Never write a file in saved_models/ again. To add a kind, add it to `samples` and run this file as
a script, with PYTHONPATH=tests: it saves only what is missing.
"""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import blobs, run, write_libsvm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition, preprocessing
from sklearn.pipeline import make_pipeline, make_union

import svmqp
from svmqp.features import CNN, HOG, CenterDigit

FOLDER = Path(__file__).parents[1] / "saved_models"
METHODS = ("predict", "decision_function", "predict_proba")
NEEDS = {"cnn": "tensorflow", "hog": "cv2", "multiscale": "cv2"}
TABLE_COMMANDS = {
    "encoded": "train {data} {model}",
    "tuned": "tune --log2c 0,1,1 --log2g -1 -o {model} {data}",
    "medians": "train --ignore colour {data} {model}",
}


def bars(count, side, seed):
    """Flat images of a thick bar that stands or lies."""
    random = np.random.default_rng(seed)
    images = np.zeros((count, side, side), np.uint8)
    for k, start in enumerate(random.integers(1, side // 2, count)):
        image = images[k] if k % 2 else images[k].T
        image[1:-1, start : start + side // 4] = random.integers(150, 256, (side - 2, side // 4))
    return images.reshape(count, -1), np.arange(count) % 2


def samples():
    """Name: an estimator, its training data, and rows to predict."""
    (X, y), new = blobs((3, 1, 2), 24), blobs((3, 1, 2), 4, seed=1)[0]
    names, svm = np.array(["ant", "bee", "cow"])[y - 1], svmqp.SVM
    scalers = make_pipeline(
        *(preprocessing.StandardScaler(), preprocessing.MinMaxScaler(), svmqp.RangeScaler()),
        *(preprocessing.MaxAbsScaler(), preprocessing.RobustScaler(), preprocessing.Normalizer()),
        make_union(decomposition.PCA(2, whiten=True), decomposition.TruncatedSVD(1)),
        svm(),
    )
    large, small = (*bars(6, 16, 0), bars(2, 16, 1)[0]), (*bars(6, 4, 0), bars(2, 4, 1)[0])
    grid = {"Cs": [1, 10], "gammas": [0.1, 1], "cv": 3}
    return {
        "svm": (svm(probability=True, class_weight={"bee": 2}), X, names, new),
        "linear": (svm(kernel="linear"), pd.DataFrame(X, columns=list("abc")), y > 1, new),
        "sparse": (svm(kernel="poly", degree=2, coef0=1), sparse.csr_array(X), y, new),
        "precomputed": (svm(kernel="precomputed"), X @ X.T, y, new @ X.T),
        "nu_svc": (svmqp.NuSVC(), X, y, new),
        "svr": (svmqp.SVR(), X, y, new),
        "nu_svr": (svmqp.NuSVR(kernel="sigmoid", gamma=0.05), X, y, new),
        "one_class": (svmqp.OneClassSVM(), X, y, new),
        "svm_cv": (svmqp.SVMCV(**grid), X, y, new),
        "svr_cv": (svmqp.SVRCV(**grid), X, y, new),
        "linear_svc": (svmqp.LinearSVC(class_weight={"bee": 2}), X, names, new),
        "linear_svc_l1": (svmqp.LinearSVC("l1", C=0.1), X, y > 1, new),
        "linear_svc_labels": (svmqp.LinearSVC(), X, (X > 0).astype(int), new),
        "linear_svr": (svmqp.LinearSVR(), X, y, new),
        "scalers": (scalers, X, y, new),
        "laplacian": (svm(kernel="laplacian"), X, y, new),
        "chi2": (make_pipeline(svmqp.RangeScaler(0, 1, clip=True), svm(kernel="chi2")), X, y, new),
        "hog": (make_pipeline(CenterDigit(), HOG(), svm(gamma=1.0)), *large),
        "multiscale": (make_pipeline(HOG.multiscale(), svm(kernel="linear")), *large),
        "cnn": (make_pipeline(CNN(steps=20), svm()), *small),
    }


def outputs(model, rows):
    if hasattr(model, "feature_names_in_"):
        rows = pd.DataFrame(rows, columns=model.feature_names_in_)
    return {name: getattr(model, name)(rows).tolist() for name in METHODS if hasattr(model, name)}


def test_every_kind_has_a_file():
    assert samples().keys() <= {path.stem for path in FOLDER.glob("*.svmqp")}


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem == "cnn"))
        for path in sorted(FOLDER.glob("*.svmqp"))
    ],
)
def test_a_saved_model_decides_as_it_did(path, in_empty_folder):
    if path.stem in NEEDS:
        pytest.importorskip(NEEDS[path.stem])
    expected = json.loads(path.with_suffix(".json").read_text())
    rows = np.array(expected.pop("rows"))
    atol = 1e-4 if path.stem in NEEDS else 1e-9  # the front-ends compute in float32
    found = outputs(svmqp.load(path), rows)
    for method, values in expected.items():
        if isinstance(np.ravel(values)[0], float):
            assert_allclose(found[method], values, rtol=0, atol=atol)
        else:
            assert repr(found[method]) == repr(values)

    if np.ndim(expected["predict"]) == 2:  # the command writes one label for a row
        return
    np.save("rows.npy", rows)
    said = run("predict -b", str(int("predict_proba" in expected)), "rows.npy", path, "out.csv")
    assert not said
    assert pd.read_csv("out.csv")["prediction"].tolist() == pytest.approx(expected["predict"])


@pytest.mark.parametrize("name", TABLE_COMMANDS)
def test_a_saved_model_of_a_table_takes_text_and_gaps_as_it_did(name, in_empty_folder):
    path = FOLDER / "tables" / f"{name}.svmqp"
    expected = pd.read_csv(path.with_suffix(".csv"))
    found = pd.read_csv(io.StringIO(run("predict --decisions", path.with_suffix(".csv"), path)))
    assert found["prediction"].equals(expected["prediction"])
    assert_allclose(found.iloc[:, -1], expected.iloc[:, -1], atol=1e-9)
    if name != "medians":  # which only the commands use
        assert_allclose(svmqp.load(path).decision_function(expected), found.iloc[:, -1], atol=1e-9)


def test_a_search_saved_with_a_fixed_epsilon_keeps_it():
    search = svmqp.load(FOLDER / "svr_cv.svmqp")
    assert search.epsilon == search.best_estimator_.epsilon == 0.1
    assert search.best_params_.keys() == {"C", "gamma"}


@pytest.mark.parametrize("format", ["svmqp", "libsvm"])
@pytest.mark.parametrize("kind", [svmqp.SVM, svmqp.SVC])
def test_a_classifier_keeps_its_name_and_the_commands_read_it(kind, format, in_empty_folder):
    X, y = blobs((3, 1, 2))
    model = kind(break_ties=False).fit(X, y)  # as libsvm votes
    assert make_pipeline(model).steps[0][0] == kind.__name__.lower()
    svmqp.save(model, "model", format=format)
    assert isinstance(svmqp.load("model"), kind)
    assert type(svmqp.load("model")) is kind or format == "libsvm"
    write_libsvm("data", X, y)
    run("predict data model out")
    assert np.loadtxt("out").tolist() == model.predict(X).tolist()


def test_what_was_saved_as_an_svm_opens_as_one():
    assert type(svmqp.load(FOLDER / "svm.svmqp")) is svmqp.SVM


def save_missing():
    def record(path, rows):
        expected = {"rows": rows.tolist()} | outputs(svmqp.load(path), rows)
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")

    for name, (model, X, y, rows) in samples().items():
        if not (path := FOLDER / f"{name}.svmqp").exists():
            model.fit(X, y)
            svmqp.save(model.sparsify() if name.endswith("l1") else model, path)
            record(path, rows)
    if not (path := FOLDER / "command.svmqp").exists():  # with libsvm's order of labels
        write_libsvm(data := FOLDER / "data", *blobs((3, 1, 2), 24))
        run("train -b 1", data, path)
        data.unlink()
        record(path, blobs((3, 1, 2), 4, seed=1)[0])
    for name, command in TABLE_COMMANDS.items():
        if not (path := FOLDER / "tables" / f"{name}.svmqp").exists():
            X, y = blobs(("ant", "bee"), 24, features=2)
            frame = pd.DataFrame(X, columns=["a", "b"]).assign(colour=["red", "blue", None] * 8)
            frame.assign(label=y).to_csv(data := path.with_suffix(".csv"), index=False)
            run(*({"{data}": data, "{model}": path}.get(word, word) for word in command.split()))
            rows = frame[:4].assign(a=[1, None, 0, 2], colour=["red", "blue", None, "teal"])
            rows.to_csv(data, index=False)
            found = pd.read_csv(io.StringIO(run("predict --decisions", data, path)))
            rows.join(found).to_csv(data, index=False)


if __name__ == "__main__":
    save_missing()
