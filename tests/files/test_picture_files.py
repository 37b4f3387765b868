"""Every picture in a folder is read, once and upright, or else it is named."""

import os
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from toy_data import run_python

from svmqp.datasets import DataError
from svmqp.features import decoding, picture_files, read_image_folder, read_pictures

pytest.importorskip("cv2")
Image = pytest.importorskip("PIL.Image")

from pages import handwriting_folder, printed, written  # noqa: E402

FOUR = printed(written(4, (120, 80), 60, 6, (20, 10)))
# FOUR, stored a quarter turn to the left with orientation 6. pi-heif cannot write; libheif did.
HEIC = Path(__file__).parents[1] / "pictures" / "four_on_its_side.heic"

# How a camera stores an upright picture, for each orientation of the EXIF standard.
STORED = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).T,
    8: lambda upright: np.rot90(upright, -1),
}


def assert_is_the_four(picture):
    assert picture.shape == FOUR.shape
    assert np.corrcoef(picture.ravel(), FOUR.ravel())[0, 1] > 0.98  # some formats are lossy


def link(place, target):
    try:
        place.symlink_to(target)
    except OSError:
        pytest.skip("needs the right to make links")


@pytest.mark.parametrize(
    ("suffix", "mode", "options"),
    [
        *[("tif", mode, {}) for mode in ("L", "P", "RGB", "RGBA", "CMYK", "I;16")],
        ("tif", "L", {"compression": "tiff_lzw"}),
        ("tif", "RGB", {"compression": "jpeg"}),
        *[(suffix, "RGB", {}) for suffix in ("jpg", "png", "webp", "avif")],
    ],
)
def test_every_orientation_comes_back_upright(tmp_path, suffix, mode, options):
    for orientation, stored in STORED.items():
        exif = Image.Exif()
        exif[274] = orientation
        image = Image.fromarray(stored(FOUR)).convert(mode)
        image.save(tmp_path / f"{orientation}.{suffix}", exif=exif, **options)
    pictures = read_pictures(tmp_path)
    assert len(pictures) == 8
    for picture in pictures:
        assert_is_the_four(picture)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_garbled_notes_do_not_cost_the_picture(tmp_path, suffix):
    Image.fromarray(FOUR).save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0not a table of tags")
    assert_is_the_four(*read_pictures(tmp_path))


@pytest.mark.parametrize("name", ["a.HEIC", "a.heif", "a.hif", "renamed.jpg"])
def test_heif_is_read_and_turned_once_and_pillow_is_left_as_it_was(tmp_path, name):
    pytest.importorskip("pi_heif")
    (tmp_path / name).write_bytes(HEIC.read_bytes())
    assert_is_the_four(*read_pictures(tmp_path))
    assert "HEIF" not in Image.OPEN


def test_without_its_package_heif_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(ImportError, match="pip install pi-heif"):
        read_pictures(HEIC)


@pytest.mark.parametrize("suffix", ["AVIF", "jpe", "jfif", "jp2", "gif", "pgm", "ppm"])
def test_rarer_formats_are_found_and_read(tmp_path, suffix):
    Image.fromarray(FOUR).save(tmp_path / f"a.{suffix}")
    assert_is_the_four(*read_pictures(tmp_path))


@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, on the damage
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_a_file_cut_short_is_named(tmp_path, suffix):
    if suffix != "heic":
        Image.fromarray(FOUR).save(tmp_path / f"a.{suffix}")
    whole = (HEIC if suffix == "heic" else tmp_path / f"a.{suffix}").read_bytes()
    for size in 10, 40, len(whole) // 2, len(whole) - 60:
        (tmp_path / f"cut.{suffix}").write_bytes(whole[:size])
        with pytest.raises(DataError, match=r"cut\.\w+ is (damaged|unreadable)"):
            read_pictures(tmp_path / f"cut.{suffix}")


def test_further_pages_are_not_dropped_but_a_preview_is(tmp_path):
    from PIL.TiffImagePlugin import AppendingTiffWriter

    page = Image.fromarray(FOUR)
    page.save(tmp_path / "pages.tif", save_all=True, append_images=[page, page])
    with pytest.raises(DataError, match=r"pages\.tif has 3 pages"):
        read_pictures(tmp_path / "pages.tif")
    with AppendingTiffWriter(tmp_path / "preview.tif", new=True) as file:
        for image, is_preview in (page, 0), (page.reduce(4), 1):
            image.save(file, "TIFF", tiffinfo={254: is_preview})
            file.newFrame()
    assert_is_the_four(*read_pictures(tmp_path / "preview.tif"))


def test_one_path_is_one_picture(tmp_path, monkeypatch):
    Image.fromarray(FOUR).save(tmp_path / "a.png")
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    for path in tmp_path / "a.png", str(tmp_path / "a.png"), "~/a.png", ["~/a.png"], "~":
        np.testing.assert_array_equal(read_pictures(path), [FOUR])
    with pytest.raises(DataError, match=r"1 of 1 pictures: .*b\.png is unreadable"):
        read_pictures("~/b.png")


