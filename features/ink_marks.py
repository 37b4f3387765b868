"""The connected patches of ink in a picture, with their boxes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmqp.features.images import opencv


@dataclass(frozen=True)
class Marks:
    """The connected patches of ink. Patch k is where `labels` is k + 1."""

    labels: np.ndarray
    start: np.ndarray  # (marks, 2): the left and top of each patch's box
    stop: np.ndarray  # its right and bottom
    area: np.ndarray

    @property
    def width(self) -> np.ndarray:
        return self.stop[:, 0] - self.start[:, 0]

    @property
    def height(self) -> np.ndarray:
        return self.stop[:, 1] - self.start[:, 1]

    @property
    def extent(self) -> np.ndarray:
        return np.maximum(self.width, self.height)

    def dots(self, smaller_than: float) -> np.ndarray:
        """Which patches are small and solid, as a speck of dirt is and a stroke is not."""
        return (self.area > self.extent**2 / 2) & (self.extent < smaller_than)

    def box(self, chosen: np.ndarray | list[int]) -> tuple[slice, slice]:
        (left, top), (right, bottom) = self.start[chosen].min(axis=0), self.stop[chosen].max(axis=0)
        return slice(top, bottom), slice(left, right)

    def peaks(self, values: np.ndarray) -> np.ndarray:
        """The greatest of a picture's `values` on each patch."""
        peaks = np.zeros(len(self.area))
        np.maximum.at(peaks, self.owners, values.ravel()[self.pixels].astype(float))
        return peaks

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values.ravel()[self.pixels], len(self.area)) / self.area

    @cached_property
    def pixels(self) -> np.ndarray:
        """The places of all inked pixels in the flattened picture."""
        return np.flatnonzero(self.labels > 0)

    @cached_property
    def owners(self) -> np.ndarray:
        """The patch of each of `pixels`."""
        return self.labels.ravel()[self.pixels] - 1

    def painted(self, values: np.ndarray) -> np.ndarray:
        """A picture in which each patch has its own one of the `values`, and the paper has 0."""
        return np.insert(values, 0, 0)[self.labels]


def find_marks(is_ink: np.ndarray) -> Marks:
    cv2 = opencv("CenterDigit")
    _, labels, table, _ = cv2.connectedComponentsWithStats(is_ink.view(np.uint8))
    table = table[1:]  # the first patch is the paper
    return Marks(labels, table[:, :2], table[:, :2] + table[:, 2:4], table[:, 4])
