"""What the commands print, write and refuse."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from command_line import attempt, blobs, failure, figures, imported_by, run, write_libsvm
from numpy.testing import assert_allclose, assert_array_equal

import svmqp
from svmqp.cli.main import main

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def data():
    X, y = blobs((3, 1, 2))
    write_libsvm("data", X, y)
    return X, y


def test_published_values_of_heart_scale(data_dir):
    heart = data_dir / "libsvm" / "heart_scale.gz"
    said = run("train", heart)
    assert figures("obj", said) == pytest.approx([-100.87729], abs=1e-5)
    assert figures("rho", said) == pytest.approx([0.4245], abs=1e-4)
    assert "nSV = 132, nBSV = 107\nTotal nSV = 132\n" in said
    said = run("predict", heart, "heart_scale.gz.model out")
    assert said == "Accuracy = 86.6667% (234/270) (classification)\n"


@pytest.mark.parametrize(
    ("name", "options", "result"),
    [
        ("svmguide1", "", "(2677/4000)"),
        ("svmguide1", "-c 2 -g 2", "(3875/4000)"),
        ("svmguide3", "-c 128 -g 0.125", "(36/41)"),
    ],
)
def test_published_values_of_the_guide(data_dir, name, options, result):
    train, test = (data_dir / "libsvm" / f"{name}{part}.gz" for part in ("", ".t"))
    if options:
        run("scale -s ranges -o train", train)
        run("scale -r ranges -o test", test)
        train, test = "train", "test"
    run("train", options, train, "m")
    assert result in run("predict", test, "m out")


@pytest.mark.slow
def test_libsvm_files_need_neither_scikit_learn_nor_pandas(data):
    commands = ["scale data", "train -b 1 data", "train -v 2 data", "train -s 3 data m.svmqp"]
    modules = imported_by(*commands, "predict data data.model out", "predict data m.svmqp out")
    assert not {"sklearn", "pandas"} & modules


def test_help_imports_nothing_heavy():
    commands = [f"{name} --help" for name in ("train", "predict", "scale", "tune")]
    assert "numpy" not in imported_by("--help", "train -h", *commands)
    assert all("examples:" in run(command) for command in ["", *commands])


def test_long_options_mean_the_same_as_short_ones(data):
    run("train -s 0 -t 1 -d 2 -g 0.5 -r -1e-1 -c 3 -e 1e-4 -m 10 -h 0 -b 1 -w1 5 -q data short")
    said = run(
        "train data long --type c-svc --kernel poly --degree 2 --gamma 0.5 --coef0 -0.1 --cost 3",
        "--tol 1e-4 --cache-size 10 --shrinking 0 --probability --weight 1 5 --quiet",
    )
    assert said == ""
    assert Path("short").read_text() == Path("long").read_text()


def test_train_fits_what_the_estimator_fits():
    X, y = blobs((1, -1))
    write_libsvm("data", X, y)
    run("train -w-1 5 -c 2 data m.svmqp")
    model, loaded = (
        svmqp.SVM(C=2, gamma="auto", class_weight={-1: 5}).fit(X, y),
        svmqp.load("m.svmqp"),
    )
    assert_allclose(loaded.decision_function(X), model.decision_function(X), atol=1e-9)
    assert_allclose(svmqp.SVM(**loaded.get_params()).fit(X, y).alpha_, loaded.alpha_, atol=1e-9)


def test_one_class_probabilities_rise_with_the_decision_and_survive_both_formats():
    X, y = blobs((1,), 200)
    write_libsvm("data", X, y)
    run("train -s 2 -b 1 data m")
    model = svmqp.load("m")
    svmqp.save(model, "native")
    svmqp.save(svmqp.load("native"), "again", format="libsvm")
    assert Path("again").read_text() == Path("m").read_text()
    text = run("predict -b 1 data native")
    assert text.startswith("label normal outlier\n")
    label, normal, outlier = np.loadtxt(text.splitlines()[1:]).T
    assert_array_equal(label, model.predict(X))
    assert_allclose(normal + outlier, 1)
    assert (np.diff(normal[np.argsort(model.decision_function(X))]) >= 0).all()
    assert normal[label < 0].max() <= 0.5 <= normal[label > 0].min()
    assert len(np.unique(normal)) == 11


def test_cross_validation_does_not_see_the_held_out_rows():
    random = np.random.default_rng(0)
    write_libsvm("noise", random.normal(size=(200, 5)), random.integers(2, size=200))
    assert 35 < figures("Accuracy", run("train -c 100 -g 5 -v 5 noise"))[0] < 65


def test_cross_validation_with_a_class_of_one_row():
    Path("data").write_text("1 1:0\n1 1:0.1\n1 1:0.2\n2 1:5\n")
    assert run("train -v 4 data") == "Cross Validation Accuracy = 75%\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit data", "'fit' is not a command"),
        ("train", "DATA"),
        ("train -c 0 data", "-c/--cost: must be a positive number"),
        ("train -g nan data", "-g/--gamma"),
        ("train -s 5 data", "4 or nu_svr"),
        ("train -v 1 data", "at least 2"),
        ("train -w1 x data", "weight"),
        ("train -s 4 -c inf data", "finite"),
        ("train -s 1 -n 1 uneven", "largest feasible nu is 0.666666"),
        ("train -t 0 -c inf data", "not separable"),
        ("train -t 4 data", "data, line 1: a precomputed kernel needs 0:N"),
        ("train --encoding x data", "not an encoding"),
        ("train absent", "cannot read absent"),
        ("train same", "every label is 1"),
        ("train halves", "halves, line 2: the label 1.5 is not a whole number"),
        ("train data nowhere/m", "nowhere/m: No such file"),
        ("train data .", "Is a directory"),
        ("predict -b 1 data m out", "train it with -b 1"),
        ("predict m data out", "data is not a model"),
        ("predict m m out", "m is a model, not data"),
        ("scale -l 1 -u 0 data", "lower limit"),
        ("scale -s a -r b data", "not allowed with"),
        ("scale -y 0 1 same", "no range"),
        ("scale -r data data", 'data, line 1: expected "x"'),
        ("tune -s 2 data", "-s 0 or -s 3"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(data, command, message):
    run("train data m")
    Path("uneven").write_text("1 1:1\n1 1:2\n2 1:3\n")
    Path("same").write_text("1 1:1\n1 1:2\n")
    Path("halves").write_text("1 1:1\n1.5 1:2\n")
    before = sorted(Path().iterdir())
    assert message in failure(command)
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    "command",
    [
        "train data data",
        "train data link",
        "train data other",
        "predict data m data",
        "predict data m ./m",
        "scale -s data data",
        "scale -o link data",
        "scale -s new -o new data",
        "tune -o other data other",
        "tune --predictions other data other",
    ],
)
def test_no_input_is_overwritten(data, command):
    run("train data m")
    Path("link").symlink_to("data")
    Path("other").write_text("1 1:1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "choose another name" in failure(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_outputs_may_be_devices_and_links(data):
    Path("link").symlink_to("real")
    run("train data link")
    assert "Accuracy" in run("predict data real", Path(os.devnull))
    run("train --format svmqp data", Path(os.devnull))
    assert Path("link").is_symlink()
    assert not Path(os.devnull).is_file()


def test_without_an_output_file_only_predictions_go_to_standard_output(data):
    run("train data m")
    result = attempt("predict data m")
    assert_array_equal(np.loadtxt(result.out.splitlines()), svmqp.load("m").predict(data[0]))
    assert result.err.startswith("Accuracy = ")


def test_many_classes_are_predicted_in_batches():
    write_libsvm("data", *blobs(range(60), 180))
    X, y = blobs(range(60), 5000, seed=1)
    write_libsvm("test", X, y)
    run("train data m")
    assert_array_equal(np.loadtxt(run("predict test m").splitlines()), svmqp.load("m").predict(X))


def test_warnings_go_to_standard_error():
    write_libsvm("data", *blobs((1, 2), 3000))
    result = attempt("train -q -w9 2 --time-limit 1e-9 data")
    assert (result.status, result.out) == (0, "")
    assert "no row has the label 9" in result.err
    assert "time_limit" in result.err


def test_labels_that_look_like_formulas_stay_text():
    Path("t.csv").write_text('x,label\n0,=1+1\n1,=1+1\n8,"a, b"\n9,"a, b"\n')
    run("train -c 10 t.csv m")
    assert "(4/4)" in run("predict t.csv m out.csv")
    assert Path("out.csv").read_text() == 'prediction\n\'=1+1\n\'=1+1\n"a, b"\n"a, b"\n'
    assert "32-bit integers" in failure("train --format libsvm t.csv other")


@pytest.mark.parametrize(
    ("unused", "used"),
    [
        ("-s 0 -n 0", "-s 1 -n 0"),
        ("-s 2 -c 0", "-s 3 -c 0"),
        ("-s 4 -p -1", "-s 3 -p -1"),
        ("-t 0 -g -1", "-t 3 -g -1"),
        ("-t 2 -d -1", "-t 1 -d -1"),
    ],
)
def test_an_option_is_held_to_its_range_only_where_it_is_used(data, unused, used):
    run("train", unused, "data m.svmqp")
    run("train", unused[:4], "data plain.svmqp")
    assert run("predict data m.svmqp") == run("predict data plain.svmqp")
    assert f"argument {used[5:7]}/" in failure("train", used, "data")


@pytest.mark.parametrize("options", ["", "-s 3"])
@pytest.mark.parametrize(("name", "text"), [("t", ""), ("t.csv", "\n"), ("t.csv", "a,b,c,y\n")])
def test_an_empty_test_file_has_no_predictions(data, options, name, text):
    Path(name).write_text(text)
    run("train", options, "data m")
    assert "= nan" in run("predict", name, "m out")
    assert Path("out").read_text() == ""


def test_an_empty_file_can_be_scaled_by_saved_ranges(data):
    Path("empty").touch()
    run("scale -s ranges data")
    assert run("scale -r ranges empty") == ""
    assert "is empty" in failure("scale empty")


def test_fits_that_can_hardly_be_meant_say_why():
    X = blobs((1,), 40)[0]
    write_libsvm("narrow", X, X[:, 0] / 100)
    write_libsvm("prices", X, np.arange(40) * 37 + 900)
    assert "no support vector and predicts a constant. Lower -p" in attempt("train -s 3 narrow").err
    for command in "train", "train -v 2":
        said = attempt(command, "prices").err
        assert said.count("look like measurements") == said.count("use -s 3") == 1


def test_rows_on_a_one_class_boundary_count_half_for_each_side(data_dir):
    heart = data_dir / "libsvm" / "heart_scale.gz"
    run("train -s 2 -n 0.05 -b 1", heart, "m")
    marks = Path("m").read_text().split("prob_density_marks")[1].split()[:10]
    # libsvm 3.37 with -e 1e-8. With another order of the rows, its own marks move by 0.03.
    theirs = [-0.13569, -0.01432, 0, 0, 0, 0.08542, 0.23233, 0.36018, 0.51312, 0.81372]
    assert_allclose(np.array(marks, float), theirs, atol=0.035)


def test_a_one_class_model_with_no_row_outside_has_probabilities():
    X, y = blobs((1,), 200, features=8)
    write_libsvm("data", X, y)
    run("train -s 2 -n 0.01 -g 0.2 -b 1 data m")
    decisions = svmqp.load("m").decision_function(X)
    assert decisions.min() > -1e-6
    normal = np.loadtxt(run("predict -b 1 data m").splitlines()[1:])[:, 1]
    assert normal.min() >= 0.5
    assert normal.max() == 0.999


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_our_own_kernels_count_the_features_that_training_lacked(kernel):
    X, y = blobs((1, 2), features=5)
    X = np.abs(X)
    write_libsvm("train", X[:, :3], y)
    write_libsvm("test", X, y)
    assert "no " + kernel in failure("train --format libsvm --kernel", kernel, "train m")
    run("train -s 3 -e 1e-9 -g 0.3 --kernel", kernel, "train m")
    padded = svmqp.SVR(kernel=kernel, gamma=0.3, tol=1e-9).fit(X * [1, 1, 1, 0, 0], y)
    assert_allclose(np.loadtxt(run("predict test m").split()), padded.predict(X), atol=1e-6)


def test_tune_scales_to_what_chi2_takes(data):
    run("tune --kernel chi2 -o m data")
    X, y = data
    assert svmqp.load("m")[0].transform(X).min() == 0
    write_libsvm("beyond", X - 1, y)  # below the ranges of training
    assert len(run("predict beyond m").split()) == len(y)


def test_a_message_survives_a_stream_that_lacks_its_letters(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stderr", stream)
    assert main(["train", "größe.csv"]) == 1
    assert rb"cannot read gr\xf6\xdfe.csv" in stream.buffer.getvalue()
