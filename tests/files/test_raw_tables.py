"""Tables with text and gaps, in every format, against a pipeline of scikit-learn's."""

import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import attempt, failure, figures, imported_by, run
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

import svmqp
from svmqp.cli.fitting import dealt_folds

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SVR = "-s 3 -e 1e-9 -g 0.3 -c 2"


def houses(rows=60, seed=0):
    random = np.random.default_rng(seed)
    town = random.choice(["Ayr", "New Deer", "Wick"], rows)
    size, age = random.lognormal(size=(2, rows)).round(3)
    price = (size - age / 2 + (town == "Ayr") + random.normal(size=rows) / 4).round(3)
    frame = pd.DataFrame({"size": size, "town": town, "age": age, "price": price})
    frame.loc[2::7, "size"] = frame.loc[3::11, "town"] = np.nan
    return frame


TRAIN, TEST = houses(), houses(20, 1).replace("Wick", "Oban")


def peer(scaled=False):
    filler, scaler = SimpleImputer(strategy="median"), MinMaxScaler((-1, 1)) if scaled else None
    columns = make_column_transformer(
        (make_pipeline(filler, scaler), ["size", "age"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["town"]),
    )
    columns.set_params(transformer_weights={"onehotencoder": 1 / 3} if scaled else None)
    return make_pipeline(columns, svm.SVR(C=2, gamma=0.3, tol=1e-9))


EXPECTED = peer().fit(TRAIN, TRAIN.price).predict(TEST)


def predicted(*arguments):
    return np.loadtxt(run("predict", *arguments).split())


def as_arff(frame, path):
    towns = ", ".join(f"'{town}'" for town in frame.town.dropna().unique())
    head = "% Sold, in spring\n@RELATION houses\n@ATTRIBUTE\tsize\tREAL\n"
    head += f"@attribute town {{{towns}}}\n@attribute 'age' numeric\n"
    head += "@attribute price numeric\n\n@data\n"
    rows = frame.assign(town="'" + frame.town + "'").to_csv(header=False, index=False, na_rep="?")
    Path(path).write_text(head + rows)


def as_workbook(frame, path):
    with open(path, "wb") as stream, pd.ExcelWriter(stream, "openpyxl") as book:
        pd.Series(["Sales", "of 2020"]).to_excel(book, sheet_name="Cover", index=False)
        frame.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
        book.sheets["Sales"]["B1"] = "Houses sold"
        frame[:10].to_excel(book, sheet_name="Some", index=False)


def as_csv(change=lambda frame: frame, **options):
    return lambda frame, path: change(frame).to_csv(path, index=False, **options)


WRITERS = {
    "blank": as_csv(),
    "question mark": as_csv(na_rep="?", header=False),
    "NA": as_csv(na_rep="NA", sep=";", decimal=","),
    "rare spelling": as_csv(na_rep=" n/A ", sep="\t", decimal=","),
    "spaces": as_csv(na_rep="NaN", sep=" "),
    "quoted": as_csv(quoting=1),
    "capitals": as_csv(lambda f: f.assign(town=f.town.mask(f.age > 1, f.town.str.upper() + " "))),
    "money": as_csv(
        lambda f: f.assign(age=f.age.map("${}".format), price=f.price.map("{} €".format))
    ),
    "per cent": as_csv(lambda f: f.assign(age=f.age.map("{:.1%}".format))),
    "arff": as_arff,
    "workbook": as_workbook,
    "parquet": lambda frame, path: frame.set_axis(frame.age).rename_axis(None).to_parquet(path),
    "parquet with nulls": lambda frame, path: frame.convert_dtypes().to_parquet(path),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", WRITERS)
def test_every_form_gives_the_model_of_a_careful_pipeline(form):
    WRITERS[form](TRAIN, "train"), WRITERS[form](TEST, "test")
    run("train", SVR, "train m")
    assert_allclose(predicted("test m"), EXPECTED, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("header", [True, False])
def test_the_loaded_model_takes_the_raw_frame_and_can_be_fitted_again(header):
    TRAIN.reset_index(names="id").to_csv("t.csv", index=False, header=header)
    TEST.reset_index(names="id").to_csv("new.csv", index=False, header=header)
    run("train", SVR, "t.csv m")
    train, test = (pd.read_csv(name, header=0 if header else None) for name in ("t.csv", "new.csv"))
    model = svmqp.load("m")
    for rows in test, test.iloc[:, 1:4], test.iloc[:, 1:4].to_numpy():
        assert_allclose(model.predict(rows), EXPECTED, atol=1e-5)
    svmqp.save(clone(model).fit(train, TRAIN.price), "again")
    assert_allclose(predicted("new.csv m"), EXPECTED, atol=1e-5)
    if header:
        assert_allclose(predicted("new.csv again"), EXPECTED, atol=1e-5)
        assert not {"sklearn", "cvxopt"} & imported_by("predict new.csv m out")


def test_one_note_says_what_was_done_to_which_columns():
    TRAIN.to_csv("t.csv", index=False), TEST.to_csv("new.csv", index=False)
    (said,) = attempt("train -s 3 --label price t.csv m").err.splitlines()
    assert "categories of 'town' (4); filled the gaps in 'size' (9)" in said
    unseen = np.sum(TEST.town == "Oban")
    assert f"unseen categories in 'town' ({unseen})" in attempt("predict new.csv m").err


def splits(y):
    return [(np.setdiff1d(range(len(y)), test), test) for test in dealt_folds(y, 5, False)]


@pytest.mark.slow
def test_each_fold_learns_from_its_own_training_rows():
    frame = TRAIN.assign(town=TRAIN.town.mask(TRAIN.index == 0, "Skye"))
    frame.to_csv("t.csv", index=False)
    y = frame.price.to_numpy()
    errors = cross_val_predict(peer(), frame, y, cv=splits(y)) - y
    found = figures("Mean squared error", run("train -v 5", SVR, "t.csv"))
    assert found == pytest.approx([np.mean(errors**2)], rel=1e-4)

    TRAIN.to_csv("t.csv", index=False)
    run("tune -s 3 -e 1e-9 -p 0.1 --log2c 0,1,1 --log2g -3,-2,1 -o m t.csv")
    results = svmqp.load("m")[-1].cv_results_
    for cell, setting in enumerate(results["params"]):
        model = peer(scaled=True).set_params(**{f"svr__{k}": setting[k] for k in setting})
        expected = cross_val_score(model, TRAIN, y, cv=splits(y), scoring="neg_mean_squared_error")
        assert_allclose([results[f"split{k}_test_score"][cell] for k in range(5)], expected, 1e-4)


@pytest.mark.parametrize("command", ["train -s 3 t.csv m", "tune -s 3 -p 0.1 -t 0 -o m t.csv"])
def test_a_gap_that_training_never_had_gets_the_median(command):
    whole = TRAIN.drop(columns="town").dropna()
    whole.to_csv("t.csv", index=False)
    run(command)
    rows = TEST[["size", "age"]]
    rows.to_csv("new.csv", index=False)
    model = svmqp.load("m")
    assert_allclose(predicted("new.csv m"), model.predict(rows.fillna(whole.median())), atol=1e-12)
    svmqp.save(model, "m")  # Python's model has no medians
    assert "row 4, column 1 ('size'): the cell is empty" in failure("predict new.csv m")


def categories(column, *options):
    pd.DataFrame({"x": TRAIN.age, "z": column, "y": TRAIN.price}).to_csv("t.csv", index=False)
    run("train -s 3", *options, "t.csv m")
    return svmqp.load("m")[0].encoding_.categories[1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0", "1", "2", "3+"], ("0", "1", "2", "3+")),
        (["Aa", "aa", "AA"], ("AA", "Aa", "aa")),
        (["no", "No", "no", "YES"], ("no", "YES")),
        (["x", "?", "", "None"], ("", "x")),
        (["TRUE", "FALSE", ""], None),
    ],
)
def test_which_cells_are_one_category(cells, expected):
    assert categories(np.resize(cells, 60)) == expected


def test_numbers_can_be_named_as_categories_or_as_gaps():
    assert categories(np.resize([7, 30, 4], 60), "--categorical z") == ("30", "4", "7")
    assert categories(np.resize([7, -999, 4], 60), "--missing -999") is None
    assert svmqp.load("m")[0].encoding_.fill[1] == 5.5


@pytest.mark.parametrize("numbers", [TRAIN.age, TRAIN.index % 3])
def test_a_stray_word_is_named(numbers):
    column = pd.Series(numbers, dtype=object).mask(TRAIN.index == 40, "ask")
    TRAIN.assign(age=column).to_csv("t.csv", index=False)
    assert "row 42, column 3 ('age'): 'ask' is text in a column" in failure("train -s 3 t.csv m")
    run("train -s 3 --missing ask t.csv m")
    assert "row 42, column 3 ('age'): 'ask' is text" in failure("predict t.csv m")
    with pytest.raises(ValueError, match="'age' holds a mix of numbers and words"):
        svmqp.TableEncoder().fit(TRAIN.assign(age=column))
    with pytest.raises(ValueError, match="'age' must hold finite numbers or gaps, but row 40"):
        svmqp.load("m").predict(TRAIN.assign(age=column))


def test_numbers_with_a_unit_are_not_dropped_as_free_text():
    TRAIN.assign(age=TRAIN.age.map("{} years".format)).to_csv("t.csv", index=False)
    assert "row 2, column 3 ('age')" in failure("train -s 3 t.csv")


def test_free_text_and_an_empty_column_are_left_out():
    remarks = [f"seen on day {k}, in rain" for k in range(60)]
    TRAIN.assign(remark=remarks, spare=np.nan).to_csv("t.csv", index=False)
    said = attempt("train --label price", SVR, "t.csv m").err
    assert "left out column 5 ('remark'), which has too many different texts (60)" in said
    assert "left out column 6 ('spare'), which is empty" in said
    assert_allclose(svmqp.load("m").predict(TEST), EXPECTED, atol=1e-5)


def test_a_table_of_words_alone_may_lack_its_header():
    rows = "red,round,fruit\ngreen,long,leaf\nred,long,fruit\ngreen,round,leaf\n" * 3
    for text in rows, "colour,shape,kind\n" + rows:
        Path("t.csv").write_text(text)
        run("train t.csv m")
        assert "(12/12)" in run("predict t.csv m out")
        Path("one.csv").write_text("green,oval\n")
        Path("two.csv").write_text("green,long\n?,?\n")
        assert len(run("predict two.csv m").splitlines()) == 2
        assert run("predict one.csv m") == "leaf\n"


def test_rows_without_a_label_are_predicted_but_not_scored():
    TRAIN.to_csv("t.csv", index=False)
    run("train", SVR, "t.csv m")
    TEST.assign(price=TEST.price.mask(TEST.index < 5)).to_csv("new.csv", index=False)
    (found,) = figures("Mean squared error", run("predict new.csv m out"))
    assert found == pytest.approx(np.mean((EXPECTED - TEST.price)[5:] ** 2), rel=1e-4)
    assert len(np.loadtxt("out")) == 20


def test_the_sheets_of_a_workbook():
    as_workbook(TRAIN, "b.xlsx")
    assert "took the sheet 'Sales' of 'Cover'" in attempt("train -s 3 b.xlsx m").err
    for sheet in "some", "3":
        assert len(predicted("--sheet", sheet, "b.xlsx m")) == 10
    assert "no sheet 'x'; it has 'Cover', 'Sales', 'Some'" in failure("train --sheet x b.xlsx")
    run("tune -s 3 -t 0 -p 1 --sheet Sales --test-sheet Some --predictions out b.xlsx b.xlsx")
    assert len(np.loadtxt("out")) == 10


def test_arff_may_be_sparse_and_have_dates_and_numbered_categories():
    head = "@relation r\n@attribute 'a b' numeric\n@attribute day date 'yyyy-MM-dd'\n"
    head += "@attribute grade {1,2}\n@attribute class {no,yes}\n@data\n"
    Path("t.arff").write_text(head + "{0 4, 1 2020-01-02, 2 2, 3 yes}\n{1 2020-01-03}\n" * 3)
    run("train t.arff m")
    encoder = svmqp.load("m")[0]
    names = ["a b", "day=2020-01-02", "day=2020-01-03", "grade=1", "grade=2"]
    assert encoder.get_feature_names_out().tolist() == names
    assert run("predict t.arff m") == "yes\nno\n" * 3


@pytest.mark.parametrize(
    ("form", "module"),
    [("arff", "arff"), ("workbook", "python_calamine"), ("parquet", "pyarrow.parquet")],
)
def test_a_damaged_file_or_a_missing_library_is_named(form, module, monkeypatch):
    WRITERS[form](TRAIN, "t")
    Path("t").write_bytes(Path("t").read_bytes()[:-14])
    assert "t cannot be read as" in failure("train -s 3 t")
    monkeypatch.setitem(sys.modules, module, None)
    assert "pip install" in failure("train -s 3 t")


@pytest.mark.parametrize("form", ["blank", "workbook", "parquet"])
def test_standard_input(form, monkeypatch):
    def pipe(frame):
        WRITERS[form](frame, "file")
        content = gzip.compress(Path("file").read_bytes())
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))

    pipe(TRAIN)
    run("train", SVR, "-")
    pipe(TEST)
    assert_allclose(predicted("- stdin.model -"), EXPECTED, atol=1e-5)
    assert "standard input is empty" in failure("train -")


def test_what_has_no_place_for_an_encoding_refuses_it():
    TRAIN.to_csv("t.csv", index=False)
    assert "no place for the encoding" in failure("train -s 3 --format libsvm t.csv m")
    run("train -s 3 t.csv m")
    np.save("rows.npy", np.ones((2, 3)))
    assert "takes a table with categories" in failure("predict rows.npy m")


def test_train_says_when_the_scales_call_for_tune():
    TRAIN.assign(age=1000 * TRAIN.age).to_csv("t.csv", index=False)
    assert "svmqp tune scales them" in attempt("train -s 3 t.csv").err
    assert "scales them" not in attempt("tune -s 3 -t 0 -p 1 t.csv").err
