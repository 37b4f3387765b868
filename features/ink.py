"""Finding the one digit in a picture, among noise and dirt."""

from typing import NamedTuple

import numpy as np

from svmqp.features import paper
from svmqp.features.images import opencv
from svmqp.features.pictures import Picture, shrunk

FAINTEST = 10  # grey levels; anything fainter is a stain or an artefact of compression
EDGE = 0.25  # a stroke ends where it has faded to this share of its strongest ink


class Marks(NamedTuple):
    """The connected patches of ink. Patch k is where `labels` is k + 1."""

    labels: np.ndarray
    start: np.ndarray  # (marks, 2): the left and top of each patch's box
    stop: np.ndarray  # its right and bottom
    area: np.ndarray

    @property
    def extent(self) -> np.ndarray:
        return (self.stop - self.start).max(axis=1)

    def dots(self, smaller_than: float) -> np.ndarray:
        """Which patches are small and solid, as a speck of dirt is and a stroke is not."""
        return (self.area > self.extent**2 / 2) & (self.extent < smaller_than)

    def box(self, chosen: np.ndarray | list[int]) -> tuple[slice, slice]:
        (left, top), (right, bottom) = self.start[chosen].min(axis=0), self.stop[chosen].max(axis=0)
        return slice(top, bottom), slice(left, right)


class Found(NamedTuple):
    digit: np.ndarray  # cropped, from 0 (paper) to 1 (full ink)
    box: tuple[slice, slice]


def find_digit(picture: Picture, dark_ink: bool | None = None) -> np.ndarray | None:
    """The digit alone, cropped, from 0 (paper) to 1 (full ink). None if the picture is blank."""
    if paper.ink_is_dark(picture) if dark_ink is None else dark_ink:
        picture = 255 - picture
    found = _in_icon(picture) if max(picture.shape) <= paper.ICON_SIDE else _on_page(picture)
    return None if found is None else found.digit


def _in_icon(picture: Picture) -> Found | None:
    # No fixed least contrast here: scikit-learn's digits of 0 to 16 are faint, but clean.
    ink = paper.above_even_paper(picture)
    is_noise = ink.max() < FAINTEST * 4 and np.mean(ink == 0) < 0.25
    return None if is_noise else _strokes(ink, EDGE * ink.max(), ink.max())


def _on_page(picture: Picture) -> Found | None:
    floor = FAINTEST + 2 * paper.grain(picture)
    widest = max(picture.shape) / 3
    ink = paper.above_uneven_paper(picture, widest)
    found = _digit(ink, floor)
    if found is None or _is_blur(ink, found):
        return None

    # Look again, with a square that just hides the pen: it follows the light more closely.
    core = np.pad(found.digit > 0.5, 1).view(np.uint8)
    cv2 = opencv("CenterDigit")
    pen = 2 * float(cv2.distanceTransform(core, cv2.DIST_L2, 3).max())
    # In a close crop a stroke may run along the edge, where it has passed for a shadow.
    close_crop = bool(np.any(np.divide(found.digit.shape, picture.shape) > 0.8))
    return _digit(paper.above_uneven_paper(picture, min(widest, 3 * pen), close_crop), floor)


def _is_blur(ink: Picture, found: Found) -> bool:
    """Whether the mark is a soft shadow: no step within it is a fifth of its full strength."""
    margin = max(found.digit.shape) // 8 + 1
    around = tuple(slice(max(0, part.start - margin), part.stop + margin) for part in found.box)
    small = shrunk(ink[around].astype(np.float32), 24)
    return max(np.abs(np.diff(small, axis=k)).max(initial=0) for k in (0, 1)) < small.max() / 5


def _digit(ink: Picture, floor: float) -> Found | None:
    """Find the digit among all marks above the noise; then cut it free of what is much fainter."""
    marks = _marks(ink > floor)
    main = _main_stroke(marks, ink)
    if main is None:
        return None
    box = marks.box([main])
    strength = ink[box][marks.labels[box] == main + 1].max()
    return _strokes(ink, max(floor, EDGE * strength), strength)


def _strokes(ink: Picture, threshold: float, strength: float) -> Found | None:
    """The main mark above `threshold` and its neighbours, with `strength` as full ink."""
    marks = _marks(ink > threshold)
    main = _main_stroke(marks, ink)
    if main is None:
        return None
    chosen = _strokes_near(main, marks)
    box = marks.box(chosen)
    belongs = np.append(False, chosen)[marks.labels[box]]
    return Found(np.minimum(ink[box] / np.float32(strength), 1) * belongs, box)


def _marks(is_ink: np.ndarray) -> Marks:
    cv2 = opencv("CenterDigit")
    _, labels, table, _ = cv2.connectedComponentsWithStats(is_ink.view(np.uint8))
    table = table[1:]  # the first patch is the paper
    return Marks(labels, table[:, :2], table[:, :2] + table[:, 2:4], table[:, 4])


def _main_stroke(marks: Marks, ink: Picture) -> int | None:
    """The mark with the most sharp outline. A soft shadow has none, and a speck does not count."""
    side, extent = max(ink.shape), marks.extent
    candidates = np.flatnonzero(~marks.dots(side / 10) & (extent > side / 100))
    if len(candidates) <= 1:
        return int(candidates[0]) if len(candidates) else None

    def outline(mark: int) -> float:
        box = marks.box([mark])
        own = marks.labels[box] == mark + 1
        dy, dx = np.gradient(np.pad(ink[box].astype(np.float32), 1, mode="edge"))
        return float(np.square(np.hypot(dx, dy))[1:-1, 1:-1][own].sum())

    longest = candidates[np.argsort(-extent[candidates], kind="stable")[:20]]
    return int(max(longest, key=outline))


def _strokes_near(main: int, marks: Marks) -> np.ndarray:
    """Which marks make up the digit: the bar of a 5 does, and so does a line that skipped."""
    chosen = np.arange(len(marks.area)) == main
    extent = marks.extent
    while not chosen.all():
        start, stop = marks.start[chosen].min(axis=0), marks.stop[chosen].max(axis=0)
        gap = np.maximum(marks.start - stop, start - marks.stop).max(axis=1)
        size = (stop - start).max()
        near = ~marks.dots(size / 4) & (extent > size / 20) & (gap < np.minimum(extent, size / 2))
        if not np.any(near & ~chosen):
            break
        chosen |= near
    return chosen
