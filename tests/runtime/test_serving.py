"""In a new process, loading a model and predicting a few rows needs no solver and no compiler."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from command_line import write_libsvm
from numpy.testing import assert_array_equal
from scipy import sparse
from toy_data import blobs, run_python

import svmqp
from svmqp import SVM, SVR
from svmqp.features import HOG
from svmqp.files.data.libsvm_text import parse_lines
from svmqp.runtime import compiler

SAVED = Path(__file__).parents[1] / "saved_models"
X, Y = blobs(60, classes=3)
NEITHER = """
import sys
assert not {"cvxopt", "numba", "llvmlite"} & sys.modules.keys()
"""


def models():
    """Name: a model of a kind that saved_models/ lacks, and rows for it."""
    wide = sparse.random_array((60, 50_000), density=1e-3, format="csr", rng=0)
    found = {"wide": (SVM().fit(wide, Y), wide[:20])}
    for kernel in "laplacian", "chi2":
        found[kernel] = SVM(kernel=kernel).fit(np.abs(X), Y), np.abs(X[:20])
        found[f"wide {kernel}"] = SVR(kernel=kernel).fit(wide, Y), wide[:20]
    for name, labels in ("float32", Y > 0), ("float32 of three", Y):  # as large fits predict
        model = SVM().fit(X, labels)
        model._keep(replace(model._fitted, model=replace(model._fitted.model, precision="float32")))
        found[name] = model, X[:20]
    found["middle batch"] = SVM().fit(X, Y > 0), blobs(4000)[0]  # voted on in NumPy's float32
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """NAME.svmqp, NAME.libsvm and NAME.pickle are models, and NAME.rows their input."""
    folder = tmp_path_factory.mktemp("serving")
    for name, (model, rows) in models().items():
        svmqp.save(model, folder / f"{name}.svmqp")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        (folder / f"{name}.rows").write_bytes(pickle.dumps((rows, model.predict(rows))))
    model = SVM(break_ties=False).fit(X, Y)
    svmqp.save(model, folder / "text.libsvm", format="libsvm")
    (folder / "text.rows").write_bytes(pickle.dumps((X[:20], model.predict(X[:20]))))
    return folder


@pytest.mark.slow
def test_new_models_in_files_and_pickles(folder):
    code = """
import pickle, pathlib, numpy, svmqp
for path in pathlib.Path().glob("*.rows"):
    rows, expected = pickle.loads(path.read_bytes())
    for file in set(pathlib.Path().glob(path.stem + ".*")) - {path}:
        model = pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else svmqp.load(file)
        numpy.testing.assert_allclose(model.predict(rows), expected)
        getattr(model, "decision_function", model.predict)(rows[:1])
        print(file)
"""
    assert len(run_python(code + NEITHER, folder).stdout.splitlines()) == 17


@pytest.mark.slow
def test_the_models_of_earlier_versions():
    pytest.importorskip("cv2")
    code = """
import json, pathlib, numpy, svmqp
for path in pathlib.Path().glob("*.svmqp"):
    rows = json.loads(path.with_suffix(".json").read_text())["rows"]
    if path.stem != "cnn" and not isinstance(rows, dict):  # TensorFlow takes seconds to load
        print(len(svmqp.load(path).predict(numpy.array(rows))))
"""
    assert len(run_python(code + NEITHER, SAVED).stdout.split()) >= 14


@pytest.mark.slow
def test_the_command(folder, tmp_path):
    write_libsvm(tmp_path / "rows.txt", np.abs(X[:5]), Y[:5])
    np.savetxt(tmp_path / "rows.csv", np.abs(X[:5]), delimiter=",")
    names = [folder / "chi2.svmqp", folder / "text.libsvm", SAVED / "command.svmqp"]
    names.append(SAVED / "linear_svc.svmqp")
    code = f"""
from svmqp.cli.main import main
for model in {list(map(str, names))}:
    assert main(["predict", "rows.txt", model]) == main(["predict", "rows.csv", model]) == 0
"""
    assert len(run_python(code + NEITHER, tmp_path).stdout.split()) == 40


def interpreted_and_compiled(monkeypatch, job):
    for microseconds in np.inf, -1:
        monkeypatch.setattr(compiler, "INTERPRETED_MICROSECONDS", microseconds)
        yield job()


@pytest.mark.slow
def test_text_reads_alike_with_and_without_the_compiler(monkeypatch):
    values = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250).clip(-90, 90)
    text = "".join(f"{k} 1:{v!r} 300:{v:.5g} # a\r\n" for k, v in enumerate(values.tolist()))
    for lines in interpreted_and_compiled(monkeypatch, lambda: parse_lines(text.encode(), "text")):
        assert_array_equal(lines.X.data[::2], values)
        assert_array_equal(lines.X.data[1::2], [float(f"{value:.5g}") for value in values])


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["default", "classic", "multiscale"])
def test_images_are_set_upright_alike_with_and_without_the_compiler(recipe, monkeypatch):
    pytest.importorskip("cv2")
    images = np.random.default_rng(0).integers(0, 256, (8, 28, 28), np.uint8)
    images *= np.tri(28, dtype=np.uint8)
    assert_array_equal(
        *interpreted_and_compiled(monkeypatch, lambda: HOG(recipe).transform(images))
    )
