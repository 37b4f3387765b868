"""Reading all the scans and photos in a folder."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from svmqp.errors import DataError
from svmqp.features.decoding import read_photo
from svmqp.features.ink import NotOneDigit, find_digit
from svmqp.features.pictures import Picture
from svmqp.picture_paths import PathLike, first_few, picture_files, warn_of_left_out
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.team import Team


def read_image_folder(
    path: PathLike, *, one_digit: bool = True
) -> tuple[list[Picture], np.ndarray]:
    """Read pictures and their labels, from a folder with one sub-folder for each class.

    Parameters
    ----------
    path : path
        The folder. Its sub-folders might be `4` and `6`.
    one_digit : bool
        Whether to refuse a picture that is blank or shows several digits. Pass False for
        pictures of other things.

    Returns
    -------
    pictures : list of ndarray
        Grey and upright. Their sizes may differ, and `CenterDigit` takes the list as it is.
    labels : ndarray
        The sub-folders' names: integers if all of them are, and otherwise text.

    Raises
    ------
    DataError
        If there are no such sub-folders, or some pictures cannot be used. It names them.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> from svmqp.features import read_image_folder
    >>> scan = Image.new("L", (28, 28), 255)
    >>> scan.paste(0, (13, 4, 16, 24))  # a 1
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pathlib.Path(folder, "1").mkdir()
    ...     scan.save(f"{folder}/1/first.png")
    ...     pictures, labels = read_image_folder(folder)
    >>> pictures[0].shape, labels.tolist()
    ((28, 28), [1])
    """
    folder = Path(path).expanduser()
    places = [file.relative_to(folder) for file in picture_files(folder)]
    loose = [folder / place for place in places if len(place.parts) == 1]
    places = [place for place in places if len(place.parts) > 1]
    if not places:
        raise DataError(
            f"{folder} has no sub-folders with pictures. Make one for each class, such as 4 and 6."
        )
    warn_of_left_out(loose, folder, "are in no class's sub-folder")

    names = [place.parts[0] for place in places]
    are_numbers = all(
        name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names
    )
    labels = np.array([int(name) for name in names] if are_numbers else names)
    return read_pictures([folder / place for place in places], one_digit=one_digit), labels


def read_pictures(files: PathLike | Iterable[PathLike], *, one_digit: bool = True) -> list[Picture]:
    """Read each file as an upright grey picture of at most 1,600 pixels a side.

    Parameters
    ----------
    files : path or list of paths
        The pictures, or one picture, or a folder of them.
    one_digit : bool
        Whether to refuse a picture that is blank or shows several digits. Pass False for
        pictures of other things.

    Returns
    -------
    list of ndarray
        Bytes of shape (height, width), in the order of the files.

    Raises
    ------
    DataError
        If some pictures cannot be used. One error names them all, each with its fault.

    Examples
    --------
    >>> import tempfile
    >>> from PIL import Image
    >>> from svmqp.features import read_pictures
    >>> scan = Image.new("RGB", (60, 80), "white")
    >>> scan.paste("blue", (28, 20, 32, 60))  # a 1
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     scan.save(f"{folder}/one.png")
    ...     [picture] = read_pictures(folder)
    >>> picture.shape
    (80, 60)
    """
    if isinstance(files, str | os.PathLike):
        files = picture_files(files) if Path(files).expanduser().is_dir() else [files]
    lock = threading.Lock()

    def picture_or_fault(file: Path) -> Picture | str:
        try:
            picture, _ = read_photo(file, one_at_a_time=lock)
            if one_digit:
                find_digit(picture)
        except DataError as error:
            return str(error)
        except NotOneDigit as fault:
            return f"{file} {fault}"
        return picture

    with Team(thread_count(None)) as team:
        results = team.map(picture_or_fault, [Path(file).expanduser() for file in files])
    if faults := [result for result in results if isinstance(result, str)]:
        raise DataError(f"Cannot use {len(faults)} of {len(results)} pictures: {first_few(faults)}")
    return [result for result in results if not isinstance(result, str)]
