"""One picture file, as a scanner or a phone saves it, decoded to an upright grey picture."""

import struct
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from svmqp.errors import DataError
from svmqp.features.pictures import LARGEST_SIDE, as_picture, shrunk
from svmqp.runtime.optional import require

MOST_PIXELS = 250_000_000  # the largest phone cameras have 200 million
MANY_PIXELS = 25_000_000  # at 4 bytes each, too many for every thread to hold at once

ORIENTATION, SUBFILE_TYPE = 274, 254  # tags of TIFF, which EXIF shares
# For each orientation: whether to swap the axes, and then which of them to reverse.
TURNS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}
# What the decoders raise for a damaged file.
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)


class Photo(NamedTuple):
    pixels: np.ndarray  # upright, and no larger than is of use
    side: int  # the longer one, in the file


def read_photo(
    file: Path, *, colour: bool = False, one_at_a_time: AbstractContextManager[Any] | None = None
) -> Photo:
    """In grey, or with `colour` in RGB if the file has just that. A large one takes the lock."""
    pillow = require("PIL.Image", package="pillow", needed_by="Reading pictures")
    # Whoever has raised or lifted Pillow's limit means to read larger pictures.
    most = max(MOST_PIXELS, 2 * (pillow.MAX_IMAGE_PIXELS or sys.maxsize))
    try:
        # Given a name, Pillow maps the file into memory, and then scrambles a rotated TIFF.
        with file.open("rb") as stream:
            image = _opened(stream)
            (width, height), pages = image.size, _pages(image)
            if width * height > most:
                raise DataError(f"{file} has {width} x {height} pixels; the limit is {most:,}")
            if pages > 1:
                raise DataError(f"{file} has {pages} pages, which must be saved as a file each")
            colour = colour and image.mode == "RGB"
            # A JPEG can decode to grey, and smaller.
            image.draft("RGB" if colour else "L", (LARGEST_SIDE // 2,) * 2)
            is_large = image.width * image.height > MANY_PIXELS
            with one_at_a_time if is_large and one_at_a_time else nullcontext():
                pixels = _upright(_pixels(image, colour), _orientation(image))
                pixels = shrunk(pixels.copy(), LARGEST_SIDE) if colour else as_picture(pixels)
                del image  # its memory, before the next one begins
    except DataError:
        raise
    except pillow.UnidentifiedImageError:
        raise DataError(f"{file} is damaged, or not a picture of a known format") from None
    except (*DAMAGE, pillow.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise DataError(f"{file} is unreadable ({cause})") from error
    return Photo(pixels, max(width, height))


def _opened(stream: BinaryIO) -> Any:
    """The image, not yet decoded.

    The formats of cameras are opened by their own classes. `Image.open` refuses 200 megapixels
    and knows no HEIF, and both can only be changed for the whole program.
    """
    from PIL import Image, JpegImagePlugin, PngImagePlugin

    head = stream.read(64)
    stream.seek(0)
    with suppress(SyntaxError):  # which says that the header is not of this format after all
        if head.startswith(b"\xff\xd8"):
            return JpegImagePlugin.JpegImageFile(stream)
        if head.startswith(b"\x89PNG"):
            return PngImagePlugin.PngImageFile(stream)
        if head[4:8] == b"ftyp" and (b"avif" in head or b"avis" in head):
            avif = require("PIL.AvifImagePlugin", package="-U pillow", needed_by="Reading AVIF")
            return avif.AvifImageFile(stream)
        if head[4:8] == b"ftyp":
            heif = require("pi_heif", package="pi-heif", needed_by="Reading HEIF")
            return heif.HeifImageFile(stream)
    return Image.open(stream)


def _pages(image: Any) -> int:
    """How many pages a scanner has put into one TIFF. Previews do not count."""
    if image.format != "TIFF" or not image.is_animated:
        return 1
    from PIL import ImageSequence

    pages = sum(not image.tag_v2.get(SUBFILE_TYPE, 0) & 1 for _ in ImageSequence.Iterator(image))
    image.seek(0)
    return pages


def _pixels(image: Any, colour: bool) -> np.ndarray:
    """The colours, or else grey levels, with alpha if there is any."""
    if not colour and image.mode[0] not in "IF":  # converting 16-bit grey would clip it to white
        image = image.convert("LA" if image.has_transparency_data else "L")
    if image.width * image.height > MANY_PIXELS:  # NumPy would make several copies of them all
        image = image.convert("I") if image.mode[0] == "I" else image
        image = image.reduce(max(image.size) // (2 * LARGEST_SIDE))
    return np.asarray(image)


def _orientation(image: Any) -> Any:
    """What is left to do after decoding, which has already turned a TIFF or a HEIF."""
    with suppress(*DAMAGE):  # as viewers do, show a picture whose notes are garbled as it is stored
        return image.getexif().get(ORIENTATION)


def _upright(pixels: np.ndarray, orientation: Any) -> np.ndarray:
    swap, reverse = TURNS.get(orientation, (False, ()))
    return np.flip(pixels.swapaxes(0, 1) if swap else pixels, reverse)
