"""From strokes to digits: joining those of one digit, and parting digits that touch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmqp.features.images import opencv
from svmqp.features.writing import PlainSheet, find_writing

# Shares of the height of a usual digit.
SPECK = 0.12
SHORTEST, TALLEST = 0.42, 2.6  # of any digit
REACH = 0.35  # the widest gap within a digit
TALLEST_JOINED = 1.45  # of a digit that is put together from strokes
NARROW, BROAD = 0.5, 1.3  # the usual width of a digit lies between these, in any hand

# Shares of the height of two strokes together.
WIDEST = 1.3  # no digit is wider
PIECE = 0.5  # a lower stroke is no digit by itself
SHORT, NEAR = 0.75, 0.12  # nor is a stroke lower than the first, within the second of another
OVERLAP = 0.55  # of the narrower stroke's width: so far above one another, two are one digit

TOUCHING = 1.45, 1.8  # wider than so many of its own heights, and usual widths, is several digits
LEEWAY = 0.35  # of a digit's width, by which a cut may lie off its due place
FULL_INK = 0.8  # the share of a digit's pixels that are not quite black


@dataclass(frozen=True, eq=False)
class Blot:
    """Some pixels of ink: a stroke, a digit, or several digits that touch."""

    x: np.ndarray
    y: np.ndarray
    ink: np.ndarray

    def __or__(self, other: "Blot") -> "Blot":
        return Blot(*map(np.append, (self.x, self.y, self.ink), (other.x, other.y, other.ink)))

    def __getitem__(self, pixels: np.ndarray) -> "Blot":
        return Blot(self.x[pixels], self.y[pixels], self.ink[pixels])

    @cached_property
    def crop(self) -> np.ndarray:
        """What lies in its box, from 0 (paper) to 1 (full ink)."""
        crop = np.zeros((self.height, self.width), np.float32)
        full_ink = np.quantile(self.ink, FULL_INK)
        crop[self.y - self.box[1], self.x - self.box[0]] = np.minimum(self.ink / full_ink, 1)
        return crop

    @cached_property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom; the last two lie just outside."""
        return int(self.x.min()), int(self.y.min()), int(self.x.max()) + 1, int(self.y.max()) + 1

    @property
    def width(self) -> int:
        return self.box[2] - self.box[0]

    @property
    def height(self) -> int:
        return self.box[3] - self.box[1]


def digits_on(sheet: PlainSheet) -> list[Blot]:
    """In no order."""
    if (writing := find_writing(sheet)) is None:
        return []
    marks, height = writing.marks, writing.height
    strokes = []
    for mark in writing.strokes[marks.extent[writing.strokes] > SPECK * height]:
        rows, columns = marks.box([mark])
        y, x = np.nonzero(marks.labels[rows, columns] == mark + 1)
        strokes.append(Blot(x + columns.start, y + rows.start, writing.ink[rows, columns][y, x]))
    joined = _joined([stroke for stroke in strokes if stroke.height < TALLEST * height], height)
    blots = [blot for blot in joined if blot.height > SHORTEST * height]
    if not blots:
        return []
    usual_width = min(float(np.median([blot.width for blot in blots])), BROAD * height)
    usual_width = max(usual_width, NARROW * height)
    return [digit for blot in blots for digit in _parted(blot, usual_width)]


def _joined(strokes: list[Blot], height: float) -> list[Blot]:
    """Join the nearest strokes first, wherever what they make is more like one digit than two."""
    blots = dict(enumerate(strokes))
    owner = np.arange(len(strokes))  # each stroke's key in `blots`
    for gap, first, second in sorted(_neighbours(strokes, REACH * height)):
        a, b = owner[first], owner[second]
        if a != b and _are_one(blots[a], blots[b], gap, height):
            blots[a] |= blots.pop(b)
            owner[owner == b] = a
    return list(blots.values())


def _neighbours(strokes: list[Blot], reach: float) -> Iterator[tuple[float, int, int]]:
    """The gap between each two strokes that lie within reach, and their numbers."""
    cv2, boxes = opencv("Finding digits"), np.array([stroke.box for stroke in strokes])
    for first, stroke in enumerate(strokes):
        apart = np.maximum(
            boxes[:first, :2] - boxes[first, 2:], boxes[first, :2] - boxes[:first, 2:]
        )
        for second in np.flatnonzero(apart.max(axis=1) < reach).tolist():
            other = strokes[second]
            left, top, right, bottom = (stroke | other).box
            is_paper = np.ones((bottom - top, right - left), np.uint8)
            is_paper[stroke.y - top, stroke.x - left] = 0
            away = cv2.distanceTransform(is_paper, cv2.DIST_L2, 3)
            if (gap := float(away[other.y - top, other.x - left].min())) < reach:
                yield gap, first, second


def _are_one(a: Blot, b: Blot, gap: float, usual_height: float) -> bool:
    both = a | b
    size = max(both.height, usual_height)
    if both.height > TALLEST_JOINED * max(usual_height, a.height, b.height):
        return False
    if both.width > max(WIDEST * size, a.width, b.width):
        return False
    lower, taller = sorted([a.height / size, b.height / size])
    is_near = gap < NEAR * size
    is_above = (a.width + b.width - both.width) / min(a.width, b.width) > OVERLAP
    if lower >= SHORT:
        return is_near and is_above
    are_halves = taller < SHORT < both.height / size  # only together are they as tall as a digit
    return lower < PIECE or is_near or is_above or are_halves


def _parted(blot: Blot, usual_width: float) -> list[Blot]:
    """Cut a row of digits that touch at its waists: the columns in which it is least tall."""
    if blot.width < max(TOUCHING[0] * blot.height, TOUCHING[1] * usual_width):
        return [blot]
    is_ink = blot.crop > 0
    span = blot.height - is_ink.argmax(axis=0) - is_ink[::-1].argmax(axis=0)

    def cuts(count: int) -> list[int]:
        due = np.arange(1, count)[:, None] + [-LEEWAY, LEEWAY]
        places = np.rint(due * blot.width / count).astype(int)
        return [start + span[start:stop].argmin() for start, stop in places]

    about = blot.width / usual_width
    counts = {max(2, math.floor(about)), math.ceil(about)}
    best = min(map(cuts, counts), key=lambda columns: span[columns].mean())
    part = np.searchsorted(best, blot.x - blot.box[0])
    digits = [blot[part == k] for k in np.unique(part)]
    is_row = min(digit.height for digit in digits) > SHORT * blot.height  # and not a bar or a tail
    return digits if is_row else [blot]
