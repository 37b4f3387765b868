"""Where a published file is: in the caller's folder, in SVMQP_DATA, or else in the cache."""

import os
from pathlib import Path

from svmqp.datasets.catalogue import PublishedFile
from svmqp.datasets.download import cached_or_downloaded
from svmqp.errors import DataError

Folder = str | os.PathLike[str] | None


def locate(file: PublishedFile, data_dir: Folder) -> Path:
    """The path of `file`. The user's folders are only ever read."""
    folders = {"the data folder": data_dir, "SVMQP_DATA": os.environ.get("SVMQP_DATA")}
    for role, given in folders.items():
        if not given:
            continue
        folder = Path(given).expanduser()
        if not folder.is_dir():
            problem = "is not a folder" if folder.exists() else "does not exist"
            raise DataError(f"{role} {problem}: {folder}")
        for path in _usual_paths(file, folder):
            if path.is_file():
                return path
    return cached_or_downloaded(file)


def _usual_paths(file: PublishedFile, folder: Path) -> list[Path]:
    unpacked = file.name.removesuffix(".gz")
    # Windows tools unpack MNIST under the names stored inside: train-images.idx3-ubyte.
    stems = (unpacked, unpacked.replace("-idx", ".idx"))
    # MNIST/raw is where torchvision keeps them.
    upper = folder / file.folder.upper()
    places = (folder / file.folder, folder, folder / file.folder.title(), upper, upper / "raw")
    # Some tools unpack each archive into a folder of its own name.
    return [
        path
        for place in places
        for stem in stems
        for path in (place / f"{stem}.gz", place / stem, place / unpacked / stem)
    ]
