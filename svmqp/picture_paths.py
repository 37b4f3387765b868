"""Which files are pictures, and finding those in a folder, each one once. No pixel is read."""

import os
import warnings
from collections import deque
from pathlib import Path

from svmqp.errors import DataError

PathLike = str | os.PathLike[str]

PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".heic", ".heif", ".hif", ".avif", ".webp", ".jp2"),
    *(".png", ".bmp", ".gif", ".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm"),
)
# What people and programs keep beside pictures. Any other file may be one, and is named.
NOT_PICTURES = (".txt", ".md", ".csv", ".json", ".xml", ".xmp", ".aae", ".db", ".ini", ".py")
HIDDEN = (".", "__MACOSX", "@eaDir")  # the last two hold a Mac's and a Synology's copies
NAMED_AT_MOST = 20


def picture_files(path: PathLike) -> list[Path]:
    """List the pictures at any depth in a folder, without reading them.

    Hidden files and notes are skipped. A warning names any other file that is left out.

    Parameters
    ----------
    path : path
        The folder.

    Returns
    -------
    list of pathlib.Path
        Sorted, and so in the order in which `read_image_folder` reads them.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from svmqp.features import picture_files
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in "b.HEIC", "a.png", "notes.txt":
    ...         pathlib.Path(folder, name).touch()
    ...     [file.name for file in picture_files(folder)]
    ['a.png', 'b.HEIC']
    """
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    try:
        files, repeats = _walk(folder)
    except OSError as error:
        raise DataError(f"Cannot list {error.filename}: {error.strerror}") from error
    unknown = [file for file in files if file.suffix.lower() not in PICTURE_SUFFIXES + NOT_PICTURES]
    warn_of_left_out(
        repeats, folder, "are links to what is read already, or back to a folder above"
    )
    warn_of_left_out(unknown, folder, "are not named as pictures of a format that can be read")
    return sorted(file for file in files if file.suffix.lower() in PICTURE_SUFFIXES)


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


def warn_of_left_out(left_out: list[Path], folder: Path, reason: str) -> None:
    if left_out:
        names = first_few([str(path.relative_to(folder)) for path in sorted(left_out)])
        warnings.warn(f"Left out of {folder}, as they {reason}: {names}", stacklevel=3)


def first_few(items: list[str]) -> str:
    more = len(items) - NAMED_AT_MOST
    return "; ".join(items[:NAMED_AT_MOST]) + (f"; and {more} more" if more > 0 else "")
