import base64
import functools
import io
import json
import os
import socket
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.svm import SVC

import svmqp
from svmqp import SVM, NotSeparableError, datasets
from svmqp.bench import main
from svmqp.bench.compare import compare
from svmqp.bench.conclusions import verdict
from svmqp.bench.contenders import Task, TextbookSVM
from svmqp.bench.findings import Report, Row
from svmqp.bench.layout import layout
from svmqp.bench.mnist import STAGES

pytestmark = pytest.mark.slow

SOLVERS = ["textbook", "qp", "smo", "libsvm"]

MY_FEATURES = """
import numpy as np

seen = []

class Coarse:
    "Every second pixel of every second row."
    def fit(self, images, labels):
        seen.append(("fit", images, labels))
        return self
    def transform(self, images):
        seen.append(("transform", images, None))
        return images[:, ::2, ::2].reshape(len(images), -1) / 255

class Ink(Coarse):
    "One number cannot separate sixes from fours."
    def transform(self, images):
        return images.mean(axis=(1, 2))

class Huge(Coarse):
    def transform(self, images):
        return 1e25 * super().transform(images)

class Broken(Coarse):
    def transform(self, images):
        return np.full((len(images), 3), np.nan)

def factory():
    return Coarse()

instance = Coarse()
number = 3
"""

