"""Our commands and files against the real svm-train, svm-predict and svm-scale."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from command_line import attempt, blobs, figures, libsvm, run, write_libsvm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

import svmqp

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LABELS = [(1, -1), (-1, 1), (2, 7), (7, 2), (3, 1, 2), (5, -4, 9, 0)]
OPTIONS = [
    "-s 0 -t 0",
    "-s 0 -t 1 -d 2 -r 1 -g 0.2",
    "-s 0 -t 2 -c 3 -w2 4 -h 0 -m 50",
    "-s 0 -t 3 -g 0.05 -r -1e-1",
    "-s 1 -n 0.7",
    "-s 2 -n 0.3",
    "-s 3 -p 0.3 -c 2",
    "-s 3 -t 0",
    "-s 4 -n 0.4",
]


def make_data(labels):
    write_libsvm("train", *blobs(labels))
    X, y = blobs(labels, 300, seed=1)
    write_libsvm("test", X, y)
    return X


def check_both_predict_alike(model, test="test"):
    ours, theirs = run("predict", test, model, "ours"), libsvm("svm-predict", test, model, "theirs")
    assert ours == theirs.replace("-nan", "nan")
    assert_allclose(np.loadtxt("ours"), np.loadtxt("theirs"), rtol=0, atol=1e-10)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("labels", [(7, 2), (3, 1, 2)])
def test_training_reports_and_models_agree(options, labels):
    X = make_data(labels)
    theirs = libsvm("svm-train -e 1e-7", options, "train their.model")
    ours = run("train -e 1e-7", options, "train our.model")
    for name in ("obj", "rho", "nu", "C", "epsilon", "nSV", "nBSV"):
        assert_allclose(
            figures(name, ours), figures(name, theirs), rtol=1e-4, atol=1e-4, err_msg=name
        )
    check_both_predict_alike("our.model")
    from_ours = np.loadtxt("ours")
    check_both_predict_alike("their.model")
    assert_allclose(from_ours, np.loadtxt("theirs"), atol=1e-3)
    assert_allclose(svmqp.load("their.model").predict(X), np.loadtxt("theirs"), atol=1e-10)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("trainer", ["ours", "theirs"])
def test_probabilities_keep_their_columns_in_any_label_order(labels, trainer):
    X = make_data(labels)
    if trainer == "ours":
        run("train -b 1 train m")
    else:
        libsvm("svm-train -b 1 train m")
    run("predict -b 1 test m ours")
    libsvm("svm-predict -b 1 test m theirs")
    heading = Path("theirs").read_text().splitlines()[0]
    assert Path("ours").read_text().splitlines()[0] == heading
    order = (1, -1) if set(labels) == {1, -1} else labels
    assert heading.split() == ["labels", *map(str, order)]

    # libsvm couples more than two classes by an iteration that stops at 0.005 / classes.
    atol = 1e-6 if len(labels) == 2 else 5e-3
    ours, theirs = (np.loadtxt(name, skiprows=1) for name in ("ours", "theirs"))
    assert_allclose(ours[:, 1:], theirs[:, 1:], atol=atol)
    assert_array_equal(ours[:, 0], np.array(order)[ours[:, 1:].argmax(axis=1)])
    assert_allclose(
        svmqp.load("m").predict_proba(X), theirs[:, 1:][:, np.argsort(order)], atol=atol
    )
    check_both_predict_alike("m")


@pytest.mark.parametrize("labels", list(itertools.permutations([1, 2, 3])))
def test_tied_votes_go_to_the_first_label_of_the_file(labels):
    # With no support vectors the intercepts alone vote, and these give each class one win.
    Path("m").write_text(
        "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 0\nrho -1 2 -3\n"
        f"label {' '.join(map(str, labels))}\nnr_sv 0 0 0\nSV\n"
    )
    Path("test").write_text("1 1:1\n")
    check_both_predict_alike("m")
    assert np.loadtxt("ours") == labels[0]
    svmqp.save(svmqp.load("m"), "native")
    assert svmqp.load("native").predict([[1.0]]) == [labels[0]]


@pytest.mark.parametrize("options", ["-b 1", "-s 1 -b 1 -t 1", "-s 2", "-s 3 -b 1", "-s 4 -b 1"])
def test_a_libsvm_model_survives_our_format(options):
    make_data((5, -4, 9, 0))
    libsvm("svm-train", options, "train m")
    svmqp.save(svmqp.load("m"), "native")
    svmqp.save(svmqp.load("native"), "again", format="libsvm")
    flag = "-b 1" if "-b" in options else ""
    said = [libsvm("svm-predict", flag, "test", name, f"{name}.out") for name in ("m", "again")]
    assert said[0] == said[1]
    assert Path("m.out").read_text() == Path("again.out").read_text()


@pytest.mark.parametrize(
    "model",
    [
        svmqp.SVM(break_ties=False),
        svmqp.SVM(kernel="linear", break_ties=False),
        svmqp.NuSVC(kernel="poly", break_ties=False),
        svmqp.OneClassSVM(),
        svmqp.SVR(),
        svmqp.NuSVR(),
    ],
)
@pytest.mark.parametrize("labels", [(7, 2), (5, -4, 9, 0)])
def test_svm_predict_reads_what_save_writes(model, labels):
    X = make_data(labels)
    svmqp.save(model.fit(*blobs(labels)), "m", format="libsvm")
    libsvm("svm-predict test m theirs")
    assert_allclose(model.predict(X), np.loadtxt("theirs"), atol=1e-10)


def test_the_laplace_scale_is_near_libsvms_and_both_report_it():
    write_libsvm("train", *blobs((1, 2, 3, 4), 400))
    ours, theirs = run("train -s 3 -b 1 train m"), libsvm("svm-train -s 3 -b 1 train other")
    assert figures("sigma", ours) == pytest.approx(figures("sigma", theirs), rel=0.05)
    assert run("predict -b 1 train m ours") == libsvm("svm-predict -b 1 train m theirs")


@pytest.mark.parametrize("options", ["-t 0", "-t 1", "-t 2"])
def test_test_files_may_be_narrower_or_wider(options):
    make_data((3, 1, 2))
    run("train", options, "-s 3 train m")
    for text in ["1 1:0.5\n2\n", "1 1:0.5 4:1 7:-2\n2 3:1\n", "1 0:1 2:1\n2 1:1 2147483647:1\n"]:
        Path("other").write_text(text)
        check_both_predict_alike("m", "other")


def test_indices_may_start_at_zero_or_be_huge():
    X, y = blobs((1, 2))
    for first in (0, 2**31 - 3):
        write_libsvm("test", X, y, first)
        for options in ("-t 0", "-g 0.5"):
            ours, theirs = (
                run("train", options, "test m"),
                libsvm("svm-train", options, "test other"),
            )
            assert figures("obj", ours) == pytest.approx(figures("obj", theirs), rel=1e-4)
            check_both_predict_alike("m")
            check_both_predict_alike("other")


@pytest.mark.parametrize("kind", ["-s 0", "-s 4"])
def test_precomputed_kernels_with_shuffled_serial_numbers(kind):
    (X, y), (Z, truth) = blobs((3, 1, 2)), blobs((3, 1, 2), 40, seed=1)
    rows = np.random.default_rng(0).permutation(60)[:50]
    write_libsvm("train", np.column_stack([rows + 1, rbf_kernel(X[rows], X)]), y[rows], first=0)
    write_libsvm("test", np.column_stack([np.ones(40), rbf_kernel(Z, X)]), truth, first=0)
    ours, theirs = run("train -t 4", kind, "train m"), libsvm("svm-train -t 4", kind, "train other")
    assert figures("obj", ours) == pytest.approx(figures("obj", theirs), rel=1e-4)
    check_both_predict_alike("other")
    check_both_predict_alike("m")
    run("train -t 4", kind, "train m.svmqp")
    run("predict test m.svmqp ours")
    assert_allclose(np.loadtxt("ours"), np.loadtxt("theirs"), atol=1e-10)


@pytest.mark.parametrize("options", ["", "-l 0", "-l -2 -u 5 -y -1 1"])
def test_scaling_is_the_same_to_the_byte(options):
    random = np.random.default_rng(0)
    for name, width in (("train", 6), ("test", 6), ("narrow", 4)):
        X = (random.normal(size=(30, 6)) * (random.random((30, 6)) < 0.6)).round(3) * 100
        X[:, 1], X[:, 2] = 7, np.abs(X[:, 2])
        write_libsvm(name, X[:, :width], random.normal(size=30).round(2))
    assert run("scale", options, "-s ours train") == libsvm("svm-scale", options, "-s theirs train")
    assert Path("ours").read_text() == Path("theirs").read_text()
    for name in ("test", "narrow"):
        ours = attempt("scale -r theirs", name)
        assert "lacks 1 features, such as 2" in ours.err
        assert ours.out == libsvm("svm-scale -r ours", name)


@pytest.mark.parametrize("options", ["-s 0", "-s 1", "-s 2", "-s 3"])
def test_leave_one_out_gives_libsvms_lines(options):
    write_libsvm("train", *blobs((1, -1), 24))
    ours = run("train -q -e 1e-7 -v 24", options, "train").splitlines()
    theirs = libsvm("svm-train -q -e 1e-7 -v 24", options, "train").splitlines()
    for our_line, their_line in zip(ours, theirs, strict=True):
        (name, value), (their_name, their_value) = our_line.split(" = "), their_line.split(" = ")
        assert name == their_name
        assert float(value.strip("%")) == pytest.approx(float(their_value.strip("%")), rel=1e-4)
    assert [path.name for path in Path().iterdir()] == ["train"]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ((4,), ""),
        ((4,), "-b 1"),
        ((1, -1), "-w1 0"),
        ((1, -1), "-w-1 0"),
        ((3, 1, 2), "-w1 0"),
        ((1, 2), "-s 3 -p 9"),
        ((1, 2), "-s 3 -p 9 -t 0"),
        ((1, 2), "-s 2 -n 1"),
    ],
)
def test_the_degenerate_models_of_svm_train(labels, options):
    X = make_data(labels)
    libsvm("svm-train", options, "train m")
    check_both_predict_alike("m")
    model = svmqp.load("m", n_features=3)
    assert_allclose(model.predict(X), np.loadtxt("theirs"))
    svmqp.save(model, "native")
    svmqp.save(svmqp.load("native"), "again", format="libsvm")
    check_both_predict_alike("again")
    assert_allclose(np.loadtxt(run("predict test native").split()), np.loadtxt("theirs"))
    if "-b" in options:
        assert run("predict -b 1 test m") == "labels 4\n" + "4 1\n" * len(X)


@pytest.mark.parametrize("options", ["-w1 0", "-w-1 0 -b 1", "-w1 0 -t 0"])
def test_a_class_without_weight_is_never_predicted(options):
    make_data((1, -1))
    run("train", options, "train m")
    check_both_predict_alike("m")
    other = -1 if "-w1" in options else 1
    assert (np.loadtxt("ours") == other).all()
    assert run("train -v 3", options, "train") == "Cross Validation Accuracy = 50%\n"


@pytest.mark.parametrize("options", ["", "-s 3 -p 9"])
def test_a_model_needs_no_last_line_break(options):
    make_data((1, 2))
    libsvm("svm-train", options, "train m")
    for end in b"\n", b"\r\n", b"\r":
        Path("bare").write_bytes(end.join(Path("m").read_bytes().splitlines()).rstrip())
        assert run("predict test bare") == run("predict test m")
