"""Which columns are features, which labels are the same, and which row a prediction is for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import attempt, blobs, failure, run
from numpy.testing import assert_array_equal

import svmqp

pytestmark = pytest.mark.usefixtures("in_empty_folder")

X, Y = blobs((0, 1), 40)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=Y)
ROWS = np.arange(40)
CODES = np.random.default_rng(0).permutation(9000)[:40] + 1000


def with_column(name, values, position=0):
    frame = FRAME.copy()
    frame.insert(position, name, values)
    return frame


def trained(*arguments):
    result = attempt("train", *arguments, "m")
    assert result.status == 0, result.err
    return svmqp.load("m"), result.err


@pytest.mark.parametrize(
    ("name", "values", "position"),
    [
        ("User ID", CODES, 0),
        ("PassengerId", CODES, 2),
        ("store_id", ROWS % 3, 1),
        ("uuid", [f"x{code}" for code in CODES], 0),
        ("id", CODES, 4),
        ("Serial No.", CODES, 1),
        ("Unnamed: 0", CODES, 0),
        ("n", ROWS + 500, 1),
        ("n", 40 - ROWS, 4),
        ("n", np.argsort(CODES), 0),
    ],
)
def test_an_identifier_is_left_out_with_a_note(name, values, position):
    with_column(name, values, position).to_csv("t.csv", index=False)
    model, said = trained("t.csv")
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert f"left out column {position + 1} ({name!r})" in said
    assert_array_equal(np.loadtxt(run("predict t.csv m").split()), model.predict(FRAME[[*"abc"]]))


@pytest.mark.parametrize("name", ["acid", "NO", "body mass index", "width", "idle"])
@pytest.mark.parametrize("values", [CODES / 700, CODES % 10])
def test_a_measurement_stays_without_a_note(name, values):
    with_column(name, values).to_csv("t.csv", index=False)
    model, said = trained("--label kind t.csv")
    assert (model.n_features_in_, said) == (4, "")


def test_keep_the_only_feature_and_a_label_named_like_an_identifier():
    with_column("id", ROWS).to_csv("t.csv", index=False)
    assert trained("--keep id t.csv")[0].n_features_in_ == 4
    assert "/40)" in run("tune --keep id --log2c 0 --log2g 0 t.csv t.csv")
    assert "both --keep and --ignore" in failure("train --keep id --ignore 1 t.csv")
    pd.DataFrame({"id": ROWS, "species_id": Y}).to_csv("t.csv", index=False)
    model, said = trained("t.csv")
    assert (model.feature_names_in_.tolist(), model.classes_.tolist()) == (["id"], [0, 1])
    assert "left out" not in said


def test_a_suspect_is_named_but_stays():
    with_column("", CODES).to_csv("t.data", index=False, header=False)
    model, said = trained("t.data")
    assert model.n_features_in_ == 4
    assert "column 1 may be an identifier; --ignore 1" in said


@pytest.mark.parametrize("saved_by", ["command", "python"])
@pytest.mark.parametrize("columns", ["n a b c kind", "n a b c", "a b c kind", "a b c"])
def test_a_table_without_names_may_lack_its_counter_or_its_label(saved_by, columns):
    frame = with_column("n", ROWS + 1)
    frame.to_csv("t.csv", index=False, header=False)
    model = trained("t.csv")[0]
    if saved_by == "python":
        svmqp.save(model := svmqp.SVM().fit(X, Y), "m")
    frame[columns.split()].to_csv("new.csv", index=False, header=False)
    result = attempt("predict new.csv m")
    if (saved_by, columns) == ("python", "n a b c"):  # or three features and a label
        assert "say --ignore 1" in result.err
        assert "Accuracy" in run("predict --keep 1 new.csv m out")
        result = attempt("predict --ignore 1 new.csv m")
    assert_array_equal(np.loadtxt(result.out.split()), model.predict(X))
    assert ("Accuracy" in result.err) == ("kind" in columns)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (["False", "True"], ["FALSE", "TRUE"]),
        (["0", "1"], ["FALSE", "TRUE"]),
        (["false", "true"], ["0", "1.0"]),
        (["cat", "dog"], ["Cat ", "DOG."]),
        (["'-1'", "'1'"], ["-1", "+1"]),
        (["NA", "EU"], ["'NA'", "eu"]),
        (["a", "A"], ["a", "A"]),
    ],
)
def test_a_label_in_another_spelling_is_the_same_label(train, test):
    for name, words in ("a.csv", train), ("b.csv", test):
        FRAME.assign(kind=np.take(words, Y)).to_csv(name, index=False)
    right = np.sum(svmqp.SVM(gamma="auto").fit(X, Y).predict(X) == Y)
    assert "ignored" not in trained(Path("--weight"), Path(test[1]), "1 a.csv")[1]
    result = attempt("predict b.csv m out")
    assert f"({right}/40)" in result.out
    assert "never saw" not in result.err


def test_true_is_one_class_however_a_file_spells_it():
    FRAME.assign(kind=np.take(["False", "True", "FALSE", "true"], ROWS % 4)).to_csv("t.csv")
    assert trained("t.csv")[0].classes_.tolist() == ["False", "True"]


def test_labels_that_the_model_never_saw_are_named():
    FRAME.to_csv("a.csv", index=False)
    FRAME.assign(kind=Y + 1).to_csv("b.csv", index=False)
    trained("a.csv")
    said = attempt("predict b.csv m out").err
    assert "row 3, column 4 ('kind'): the model never saw the label of 20 of the 40 rows" in said
    assert "'2'; it knows '0', '1'" in said


def test_na_is_a_class_among_words_and_a_gap_among_numbers():
    Path("t.csv").write_text("0,a; b,NA\n1,c; d,EU\n" * 5)
    model, said = trained("--ignore 2 t.csv")
    assert model.classes_.tolist() == ["EU", "NA"]
    assert "took 'NA' as a class" in said
    Path("t.csv").write_text("x,y\n0,1\n1,NA\n2,0\n")
    assert "row 3, column 2 ('y'): the label is missing" in failure("train t.csv")


@pytest.mark.parametrize("flag", ["", "-b 1"])
def test_an_empty_row_keeps_its_place_among_the_predictions(flag):
    FRAME.to_csv("t.csv", index=False)
    trained("-b 1 t.csv")
    FRAME.reindex([-1, 0, 1, -1, -1, *range(2, 40), -1]).to_csv("gaps.csv", index=False)
    run("predict", flag, "t.csv m whole.csv")
    assert run("predict", flag, "gaps.csv m out.csv") == run("predict", flag, "t.csv m out")
    found, empty = pd.read_csv("out.csv"), [0, 3, 4]
    assert np.flatnonzero(found["prediction"].isna()).tolist() == empty
    assert_array_equal(found.dropna(), pd.read_csv("whole.csv"))
    lines = run("predict gaps.csv m").splitlines()
    assert [k for k, line in enumerate(lines) if not line] == empty


def prices(delimiter, spell, other):
    """Rising prices, so that the first with a thousands mark comes late."""
    values = np.arange(300, 1100, 2)
    rows = [[f'"{spell(f"{v:,}")}"', other, str(v % 4)] for v in values]
    Path("t.csv").write_text(
        "".join(delimiter.join(row) + "\n" for row in [[*"pqy"], *rows]), "utf-8"
    )
    return values


@pytest.mark.parametrize(
    ("delimiter", "mark", "other", "options"),
    [
        (";", ".", "0,5", ""),
        (";", ".", "7", "--decimal ,"),
        (";", "'", "0.5", ""),
        (";", "\xa0", "7", ""),
        (",", ",", "0.5", ""),
        (",", ",", "7", "--decimal ."),
        ("\t", ".", "1.000.000", ""),
    ],
)
def test_thousands_marks_are_read_once_the_decimal_mark_is_known(delimiter, mark, other, options):
    values = prices(delimiter, lambda word: word.replace(",", mark), other)
    model = trained("-s 2 -n 1", options, "--label y t.csv")[0]
    assert_array_equal(model.support_vectors_[:, 0], values)
    targets = trained("-s 3 -t 0 -c 1e-9 -p 1e4", options, "--label p t.csv")[0]
    assert targets.intercept_ == pytest.approx(699)


@pytest.mark.parametrize("delimiter", [";", "\t"])
@pytest.mark.parametrize("mark", [".", ","])
def test_a_late_mark_that_could_be_either_is_asked_about(delimiter, mark):
    prices(delimiter, lambda word: word.replace(",", mark), "7")
    assert f"'1{mark}000' could mark decimals or thousands" in failure("train t.csv")


def test_a_decimal_comma_that_first_comes_late():
    Path("t.csv").write_text("1\t0\n2\t1\n" * 300 + "2,5\t1\n")
    assert trained("-s 2 -n 1 --label 2 t.csv")[0].support_vectors_[-1] == [2.5]


@pytest.mark.parametrize(
    ("footer", "message"),
    [
        ("Total,1,2,3,4", "a summary ('Total')"),
        ("Mean:,1,,,4", "a summary"),
        ("," + ",".join(f"{total:.4f}" for total in FRAME.sum()), "the columns' totals"),
        ("Source: a survey", "a remark"),
    ],
)
def test_a_footer_is_no_sample(footer, message):
    Path("t.csv").write_text(with_column("id", CODES).to_csv(index=False) + footer)
    assert f"row 42: this looks like {message}" in failure("train -s 3 t.csv")