# Parsing the sample takes seconds, and many tests use it.
mnist_sample = functools.cache(datasets.load_mnist_sample)


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    """No data, a mirror that refuses connections, and my_features.py in the current folder."""
    (tmp_path / "my_features.py").write_text(MY_FEATURES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(datasets, "load_mnist_sample", mnist_sample)
    monkeypatch.delenv("SVMQP_DATA", raising=False)
    monkeypatch.setenv("SVMQP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("COLUMNS", "80")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SVMQP_MIRROR", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        yield
    sys.modules.pop("my_features", None)


@pytest.fixture
def bench(capsys):
    def run(*arguments):
        status = main(["--json", "rows.json", *arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, rows=read_rows())

    return run


@pytest.fixture
def _sample():
    pytest.importorskip("mlxtend")


def read_rows():
    if not Path("rows.json").exists():
        return None
    return json.loads(Path("rows.json").read_text(), parse_constant=pytest.fail)


def only(rows, **wanted):
    [row] = [row for row in rows if wanted.items() <= row.items()]
    return row


def python(*arguments):
    root = Path(svmqp.__file__).parent.parent
    environment = os.environ | {"PYTHONPATH": str(root)}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )


def table_width(output):
    table = output.split("\n\n", 1)[1].split("x libsvm:")[0]
    return max(map(len, table.splitlines()))


def labels_by_image(digits):
    return dict(zip(map(bytes, digits.images), digits.labels, strict=True))


def coarse(images):
    return images[:, ::2, ::2].reshape(len(images), -1) / 255


@pytest.mark.usefixtures("_sample")
class TestMnistOffline:
    def test_every_front_end_margin_and_solver_has_a_row(self, bench):
        pytest.importorskip("cv2")
        result = bench("mnist")
        assert result.status == 0
        assert [(r["features"], r["n_train"], r["C"], r["solver"]) for r in result.rows] == [
            (features, n_train, C, solver)
            for features in ("HOG.classic()", "HOG()", "pixels")
            for n_train, C in ((400, None), (400, 1), (700, 10))
            for solver in (SOLVERS if n_train == 400 else SOLVERS[1:])
        ]
        assert {(r["experiment"], r["data"]) for r in result.rows} == {
            ("mnist", "mlxtend's MNIST sample")
        }
        assert "mlxtend's MNIST sample" in result.out
        assert "single-threaded" in result.out
        assert table_width(result.out) <= 80

    def test_figures_match_a_fit_of_our_own_on_held_out_images(self, bench):
        rows = bench("mnist", "--front-end", "my_features:Coarse").rows
        seen = sys.modules["my_features"].seen
        (_, images, labels), _, (_, test_images, _) = seen[:3]
        trained_on = {bytes(x) for step, batch, _ in seen if step == "fit" for x in batch}
        assert len(trained_on) == 700
        assert not trained_on & set(map(bytes, test_images))

        label_of = labels_by_image(mnist_sample())
        truth = np.array([label_of[bytes(image)] for image in test_images])
        assert list(np.unique(truth[:50], return_counts=True)[1]) == [25, 25]
        exact = SVC(C=1, kernel="linear", tol=1e-9).fit(coarse(images), labels)
        right = exact.predict(coarse(test_images)) == truth
        objective = np.abs(exact.dual_coef_).sum() - np.sum(exact.coef_**2) / 2
        libsvm = only(rows, C=1, solver="libsvm")
        for solver in SOLVERS:
            row = only(rows, C=1, solver=solver)
            assert row["dual_objective"] == pytest.approx(objective, rel=1e-5)
            assert row["ratio_to_libsvm"] == libsvm["fit_seconds"] / row["fit_seconds"]
        row = only(rows, C=1, solver="qp")
        assert (row["accuracy"], row["accuracy_first_50"]) == (right.mean(), right[:50].mean())
        assert (row["n_support"], row["agreement"]) == (len(exact.support_), 1)

    def test_features_that_are_not_separable_are_reported(self, bench, monkeypatch):
        monkeypatch.setattr("svmqp.bench.contenders.LIBSVM_MAX_ROW_VISITS", 400 * 10_000)
        result = bench("mnist", "--front-end", "my_features:Ink")
        assert result.status == 0
        for solver in ("qp", "smo"):
            row = only(result.rows, C=None, solver=solver)
            assert (row["stopped"], row["accuracy"]) == ("not separable", None)
            assert f"{solver}: not separable" in result.out
            assert only(result.rows, C=1, solver=solver)["status"] == "optimal"
        assert "libsvm: stopped at its limit of 10,000 iterations" in result.out

    def test_factories_instances_and_flat_row_transformers_plug_in(self, bench):
        names = ["my_features:factory", "my_features:instance", "sklearn.preprocessing:Normalizer"]
        result = bench("mnist", *(f"--front-end={name}" for name in names))
        assert result.status == 0
        for name in names:
            assert only(result.rows, features=name, C=10, solver="smo")["accuracy"] > 0.95

    def test_a_failure_of_libsvm_is_reported(self, bench):
        result = bench("mnist", "--front-end", "my_features:Huge")
        assert "libsvm: failed" in result.out
        row = only(result.rows, C=None, solver="qp")
        assert (row["status"], row["agreement"]) == ("optimal", None)

    def test_a_front_end_that_fails_is_named(self, bench):
        result = bench("mnist", "--front-end", "my_features:Broken")
        assert (result.status, result.rows) == (2, None)
        assert result.err.splitlines()[-1].startswith("error: front-end my_features:Broken failed")
        assert "NaN" in result.err

    def test_a_narrow_window_cuts_no_number_and_markup_stays_text(self, bench, monkeypatch):
        def fail(*args):
            raise ValueError("[/bold] [red]:smile:")

        monkeypatch.setattr(TextbookSVM, "fit", fail)
        monkeypatch.setenv("COLUMNS", "30")
        result = bench("mnist", "--front-end", "my_features:Coarse")
        assert "textbook: failed: [/bold] [red]:smile:" in result.out
        assert "my_features:Coarse, linear, hard margin, 400 rows" in result.out
        assert "…" not in result.out
        assert f" {only(result.rows, C=1, solver='qp')['dual_objective']:#.6g} " in result.out


@pytest.mark.usefixtures("_sample")
class TestRegressionCheck:
    @pytest.fixture
    def failures(self, bench, monkeypatch):
        """What the bench says against smo, when `faulty` stands in for our SVM there."""

        def run(faulty):
            def choose(solver="auto", **parameters):
                return (faulty if solver == "smo" else SVM)(solver=solver, **parameters)

            monkeypatch.setattr("svmqp.bench.contenders.SVM", choose)
            result = bench("mnist", "--front-end", "my_features:Coarse")
            assert result.status == 1
            assert len(result.rows) == 11
            lines = [line for line in result.err.splitlines() if line.startswith("FAILED")]
            assert all(": smo " in line for line in lines)
            return "\n".join(lines)

        return run

    @staticmethod
    def shrunk(factor):
        class Shrunk(SVM):
            @property
            def alpha_(self):
                return factor * super().alpha_

        return Shrunk

    def test_a_false_claim_of_optimality_fails(self, failures):
        # With a hard margin, 1% off the multipliers costs only 1e-4 of the objective.
        first = failures(self.shrunk(0.99)).splitlines()[0]
        assert "hard margin, 400 rows: smo missed its certificate: not optimal" in first
        assert "worse" not in first

    def test_a_worse_objective_fails(self, failures):
        assert "worse dual objective than libsvm" in failures(self.shrunk(0.9))

    def test_stopping_early_fails(self, failures):
        assert "missed its certificate: max_iter" in failures(functools.partial(SVM, max_iter=2))

    def test_a_false_claim_of_no_separator_fails(self, failures):
        class Refuses(SVM):
            def fit(self, X, y):
                raise NotSeparableError([0, 1])

        assert "but libsvm split them" in failures(Refuses)


def test_uci_scores_are_pooled_over_the_splits(bench):
    result = bench("uci", "--quick", "--front-end", "my_features:Coarse")
    assert result.status == 0
    assert [(r["kernel"], r["solver"]) for r in result.rows] == [
        (kernel, solver) for kernel in ("linear", "rbf") for solver in SOLVERS
    ]
    assert "scikit-learn's UCI digits" in result.out

    label_of = labels_by_image(datasets.load_uci_digits())
    seen = sys.modules["my_features"].seen
    truth, predicted = [], []
    for (_, images, labels), (_, test_images, _) in zip(seen[::3], seen[2::3], strict=True):
        assert (len(labels), len(set(labels)), len(test_images)) == (795, 10, 1002)
        assert not set(map(bytes, images)) & set(map(bytes, test_images))
        predicted += list(SVC(C=0.9).fit(coarse(images), labels == 7).predict(coarse(test_images)))
        truth += [label_of[bytes(image)] == 7 for image in test_images]
    row = only(result.rows, kernel="rbf", solver="libsvm")
    assert (row["data"], row["splits"]) == ("scikit-learn's UCI digits", 2)
    for key, score in (("precision", precision_score), ("recall", recall_score), ("f1", f1_score)):
        assert row[key] == pytest.approx(score(truth, predicted))


def test_raw_pixels_of_real_mnist_give_the_known_optimum(bench, data_dir, monkeypatch):
    monkeypatch.setattr("svmqp.bench.mnist.STAGES", STAGES[:1])  # 400 rows only, to be quick
    identity = "sklearn.preprocessing:FunctionTransformer"
    result = bench("mnist", "--data-dir", str(data_dir), "--front-end", identity)
    assert result.status == 0
    row = only(result.rows, C=None, solver="qp")
    assert (row["data"], row["n_train"], row["n_support"]) == ("MNIST", 400, 52)
    assert row["dual_objective"] == pytest.approx(1.768394170926e-05, rel=1e-8)
    assert row["accuracy"] == 1898 / 1940


def test_the_cnn_on_semeion(bench, data_dir):
    pytest.importorskip("tensorflow")
    result = bench("uci", "--quick", "--data-dir", str(data_dir))
    assert result.status == 0
    assert [row["solver"] for row in result.rows] == [*SOLVERS, *SOLVERS, "cnn"]
    assert {(row["data"], row["features"]) for row in result.rows} == {("Semeion", "CNN()")}
    assert min(row["f1"] for row in result.rows) > 0.94
    assert table_width(result.out) <= 80


def test_the_textbook_call_gives_its_known_answers(classic_hog_file):
    case = np.load(classic_hog_file)
    for C, n_support, intercept in ((None, 38, 2.417), (1, 35, 3.382)):
        model = TextbookSVM(C, "linear", 1.0).fit(case["X"], case["y"])
        assert len(model.support_) == n_support
        assert model.intercept_ == pytest.approx(intercept, abs=5e-4)
        assert np.sum(model.predict(case["X_test"]) == case["y_test"]) == 49


@pytest.mark.usefixtures("_sample")
def test_without_tensorflow_and_opencv_it_runs_on_pixels():
    result = python(
        "-c",
        "import sys; sys.modules.update(tensorflow=None, cv2=None)\n"
        "from svmqp.bench import main; sys.exit(main(['--quick', '--json', 'rows.json']))",
    )
    assert result.returncode == 0, result.stderr
    assert (result.stdout + result.stderr).lower().count("download") == 1
    assert "pip install opencv" in result.stdout
    assert "pip install tensorflow" in result.stdout
    assert {(row["experiment"], row["features"]) for row in read_rows()} == {
        ("mnist", "pixels"),
        ("uci", "pixels / 255"),
    }


def test_with_no_data_at_all_it_says_what_to_install(bench, monkeypatch):
    monkeypatch.setattr(datasets, "load_mnist_sample", mnist_sample.__wrapped__)
    monkeypatch.setitem(sys.modules, "mlxtend.data", None)
    result = bench("mnist")
    assert result.status == 2
    assert "pip install mlxtend" in result.err


def test_help_loads_nothing_heavy():
    result = python("-X", "importtime", "-m", "svmqp.bench", "--help")
    assert result.returncode == 0
    assert "--front-end" in result.stdout
    assert "numpy" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["cifar"], "'cifar' is not one of mnist, uci"),
        (["--data-dir", "typo"], "no such folder: typo"),
        (["--json", "typo/rows.json"], "cannot write"),
        (["--json", "."], "cannot write"),
        (["--report", "typo/page.html"], "cannot write"),
        (["--report", "rows.json"], "different files"),
        (["--handwriting", "typo"], "no such folder: typo"),
        (["--handwriting", "."], "sub-folders named 0 to 9, but . has none"),
        (["uci", "--handwriting", "."], "not for uci"),
        (["--front-end", "my_features"], "module:name"),
        (["--front-end", "typo:Coarse"], "No module named 'typo'"),
        (["--front-end", "my_features:Typo"], "no attribute 'Typo'"),
        (["--front-end", "my_features:number"], "needs the methods"),
        (["--front-end", "my_features:Coarse", "--classic"], "not allowed with"),
    ],
)
def test_a_bad_argument_fails_in_one_line(bench, arguments, reason):
    result = bench(*arguments)
    assert (result.status, result.out, result.rows) == (2, "", None)
    [line] = result.err.splitlines()
    assert reason in line


