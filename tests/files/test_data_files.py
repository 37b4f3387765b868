"""Every ordinary form of a data file gives the same result as the clean one."""

import bz2
import gzip
import io
import lzma
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import attempt, blobs, failure, run, write_libsvm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file, load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmqp

pytestmark = pytest.mark.usefixtures("in_empty_folder")

X, Y = blobs((3, 1, 2), 30)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=Y)
CSV = FRAME.to_csv(index=False, lineterminator="\n")
BARE = CSV.split("\n", 1)[1]


def as_read(*arguments):
    """With nu = 1 every row is a support vector, so the model shows all that was read."""
    run("train -s 2 -n 1 --format svmqp", *arguments, "rows.svmqp")
    vectors = svmqp.load("rows.svmqp").support_vectors_
    return vectors.toarray() if sparse.issparse(vectors) else vectors


def check_same_as_clean(*arguments, X=X, y=Y):
    run("train --format svmqp", *arguments, "m")
    model, expected = svmqp.load("m"), svmqp.SVM(gamma="auto", break_ties=False).fit(X, y)
    assert_array_equal(model.classes_, expected.classes_)
    assert_array_equal(model.support_vectors_, expected.support_vectors_)
    assert_allclose(model.dual_coef_, expected.dual_coef_, atol=1e-9)
    assert f"({np.sum(expected.predict(X) == y)}/{len(y)})" in run("predict", *arguments, "m out")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b" ", b" \t "),
        lambda text: b"# made by hand, 1:2\n\n" + text.replace(b"\n", b" # 9:9\n \n"),
        lambda text: b"\xef\xbb\xbf" + text.rstrip(),
        lambda text: text.replace(b":", b": "),
        gzip.compress,
        bz2.compress,
    ],
)
def test_forms_of_libsvm_text(change):
    write_libsvm("data", X, Y)
    Path("data").write_bytes(change(Path("data").read_bytes()))
    check_same_as_clean("data")


def test_numbers_are_rounded_exactly_as_python_rounds_them():
    random = np.random.default_rng(0)
    values = random.normal(size=4000) * 10.0 ** random.integers(-90, 60, 4000)
    words = [
        form % v for v in values.tolist() for form in ("%r", "%.17g", "%.6g", "%.18e", "%.30f")
    ]
    words += ["9007199254740993", "9007199254740992.5", "4.9e-324", "1e-999", "1e23", "+.5", "5."]
    words += ["0e999", "00012", "1E+2", "0.500000000000000166533453693773481063544750213623046875"]
    Path("data").write_text("".join(f"{word} 1:1\n" for word in words))
    labels = [float(line.split()[0]) for line in run("scale data").splitlines()]
    assert labels == [float(word) for word in words]


def test_empty_rows_are_rows_of_zeros():
    Path("data").write_text("1\n1 2:0.12345678901234567890123\n1 \n")
    assert_array_equal(as_read("data"), [[0, 0], [0, 0.12345678901234567890123], [0, 0]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 1:1", "indices must increase along a line, but '1:1'"),
        ("1 1:1 1:2", "indices must increase"),
        ("1 1:nan", "the value in '1:nan' is not a finite number"),
        ("1 1:1e999", "not a finite number"),
        ("1 1:1,5", "not a finite number"),
        ("1 1:1e", "not a finite number"),
        ("1 1:", "not a finite number"),
        ("1 1:2:3", "not a finite number"),
        ("1 1:2\x002:1", "a binary file"),
        ("1 qid:3 1:1", "expected index:value, but found 'qid:3'"),
        ("1 -1:1", "expected index:value"),
        (f"1 {2**40}:1", "above the limit of 2,147,483,647"),
        ("1:1 2:1", "expected a numeric label"),
        ("cat 1:1", "expected a numeric label, but found 'cat'"),
    ],
)
def test_faults_in_libsvm_text_name_their_line(line, message):
    Path("data").write_text(f"1 1:1\r\n# note\n\n{line}\n2 1:2\n")
    said = failure("train data")
    assert "data, line 4: " in said
    assert message in said


