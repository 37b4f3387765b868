"""Baselines, each class's scores, tune's metrics and map, and what predict adds to its output."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import attempt, blobs, failure, figures, run, write_libsvm
from numpy.testing import assert_allclose
from sklearn import metrics, svm
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import svmqp
from svmqp.cli.fitting import dealt_folds

pytestmark = pytest.mark.usefixtures("in_empty_folder")

X, Y = blobs(("no", "no", "no", "no", "fraud"), 100, features=2)
FRAME = pd.DataFrame(X, columns=["a", "b"])
SPLITS = [(np.setdiff1d(range(100), test), test) for test in dealt_folds(Y, 5, True)]
CELL = "-e 1e-8 --log2c 2 --log2g 1"


def peer(**settings):
    return make_pipeline(MinMaxScaler((-1, 1)), svm.SVC(C=4, gamma=2, tol=1e-8, **settings))


@pytest.fixture(autouse=True)
def table(in_empty_folder):
    FRAME.assign(label=Y).to_csv("t.csv", index=False)


def check_details(said, predicted):
    assert "Baseline = 80.0% by always answering 'no'" in said
    assert f"the model gets {np.mean(predicted == Y):.1%}" in said
    expected = metrics.precision_recall_fscore_support(Y, predicted)
    for name, precision, recall, _, rows in zip(("fraud", "no"), *expected, strict=True):
        assert re.search(rf"{name} +{rows} +{precision:.1%} +{recall:.1%}\n", said)


def test_tune_and_predict_show_the_baseline_and_each_class():
    check_details(run("tune", CELL, "-o m t.csv"), cross_val_predict(peer(), X, Y, cv=SPLITS))
    check_details(run("predict t.csv m out"), peer().fit(X, Y).predict(X))


def test_train_shows_them_in_a_cross_validation():
    model = svm.SVC(gamma="auto", class_weight="balanced", tol=1e-8)
    said = run("train -v 5 -e 1e-8 --balanced t.csv")
    check_details(said, cross_val_predict(model, X, Y, cv=SPLITS))


def test_a_class_that_is_never_answered_has_no_precision():
    run("train -c 1e-6 t.csv m")
    assert re.search(r"fraud +20 +- +0.0%", run("predict t.csv m out"))


def test_a_regression_shows_its_errors_beside_those_of_a_constant():
    FRAME.to_csv("t.csv", index=False)
    run("train -s 3 t.csv m")
    said, y, predicted = run("predict t.csv m out"), X[:, 1], np.loadtxt("out")
    assert figures("R\\^2", said) == pytest.approx([metrics.r2_score(y, predicted)], rel=1e-3)
    for name, error, constant in (
        ("Root mean squared", metrics.root_mean_squared_error, y.mean()),
        ("Mean absolute", metrics.mean_absolute_error, np.median(y)),
    ):
        found = re.search(rf"{name} error = (\S+); baseline (\S+)", said).groups()
        assert_allclose(np.float64(found), [error(y, predicted), error(y, 0 * y + constant)], 1e-5)


def test_libsvms_files_get_libsvms_lines_and_tables_a_summary():
    rows, y = blobs(range(10), 100)
    write_libsvm("data", rows, y)
    np.savetxt("t.csv", np.column_stack([rows, y]), delimiter=",")
    theirs, ours = (run("train", name, "m").splitlines() for name in ("data", "t.csv"))
    assert (len(theirs), len(ours)) == (181, 4)
    assert ours[-1] == theirs[-1]
    assert len(run("predict data m out").splitlines()) == 1
    assert len(run("tune", CELL, "data").splitlines()) == 2


@pytest.mark.parametrize("metric", ["balanced_accuracy", "f1", "roc_auc", "average_precision"])
def test_a_metric_scores_the_finding_of_the_rarer_class(metric):
    expected = cross_val_score(peer(), X, Y == "fraud", cv=SPLITS, scoring=metric).mean()
    assert figures(metric, run("tune --metric", metric, CELL, "t.csv")) == pytest.approx(
        [expected], 1e-5
    )


def test_balanced_weighs_the_classes_and_scores_them_alike():
    model = peer(class_weight="balanced")
    expected = cross_val_score(model, X, Y, cv=SPLITS, scoring="balanced_accuracy").mean()
    said = run("tune --balanced", CELL, "-o m t.csv")
    assert figures("balanced_accuracy", said) == pytest.approx([expected], 1e-5)
    assert run("predict t.csv m").split() == model.fit(X, Y).predict(X).tolist()


def test_options_that_do_not_go_together():
    assert "metrics of this type are mse" in failure("tune -s 3 --metric f1 t.csv")
    assert "cannot go with --weight" in failure("tune --balanced --weight no 2 t.csv")
    assert "must end in .png" in failure("tune --map map.txt t.csv")
    assert "a row of each for every fold" in failure("tune -v 30 --metric roc_auc t.csv")
    run("train -s 3 --ignore label t.csv m")
    assert "no --decisions" in failure("predict --decisions t.csv m")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start"), [("m.png", b"\x89PNG"), ("m.svg", b"<?xml"), ("m.pdf", b"%PDF")]
)
def test_the_map_replaces_only_a_map(name, start):
    pytest.importorskip("matplotlib")
    for _ in range(2):
        run("tune --log2c 0,1,1 --log2g 0 --map", name, "t.csv")
    assert Path(name).read_bytes().startswith(start)
    Path(name).write_bytes(start + b" of a holiday")
    assert "--force" in failure("tune --map", name, "t.csv")


@pytest.mark.parametrize(
    ("options", "labels", "names"),
    [
        ("-s 2", Y, ["decision"]),
        ("-b 1", Y, ["decision for no"]),
        ("", np.arange(100) % 3, [f"decision for {k}" for k in range(3)]),
    ],
)
def test_decisions_are_those_of_the_loaded_model(options, labels, names):
    FRAME.assign(label=labels).to_csv("t.csv", index=False)
    run("train --label label", options, "t.csv m")
    run("predict --decisions", options * ("-b" in options), "t.csv m out")
    found, model = pd.read_csv("out"), svmqp.load("m")
    assert found.columns[-len(names) :].tolist() == names
    assert_allclose(found[names].squeeze(), model.decision_function(FRAME), atol=1e-12)
    assert found["prediction"].tolist() == model.predict(FRAME).tolist()


def test_an_identifier_comes_through_as_it_was_written():
    run("train t.csv m")
    Path("new.csv").write_text(
        'a,key,b,note\n1,007,2,"x, y"\n,,,\n3,12345678901234567890,4,=1+1\n5,NA,6,\n'
    )
    for _ in range(2):  # the second replaces the first
        run("predict --id key --id note new.csv m out")
    found = pd.read_csv("out", dtype=str, keep_default_na=False)
    assert found.columns.tolist() == ["key", "note", "prediction"]
    assert found["key"].tolist() == ["007", "", "12345678901234567890", "NA"]
    assert found["note"].tolist() == ["x, y", "", "'=1+1", ""]
    assert "no column 'id'" in failure("predict --id id new.csv m")
    write_libsvm("data", X, np.ones(100))
    assert "is no table" in attempt("predict --id 1 data m").err
