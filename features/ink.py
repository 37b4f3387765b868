"""Finding the one digit in a picture, among noise and dirt and under uneven light."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from svmqp.features.grouping import WIDEST, Blot, digits_on
from svmqp.features.images import opencv
from svmqp.features.ink_marks import Marks, find_marks
from svmqp.features.paper import (
    FAINTEST,
    ICON_SIDE,
    PEN_COVER,
    above_even_paper,
    above_uneven_paper,
    grain,
    ink_is_dark,
)
from svmqp.features.pictures import Picture, shrunk
from svmqp.features.writing import plain_sheet

EDGE = 0.25  # a stroke ends where it has faded to this share of its strongest ink

# An icon is noise if it has no clear ink and hardly any clean paper.
CLEAR_INK, CLEAN_SHARE = 4 * FAINTEST, 0.25

WIDEST_PEN = 1 / 3  # of the page's side; anything wider is a shadow
CLOSE_CROP = 0.8  # the digit spans more than this share of the picture
SHARP_STEP = 1 / 5  # of a mark's strength, between two pixels: a stroke has one, a shadow none
RIVALS = 20  # the longest marks, whose outlines are compared

# Shares of a side. A solid mark below the first is a speck, and any mark below the second is.
SPECK_ON_PAGE, DUST_ON_PAGE = 1 / 10, 1 / 100
SPECK_IN_DIGIT, DUST_IN_DIGIT = 1 / 4, 1 / 20

BLUR_SIDE = 24  # pixels to which a mark is shrunk, to look for that step

# Telling one digit from several.
SHEET_SIDE = 800  # pixels to which a picture is shrunk for this
RIVAL_LENGTH = 0.3  # of the main stroke: a mark so long calls for a closer look
RIVAL_HEIGHT = 0.6  # of the tallest blot: one so tall may be a second digit
SLIVER = 0.4  # of its height: a narrower blot at the frame is the rest of a neighbour
MOST_CROSSINGS = 3  # strokes that a row or a column of one digit meets, on average
MOST_PIECES = 4
GAPS_IN_DIGIT = 0.09, 0.2  # of its height: the widest runs of empty columns, and of empty rows


class Found(NamedTuple):
    digit: np.ndarray  # cropped, from 0 (paper) to 1 (full ink)
    box: tuple[slice, slice]
    has_rival: bool  # whether the picture has more than one long mark


class NotOneDigit(ValueError):
    """The message says what the picture is instead, and reads on from the picture's name."""


def find_digit(picture: Picture, dark_ink: bool | None = None) -> np.ndarray:
    """The digit alone, cropped, from 0 (paper) to 1 (full ink)."""
    if ink_is_dark(picture) if dark_ink is None else dark_ink:
        picture = 255 - picture
    if max(picture.shape) <= ICON_SIDE:
        found = _in_icon(picture)
    elif not _is_alone(found := _on_page(picture), picture):  # so look at it as at a whole sheet
        sheet = plain_sheet(255 - shrunk(picture, SHEET_SIDE))
        digit = _only_digit(digits_on(sheet), sheet.picture.shape[1])
        if sheet.ruling and digit:
            return digit.crop
        found = None if sheet.ruling else found
    if found is None:
        raise NotOneDigit("is blank: it shows no digit")
    return found.digit


def _is_alone(found: Found | None, picture: Picture) -> bool:
    """Whether this is plainly one digit on bare paper, which saves most of the time."""
    if found is None or found.has_rival or _is_close_crop(found, picture):
        return False
    height, width = found.digit.shape
    strokes = np.int8(found.digit > 0)
    crossings = [np.sum(np.diff(strokes, axis=k, prepend=0) > 0, axis=k).mean() for k in (0, 1)]
    return width < WIDEST * height and max(crossings) < MOST_CROSSINGS


def _only_digit(blots: list[Blot], frame_width: int) -> Blot | None:
    """The one digit that the blots make, if there are any."""
    tallest = max((blot.height for blot in blots), default=0)
    tall = [blot for blot in blots if blot.height > RIVAL_HEIGHT * tallest]
    # What the frame has left of a neighbour does not count.
    inside = [
        b for b in tall if b.width > SLIVER * b.height or 0 < b.box[0] < frame_width - b.width
    ]
    if not (pieces := inside or tall):
        return None
    digit = reduce(Blot.__or__, pieces)
    gaps = [np.diff(np.unique(axis)).max(initial=0) / digit.height for axis in (digit.x, digit.y)]
    is_one = np.all(np.less(gaps, GAPS_IN_DIGIT)) and digit.width < WIDEST * digit.height
    if len(pieces) > MOST_PIECES or (len(pieces) > 1 and not is_one):
        raise NotOneDigit("shows several digits, not one: use svmqp read, or split_digits")
    return digit


