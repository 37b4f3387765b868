"""The user's own digits, as a second test set for the models that train on MNIST."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from svmqp.bench.findings import HANDWRITING, Report
from svmqp.bench.notices import BenchError
from svmqp.features import CenterDigit, picture_files, read_pictures

FOLDER_NAMES = list("0123456789")


@dataclass(frozen=True)
class Handwriting:
    """Pictures in MNIST's form, with their digits and file names. Empty unless one was given."""

    images: np.ndarray = field(default_factory=lambda: np.empty((0, 28, 28), np.uint8))
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    files: np.ndarray = field(default_factory=lambda: np.empty(0, str))

    def __len__(self) -> int:
        return len(self.labels)

    def score_column(self) -> dict[str, str]:
        return {"own\nhand": "accuracy_handwriting"} if self else {}

    def keep_mistakes(self, report: Report, model: str, predicted: np.ndarray) -> None:
        report.keep_if_fewest(HANDWRITING, model, self.images, self.labels, predicted, self.files)

    def only(self, digits: Collection[int]) -> "Handwriting":
        rows = np.isin(self.labels, list(digits))
        return Handwriting(self.images[rows], self.labels[rows], self.files[rows])


def read_handwriting(folder: Path) -> Handwriting:
    places = [file.relative_to(folder) for file in picture_files(folder)]
    misplaced = [place for place in places if place.parts[0] not in FOLDER_NAMES]
    if misplaced or not places:
        found = f"{folder / misplaced[0]} is in none" if misplaced else f"{folder} has none"
        raise BenchError(f"--handwriting needs pictures in sub-folders named 0 to 9, but {found}")
    images = CenterDigit().transform(read_pictures(folder / place for place in places))
    return Handwriting(
        images=images.reshape(-1, 28, 28),
        labels=np.array([int(place.parts[0]) for place in places]),
        files=np.array([place.as_posix() for place in places]),
    )