def test_a_damaged_file_stops_the_bench_before_any_work(bench):
    Path("semeion.data").write_text("1 2 3\n")
    Path("rows.json").write_text('["earlier results"]')
    result = bench("--data-dir", ".")
    assert (result.status, result.out, result.rows) == (2, "", ["earlier results"])
    assert "semeion.data, line 1" in result.err.splitlines()[-1]


def passage(output, title):
    """What follows a title, up to the next blank line, with the wrapping undone."""
    return " ".join(output.split(title)[1].split("\n\n")[0].split())


@pytest.mark.usefixtures("_sample")
def test_it_opens_with_the_solvers_and_ends_with_a_verdict_from_its_rows(bench):
    result = bench("--quick", "--front-end", "my_features:Coarse")
    opening = [line.split()[:2] for line in result.out.splitlines()[1:5]]
    assert [name for name, _ in opening] == SOLVERS
    assert [name for name, word in opening if word == "Ours."] == ["qp", "smo"]

    [offline] = [line for line in (result.out + result.err).splitlines() if "download" in line]
    assert all(word in offline for word in ("Offline", "refused", "for MNIST", "for Semeion"))

    said = passage(result.out, "\nVerdict")
    assert " ".join(result.out.split()).endswith(said)
    assert "qp found it on 5 of 5 problems, exactly on 5." in said
    assert "libsvm found it on 5 of 5 problems, exactly on none." in said
    best = max(r["accuracy"] for r in result.rows if r["solver"] == "smo" and r["splits"] == 2)
    assert f"got {best:.2%} right" in said


