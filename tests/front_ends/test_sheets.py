"""`split_digits` finds the digits where they were written, and one digit is told from several."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from svmqp import SVM
from svmqp.features import HOG, CenterDigit, read_image_folder, read_pictures, split_digits
from svmqp.features.other_hands import drawn_digits

cv2 = pytest.importorskip("cv2")
Image = pytest.importorskip("PIL.Image")

from generated_sheets import handwritten, photo_of  # noqa: E402
from pages import printed, written  # noqa: E402

pytestmark = pytest.mark.slow

TEXT = ["0123456", "789", "41750"]
SCENES = {
    "plain": {},
    "ruled, with a margin": {"paper": "ruled", "spacing": 55, "margin": True},
    "squared": {"paper": "squared", "spacing": 28},
    "dark squares": {"paper": "squared", "spacing": 40, "lines": 0.45},
    "shadow": {"shadow": True},
    "dark table": {"table": 40, "slant": 5},
    "light table": {"table": 150},
    "rising": {"slant": 14},
    "falling on squares": {"slant": -12, "paper": "squared"},
    "pencil": {"pencil": True, "ink": 0.5},
    "blurred": {"blur": 1.8, "quality": 35},
    "all at once": {"paper": "squared", "margin": True, "shadow": True, "table": 90, "slant": -6},
}


@pytest.fixture(scope="module")
def model():
    return make_pipeline(HOG.multiscale(), SVM(C=10)).fit(*drawn_digits(20, generator(99)))


def generator(seed=0):
    return np.random.default_rng(seed)


def sheet(text=TEXT, **layout):
    return handwritten(text, generator(), **{"shape": (520, 700), "height": 50, "pen": 3} | layout)


def read(model, picture):
    lines = [[digit.image for digit in line] for line in split_digits(picture)]
    return ["".join(map(str, model.predict(line))) for line in lines]


@pytest.mark.parametrize("scene", SCENES)
def test_every_digit_is_read_in_order(model, scene):
    assert read(model, photo_of(sheet(), generator(), **SCENES[scene])) == TEXT


@pytest.mark.parametrize("scene", SCENES)
def test_a_blank_sheet_has_no_lines(scene):
    assert split_digits(photo_of(np.zeros((390, 520), "f"), generator(), **SCENES[scene])) == []


@pytest.mark.parametrize(
    ("paper", "ink"), [((250, 245, 200), (20, 40, 190)), (240, (220, 40, 40)), ((20, 70, 40), 230)]
)
def test_blue_red_and_chalk(model, paper, ink):
    assert read(model, printed(sheet(), paper, ink, noise=3)) == TEXT


@pytest.mark.parametrize("pen", [1.5, 8])
def test_a_fine_pen_and_a_marker(model, pen):
    assert read(model, photo_of(sheet(pen=pen), generator(), "ruled", ink=0.9)) == TEXT


def test_digits_in_two_strokes_count_once():
    lines = split_digits(printed(sheet(lifted=1)))
    assert [len(line) for line in lines] == [len(line) for line in TEXT]


def test_digits_that_touch_are_parted(model):
    cover = sheet(["", "0000"], gap=(-0.05, -0.05))
    assert cv2.connectedComponents(np.uint8(cover > 0.3))[0] == 2  # with the paper
    cover = np.maximum(cover, sheet(["6580", ""]))
    assert read(model, printed(cover)) == ["6580", "0000"]


def test_specks_holes_fingers_and_writing_on_the_back_are_not_digits(model):
    cover = sheet()
    cover = np.maximum(cover, 0.2 * cv2.GaussianBlur(cover[::-1, ::-1], (0, 0), 1.5))
    for centre, radius in ((600, 60), 2), ((400, 470), 3), ((40, 150), 18), ((40, 370), 18):
        cv2.circle(cover, centre, radius, 1, -1)
    finger = cv2.ellipse(np.zeros_like(cover), (720, 300), (35, 45), 0, 0, 360, 1, 8)
    assert read(model, printed(np.maximum(cover, cv2.GaussianBlur(finger, (0, 0), 3)))) == TEXT


def test_ones_that_fill_a_narrow_strip_are_not_ruled_lines():
    strip = np.full((60, 500), 240, np.uint8)
    strip[1:-1, np.arange(500) % 100 // 4 == 12] = 20
    assert [len(line) for line in split_digits(strip)] == [5]


@pytest.mark.parametrize("turns", [None, 0, 1])
def test_boxes_are_in_the_pixels_of_the_upright_photo(tmp_path, turns):
    page = printed(written(4, (1700, 3400), size=300, pen=14, corner=(600, 2000)))
    rows, columns = np.nonzero(page < 128)
    if turns is not None:
        exif = Image.Exif()
        exif[0x0112] = (1, 6)[turns]
        Image.fromarray(np.rot90(page, turns)).save(page := tmp_path / "a.jpg", exif=exif)
    [[digit]] = split_digits(page)
    expected = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    np.testing.assert_allclose(digit.box, expected, atol=4)
    assert digit.crop.shape[1] / digit.crop.shape[0] == pytest.approx(0.75, abs=0.05)


def test_any_small_or_noisy_picture_gives_well_formed_digits():
    rng = generator()
    for shape in (1, 1), (2, 300), (300, 3), (28, 28), (90, 120):
        for share in 0, 0.03, 0.5, 1:
            for line in split_digits(np.uint8(255) * (rng.random(shape) < share)):
                assert [digit.image.shape for digit in line] == [(28, 28)] * len(line)


# Where one digit is expected


def single(text, **layout):
    return sheet(text, shape=(240, 320), height=90, pen=4, **layout)


@pytest.mark.parametrize("paper", ["ruled", "squared"])
def test_single_digits_on_printed_lines(model, paper):
    rng = generator()
    photos = [photo_of(single([digit]), rng, paper, 45, lines=0.35) for digit in "0123456789"]
    assert model.predict(CenterDigit().transform(photos)).tolist() == list(range(10))
    with pytest.raises(ValueError, match="is blank"):
        CenterDigit().transform([photo_of(np.zeros((240, 320), "f"), rng, paper, 45, lines=0.35)])


@pytest.mark.parametrize("paper", ["ruled", "squared"])
@pytest.mark.parametrize("digit", [1, 4, 7])
def test_the_long_strokes_of_a_close_up_are_not_printed_lines(model, digit, paper):
    cover = written(digit, (300, 260), size=200, pen=5, corner=(50, 30))
    photo = photo_of(cover, generator(), paper, spacing=70)
    assert model.predict(CenterDigit().transform([photo])) == [digit]


@pytest.mark.parametrize("paper", ["plain", "squared"])
@pytest.mark.parametrize("text", [["11"], ["47"], ["052"], ["6", "6"]], ids="/".join)
def test_a_picture_of_several_is_refused(text, paper):
    photo = photo_of(sheet(text, shape=(300, 320), height=60), generator(), paper)
    with pytest.raises(ValueError, match=r"index 1 shows several digits.*svmqp read"):
        CenterDigit().transform([printed(written(4)), photo])


@pytest.mark.parametrize(
    ("digit", "strokes"),
    [
        (4, [[(40, 0), (10, 62), (58, 62)], [(68, 15), (68, 100)]]),
        (5, [[(20, 4), (16, 42), (55, 40), (68, 68), (48, 98), (8, 90)], [(32, 2), (80, 0)]]),
        (7, [[(5, 0), (62, 0)], [(72, 4), (30, 100)], [(25, 55), (75, 55)]]),
        (1, [[(50, 0), (50, 45)], [(50, 55), (50, 100)]]),
    ],
)
def test_one_digit_in_strokes_that_do_not_touch_passes(model, digit, strokes):
    cover = np.zeros((220, 260), np.uint8)
    cv2.polylines(cover, [np.add(stroke, 60) for stroke in strokes], False, 1, 3)
    assert cv2.connectedComponents(cover)[0] == 3  # with the paper
    assert model.predict(CenterDigit().transform([printed(cover)])) == [digit]


def test_a_broad_digit_is_not_cut_in_two():
    three = np.array([(40, 0), (85, 8), (100, 35), (60, 55), (125, 70), (115, 90), (0, 75)])
    cover = cv2.polylines(
        np.zeros((250, 250), np.uint8), [three * [11, 10] // 10 + 50], False, 1, 3
    )
    assert [len(line) for line in split_digits(printed(cover))] == [1]
    assert CenterDigit().transform([printed(cover)]).shape == (1, 784)


def test_files_of_several_are_named_unless_they_need_not_be_digits(tmp_path):
    (tmp_path / "4").mkdir()
    Image.fromarray(printed(sheet())).save(tmp_path / "4" / "sheet.png")
    Image.fromarray(printed(written(4))).save(tmp_path / "4" / "four.png")
    for reader in read_pictures, read_image_folder:
        with pytest.raises(ValueError, match=r"1 of 2 .*sheet\.png shows several.*svmqp read"):
            reader(tmp_path)
    assert read_image_folder(tmp_path, one_digit=False)[1].tolist() == [4, 4]