def test_whatever_may_be_a_picture_is_named(tmp_path):
    folder = handwriting_folder(tmp_path, count=1)
    suspects = ["IMG_1", "a.dng", "a.jpg_large", "a.jxl", "scan.pdf"]
    for name in *suspects, "Thumbs.db", "desktop.ini", "notes.txt", "a.xmp":
        (folder / "4" / name).touch()
    with pytest.warns(UserWarning, match="not named as pictures") as caught:
        assert len(read_image_folder(folder)[0]) == 2
    (warning,) = caught
    assert str(warning.message).endswith(": " + "; ".join(str(Path("4", n)) for n in suspects))


@pytest.mark.parametrize(
    ("place", "target"),
    [
        ("4/again", "."),
        ("4/up", ".."),
        ("4/out", "../.."),
        ("4/sixes", "../6"),
        ("0", "6"),
        ("4/six.bmp", "../6/0.bmp"),
    ],
)
def test_a_link_repeats_no_picture_and_changes_no_label(tmp_path, place, target):
    folder = handwriting_folder(tmp_path / "digits", count=1)
    handwriting_folder(tmp_path / "others", count=1)
    link(folder / place, target)
    with pytest.warns(UserWarning, match=f"links .*{Path(place).name}$"):
        assert read_image_folder(folder)[1].tolist() == [4, 6]


@pytest.mark.filterwarnings("error")
def test_links_to_pictures_elsewhere_are_followed(tmp_path):
    store = handwriting_folder(tmp_path / "store", count=2)
    (tmp_path / "digits" / "six").mkdir(parents=True)
    link(tmp_path / "digits" / "four", store / "4")
    link(tmp_path / "digits" / "six" / "a.bmp", store / "6" / "0.bmp")
    link(tmp_path / "shortcut", "digits")
    assert read_image_folder(tmp_path / "shortcut")[1].tolist() == ["four", "four", "six"]
    link(tmp_path / "digits" / "six" / "gone.bmp", "nowhere")
    link(tmp_path / "digits" / "six" / "loop.bmp", "loop.bmp")
    with pytest.raises(DataError, match=r"gone\.bmp is unreadable.*loop\.bmp is unreadable"):
        read_image_folder(tmp_path / "digits")


def test_a_drive_that_numbers_every_file_zero(tmp_path, monkeypatch):
    def unnumbered(stat):
        def call(*arguments, **options):
            mode, _, _, *rest = stat(*arguments, **options)
            return os.stat_result((mode, 0, 0, *rest))

        return call

    folder = handwriting_folder(tmp_path)
    for name in "stat", "lstat":
        monkeypatch.setattr(os, name, unnumbered(getattr(os, name)))
    assert os.path.samefile(folder / "4", folder / "6")
    assert len(picture_files(folder)) == 6


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_a_200_megapixel_photo_takes_little_memory(tmp_path):
    photo = Image.new("L", (16320, 12240), 235)
    photo.paste(Image.fromarray(FOUR).resize((4000, 6000), Image.Resampling.NEAREST), (5000, 3000))
    photo.save(tmp_path / "a.jpg")
    code = f"""
        import cv2, re, warnings
        from PIL import Image
        from svmqp.features import read_pictures

        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

        warnings.simplefilter("error", Image.DecompressionBombWarning)
        before, limit = peak(), Image.MAX_IMAGE_PIXELS
        (picture,) = read_pictures({str(tmp_path)!r})
        assert Image.MAX_IMAGE_PIXELS == limit and peak() - before < 100
        print(picture.shape, picture.min() < 50)
    """
    assert run_python(code).stdout == "(1200, 1600) True\n"


@pytest.mark.parametrize("mode", ["1", "P", "RGB", "RGBA", "I;16"])
def test_a_large_picture_is_reduced_to_the_same_one(tmp_path, monkeypatch, mode):
    image = Image.fromarray(np.tile(FOUR, (1, 4)).repeat(20, axis=1))
    image.convert(mode, dither=Image.Dither.NONE).save(tmp_path / "a.png")
    (expected,) = read_pictures(tmp_path)
    monkeypatch.setattr(decoding, "MANY_PIXELS", 0)
    np.testing.assert_allclose(*read_pictures(tmp_path), expected, atol=1)


def claiming(side, path):
    """Write a small picture whose header says that it is side × side."""
    Image.new("L", (123, 123)).save(path)
    data = bytearray(path.read_bytes())
    if path.suffix == ".png":
        data[16:24] = struct.pack(">II", side, side)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    else:
        pair = ">HH" if path.suffix == ".jpg" else "<II"
        data = data.replace(struct.pack(pair, 123, 123), struct.pack(pair, side, side))
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp"])
@pytest.mark.parametrize("side", [16_000, 65_000])
def test_a_decompression_bomb_is_refused_from_its_header(tmp_path, name, side):
    with pytest.raises(DataError, match=r"the limit is 250,000,000|exceeds limit"):
        read_pictures(claiming(side, tmp_path / name))


def test_whoever_lifts_pillows_limit_lifts_ours(tmp_path, monkeypatch):
    Image.fromarray(FOUR).save(tmp_path / "a.png")
    monkeypatch.setattr(decoding, "MOST_PIXELS", 100)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(DataError, match="80 x 120 pixels; the limit is 100"):
        read_pictures(tmp_path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    assert_is_the_four(*read_pictures(tmp_path))