def test_a_long_file_keeps_its_rows_and_line_numbers():
    padding = " # :" + "x" * 1000 + "\n"
    text = "".join(f"{k} {k % 7 + 1}:1{padding}" for k in range(10_000))
    Path("data").write_text(text)
    assert run("scale -l 0 data") == "".join(f"{k} {k % 7 + 1}:1 \n" for k in range(10_000))
    Path("data").write_text(text + "oops\n")
    assert "line 10001" in failure("scale data")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CSV, ""),
        (BARE, ""),
        (CSV.replace(",", "\t"), ""),
        (CSV.replace(",", "  "), ""),
        (CSV.replace(",", ", "), ""),
        ("Survey of three kinds\n" + BARE.replace(",", ", "), ""),
        (BARE.replace(",", " ").replace(".", ","), ""),
        (FRAME.to_csv(index=False, quoting=1, quotechar="'"), ""),
        (FRAME.set_axis([f"r{k}" for k in range(30)]).to_csv(index_label=False), ""),
        (CSV.replace(",", ";").replace(".", ","), ""),
        (BARE.replace(",", ";").replace(".", ","), ""),
        (CSV.replace(",", "\t").replace(".", ","), ""),
        (FRAME.to_csv(index=False, decimal=","), ""),
        (FRAME.to_csv(index=False, quoting=1), ""),
        (FRAME.to_csv(), ""),
        (FRAME.set_axis(range(1, 31)).to_csv(index_label=False), ""),
        ("\ufeff" + CSV.replace("\n", "\r\n"), ""),
        (CSV.replace("\n", ",,\n"), ""),
        (CSV.replace("\n", "\n\n,,,\n"), ""),
        ("Survey results\nExported, 2024\n\n" + CSV, ""),
        ("Survey results,,,\n,,,\n" + BARE, ""),
        ("# " + CSV, ""),
        (CSV.replace("-", "−"), ""),
        ("0,1,2,label\n" + BARE, ""),
        ("0,1,2,3\n" + BARE, "--header"),
        (FRAME[["label", "a", "b", "c"]].to_csv(index=False), ""),
        (FRAME[["label", "a", "b", "c"]].to_csv(index=False, header=False), "--label 1"),
        (
            FRAME.rename(columns={"label": "kind"}).assign(id="x").to_csv(index=False),
            "--label kind --ignore id",
        ),
    ],
)
def test_forms_of_csv(text, options):
    Path("data.csv").write_bytes(text.encode())
    check_same_as_clean(options, "data.csv")


@pytest.mark.parametrize(
    "names", [["gänse", "None", "a b"], ["007", "08", "9"], ["True", "x", "1"]]
)
def test_text_labels_stay_as_written(names):
    y = np.array(names)[Y - 1]
    FRAME.assign(label=y).to_csv("data.csv", index=False)
    check_same_as_clean("data.csv", y=y)
    assert set(Path("out").read_text("utf-8").splitlines()) <= set(names)


def test_labels_that_look_alike_are_joined_or_reported():
    Path("a b.csv").write_text("x,label\n1,é\n2,e\u0301\n3,cat\n4,Cat.\n", "utf-8")
    said = attempt("train", Path("a b.csv"), "m").err
    assert "row 5, column 2 ('label'): 'Cat.' and 'cat' count as two classes" in said
    assert svmqp.load("m").classes_.tolist() == ["Cat.", "cat", "é"]


def test_another_encoding_must_be_named():
    Path("data.csv").write_bytes(CSV.replace("a,", "größe,", 1).encode("utf-16"))
    write_libsvm("data", X, Y)
    scaled = run("scale data")
    Path("data").write_text(Path("data").read_text(), "utf-16")  # as ">" does in PowerShell 5
    for name in "data.csv", "data":
        assert "--encoding" in failure("train", name)
        check_same_as_clean("--encoding utf-16", name)
    assert run("scale --encoding utf-16 data") == scaled


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\na,b,y\n1,2,0\n\n3,x,1\n4,5,1\n", "row 5, column 2 ('b'): 'x' is text in a column"),
        ("y,a,b\n0,1,2\n1,3\n1,4,5\n", "row 3: it has 2 of the table's 3 cells"),
        ("a,b,y\n1,inf,0\n3,4,1\n", "row 2, column 2 ('b'): 'inf' is not a finite"),
        ("a,b,y\n1,2,0\n3,4,\n5,6,1\n", "row 3, column 3 ('y'): the label is missing"),
        ("a,b,y\n1,2,0\n3,4,1,5\n5,6,1\n", "row 3, column 4: other rows have 3 cells"),
        ("a,b,y\n" + "1,2,0\n" * 300 + "1,2,3,4,5,6\n", "row 302, column 4"),
        ("1,x,0\n1,2,0\n3,4,1\n", "--header or --no-header"),
        ("400,410,kind\n" + "1,2,cat\n3,4,dog\n" * 3, "'kind' beside numbers; say which"),
        ("0,1,2\n1,2,0\n3,4,1\n", "--header or --no-header"),
        ('a,y\n"1,234",0\n"2,345",1\n', "decimals or thousands"),
        ("a;b;y\n1;1.234;0\n2;7;1\n", "decimals or thousands"),
        ("a;b;y\n1,5;1.25;0\n2,5;7;1\n", "row 2, column 2 ('b'): '1.25' has a thousands"),
        ("a,a,y\n1,2,0\n3,4,1\n", "two columns named 'a'"),
        ("a,b,y\n", "no rows"),
        ("\n", "empty"),
    ],
)
def test_faults_in_csv_name_row_and_column(text, message):
    Path("data.csv").write_text(text)
    assert message in failure("train data.csv")


