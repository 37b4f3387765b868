"""A picture, or a folder of them, as a table."""

from pathlib import Path

import numpy as np

from svmqp import features
from svmqp.files.content import FileName
from svmqp.files.data.table import Table
from svmqp.files.errors import DataError


def read_pictures(path: FileName) -> Table:
    """Sub-folders name the classes. Pictures that lie loose in the folder have no labels."""
    folder = Path(path)
    files = features.picture_files(folder) if folder.is_dir() else [folder]
    if not files:
        raise DataError(f"{path} holds no pictures")
    loose = [file for file in files if folder in (file, file.parent)]
    labels = None if loose else np.array([file.relative_to(folder).parts[0] for file in files])
    notes: tuple[str, ...] = ()
    if 0 < len(loose) < len(files):
        notes = (f"{loose[0]} is in no class's folder, so the pictures count as unlabelled",)
    names = tuple(map(str, files))
    return Table(features.read_pictures(files), labels, names.__getitem__, files=names, notes=notes)
