"""Reading all the scans and photos in a folder."""

import os
import threading
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from svmqp.errors import DataError
from svmqp.features.decoding import picture_or_fault
from svmqp.features.pictures import Picture
from svmqp.picture_paths import PathLike, first_few, picture_files, warn_of_left_out
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.team import Team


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
    warn_of_left_out(loose, folder, "are in no class's sub-folder")

    names = [place.parts[0] for place in places]
    are_numbers = all(
        name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names
    )
    labels = np.array([int(name) for name in names] if are_numbers else names)
    return read_pictures(folder / place for place in places), labels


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
        raise DataError(f"Cannot use {len(faults)} of {len(results)} pictures: {first_few(faults)}")
    return [result for result in results if not isinstance(result, str)]
