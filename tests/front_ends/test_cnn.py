import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import correlate
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils import shuffle

from svmqp.datasets import load_semeion
from svmqp.features import CNN

pytestmark = pytest.mark.slow

tf = pytest.importorskip("tensorflow")

X, DIGITS = shuffle(*load_digits(return_X_y=True), random_state=0)
WORDS = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
y = WORDS[DIGITS]


@pytest.fixture(scope="module")
def cnn():
    return CNN().fit(X[:1600:2], y[:1600:2])


def numpy_network(weights, image):
    """h_fc1 and the softmax of one image, layer by layer in the textbook's order."""
    h = image[..., None] / image.max()
    for W, b in weights[0:2], weights[2:4]:
        padded = np.pad(h, ((2, 2), (2, 2), (0, 0)))
        maps = [correlate(padded, W[..., k], mode="valid") for k in range(len(b))]
        h = np.maximum(np.concatenate(maps, axis=2) + b, 0)
        h = np.pad(h, ((0, h.shape[0] % 2), (0, h.shape[1] % 2), (0, 0)))
        h = h.reshape(h.shape[0] // 2, 2, h.shape[1] // 2, 2, -1).max(axis=(1, 3))
    h_fc1 = np.maximum(h.ravel() @ weights[4] + weights[5], 0)
    return h_fc1, softmax(h_fc1 @ weights[6] + weights[7])


@pytest.mark.parametrize("size", [(16, 16), (11, 7), (1, 3)])
@pytest.mark.parametrize("recipe", ["default", "classic"])
def test_outputs_match_a_network_written_in_numpy(recipe, size):
    images = np.random.default_rng(0).integers(0, 256, (6, *size), dtype=np.uint8)
    cnn = CNN(recipe, steps=3).fit(images, [0, 1, 2, 0, 1, 2])
    h_fc1, probabilities = numpy_network(cnn.weights_, images[0])
    assert h_fc1.shape == (256,)
    np.testing.assert_allclose(cnn.transform(images)[0], h_fc1, atol=1e-4)
    np.testing.assert_allclose(cnn.predict_proba(images)[0], probabilities, atol=1e-4)


def test_learns_digits_and_answers_in_the_callers_labels(cnn):
    assert list(cnn.classes_) == sorted(WORDS)
    assert cnn.score(X[1::2], y[1::2]) > 0.97
    probabilities = cnn.predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(cnn.predict(X), cnn.classes_[probabilities.argmax(axis=1)])


def test_features_find_semeions_sevens(data_dir):
    images, labels = load_semeion(data_dir=data_dir)
    found, truth = [], []
    for seed in range(3):
        train, test = np.split(np.random.default_rng(seed).permutation(len(labels)), [795])
        features = CNN().fit(images[train], labels[train]).transform(images)
        found.extend(SVC(C=0.9).fit(features[train], labels[train] == 7).predict(features[test]))
        truth.extend(labels[test] == 7)
    assert f1_score(truth, found) >= 0.96


def test_classic_starts_from_small_weights_and_moves_them_by_its_learning_rate():
    *_, W_fc1, b_fc1, _, b_fc2 = CNN.classic(steps=1).fit(X, y).weights_
    # A normal cut at ±2σ keeps 0.8796 of its spread, and Adam's first step is ± the rate.
    assert W_fc1.std() == pytest.approx(0.08796, rel=0.01)
    assert np.abs(W_fc1).max() < 0.2002
    assert np.abs(b_fc1 - 0.1).max() == pytest.approx(1e-4, rel=0.01)
    np.testing.assert_allclose(np.abs(b_fc2 - 0.1), 1e-4, rtol=0.01)


def test_default_steps_grow_with_the_data(cnn):
    many = np.random.default_rng(0).random((3200, 2, 2))
    assert cnn.steps_ == 300
    assert CNN().fit(many, np.arange(3200) % 2).steps_ == 600


def test_works_in_a_cloned_pipeline():
    pipeline = clone(make_pipeline(CNN.classic(steps=100), SVC())).fit(X[::2], y[::2])
    assert (pipeline[0].recipe, pipeline[0].steps_) == ("classic", 100)
    assert pipeline.score(X[1::2], y[1::2]) > 0.9
    assert len(pipeline[:-1].get_feature_names_out()) == 256


def test_the_seed_alone_decides_the_features():
    def features(**parameters):
        return CNN(steps=10, **parameters).fit_transform(X[:100], y[:100])

    np.testing.assert_array_equal(features(), features())
    assert not np.allclose(features(), features(random_state=1))
    assert not np.allclose(features(random_state=None), features(random_state=None))
    for generator in np.random.default_rng, np.random.RandomState:
        np.testing.assert_array_equal(*(features(random_state=generator(5)) for _ in range(2)))


def test_a_new_process_gives_the_same_features_in_silence_and_keeps_its_seeds(cnn, tmp_path):
    (tmp_path / "given").write_bytes(pickle.dumps((cnn, X, y)))
    script = """
import os, pickle, random, sys
from pathlib import Path
import numpy as np
from svmqp.features import CNN

folder = Path(sys.argv[1])
cnn, X, y = pickle.loads((folder / "given").read_bytes())
assert "tensorflow" not in sys.modules
seeds = pickle.dumps((random.getstate(), np.random.get_state()))
loaded = cnn.transform(X)
for side in range(2, 12):
    CNN(steps=2).fit_transform(np.ones((side, side, side)), range(side))
refitted = CNN(steps=10).fit_transform(X, y)
assert seeds == pickle.dumps((random.getstate(), np.random.get_state()))
np.savez(folder / "features", loaded=loaded, refitted=refitted)
os.write(2, b"stderr still works")
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True)
    assert (result.stdout, result.stderr) == (b"", b"stderr still works")
    features = np.load(tmp_path / "features.npz")
    np.testing.assert_array_equal(features["loaded"], cnn.transform(X))
    np.testing.assert_array_equal(features["refitted"], CNN(steps=10).fit_transform(X, y))


def test_tensorflows_random_stream_is_left_alone():
    tf.random.set_seed(1)
    expected = tf.random.uniform([3]).numpy()
    tf.random.set_seed(1)
    CNN(steps=2).fit(X, y)
    np.testing.assert_array_equal(tf.random.uniform([3]), expected)


@pytest.mark.parametrize(
    ("verbose", "terminal", "shown"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_progress(verbose, terminal, shown, capsys, monkeypatch):
    monkeypatch.setattr("svmqp.runtime.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    CNN(steps=2, verbose=verbose).fit(X, y)
    output = capsys.readouterr()
    assert output.out == ""
    assert "training the CNN, 2/2 steps" in output.err if shown else output.err == ""


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("recipe", "fancy"),
        ("steps", 0),
        ("steps", 2.5),
        ("random_state", -1),
        ("random_state", "seed"),
        ("verbose", "yes"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        CNN(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (None, "y is None"),
        ([0, 1, 0], "4 images but 3 labels"),
        ([7, 7, 7, 7], "two classes"),
        ([0, 1, 0, np.nan], "NaN"),
        ([0.1, 0.7, 0.3, 0.9], "continuous"),
        (np.eye(4), "1d array"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(labels, cause):
    with pytest.raises(ValueError, match=cause):
        CNN().fit(X[:4], labels)


@pytest.mark.parametrize("method", ["transform", "predict", "predict_proba"])
def test_needs_a_fit_on_images_of_the_same_size(cnn, method):
    with pytest.raises(NotFittedError):
        getattr(CNN(), method)(X)
    with pytest.raises(ValueError, match=r"size \(8, 8\), but these have size \(4, 16\)"):
        getattr(cnn, method)(X.reshape(-1, 4, 16))
