"""--type linear_svc and linear_svr, against scikit-learn's estimators of the same problems."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import attempt, blobs, failure, figures, imported_by, run, write_libsvm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import svmqp
from svmqp.cli.fitting import dealt_folds

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X, Y = blobs((3, 1, 2), 90)
NUMBERS = (X @ [1, -2, 0.5] + Y).round(4)
EXACT = {"tol": 1e-10, "max_iter": 10**6, "random_state": 0}
SPLITS = [(np.delete(np.arange(len(Y)), test), test) for test in dealt_folds(Y, 5, True)]


@pytest.mark.parametrize(
    ("options", "y", "theirs"),
    [
        ("linear_svc", Y, svm.LinearSVC()),
        ("linear_svc --loss hinge -c 0.3 -t 0", Y % 2, svm.LinearSVC(loss="hinge", C=0.3)),
        ("linear_svc --penalty l1 -c 0.03", Y, svm.LinearSVC("l1", C=0.03)),
        ("LinearSVC -w1 4", Y % 2, svm.LinearSVC(class_weight={1: 4})),
        ("linear_svr", NUMBERS, svm.LinearSVR()),
        (
            "linear-svr -p 0.5 --loss squared_epsilon_insensitive",
            NUMBERS,
            svm.LinearSVR(epsilon=0.5, loss="squared_epsilon_insensitive"),
        ),
    ],
)
@pytest.mark.parametrize("first", [0, 1])
def test_train_and_predict(options, y, theirs, first):
    write_libsvm("data", X, y, first)
    said = run("train -e 1e-10 --type", options, "data")
    theirs.set_params(**EXACT).fit(X, y)
    assert figures("non-zero weights", said) == [np.count_nonzero(theirs.coef_)]
    assert_allclose(svmqp.load("data.model").coef_, theirs.coef_, atol=1e-4)
    run("predict data data.model out")
    assert_allclose(np.loadtxt("out"), theirs.predict(X), atol=1e-3)


def test_a_test_file_may_be_narrower_wider_or_empty():
    write_libsvm("data", X, Y)
    run("train -s linear_svc data model")
    model = svmqp.load("model")
    for rows, seen in (X[:, :2], X * [1, 1, 0]), (np.hstack([X, X]), X), (X[:0], None):
        write_libsvm("test", rows, Y[: len(rows)])
        expected = [] if seen is None else model.predict(seen).tolist()
        assert [*map(int, run("predict test model").split())] == expected


def test_cross_validation():
    write_libsvm("data", X, Y)
    predicted = cross_val_predict(svm.LinearSVC(**EXACT), X, Y, cv=SPLITS)
    said = run("train -s linear_svc -v 5 data")
    assert figures("Accuracy", said) == pytest.approx([100 * np.mean(predicted == Y)], abs=1e-3)


def test_tune_chooses_as_a_grid_search_does_and_starts_warm(monkeypatch):
    train, starts = svmqp.LinearSVC._train, []

    def noting(_, spec, data, team, earlier):
        starts.append(earlier is not None)
        return train(spec, data, team, earlier)

    monkeypatch.setattr(svmqp.LinearSVC, "_train", noting)
    write_libsvm("data", X, Y)
    said = run("tune -s linear_svc --log2c 2,-10,-4 -e 1e-9 data data")
    grid = {"linearsvc__C": 2.0 ** np.arange(-10, 3, 4)}
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), svm.LinearSVC(**EXACT))
    search = GridSearchCV(pipeline, grid, cv=SPLITS).fit(X, Y)
    assert figures("c", said) == [*search.best_params_.values()]
    assert figures("rate", said) == pytest.approx([100 * search.best_score_], abs=1e-3)
    assert_array_equal(svmqp.load("data.svmqp").predict(X), search.predict(X))
    assert starts == [False, True, True, True] * 5 + [False]


def test_tune_finds_the_same_regression_in_any_unit():
    errors = []
    for unit in 1, 1e6:
        write_libsvm("data", X, unit * NUMBERS)
        errors += [figures("error", run("tune -s linear_svr --metric mae data"))[0] / unit]
    assert errors[1] == pytest.approx(errors[0], rel=0.01)
    assert errors[0] < 0.3 * NUMBERS.std()


@pytest.mark.parametrize("command", ["train data.csv model", "tune -o model data.csv"])
def test_a_table_with_text_and_gaps(command):
    frame = pd.DataFrame(X, columns=list("abc")).assign(colour=["red", "blue", None] * 30)
    frame.loc[::7, "a"] = np.nan
    frame.assign(label=np.array(["", "ant", "bee", "cow"])[Y]).to_csv("data.csv", index=False)
    run(command, "-s linear_svc")
    found = pd.read_csv(io.StringIO(run("predict --decisions data.csv model")))
    assert found["prediction"].tolist() == ["cow", "ant", "bee"] * 30
    assert found.columns[1] == "decision for ant"
    assert_allclose(found.iloc[:, 1:], svmqp.load("model").decision_function(frame))
    assert "Accuracy = 100%" in run("train -s linear_svc -v 3 data.csv")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-s linear_svc -t 2", "no rbf kernel"),
        ("-s linear_svc -b 1", "no probabilities"),
        ("-s linear_svc -c inf", "no hard margin"),
        ("-s linear_svc -c 0", "must be a positive number"),
        ("-s linear_svc --format libsvm", "libsvm's format"),
        ("-s linear_svc --penalty l1 --loss hinge", "no l1 penalty"),
        ("-s linear_svr --loss hinge", "no loss hinge"),
        ("-s linear_svr --penalty l1", "no choice of --penalty"),
        ("-s linear_svc -w1 0 -w2 0", "class"),
        ("-t 0 --penalty l1", "are for --type linear_svc"),
    ],
)
def test_what_a_linear_type_lacks_is_refused(options, words):
    write_libsvm("data", X, Y)
    assert words in failure("train", options, "data model")
    assert not Path("model").exists()


def test_a_stopped_fit_warns():
    write_libsvm("data", X, Y)
    assert "time_limit" in attempt("train -s linear_svc --time-limit 1e-9 data").err


def test_several_labels_are_saved_but_not_predicted_by_the_command():
    model = svmqp.LinearSVC("l1").fit(X, (X > 0).astype(int)).sparsify()
    svmqp.save(model, "model")
    assert_array_equal(svmqp.load("model").predict(X), model.predict(X))
    write_libsvm("data", X, Y)
    assert "several labels" in failure("predict data model")
    with pytest.raises(ValueError, match="no place for a LinearSVC"):
        svmqp.save(model, "other", format="libsvm")


@pytest.mark.slow
def test_libsvm_text_needs_no_scikit_learn():
    write_libsvm("data", X, Y)
    assert "sklearn" not in imported_by("train -s linear_svc data model", "predict data model out")