def test_an_assumed_label_column_is_reported():
    Path("data.csv").write_text(BARE)
    assert "took column 4 as the label" in attempt("train data.csv").err


@pytest.mark.parametrize("saved_by", ["command", "estimator", "pipeline"])
def test_prediction_matches_columns_by_name(saved_by):
    Path("data.csv").write_text(CSV)
    run("train data.csv m")
    if saved_by != "command":
        model = (
            svmqp.SVM() if saved_by == "estimator" else make_pipeline(StandardScaler(), svmqp.SVM())
        )
        svmqp.save(model.fit(FRAME[["a", "b", "c"]], Y), "m")
    expected = "".join(f"{label}\n" for label in svmqp.load("m").predict(FRAME[["a", "b", "c"]]))
    for columns, header in [("c note a b", True), ("label b c a", True), ("a b c", False)]:
        FRAME.assign(note="text")[columns.split()].to_csv("new.csv", index=False, header=header)
        result = attempt("predict new.csv m")
        assert result.out == expected
        assert ("Accuracy" in result.err) == ("label" in columns)
    FRAME[["a", "c", "label"]].to_csv("new.csv", index=False)
    assert "lacks columns that the model was trained on: 'b'" in failure("predict new.csv m")
    FRAME[["a", "c"]].to_csv("new.csv", index=False, header=False)
    assert "but the model has 3" in failure("predict new.csv m")


def test_prediction_remembers_where_the_label_was():
    FRAME[["label", "a", "b", "c"]].to_csv("data.csv", index=False, header=False)
    run("train --label 1 data.csv m")
    assert run("predict data.csv m out") == run("predict --label 1 data.csv m out")


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def test_forms_of_arrays():
    np.savez("a.npz", X=X, y=Y)
    np.savez_compressed("b.npz", points=X.astype(">f8"), kinds=Y[:, None].astype(float))
    np.save("c.npy", X), np.save("y.npy", Y), np.savetxt("y.txt", Y)
    savemat("d.mat", {"fea": X.T, "gnd": Y})
    savemat("e.mat", {"set": {"X": X, "y": Y}}, do_compression=True)
    sparse.save_npz("f.npz", sparse.csc_array(X))
    np.savetxt("g.csv", X, delimiter=",")
    for arguments in ["a.npz", "b.npz", "c.npy --labels y.npy", "d.mat", "e.mat"]:
        check_same_as_clean(arguments)
    Path("d.mat").write_bytes(b"Written by a toolbox".ljust(116) + Path("d.mat").read_bytes()[116:])
    savemat("old.mat", {"X": X, "y": Y.astype(float)}, format="4")
    check_same_as_clean("d.mat"), check_same_as_clean("old.mat")
    check_same_as_clean("f.npz --labels y.txt")
    check_same_as_clean("g.csv --labels y.txt")
    names = np.array(["cat", "dog", "goose"])[Y - 1]
    savemat("h.mat", {"X": X, "y": names.astype(object)})
    check_same_as_clean("h.mat", y=names)