def test_the_verdict_gives_no_prize_for_a_quick_wrong_answer():
    def row(C, solver, seconds, shortfall=0.0):
        figures = {"fit_seconds": seconds, "ratio_to_libsvm": 4e-4 / seconds}
        names = {"experiment": "uci", "data": "", "features": "f", "kernel": "rbf"}
        return Row(C=C, solver=solver, n_train=9, n_test=9, shortfall=shortfall, **figures, **names)

    rows = [row(1, "textbook", 1e-5, 0.03), row(1, "smo", 5e-5), row(1, "libsvm", 4e-4)]
    rows += [row(2, "smo", 8e-4), row(2, "libsvm", 4e-4)]
    said = [text for _, text in verdict([Report("uci", "", "", {}, rows)]).entries]
    assert "It fell 3.0% short on f, rbf, C = 1, 9 rows." in said[0]
    assert said[-2:] == [
        "smo was the fastest to the optimum on 1 of 2 problems, libsvm on 1.",
        "smo was 2.0x faster than libsvm on average, and at worst 2.0x slower.",
    ]
    assert layout(Report("uci", "", "", {}, rows)).groups[0].lines[1][:3] == ["smo", "0.050", "8.0"]


def test_the_textbook_call_is_three_percent_short_on_the_classic_hog(classic_hog_file):
    case, report = np.load(classic_hog_file), Report("mnist", "", "", {})
    task = Task(case["X"], case["y"], case["X_test"], case["y_test"], "linear", 1, 1.0)
    compare(report, "HOG.classic()", [task], dict.fromkeys(SOLVERS, 1))
    assert [row.found_optimum for row in report.rows] == [False, True, True, True]
    assert layout(report).groups[0].remarks == ["textbook: 3.2% short of the optimum"]


