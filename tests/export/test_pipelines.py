"""Pipelines, skl2onnx's own function, and the command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import attempt, failure, run, write_libsvm
from exports import assert_agrees, onnx, outputs, skl2onnx
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from toy_data import blobs, run_python

import svmqp
from svmqp import SVM, SVMCV, SVR, RangeScaler, TableEncoder, to_onnx
from svmqp.features import HOG

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")
SAVED = Path(__file__).parents[1] / "saved_models"
(X, Y), NEW = blobs(90, classes=3), 1.5 * blobs(200, classes=3)[0]


def table(rows, seed=0):
    """With numbers, whole numbers and text, and gaps in the first and the last."""
    random = np.random.default_rng(seed)
    size = np.where(random.random(len(rows)) < 0.1, np.nan, rows[:, 0])
    colour = random.choice(np.array(["red", "dark blue", "grün", np.nan], object), len(rows))
    count = (3 * rows[:, 1]).astype(np.int64)
    return pd.DataFrame({"size (cm)": size, "count": count, "colour": colour, "id": "a"})


def as_fed(frame):
    return frame.assign(colour=frame["colour"].fillna("").astype(object))


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), PCA(2, whiten=True)],
        [preprocessing.MinMaxScaler(), "passthrough", preprocessing.Normalizer()],
        [make_pipeline(preprocessing.RobustScaler(), RangeScaler(0, 3))],
        [make_union(RangeScaler(clip=True), PCA(1))],
        [make_column_transformer((RangeScaler(), [0, 2]), remainder="passthrough")],
    ],
    ids=lambda steps: type(steps[0]).__name__,
)
def test_steps_on_a_matrix(steps):
    model = make_pipeline(*steps, SVM(C=1000, probability=True)).fit(X, Y)
    assert_agrees(to_onnx(model, X), model, NEW)


def test_a_step_that_skl2onnx_has_in_float32_only():
    model = make_pipeline(SimpleImputer(), preprocessing.PolynomialFeatures(), SVR()).fit(X, Y)
    assert_agrees(to_onnx(model, X), model, NEW, tolerance=1e-5)


def test_a_constant_feature_is_scaled_to_zero():
    model = make_pipeline(RangeScaler(), SVR()).fit(X * [1, 0, 1], Y)
    assert_agrees(to_onnx(model, X), model, NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_steps_compute_in_float64_whatever_the_input(dtype):
    rows, new = (10 * X).astype(dtype), (10 * NEW).astype(dtype)
    model = make_pipeline(StandardScaler(), SVR()).fit(rows, Y)
    assert_agrees(to_onnx(model, rows), model, new.astype(float), given=new)


def test_a_frame_of_numbers_is_one_matrix():
    frame, new = (pd.DataFrame(rows, columns=list("abc")) for rows in (X, NEW))
    model = GridSearchCV(make_pipeline(StandardScaler(), SVM()), {"svm__C": [1, 9]}).fit(frame, Y)
    exported = to_onnx(model, frame)
    assert [given.name for given in exported.graph.input] == ["X"]
    assert_agrees(exported, model, new)


@pytest.mark.slow
def test_the_usual_pipeline_for_a_table():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    text = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    columns = make_column_transformer((numbers, ["size (cm)", "count"]), (text, ["colour"]))
    model = make_pipeline(columns, SVMCV(probability=True)).fit(table(X), np.array(list("abc"))[Y])
    exported, new = to_onnx(model, table(X)), table(NEW, 1).replace("red", "unseen")
    assert [given.name for given in exported.graph.input] == ["size (cm)", "count", "colour"]
    assert_agrees(exported, model, new, as_fed(new))


def test_a_gap_as_a_category_in_a_column_with_the_name_of_an_output():
    frame = table(X).rename(columns={"colour": "label"})
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["label"])), SVM()).fit(
        frame, Y
    )
    assert_agrees(
        to_onnx(model, frame), model, frame, frame.assign(label_=as_fed(table(X))["colour"])
    )


def test_the_table_encoder_with_its_gaps_and_spellings():
    encoder = TableEncoder(["colour", "size (cm)", "count"], categorical=["count"])
    model = make_pipeline(encoder, RangeScaler(), SVM()).fit(table(X), Y)
    exported, new = to_onnx(model, table(X).replace("red", "'Red'  ")), table(NEW, 1)
    new.loc[:6, "colour"] = ["RED", " red", "Dark Blue", "'Red'  ", "?", "NA", "unseen"]
    counts = new["count"].astype(float).astype(str).astype(object)
    assert_agrees(exported, model, new, as_fed(new).assign(count=counts))


def test_text():
    random, words = np.random.default_rng(0), [f"é{k}tude, a" for k in range(40)]
    texts = [" ".join(random.choice(words[10 * label :][:20], 8)) for label in [*Y, *Y]]
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), SVM(kernel="linear")).fit(
        texts[:90], Y
    )
    new = np.array([text.title() for text in texts[90:]], object)
    assert_agrees(to_onnx(model, texts[:90]), model, new, tolerance=1e-5)


def test_a_step_that_cannot_be_exported_is_named():
    rows, images = np.abs(X), np.random.default_rng(0).integers(0, 256, (90, 256), np.uint8)
    pytest.importorskip("cv2")
    for step, given, words in [
        (FunctionTransformer(np.sqrt), rows, r"'mine' \(FunctionTransformer\)"),
        (
            make_union(PCA(), preprocessing.SplineTransformer()),
            rows,
            "converter for SplineTransformer",
        ),
        (HOG(), images, r"'mine' \(HOG\): there is no ONNX converter"),
    ]:
        steps = [
            ("first", RangeScaler(0, 1)),
            ("mine", step),
            ("scale", StandardScaler()),
            ("svm", SVM()),
        ]
        with pytest.raises(ValueError, match=f"Cannot export the step .*{words}"):
            to_onnx(Pipeline(steps).fit(given, Y), given)


def test_an_offset_in_y_does_not_hide_a_wrong_step():
    scaler = StandardScaler()
    model = make_pipeline(scaler, SVR()).fit(X, Y + 1e6)
    scaler.transform = lambda rows: rows  # which skl2onnx cannot know
    with pytest.raises(ValueError, match=r"disagrees.*'standardscaler'"):
        to_onnx(model, X)


def test_a_step_that_rounds_too_much_is_named():
    rows = np.float32(X / 100 + 1000)
    model = make_pipeline(StandardScaler(), SVM(C=1000)).fit(rows, Y)
    with pytest.raises(ValueError, match=r"disagrees.*'standardscaler'.*float32"):
        to_onnx(model, rows)


@pytest.mark.slow
def test_skl2onnx_needs_no_call_of_ours_first():
    code = """
        import skl2onnx
        from exports import assert_agrees
        from sklearn.model_selection import GridSearchCV
        from sklearn.pipeline import make_pipeline
        from toy_data import blobs
        from svmqp import *

        X, y = blobs()
        for model, options in [
            (make_pipeline(RangeScaler(), SVM(probability=True)), None),
            (SVC(), {"zipmap": False}),
            (GridSearchCV(NuSVC(), {"nu": [0.4, 0.5]}), None),
            *((kind(), None) for kind in (SVR, NuSVR, OneClassSVM, SVMCV, SVRCV)),
            *((kind(), None) for kind in (LinearSVC, LinearSVR)),
        ]:
            model.fit(X, y)
            for _ in "first", "again":
                assert_agrees(skl2onnx.to_onnx(model, X, options=options), model, X + 0.1)
    """
    run_python(code)


@pytest.mark.slow
@pytest.mark.parametrize("opset", [13, 18, None])
def test_skl2onnx_with_float32_columns(opset):
    frame = pd.DataFrame(np.float32(X), columns=list("abc"))
    model = SVMCV(probability=True).fit(frame, Y)
    assert_agrees(skl2onnx.to_onnx(model, frame, target_opset=opset), model, frame + 0.5)


def test_skl2onnx_is_refused_what_it_would_get_wrong():
    to_onnx(model := SVM().fit(X, Y), X)
    with pytest.raises(ValueError, match="target_opset 13"):
        skl2onnx.to_onnx(model, X, target_opset=12)
    with pytest.raises(ValueError, match="part of another estimator"):
        skl2onnx.to_onnx(OneVsRestClassifier(SVM()).fit(X, Y), X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("path", sorted(SAVED.glob("*.svmqp")), ids=lambda path: path.stem)
def test_the_command_on_every_saved_model(path, in_empty_folder):
    model = svmqp.load(path)
    if path.stem in ("cnn", "hog", "multiscale"):
        assert "front-end for pictures" in failure("export", path, "out.onnx")
        assert not Path("out.onnx").exists()
    elif not isinstance(model, Pipeline) or not isinstance(model[0], TableEncoder):
        run("export", path, "out.onnx")
        rows = np.random.default_rng(0).random((50, model.n_features_in_))
        assert_agrees(onnx.load("out.onnx"), model, rows)


def test_the_command_on_a_table(in_empty_folder):
    model = make_pipeline(TableEncoder(), RangeScaler(), SVR()).fit(table(X).iloc[:, :3], Y)
    svmqp.save(model, "model")
    assert "size (cm)" in attempt("export model out.onnx").err
    new = table(NEW).astype({"count": float})
    assert_agrees(onnx.load("out.onnx"), model, new, as_fed(new))


def test_the_command_checks_on_data_and_replaces_only_its_own_kind(in_empty_folder):
    write_libsvm("data", X, Y)
    run("train data model")
    assert "on 90 rows of data" in attempt("export --check data model out.onnx").err
    assert attempt("export -q model out.onnx") == (0, "", "")
    assert_agrees(onnx.load("out.onnx"), svmqp.load("model"), NEW)
    assert "also an input" in failure("export --force model model")
    for content in b"notes", b"\x08notes":
        Path("other").write_bytes(content)
        assert "is not an ONNX model" in failure("export model other")
        assert Path("other").read_bytes() == content
    run("export --force model other")
    assert outputs(onnx.load("other"), NEW)["label"].shape == (200,)
