"""What holds for every front-end: the forms of input, bad input, and optional packages."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import config_context

from svmqp.features import CNN, HOG

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 12, 12), dtype=np.uint8)
IMAGES[1] //= 3
IMAGES[2] = 0
IMAGES[3] %= 2
LABELS = [0, 1, 0, 1, 0, 1]


@pytest.fixture(scope="module", params=["HOG", "classic HOG", "multiscale HOG", "CNN"])
def front_end(request):
    if request.param == "CNN":
        pytest.importorskip("tensorflow")
        return CNN(steps=3).fit(IMAGES, LABELS)
    pytest.importorskip("cv2")
    return HOG() if request.param == "HOG" else HOG(request.param.split()[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "stored",
    [
        pytest.param(IMAGES / 255, id="float64 in 0..1"),
        pytest.param(IMAGES / np.float32(255), id="float32 in 0..1"),
        pytest.param(IMAGES / np.float16(255), id="float16 in 0..1"),
        pytest.param(IMAGES.astype(float), id="floats in 0..255"),
        pytest.param(IMAGES.astype(np.int64), id="int64"),
        pytest.param(IMAGES.reshape(6, -1), id="flat rows"),
        pytest.param(csr_array(IMAGES.reshape(6, -1)), id="sparse rows"),
        pytest.param(IMAGES[..., None], id="one channel"),
        pytest.param(IMAGES.tolist(), id="lists"),
        pytest.param(np.asfortranarray(IMAGES), id="Fortran order"),
    ],
)
def test_storage_does_not_change_the_features(front_end, stored):
    np.testing.assert_array_equal(front_end.transform(stored), front_end.transform(IMAGES))


@pytest.mark.parametrize(
    "ink", [True, np.uint8(1), np.int64(1), 1.0, 1.04, np.uint16(65535)], ids=repr
)
def test_black_and_white_is_full_ink_in_any_type(front_end, ink):
    mask = IMAGES > 127
    expected = front_end.transform(mask * np.uint8(255))
    np.testing.assert_array_equal(front_end.transform(mask * ink), expected)


def test_features_do_not_depend_on_the_rest_of_the_batch(front_end):
    mixed = np.concatenate([IMAGES, IMAGES / 255, IMAGES // 15, IMAGES * 257.0] * 3)
    alone = [front_end.transform([image])[0] for image in mixed]
    np.testing.assert_array_equal(front_end.transform(mixed), alone)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_the_callers_images_are_left_alone(front_end, dtype):
    images = IMAGES.astype(dtype)
    front_end.transform(images)
    np.testing.assert_array_equal(images, IMAGES)


def test_pandas_output_has_the_feature_names(front_end):
    pytest.importorskip("pandas")
    with config_context(transform_output="pandas"):
        table = front_end.transform(IMAGES)
    assert list(table.columns) == list(front_end.get_feature_names_out())


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (np.full((6, 12, 12), np.nan), "NaN"),
        (np.full((6, 12, 12), np.inf), "infinity"),
        (IMAGES / 128 - 1, "negative pixels"),
        (np.zeros((6, 150)), "150 pixels are not square"),
        (np.zeros((6, 12, 12, 3)), "colour"),
        (np.zeros(144), r"got shape \(144,\)"),
        (np.zeros((0, 12, 12)), "0 sample"),
        (np.zeros((6, 0, 12)), r"got shape \(6, 0, 12\)"),
        ([np.zeros((12, 12)), np.zeros((9, 9))], "differ in size"),
        (["four.bmp", "six.bmp"], "strings"),
    ],
)
def test_bad_images_are_refused_with_the_cause(front_end, images, cause):
    with pytest.raises(ValueError, match=cause):
        front_end.transform(images)
    with pytest.raises(ValueError, match=cause):
        front_end.fit(images, LABELS)


@pytest.mark.slow
def test_optional_packages_load_on_first_use_and_are_named_when_missing():
    script = """
import sys
from svmqp.features import CNN, HOG
assert not {"cv2", "tensorflow"} & set(sys.modules)
sys.modules["cv2"] = sys.modules["tensorflow"] = None
for front_end in HOG(), CNN():
    try:
        front_end.fit_transform([[0, 1, 1, 0], [1, 0, 0, 1]], [0, 1])
    except ImportError as error:
        print(error, file=sys.stderr)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.splitlines() == [
        "HOG needs cv2, which is not installed: pip install opencv-python-headless",
        "CNN needs tensorflow, which is not installed: pip install tensorflow",
    ]
