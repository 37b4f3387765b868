"""Scans and photos of every usual kind give the digit that a clean scan gives."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from svmqp import SVM
from svmqp.datasets import DataError, load_mnist, load_semeion
from svmqp.features import HOG, CenterDigit, picture_files, read_image_folder, read_pictures

pytest.importorskip("cv2")
Image = pytest.importorskip("PIL.Image")

from pages import (  # noqa: E402
    handwriting_folder,
    lighting,
    photographed,
    printed,
    speckled,
    written,
)

pytestmark = pytest.mark.slow

FOUR = written(4)
LIGHTS = ["ramp", "vignette", "sharp shadow", "hand's shadow", "scanner's rim"]


def centred(picture):
    return CenterDigit().transform([picture]).reshape(28, 28)


def likeness(expected, found):
    """The correlation of two images, once they are aligned to a quarter of a pixel."""
    moves = np.array(list(np.ndindex(9, 9))) / 4 - 1
    shifted = [ndimage.shift(found.astype(float), move, order=1).ravel() for move in moves]
    return np.corrcoef(expected.ravel(), shifted)[0, 1:].max()


def assert_shows(digit, picture):
    assert likeness(centred(printed(written(digit))), centred(picture)) > 0.9


def saved_and_read(image, path, **options):
    image.save(path, **options)
    (picture,) = read_pictures([path])
    return picture


def test_the_result_has_mnists_form():
    image = centred(printed(FOUR))
    rows, columns = np.nonzero(image)
    assert image.dtype == np.uint8
    assert image.max() == 255
    assert max(np.ptp(rows), np.ptp(columns)) + 1 == 20
    centre = [np.average(axis, weights=image[rows, columns]) for axis in (rows, columns)]
    np.testing.assert_allclose(centre, 14, atol=0.5)


def test_the_result_is_the_ink_scaled_down():
    rows, columns = np.nonzero(FOUR)
    scale = (np.ptp(rows) + 1) / 20
    y, x = ((axis - axis.mean()) / scale + 14.5 for axis in (rows, columns))
    expected, _, _ = np.histogram2d(y, x, bins=[np.arange(29)] * 2)
    assert likeness(expected, centred(printed(FOUR))) > 0.97


@pytest.mark.parametrize("digit", [1, 4, 6])
@pytest.mark.parametrize(
    ("paper", "ink"),
    [
        (255, 0),
        (0, 255),
        (120, 60),
        (200, 165),
        ((250, 240, 180), (20, 40, 190)),
        ((20, 70, 40), 230),
    ],
    ids=["black", "white on black", "dim", "pencil", "blue on yellow", "chalk"],
)
def test_any_ink_on_any_paper(digit, paper, ink):
    assert_shows(digit, printed(written(digit), paper, ink, noise=3))


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("pen", [3, 16])
@pytest.mark.parametrize(("paper", "ink"), [(235, 30), (70, 240)], ids=["dark", "light"])
def test_uneven_light(light, pen, paper, ink):
    assert_shows(4, printed(written(4, pen=pen), paper, ink, lighting(light, FOUR.shape), noise=4))


@pytest.mark.parametrize("pen", [3, 16])
def test_a_page_on_a_dark_table(pen):
    assert_shows(4, np.pad(printed(written(4, pen=pen), noise=3), 40, constant_values=50))


@pytest.mark.parametrize(("size", "pen"), [(1500, 3), (400, 2), (150, 4)])
def test_a_thin_pen_on_a_large_page(size, pen):
    cover = written(6, (3000, 2200), size, pen, corner=(900, 500))
    assert_shows(6, printed(cover, light=lighting("ramp", cover.shape), noise=3))


@pytest.mark.parametrize("place", [(10, 12), (290, 380), (90, 240), (200, 140)])
def test_a_speck_of_dirt_even_if_darker_than_the_digit(place):
    assert_shows(4, printed(speckled(0.25 * written(4, pen=3), place, radius=4), noise=2))


def test_faint_ruled_lines_are_not_ink():
    y, x = np.indices(FOUR.shape)
    squares = 0.3 * ((y % 30 == 0) | (x % 30 == 0))
    assert_shows(4, printed(np.maximum(written(4, pen=4), squares), noise=3))


def test_strokes_that_do_not_touch_stay_together():
    cover = written(4, pen=4)
    cover[np.arange(300) % 40 < 3] = 0
    assert_shows(4, printed(cover))


@pytest.mark.parametrize("digit", [4, 6, 7])
@pytest.mark.parametrize("margin", [0, 3])
def test_a_close_crop(digit, margin):
    cover = written(digit)
    rows, columns = np.nonzero(cover)
    cover = cover[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    assert_shows(digit, printed(np.pad(cover, margin)))


def test_a_digit_that_fills_an_unevenly_lit_frame():
    cover = written(4, (180, 140), corner=(14, -2))
    assert_shows(4, printed(cover, light=lighting("ramp", cover.shape), noise=3))


def test_the_ink_can_be_named_where_it_covers_most_of_the_picture():
    ring = np.pad(np.zeros((6, 6), np.uint8), 5, constant_values=255)
    assert CenterDigit(ink="light").transform([ring]).reshape(28, 28)[14, 14] == 0
    assert CenterDigit(ink="dark").transform([ring]).reshape(28, 28)[14, 14] == 255
    with pytest.raises(ValueError, match=r"ink must be one of .*'blue'"):
        CenterDigit(ink="blue").fit([ring])


def test_any_small_or_narrow_picture_is_centred_or_refused_with_the_cause():
    rng = np.random.default_rng(0)
    for height, width, share in itertools.product([1, 2, 41, 300], [1, 3, 40, 90], [0.02, 0.5]):
        picture = np.uint8(255) * (rng.random((height, width)) < share)
        try:
            outcome = str(centred(picture).max())
        except ValueError as error:
            outcome = str(error).removeprefix("The picture at index 0 ")
        assert outcome.startswith(("255", "is blank", "shows several digits"))


def test_stacks_rows_lists_and_floats_agree():
    digits = load_digits()
    expected = CenterDigit().transform(digits.images[:20])
    for same in digits.data[:20], list(digits.images[:20]), digits.data[:20].tolist():
        np.testing.assert_array_equal(clone(CenterDigit()).fit_transform(same), expected)
    page = printed(FOUR, (250, 240, 180), (20, 40, 190))
    np.testing.assert_array_equal(centred(page / 255), centred(page))
    np.testing.assert_array_equal(CenterDigit().transform(page[None])[0], centred(page).ravel())


@pytest.mark.parametrize(
    ("pictures", "cause"),
    [
        ([printed(FOUR), np.full((50, 60), 255)], "index 1 is blank"),
        (np.zeros((1, 28, 28)), "index 0 is blank"),
        ([np.full((9, 9), np.nan)], "NaN"),
        ([np.zeros((9, 9, 7))], r"got \(9, 9, 7\)"),
        (printed(FOUR)[:, :390], r"single image as \[image\]"),
        (["four.bmp"], "strings"),
        ([], "0 sample"),
    ],
)
def test_bad_pictures_are_refused_with_the_cause(pictures, cause):
    with pytest.raises(ValueError, match=cause):
        CenterDigit().transform(pictures)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *[("a.bmp", mode) for mode in ("1", "L", "P", "RGB")],
        *[("a.PNG", mode) for mode in ("1", "L", "P", "RGB", "RGBA", "LA")],
        *[("a.JPG", mode) for mode in ("L", "RGB", "CMYK")],
    ],
)
def test_file_formats(tmp_path, name, mode):
    image = Image.fromarray(printed(FOUR, (255, 255, 255), (0, 0, 90)))
    image = image.convert(mode, dither=Image.Dither.NONE)
    assert_shows(4, saved_and_read(image, tmp_path / name, quality=40))


def test_sixteen_bit_scans(tmp_path):
    image = Image.fromarray(printed(FOUR).astype(np.uint16) * 257)
    assert_shows(4, saved_and_read(image, tmp_path / "a.png"))


@pytest.mark.parametrize("ink", [0, 128, 255])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_backgrounds(tmp_path, ink, mode):
    image = Image.new("RGBA", FOUR.shape[::-1], (ink, ink, ink))
    image.putalpha(Image.fromarray(printed(FOUR, 0, 255)))
    assert_shows(4, saved_and_read(image.convert(mode), tmp_path / "a.png"))


def test_white_paper_with_transparent_margins(tmp_path):
    image = Image.fromarray(printed(FOUR)).convert("LA").rotate(3, expand=True).rotate(-3)
    assert_shows(4, saved_and_read(image, tmp_path / "a.png"))


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_a_phone_held_any_way_up(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = Image.fromarray(np.rot90(printed(FOUR), turns))
    assert_shows(4, saved_and_read(image, tmp_path / "a.jpeg", exif=exif))


def test_a_twelve_megapixel_photo(tmp_path):
    cover = written(6, (3000, 4000), size=500, pen=4, corner=(1200, 2000))
    image = Image.fromarray(printed(cover, light=lighting("vignette", cover.shape), noise=5))
    picture = saved_and_read(image, tmp_path / "a.jpg")
    assert picture.shape == (1200, 1600)
    assert_shows(6, picture)


def test_a_folder_with_stray_files_under_a_non_ascii_path(tmp_path):
    folder = handwriting_folder(tmp_path / "手写 數字 é")
    (folder / "4" / "0.bmp").rename(folder / "4" / "四.BMP")
    for stray in "4/Thumbs.db", "6/._0.bmp", ".DS_Store", "__MACOSX/4/0.bmp", ".git/a.png":
        (folder / stray).parent.mkdir(parents=True, exist_ok=True)
        (folder / stray).write_text("not a picture")
    images, labels = read_image_folder(str(folder))
    assert labels.tolist() == [4, 4, 4, 6, 6, 6]
    assert [file.name for file in picture_files(folder)][:3] == ["1.bmp", "2.bmp", "四.BMP"]
    model = make_pipeline(CenterDigit(), HOG.multiscale(), SVM())
    assert cross_val_score(model, images, labels, cv=3).tolist() == [1, 1, 1]


@pytest.mark.parametrize("names", [("4", "six"), ("04", "4")])
def test_labels_are_text_unless_all_are_plain_integers(tmp_path, names):
    _, labels = read_image_folder(handwriting_folder(tmp_path, names, count=1))
    assert tuple(labels) == names


def test_every_blank_or_unreadable_picture_is_named(tmp_path):
    folder = handwriting_folder(tmp_path)
    nothing = np.zeros_like(FOUR)
    blanks = {
        "white.png": printed(nothing, 255),
        "speck.png": printed(speckled(nothing, (40, 50))),
        "clear.png": np.zeros((50, 50, 4), np.uint8),
        "noisy icon.png": printed(nothing[:28, :28], noise=3),
        **{f"{k}.jpg": printed(nothing, light=lighting(k, FOUR.shape), noise=6) for k in LIGHTS},
    }
    for name, pixels in blanks.items():
        Image.fromarray(pixels).save(folder / "4" / name)
    (folder / "6" / "empty.png").touch()
    (folder / "6" / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    (folder / "6" / "cut.bmp").write_bytes((folder / "6" / "0.bmp").read_bytes()[:2000])
    with pytest.raises(DataError) as caught:
        read_image_folder(folder)
    expected = [f"{name} is blank" for name in blanks]
    expected += ["empty.png is damaged", "phone.HEIC is damaged", "cut.bmp is unreadable"]
    assert [fault for fault in expected if fault not in str(caught.value)] == []
    assert "12 of 18 pictures" in str(caught.value)


def test_a_folder_without_classes_is_explained(tmp_path):
    folder = handwriting_folder(tmp_path)
    with pytest.raises(DataError, match="is not a folder"):
        read_image_folder(folder / "5")
    with pytest.raises(DataError, match="no sub-folders with pictures"):
        read_image_folder(folder / "4")
    (folder / "4" / "0.bmp").rename(folder / "loose.bmp")
    with pytest.warns(UserWarning, match=r"no class's sub-folder: loose\.bmp"):
        assert len(read_image_folder(folder)[0]) == 5


@pytest.fixture(scope="module")
def fours_and_sixes_model(data_dir):
    images, labels = load_mnist(data_dir=data_dir)
    rows = np.flatnonzero(np.isin(labels, [4, 6]))[:400]
    return make_pipeline(CenterDigit(), HOG.multiscale(), SVM(C=10)).fit(images[rows], labels[rows])


def other_writers(name, data_dir):
    if name == "Semeion":
        return load_semeion(data_dir=data_dir)
    if not (data_dir / "other" / "usps.npz").exists():
        pytest.skip("needs usps.npz, which is not part of the repository")
    usps = np.load(data_dir / "other" / "usps.npz")
    pixels = usps["X_test"].reshape(-1, 16, 16)
    return np.uint8(255.0 * (pixels - pixels.min()) / np.ptp(pixels)), usps["y_test"]


@pytest.mark.parametrize("name", ["Semeion", "USPS"])
def test_other_writers_on_pages_after_400_mnist_images(fours_and_sixes_model, data_dir, name):
    images, labels = other_writers(name, data_dir)
    wanted, rng = np.isin(labels, [4, 6]), np.random.default_rng(0)
    pages = [photographed(image, rng) for image in images[wanted]]
    assert fours_and_sixes_model.score(pages, labels[wanted]) >= 0.98