def test_a_windows_code_page_can_take_the_output(monkeypatch):
    Path("模块.py").write_text(MY_FEATURES)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert main(["uci", "--quick", "--front-end", "模块:Coarse"]) == 0
    sys.stdout.seek(0)
    assert "\\u6a21\\u5757:Coarse" in passage(sys.stdout.read(), "Verdict")


class Page(HTMLParser):
    """The tags, attributes and texts of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture
def handwriting(_sample):
    """Three each of 4, 6 and 7; and a six among the fours, with an awkward name."""
    pytest.importorskip("cv2")
    pytest.importorskip("matplotlib")
    from pages import handwriting_folder

    folder = handwriting_folder(Path("手写"), ("4", "6", "7"), (4, 6, 7))
    name = "$x$ &amp; [red]六.bmp" if os.name == "nt" else "$x$ &amp; <script>[red]六.bmp"
    (folder / "4" / name).write_bytes((folder / "6" / "0.bmp").read_bytes())
    return SimpleNamespace(folder=str(folder), misfiled=f"4/{name}")


def test_handwriting_is_a_second_test_set_for_six_against_four(bench, handwriting, monkeypatch):
    monkeypatch.setattr("svmqp.bench.mnist.STAGES", STAGES[1:])
    result = bench("mnist", "--handwriting", handwriting.folder)
    assert result.status == 0
    assert all(row["n_test"] == 300 and row["accuracy_handwriting"] for row in result.rows)
    best = only(result.rows, features="HOG.multiscale()", solver="smo")
    assert (best["n_train"], best["accuracy_handwriting"]) == (400, 6 / 7)
    assert f"{handwriting.misfiled} read as 6" in result.out
    assert "3 of your pictures that are not of 4 or 6" in result.out
    assert table_width(result.out) <= 80


@pytest.mark.parametrize(
    ("stray", "reason"), [("4/cut.png", "cut.png is damaged"), ("four/a.png", "a.png is in none")]
)
def test_bad_handwriting_stops_the_bench_before_any_work(bench, handwriting, stray, reason):
    Path(handwriting.folder, stray).parent.mkdir(exist_ok=True)
    Path(handwriting.folder, stray).touch()
    result = bench("--handwriting", handwriting.folder)
    [line] = result.err.splitlines()
    assert (result.status, result.out) == (2, "")
    assert reason in line


def test_digits_match_libsvm_and_the_page_shows_them(bench, handwriting):
    from matplotlib.image import imread

    result = bench(
        *("digits", "uci", "--quick", "--front-end", "my_features:Coarse"),
        *("--handwriting", handwriting.folder, "--report", "page.html"),
    )
    assert result.status == 0
    (_, images, labels), _, (_, unseen, _) = sys.modules["my_features"].seen[:3]
    label_of = labels_by_image(mnist_sample())
    truth = [label_of[bytes(image)] for image in unseen[:1500]] + [4] * 4 + [6] * 3 + [7] * 3
    peer = SVC(C=10, gamma=1.5 / coarse(images).var(axis=0).sum(), break_ties=True)
    wrong = peer.fit(coarse(images), labels).predict(coarse(unseen)) != truth
    row = only(result.rows, experiment="digits", n_train=3500)
    assert row["accuracy"] == pytest.approx(1 - wrong[:1500].mean(), abs=1 / 1500)
    assert row["accuracy_handwriting"] == pytest.approx(1 - wrong[1500:].mean())
    assert only(result.rows, experiment="digits", splits=2)["accuracy_handwriting"] is None

    page = Page("page.html")
    assert {handwriting.misfiled, f"{100 * (1 - row['accuracy']):.2f}", "libsvm"} <= {*page.texts}
    assert any(f"numpy {np.__version__}" in text for text in page.texts)
    assert {"Verdict", "Optimum", "Speed", "Accuracy"} <= {*page.texts}
    assert not {"script", "link", "a"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert [source.split(";")[0] for source in sources].count("data:image/svg+xml") == 3
    first = imread(io.BytesIO(base64.b64decode(sources[1].removeprefix("data:image/png;base64,"))))
    np.testing.assert_allclose(first[..., 0], unseen[wrong.argmax()] / 255, atol=0.01)


def test_digits_compares_every_front_end(bench, data_dir, monkeypatch):
    for module in "cv2", "tensorflow":
        pytest.importorskip(module)
    monkeypatch.setattr(
        "svmqp.bench.ten_digits.CNN", functools.partial(svmqp.features.CNN, steps=40)
    )
    load = datasets.load_mnist
    # Training rows stand in for the test set, which is for final figures only.
    few = {"train": slice(1000), "test": slice(-500, None)}
    monkeypatch.setattr(
        datasets,
        "load_mnist",
        lambda part, data_dir: datasets.Digits(*(a[few[part]] for a in load(data_dir=data_dir))),
    )
    result = bench("digits", "--quick", "--data-dir", str(data_dir))
    assert result.status == 0
    assert [row["n_features"] for row in result.rows] == [
        *(784, 64, 64, 200, 256, 456),
        *(256, 64, 64, 200, 256, 456),
    ]
    for data in "MNIST", "Semeion":
        accuracy = {row["features"]: row["accuracy"] for row in result.rows if row["data"] == data}
        assert accuracy["HOG.multiscale() + PCA"] > max(
            0.975, accuracy["HOG()"], accuracy["pixels"]
        )
    assert max(map(len, result.out.splitlines())) <= 80


def test_a_report_without_matplotlib_fails_before_any_work(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = bench("--report", "page.html")
    assert (result.status, result.out) == (2, "")
    assert "pip install matplotlib" in result.err
