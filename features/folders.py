"""Finding the scans and photos in a folder, each one once, and reading them all."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from svmqp.features.decoding import picture_or_fault
from svmqp.features.pictures import Picture
from svmqp.files.errors import DataError
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.team import Team

PathLike = str | os.PathLike[str]

PICTURES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".heic", ".heif", ".hif", ".avif", ".webp", ".jp2"),
    *(".png", ".bmp", ".gif", ".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm"),
)
# What people and programs keep beside pictures. Any other file may be one, and is named.
NOT_PICTURES = (".txt", ".md", ".csv", ".json", ".xml", ".xmp", ".aae", ".db", ".ini", ".py")
HIDDEN = (".", "__MACOSX", "@eaDir")  # the last two hold a Mac's and a Synology's copies
NAMED_AT_MOST = 20


def read_image_folder(path: PathLike) -> tuple[list[Picture], np.ndarray]:
    """Grey pictures and their labels, from a folder with one sub-folder for each class.

    The labels are the sub-folders' names: integers if all of them are, and otherwise text.
    Sizes may differ, and `CenterDigit` takes the list as it is.
    """
    folder = Path(path).expanduser()
    places = [file.relative_to(folder) for file in picture_files(folder)]
    loose = [folder / place for place in places if len(place.parts) == 1]
    places = [place for place in places if len(place.parts) > 1]
    if not places:
        raise DataError(
            f"{folder} has no sub-folders with pictures. Make one for each class, such as 4 and 6."
        )
    _warn_of(loose, folder, "are in no class's sub-folder")

    names = [place.parts[0] for place in places]
    are_numbers = all(
        name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names
    )
    labels = np.array([int(name) for name in names] if are_numbers else names)
    return read_pictures(folder / place for place in places), labels


def picture_files(path: PathLike) -> list[Path]:
    """The pictures at any depth in a folder, sorted by path. A warning names what is left out."""
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    try:
        files, repeats = _walk(folder)
    except OSError as error:
        raise DataError(f"Cannot list {error.filename}: {error.strerror}") from error
    unknown = [file for file in files if file.suffix.lower() not in PICTURES + NOT_PICTURES]
    _warn_of(repeats, folder, "are links to what is read already, or back to a folder above")
    _warn_of(unknown, folder, "are not named as pictures of a format that can be read")
    return sorted(file for file in files if file.suffix.lower() in PICTURES)


def _walk(folder: Path) -> tuple[list[Path], list[Path]]:
    """Every file that is not hidden, and the links that were not followed.

    Files are told apart by their real paths: a network drive may give them all the number 0.
    """
    files, repeats, seen = [], [], set()
    waiting = deque([(folder, Path(os.path.realpath(folder)))])
    while waiting:
        place, real = waiting.popleft()
        if real in seen:
            repeats.append(place)
            continue
        seen.add(real)
        if not place.is_dir():
            files.append(place)
            continue
        for name in sorted(name for name in os.listdir(place) if not name.startswith(HIDDEN)):
            target = Path(os.path.realpath(real / name))
            if target == real / name:
                waiting.appendleft((place / name, target))
            elif target in real.parents:
                repeats.append(place / name)
            else:  # links go last, so that a picture has the class of the folder that it lies in
                waiting.append((place / name, target))
    return files, repeats


def read_pictures(files: PathLike | Iterable[PathLike]) -> list[Picture]:
    """Each file as an upright grey picture. One error names all the blank and unreadable ones.

    `files` may also be one path: of a picture, or of a folder of them.
    """
    if isinstance(files, str | os.PathLike):
        files = picture_files(files) if Path(files).expanduser().is_dir() else [files]
    read = partial(picture_or_fault, one_at_a_time=threading.Lock())
    with Team(thread_count(None)) as team:
        results = team.map(read, [Path(file).expanduser() for file in files])
    if faults := [result for result in results if isinstance(result, str)]:
        raise DataError(f"Cannot use {len(faults)} of {len(results)} pictures: {_listed(faults)}")
    return [result for result in results if not isinstance(result, str)]


def _warn_of(left_out: list[Path], folder: Path, reason: str) -> None:
    if left_out:
        names = _listed([str(path.relative_to(folder)) for path in sorted(left_out)])
        warnings.warn(f"Left out of {folder}, as they {reason}: {names}", stacklevel=3)


def _listed(items: list[str]) -> str:
    more = len(items) - NAMED_AT_MOST
    return "; ".join(items[:NAMED_AT_MOST]) + (f"; and {more} more" if more > 0 else "")
