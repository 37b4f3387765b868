import pickle

import numpy as np
import pytest
from scipy import ndimage
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from svmqp.datasets import load_mnist
from svmqp.features import HOG
from svmqp.features.deskew import _sheared

cv2 = pytest.importorskip("cv2")

both_recipes = pytest.mark.parametrize("hog", [HOG(), HOG.classic()], ids=["default", "classic"])


def noise(n, height, width):
    return np.random.default_rng(0).integers(0, 256, (n, height, width), dtype=np.uint8)


def one_image_at_a_time(image, height, width):
    """The recipe with OpenCV's moments and borders, SciPy's shear, and a plain loop."""
    moments = cv2.moments(image)
    s = moments["mu11"] / moments["mu02"] if abs(moments["mu02"]) >= 0.01 else 0
    shear = [[1, 0, 0], [s, 1, -s * height / 2]]
    exact = ndimage.affine_transform(image, shear, 0, (height, width), float, 1, "grid-constant")
    upright = np.rint(exact).astype(np.uint8)
    length, angle = cv2.cartToPolar(
        cv2.Sobel(upright, cv2.CV_32F, 1, 0), cv2.Sobel(upright, cv2.CV_32F, 0, 1)
    )
    histograms = np.zeros((2, 2, 16))
    for y, x in np.ndindex(height, width):
        direction = int(16 * angle[y, x] / (2 * np.pi)) % 16
        histograms[int(x >= width // 2), int(y >= height // 2), direction] += length[y, x]
    return histograms.ravel()


@pytest.fixture(scope="module")
def sixes_and_fours(data_dir):
    def select(part):
        images, labels = load_mnist(part, data_dir=data_dir)
        wanted = np.isin(labels, [4, 6])
        return images[wanted], labels[wanted]

    return select("train"), select("test")


@pytest.mark.slow
def test_classic_reproduces_the_published_features(sixes_and_fours, classic_hog_file):
    (train, _), (test, _) = sixes_and_fours
    expected = np.load(classic_hog_file)
    # Not to the last bit: processors differ in how they round the float32 gradient lengths.
    np.testing.assert_allclose(HOG.classic().transform(train[:400]), expected["X"], rtol=1e-6)
    np.testing.assert_allclose(HOG.classic().transform(test[:50]), expected["X_test"], rtol=1e-6)


def test_default_reads_sixes_and_fours_better_than_classic(sixes_and_fours):
    (images, labels), test = sixes_and_fours
    default, classic = (
        make_pipeline(hog, SVC(kernel="linear")).fit(images[:400], labels[:400]).score(*test)
        for hog in (HOG(), HOG.classic())
    )
    assert default > 0.975 > classic > 0.95


@pytest.mark.parametrize("size", [(28, 28), (16, 16), (8, 8), (15, 9), (7, 40), (2, 3), (1, 6)])
def test_agrees_with_a_loop_over_single_images(size):
    images = noise(4, *size)
    whole = np.array([one_image_at_a_time(image, *size) for image in images])
    cropped = np.array([one_image_at_a_time(image, 20, 20) for image in images])
    hellinger = np.sqrt(whole / whole.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(HOG().transform(images), hellinger, rtol=1e-6)
    np.testing.assert_allclose(HOG.classic().transform(images), cropped, rtol=1e-6)


@pytest.mark.skipif(cv2.__version__.startswith("4."), reason="OpenCV 4 warps more coarsely")
@pytest.mark.parametrize("size", [(28, 28), (9, 50), (1, 1)])
def test_the_shear_is_opencv_5s(size):
    rng, images = np.random.default_rng(1), noise(200, *size)
    maps = rng.normal(0, 1, (3, 200)) * 10 ** rng.uniform(-2, 2, (3, 200))  # some far outside
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    expected = [
        cv2.warpAffine(image, np.float32([[1, s, dx], [0, 1, dy]]), (30, 20), flags=flags)
        for image, s, dx, dy in zip(images, *maps, strict=True)
    ]
    # OpenCV's own builds round a tie either way.
    apart = np.abs(_sheared(images, *maps, 20, 30) - np.int16(expected))
    assert apart.max() <= 1
    assert apart.mean() < 1e-4


# Σ k·feature_k over the first 100 of scikit-learn's digits, as OpenCV 5.1's `warpAffine` gave it.
@pytest.mark.parametrize(
    ("recipe", "expected"),
    [("default", 13822.95423), ("classic", 22842934.18), ("multiscale", 3824097.438)],
)
def test_the_values_are_those_of_opencv_5_under_any_version(recipe, expected):
    features = HOG(recipe).transform(15 * load_digits().images[:100])
    assert np.sum(features @ np.arange(features.shape[1])) == pytest.approx(expected, rel=1e-7)


def multiscale_by_plain_loops(image):
    """The recipe vote by vote, on an image that is already upright and centred."""
    padded, parts = np.pad(image.astype(float), 1), []
    for cell in 14, 7, 4:
        centres = np.arange(cell / 2, 28 - cell / 4, cell / 2)
        histograms = np.zeros((len(centres), len(centres), 12))
        for y, x in np.ndindex(28, 28):
            dx, dy = (
                padded[y + 1, x + 2] - padded[y + 1, x],
                padded[y + 2, x + 1] - padded[y, x + 1],
            )
            apart = (np.degrees(np.arctan2(dy, dx)) - 30 * np.arange(12) + 180) % 360 - 180
            near = [
                (x + 0.5 - centres) / (0.75 * cell),
                (y + 0.5 - centres) / (0.75 * cell),
                apart / 30,
            ]
            weights = [np.maximum(0, 1 - np.abs(distance)) for distance in near]
            histograms += np.hypot(dx, dy) * np.einsum("i,j,k", *weights)
        parts.append(np.sqrt(histograms.ravel()) / np.linalg.norm(np.sqrt(histograms)))
    return np.concatenate(parts)


def test_multiscale_agrees_with_plain_loops():
    # Mirrored both ways, the image has no slant and its centroid is in the middle.
    image = np.pad(noise(1, 14, 14)[0], (0, 14), mode="symmetric")
    (features,) = HOG.multiscale().transform([image])
    np.testing.assert_allclose(features**2, multiscale_by_plain_loops(image) ** 2, atol=1e-7)


def test_multiscale_ignores_slant_and_position():
    upright, moved = np.zeros((2, 28, 28), dtype=np.uint8)
    for y in range(8, 20):
        upright[y, 12:15] = 255
        moved[y + 4, y - 6 : y - 3] = 255
    np.testing.assert_allclose(*HOG.multiscale().transform([upright, moved]), atol=1e-6)


def test_a_slanted_stroke_is_set_upright():
    upright, slanted = np.zeros((2, 20, 20), dtype=np.uint8)
    for y in range(5, 16):
        upright[y, 9:12] = 255
        slanted[y, y - 1 : y + 2] = 255
    np.testing.assert_array_equal(*HOG().transform([upright, slanted]))


def test_names_say_where_an_edge_is_and_which_way_it_points():
    image = np.zeros((20, 20), dtype=np.uint8)
    image[14, 4] = 255
    features = dict(zip(HOG().get_feature_names_out(), HOG().transform([image])[0], strict=True))
    assert all(name.startswith("hog_bottom_left_") for name in features if features[name])
    # Beside the dot the Sobel gradient has length 2, and at its corners √2.
    assert features["hog_bottom_left_0"] ** 2 == pytest.approx(2 / (8 + 4 * np.sqrt(2)))


@both_recipes
def test_a_blank_image_gives_zeros(hog):
    np.testing.assert_array_equal(hog.transform(np.zeros((2, 28, 28))), np.zeros((2, 64)))


@both_recipes
def test_many_images_give_what_each_gives_alone(hog):
    images = noise(600, 28, 28)
    alone = [hog.transform([image])[0] for image in images]
    np.testing.assert_array_equal(hog.transform(images), alone)


def test_a_large_image_is_a_batch_of_its_own():
    features = HOG().transform(noise(2, 700, 500))
    np.testing.assert_allclose(np.linalg.norm(features, axis=1), 1)


@both_recipes
def test_clones_and_pickles_keep_the_recipe(hog):
    images = noise(3, 28, 28)
    for copy in clone(hog), pickle.loads(pickle.dumps(hog)):
        np.testing.assert_array_equal(copy.fit_transform(images), hog.transform(images))


def test_reads_flat_digits_in_a_pipeline():
    X, y = load_digits(return_X_y=True)
    pipeline = make_pipeline(HOG(), SVC()).fit(X[::2], y[::2])
    assert pipeline.score(X[1::2], y[1::2]) > 0.9
    assert len(pipeline[:-1].get_feature_names_out()) == 64


@pytest.mark.parametrize("method", ["fit", "transform"])
def test_an_unknown_recipe_is_refused(method):
    with pytest.raises(ValueError, match=r"recipe must be one of .*'fancy'"):
        getattr(HOG("fancy"), method)(noise(1, 8, 8))
