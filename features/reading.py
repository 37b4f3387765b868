"""Reading scans and photos of digits from files and folders."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from svmqp.features.ink import find_digit
from svmqp.features.pictures import LARGEST_SIDE, Picture, as_picture
from svmqp.files.errors import DataError
from svmqp.runtime.machine import thread_count
from svmqp.runtime.optional import require
from svmqp.runtime.team import Team

PathLike = str | os.PathLike[str]

# Pillow cannot read an iPhone's HEIC, but to pass over it in silence would lose the picture.
SUFFIXES = {".bmp", ".png", ".jpg", ".jpeg", ".jfif", ".gif", ".tif", ".tiff", ".webp", ".heic"}
NAMED_AT_MOST = 20


def read_image_folder(path: PathLike) -> tuple[list[Picture], np.ndarray]:
    """Grey pictures and their labels, from a folder with one sub-folder for each class.

    The labels are the sub-folders' names: integers if all of them are, and otherwise text.
    Sizes may differ, and `CenterDigit` takes the list as it is.
    """
    folder = Path(path).expanduser()
    places = [file.relative_to(folder) for file in picture_files(folder)]
    loose = [str(place) for place in places if len(place.parts) == 1]
    places = [place for place in places if len(place.parts) > 1]
    if not places:
        raise DataError(
            f"{folder} has no sub-folders with pictures. Make one for each class, such as 4 and 6."
        )
    if loose:
        message = f"Left out of {folder}, as they are in no class's sub-folder: {_listed(loose)}"
        warnings.warn(message, stacklevel=2)

    names = [place.parts[0] for place in places]
    are_numbers = all(
        name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names
    )
    labels = np.array([int(name) for name in names] if are_numbers else names)
    return read_pictures(folder / place for place in places), labels


def picture_files(path: PathLike) -> list[Path]:
    """The pictures at any depth in a folder, sorted by path. Hidden and other files are skipped."""
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")

    def refuse(error: OSError) -> None:
        raise DataError(f"Cannot list {error.filename}: {error.strerror}") from error

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if file.suffix.lower() in SUFFIXES)


def read_pictures(files: Iterable[PathLike]) -> list[Picture]:
    """Each file as an upright grey picture. One error names all the blank and unreadable ones."""
    with Team(thread_count(None)) as team:
        results = team.map(_picture_or_fault, list(files))
    if faults := [result for result in results if isinstance(result, str)]:
        raise DataError(f"Cannot use {len(faults)} of {len(results)} pictures: {_listed(faults)}")
    return [result for result in results if not isinstance(result, str)]


def _picture_or_fault(file: PathLike) -> Picture | str:
    pillow = require("PIL.Image", package="pillow", needed_by="Reading pictures")
    from PIL.ImageOps import exif_transpose

    try:
        with pillow.open(file) as image:
            image.draft("L", (LARGEST_SIDE // 2,) * 2)  # a JPEG can decode to grey, and smaller
            upright = exif_transpose(image)
            # Converting 16-bit grey would clip it to white.
            if upright.mode[0] not in "IF":
                upright = upright.convert("LA" if upright.has_transparency_data else "L")
            picture = as_picture(np.asarray(upright))
    except pillow.UnidentifiedImageError:
        return f"{file} is damaged, or not a BMP, PNG or JPEG picture"
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
        return f"{file} is unreadable ({getattr(error, 'strerror', None) or error})"
    return f"{file} is blank" if find_digit(picture) is None else picture


def _listed(items: list[str]) -> str:
    more = len(items) - NAMED_AT_MOST
    return "; ".join(items[:NAMED_AT_MOST]) + (f"; and {more} more" if more > 0 else "")