@pytest.mark.parametrize("count", [12, 4])
def test_forms_of_image_stacks(count):
    images = np.random.default_rng(0).integers(4, size=(count, 4, 4), dtype=np.uint8)
    y = np.arange(count, dtype=np.uint8) % 2
    savemat("images.mat", {"digits": images.transpose(1, 2, 0)}), savemat("labels.mat", {"t": y})
    Path("a-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
    Path("a-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(y)))
    np.savez("keras.npz", x=images[..., None], y=y)
    for arguments in ["images.mat --labels labels.mat", "a-images-idx3-ubyte.gz", "keras.npz"]:
        check_same_as_clean(arguments, X=images.reshape(count, -1), y=y)
    assert run("predict images.mat m") == run("predict keras.npz m")


def test_a_file_with_both_parts():
    np.savez("both.npz", X_train=X, y_train=Y, X_test=X[:9], y_test=Y[:9])
    assert len(as_read("both.npz")) == 30
    run("train both.npz m")
    assert "/9)" in run("predict both.npz m out")
    assert "/30)" in run("predict --samples X_train both.npz m out")


def test_faults_in_array_files():
    holed = X.copy()
    holed[4, 1] = np.nan
    np.savez("nan.npz", X=holed, y=Y)
    np.savez("two.npz", A=X, B=X, y=Y)
    np.savez("short.npz", X=X, y=Y[:7])
    np.savez("pickle.npz", X=X, y=Y.astype(object))
    np.savez("bare.npz", X=X)
    savemat("cut.mat", {"X": X, "y": Y})
    Path("cut.mat").write_bytes(Path("cut.mat").read_bytes()[:400])
    Path("new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(126) + b"IM")
    Path("huge.idx").write_bytes(b"\0\0\x08\x03" + b"\x00\xff\xff\xff" * 3)
    header = io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (2**30, 2**10)}
    np.lib.format.write_array_header_1_0(header, shape)
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    for name, message in {
        "nan.npz": "row 5, column 2: nan is not a finite number",
        "two.npz": "choose one with --samples",
        "short.npz": "there are 7 labels",
        "pickle.npz": "pickled",
        "bare.npz": "has no labels",
        "cut.mat": "truncated or damaged",
        "new.mat": "-v7",
        "huge.idx": "header promises",
        "huge.npz": "header promises 8,796,093,022",
    }.items():
        said = failure("train", name)
        assert name in said
        assert message in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.random.default_rng(0).bytes(3000), "a binary file"),
        (X.tobytes(), "a binary file"),
        (pickle.dumps(X), "a pickle"),
        (lzma.compress(b"1 1:1\n"), "an archive"),
        (b"1,3 1:0.5 2:1\n2 1:1\n", "multi-label"),
        (b"2 1:1\n1,3 1:0.5 2:1\n", "multi-label"),
        (b"x\n-1 1\n1 0 5\n2 0.5 7\n", "a range file"),
        (b"y\n0 1\n2 9\nx\n-1 1\n1 0 5\n", "a range file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named_for_what_it_is(content, message):
    Path("data").write_bytes(content)
    for command in "train", "scale":
        assert message in failure(command, "data")


@pytest.mark.parametrize("rows", [np.s_[:], np.s_[:4]])
@pytest.mark.parametrize("zero_based", [True, False])
@pytest.mark.parametrize("source", ["python", "exported", "table", "from 0", "from 1", "tune"])
def test_libsvm_text_may_be_numbered_otherwise_than_the_training_data(source, zero_based, rows):
    if source in ("python", "exported"):
        model = svmqp.SVM(break_ties=False).fit(X, Y)
        svmqp.save(model, "m", format="libsvm" if source == "exported" else "svmqp")
    else:
        dump_svmlight_file(X, Y, "data", zero_based=source == "from 0")
        Path("table").write_text(CSV)
        command = "tune --log2c 0 --log2g 0 -o m data" if source == "tune" else "train data m"
        run("train table m" if source == "table" else command)
    dump_svmlight_file(X[rows], Y[rows], "test", zero_based=zero_based)
    expected = svmqp.load("m").predict(
        pd.DataFrame(X, columns=[*"abc"]) if source == "table" else X
    )
    assert_array_equal(np.loadtxt(run("predict test m").split()), expected[rows])


@pytest.mark.parametrize("zero_based", [True, False])
def test_blank_pixels_show_the_numbering_of_a_file_that_lacks_both_ends(zero_based):
    images, digits = (part[:200] for part in load_digits(return_X_y=True))
    images[:, -1] = 0  # the first pixel is blank already
    svmqp.save(model := svmqp.SVM().fit(images, digits), "m")
    dump_svmlight_file(images, digits, "test", zero_based=zero_based)
    result = attempt("predict test m")
    assert_array_equal(np.loadtxt(result.out.split()), model.predict(images))
    assert "warning" not in result.err


def test_a_numbering_that_nothing_shows_is_reported_and_can_be_given():
    svmqp.save(model := svmqp.SVR().fit(X, Y), "m")
    Path("test").write_text("1 1:0.5\n")
    assert "--first-index 0" in attempt("predict test m").err
    for option, row in ("", [0.5, 0, 0]), ("--first-index 0", [0, 0.5, 0]):
        assert float(run("predict", option, "test m")) == pytest.approx(model.predict([row])[0])
