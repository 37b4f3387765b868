"""svmqp tune, and saving searches."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import attempt, blobs, failure, figures, imported_by, run, write_libsvm
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn import svm
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import svmqp

pytestmark = pytest.mark.usefixtures("in_empty_folder")

GRID = "--log2c -1,3,2 --log2g 1,-3,-2"


def unscaled(seed):
    X, y = blobs((3, 1, 2), 90, seed)
    return X * [1, 1000, 0.001] + [0, 5000, 0], y


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "peer"), [("-s 0", svm.SVC), ("-s 3", svm.SVR)])
def test_the_model_is_libsvms_on_scaled_data_and_takes_unscaled_data(kind, peer):
    (X, y), (Z, truth) = unscaled(0), unscaled(1)
    write_libsvm("train", X, y), write_libsvm("test", Z, truth)
    said = run("tune -e 1e-7 -p 0.1 --predictions out", GRID, kind, "train test")
    C, gamma = map(float, re.match(r"Best c=(\S+), g=(\S+) CV ", said).groups())
    assert C in (0.5, 2, 8)
    assert gamma in (2, 0.5, 0.125)
    expected = make_pipeline(MinMaxScaler((-1, 1)), peer(C=C, gamma=gamma, tol=1e-7)).fit(X, y)
    assert_allclose(np.loadtxt("out"), expected.predict(Z), atol=1e-4)
    assert_allclose(svmqp.load("train.svmqp").predict(Z), np.loadtxt("out"), atol=1e-12)
    assert run("predict test train.svmqp again") in said
    assert not {"sklearn", "pandas"} & imported_by("predict test train.svmqp again")


def test_csv_with_text_labels_and_probabilities():
    X, y = unscaled(0)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=np.array(list("xyz"))[y - 1])
    frame.to_csv("train.csv", index=False)
    frame[["kind", "c", "a", "b"]].to_csv("test.csv", index=False)
    run("tune --label kind -b 1 -t 0 -o m --predictions out.csv train.csv test.csv")
    chances = svmqp.load("m").predict_proba(frame[["a", "b", "c"]])
    assert_allclose(pd.read_csv("out.csv").iloc[:, 1:], chances, atol=1e-6)


def test_a_fault_in_the_test_file_stops_it_before_the_search():
    write_libsvm("train", *unscaled(0))
    Path("test").write_text("1 1:1\n2 1:x\n")
    assert "test, line 2" in failure("tune train test")
    assert not Path("train.svmqp").exists()


@pytest.mark.slow
def test_the_guides_example(data_dir):
    train, test = (data_dir / "libsvm" / f"svmguide1{part}.gz" for part in ("", ".t"))
    assert "(3875/4000)" in run("tune --log2c 1 --log2g 1", train, test)
    assert figures("Accuracy", run("tune", GRID, train, test))[0] > 96.5


@pytest.mark.filterwarnings("ignore:.*edge of the grid")
@pytest.mark.parametrize("name", ["SVMCV", "SVRCV"])
@pytest.mark.parametrize("cv", [3, KFold(3)])
def test_a_search_is_saved_with_its_results(name, cv):
    X, y = blobs((3, 1, 2))
    search = getattr(svmqp, name)(Cs=[1, 10], gammas=np.array([0.1, 1]), cv=cv).fit(X, y)
    svmqp.save(search, "m")
    loaded = svmqp.load("m")
    assert_array_equal(loaded.predict(X), search.predict(X), strict=True)
    for attribute in vars(search):
        if attribute.endswith("_") and attribute != "best_estimator_":
            assert_equal(getattr(loaded, attribute), getattr(search, attribute), err_msg=attribute)
    svmqp.save(search, "plain", format="libsvm")
    assert_allclose(svmqp.load("plain").intercept_, search.best_estimator_.intercept_)


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_tube_is_searched_in_the_targets_units_unless_it_is_given(unit):
    x = np.arange(1.0, 41)[:, None]
    y = unit * (5 + np.sin(x[:, 0] / 9))
    write_libsvm("data", x, y)
    (tube,) = figures("p", run("tune -s 3 -e", str(unit / 1000), "data"))
    assert tube < y.std()
    assert_allclose(svmqp.load("data.svmqp").predict(x), y, atol=0.05 * unit)
    result = attempt("tune -s 3 -p 1e4 data")
    assert "p=" not in result.out
    assert result.err.count("no support vector") == 1
    assert "SVRCV" not in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "options"), [("abcabcabca", ""), ("aaaaaaaaab", ""), ("012", "-s 3")]
)
def test_a_few_rows_are_enough(labels, options):
    Path("few.csv").write_text("x,y\n" + "".join(f"{ord(y)},{y}\n" for y in labels))
    run("tune", options, "few.csv")
    assert len(run("predict few.csv few.csv.svmqp").splitlines()) == len(labels)


def test_a_search_on_a_sample_keeps_a_rare_class_and_trains_on_all_rows():
    X, y = blobs((1, 2), 400)
    y[-3:] = 3
    np.savetxt("t.csv", np.column_stack([X, y]), delimiter=",")
    result = attempt("tune --search-rows 120 -t 0 --log2c 0 -w3 2 -o m t.csv")
    assert "searching on 121 of the 400 rows" in result.err
    assert svmqp.load("m")[-1].best_estimator_.shape_fit_ == (400, 3)
    assert re.search(r"\n  1 +199 ", result.out)


def test_the_default_tolerance_of_a_regression_follows_its_targets():
    X, y = unscaled(0)
    found = []
    for unit in 1e-6, 1e6:
        write_libsvm("data", X, unit * (y + X[:, 0]))
        found += figures("error", run("tune -s 3 -t 0 data").replace("e+", "e"))
    assert found[1] == pytest.approx(1e24 * found[0], rel=1e-3)
