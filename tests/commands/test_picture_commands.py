"""train --features, and predict on pictures."""

import csv
from pathlib import Path

import numpy as np
import pytest
from command_line import failure, figures, run, write_libsvm
from numpy.testing import assert_array_equal
from scipy.io import savemat

import svmqp
from svmqp.features import read_image_folder

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_empty_folder")]

cv2 = pytest.importorskip("cv2")
Image = pytest.importorskip("PIL.Image")


def drawn(digit, side, seed):
    """Light ink on black."""
    random = np.random.default_rng(seed)
    page = np.zeros((side, side), np.uint8)
    corner = (int(side * random.uniform(0.15, 0.3)), int(side * random.uniform(0.75, 0.85)))
    size = side / 40 * random.uniform(0.9, 1.1)
    return cv2.putText(
        page, str(digit), corner, cv2.FONT_HERSHEY_SIMPLEX, size, 255, side // 20 + 1
    )


@pytest.fixture
def folder():
    for k in range(12):
        digit = (4, 6)[k % 2]
        Path(f"scans/{digit}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 - drawn(digit, 60 + 5 * k, k)).save(f"scans/{digit}/{k}.png")


@pytest.mark.parametrize("features", ["hog", "multiscale", "cnn"])
def test_a_folder_trains_a_pipeline_that_python_and_predict_apply_alike(folder, features):
    if features == "cnn":
        pytest.importorskip("tensorflow")
    run("train --features", features, "scans/")
    assert "(12/12)" in run("predict scans scans.model out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert all(Path(row["file"]).parent.name == row["prediction"] for row in rows)
    images, labels = read_image_folder("scans")
    assert_array_equal(svmqp.load("scans.model").predict(images), labels)


def test_a_model_of_matlab_images_reads_loose_photographs():
    y = np.array([4, 6] * 6)
    savemat("images.mat", {"x": np.dstack([drawn(digit, 28, k) for k, digit in enumerate(y)])})
    savemat("labels.mat", {"y": y})
    run("train --features multiscale images.mat --labels labels.mat m")
    Path("new").mkdir()
    Image.fromarray(255 - drawn(6, 200, 0)).save("new/a.JPG")
    Image.fromarray(255 - drawn(4, 90, 1)).save("=b.bmp")
    assert run("predict new m") == f"file,prediction\n{Path('new/a.JPG')},6\n"
    assert run("predict =b.bmp m") == "file,prediction\n'=b.bmp,4\n"
    assert "choose another name" in failure("predict new m new/a.JPG")


def test_cross_validation_and_refusals(folder):
    assert figures("Accuracy", run("train --features hog -v 3 scans")) == [100]
    assert "add --features" in failure("train scans")
    assert "no place for --features" in failure("train --features hog --format libsvm scans")
    assert "class's folder" in failure("train --features hog scans/4")
    Image.new("L", (40, 40), 255).save("scans/4/blank.png")
    assert "blank.png is blank" in failure("train --features hog scans")


@pytest.mark.parametrize("label_first", [True, False])
def test_rows_of_pixels_without_a_header(label_first):
    y = np.array([4, 6] * 4)
    pixels = np.array([drawn(digit, 28, k).ravel() for k, digit in enumerate(y)])
    np.savetxt("t.csv", np.column_stack([y, pixels] if label_first else [pixels, y]), "%d", ",")
    np.savetxt("bare.csv", pixels, "%d", ",")
    write_libsvm("sparse", pixels, y)
    for name in "t.csv", "sparse":
        run("train --features hog", name, "m")
        for test in "t.csv", "sparse":
            assert "(8/8)" in run("predict", test, "m out")
        assert run("predict bare.csv m") == "4\n6\n" * 4