def _is_close_crop(found: Found, picture: Picture) -> bool:
    return bool(np.any(np.divide(found.digit.shape, picture.shape) > CLOSE_CROP))


def _in_icon(picture: Picture) -> Found | None:
    # No fixed least contrast here: scikit-learn's digits of 0 to 16 are faint, but clean.
    ink = above_even_paper(picture)
    is_noise = ink.max() < CLEAR_INK and np.mean(ink == 0) < CLEAN_SHARE
    return None if is_noise else _strokes(ink, EDGE * ink.max(), ink.max())


def _on_page(picture: Picture) -> Found | None:
    floor = FAINTEST + 2 * grain(picture)
    widest = WIDEST_PEN * max(picture.shape)
    ink = above_uneven_paper(picture, widest)
    found = _digit(ink, floor)
    if found is None or _is_blur(ink, found):
        return None

    # Look again, with a square that just hides the pen: it follows the light more closely.
    core = np.pad(found.digit > 0.5, 1).view(np.uint8)
    cv2 = opencv("CenterDigit")
    pen = 2 * float(cv2.distanceTransform(core, cv2.DIST_L2, 3).max())
    # In a close crop a stroke may run along the edge, where it has passed for a shadow.
    close_crop = _is_close_crop(found, picture)
    return _digit(above_uneven_paper(picture, min(widest, PEN_COVER * pen), close_crop), floor)


def _is_blur(ink: Picture, found: Found) -> bool:
    """Whether the mark is a soft shadow, without any sharp step."""
    margin = max(found.digit.shape) // 8 + 1
    around = tuple(slice(max(0, part.start - margin), part.stop + margin) for part in found.box)
    small = shrunk(ink[around].astype(np.float32), BLUR_SIDE)
    step = max(np.abs(np.diff(small, axis=k)).max(initial=0) for k in (0, 1))
    return step < SHARP_STEP * small.max()


def _digit(ink: Picture, floor: float) -> Found | None:
    """Find the digit among all marks above the noise; then cut it free of what is much fainter."""
    marks = find_marks(ink > floor)
    main = _main_stroke(marks, ink)
    if main is None:
        return None
    box = marks.box([main])
    strength = ink[box][marks.labels[box] == main + 1].max()
    return _strokes(ink, max(floor, EDGE * strength), strength)


def _strokes(ink: Picture, threshold: float, strength: float) -> Found | None:
    """The main mark above `threshold` and its neighbours, with `strength` as full ink."""
    marks = find_marks(ink > threshold)
    main = _main_stroke(marks, ink)
    if main is None:
        return None
    chosen = _strokes_near(main, marks)
    box = marks.box(chosen)
    belongs = np.append(False, chosen)[marks.labels[box]]
    has_rival = int(np.sum(marks.extent > RIVAL_LENGTH * marks.extent[main])) > 1
    return Found(np.minimum(ink[box] / np.float32(strength), 1) * belongs, box, has_rival)


def _main_stroke(marks: Marks, ink: Picture) -> int | None:
    """The mark with the most sharp outline. A soft shadow has none, and a speck does not count."""
    side, extent = max(ink.shape), marks.extent
    candidates = np.flatnonzero(~marks.dots(SPECK_ON_PAGE * side) & (extent > DUST_ON_PAGE * side))
    if len(candidates) <= 1:
        return int(candidates[0]) if len(candidates) else None

    def outline(mark: int) -> float:
        box = marks.box([mark])
        own = marks.labels[box] == mark + 1
        dy, dx = np.gradient(np.pad(ink[box].astype(np.float32), 1, mode="edge"))
        return float(np.square(np.hypot(dx, dy))[1:-1, 1:-1][own].sum())

    longest = candidates[np.argsort(-extent[candidates], kind="stable")[:RIVALS]]
    return int(max(longest, key=outline))


def _strokes_near(main: int, marks: Marks) -> np.ndarray:
    """Which marks make up the digit: the bar of a 5 does, and so does a line that skipped."""
    chosen = np.arange(len(marks.area)) == main
    extent = marks.extent
    while not chosen.all():
        start, stop = marks.start[chosen].min(axis=0), marks.stop[chosen].max(axis=0)
        gap = np.maximum(marks.start - stop, start - marks.stop).max(axis=1)
        size = (stop - start).max()
        is_stroke = ~marks.dots(SPECK_IN_DIGIT * size) & (extent > DUST_IN_DIGIT * size)
        near = is_stroke & (gap < np.minimum(extent, size / 2))
        if not np.any(near & ~chosen):
            break
        chosen |= near
    return chosen
