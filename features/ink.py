"""Finding the one digit in a picture, among noise and dirt and under uneven light."""

from typing import NamedTuple

import numpy as np

from svmqp.features.images import opencv
from svmqp.features.pictures import Picture, shrunk

ICON_SIDE = 40  # up to this size a picture is all digit, with no room for light to vary
FAINTEST = 10  # grey levels; anything fainter is a stain or an artefact of compression
EDGE = 0.25  # a stroke ends where it has faded to this share of its strongest ink
PAPER_SHARE = 0.1  # the darkest tenth is paper even where a fat digit covers most of the picture

# An icon is noise if it has no clear ink and hardly any clean paper.
CLEAR_INK, CLEAN_SHARE = 4 * FAINTEST, 0.25

WIDEST_PEN = 1 / 3  # of the page's side; anything wider is a shadow
PEN_COVER = 3  # pen widths: a square of this side fits inside no stroke, even where two cross
CLOSE_CROP = 0.8  # the digit spans more than this share of the picture
SHARP_STEP = 1 / 5  # of a mark's strength, between two pixels: a stroke has one, a shadow none
RIVALS = 20  # the longest marks, whose outlines are compared

# Shares of a side. A solid mark below the first is a speck, and any mark below the second is.
SPECK_ON_PAGE, DUST_ON_PAGE = 1 / 10, 1 / 100
SPECK_IN_DIGIT, DUST_IN_DIGIT = 1 / 4, 1 / 20

# Sides in pixels to which a picture is shrunk for each judgement: enough to see it, and quick.
BLUR_SIDE, LIGHT_SIDE, POLARITY_SIDE = 24, 128, 320
GRAIN_ROWS = 64  # of pixels, from which the paper's noise is measured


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
    if _ink_is_dark(picture) if dark_ink is None else dark_ink:
        picture = 255 - picture
    found = _in_icon(picture) if max(picture.shape) <= ICON_SIDE else _on_page(picture)
    return None if found is None else found.digit


def _in_icon(picture: Picture) -> Found | None:
    # No fixed least contrast here: scikit-learn's digits of 0 to 16 are faint, but clean.
    ink = _above_even_paper(picture)
    is_noise = ink.max() < CLEAR_INK and np.mean(ink == 0) < CLEAN_SHARE
    return None if is_noise else _strokes(ink, EDGE * ink.max(), ink.max())


def _on_page(picture: Picture) -> Found | None:
    floor = FAINTEST + 2 * _grain(picture)
    widest = WIDEST_PEN * max(picture.shape)
    ink = _above_uneven_paper(picture, widest)
    found = _digit(ink, floor)
    if found is None or _is_blur(ink, found):
        return None

    # Look again, with a square that just hides the pen: it follows the light more closely.
    core = np.pad(found.digit > 0.5, 1).view(np.uint8)
    cv2 = opencv("CenterDigit")
    pen = 2 * float(cv2.distanceTransform(core, cv2.DIST_L2, 3).max())
    # In a close crop a stroke may run along the edge, where it has passed for a shadow.
    close_crop = bool(np.any(np.divide(found.digit.shape, picture.shape) > CLOSE_CROP))
    return _digit(_above_uneven_paper(picture, min(widest, PEN_COVER * pen), close_crop), floor)


def _is_blur(ink: Picture, found: Found) -> bool:
    """Whether the mark is a soft shadow, without any sharp step."""
    margin = max(found.digit.shape) // 8 + 1
    around = tuple(slice(max(0, part.start - margin), part.stop + margin) for part in found.box)
    small = shrunk(ink[around].astype(np.float32), BLUR_SIDE)
    step = max(np.abs(np.diff(small, axis=k)).max(initial=0) for k in (0, 1))
    return step < SHARP_STEP * small.max()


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


# Telling ink from paper


def _ink_is_dark(picture: Picture) -> bool:
    """Ink is the rare, large departure from the paper around it: the sign of Σ(I − median)⁵."""
    if max(picture.shape) <= ICON_SIDE:
        return _paper_is_light(picture)
    small = shrunk(picture, POLARITY_SIDE)
    reach = max(small.shape) // 4
    # A median follows the edge of a shadow, where an average would blur it.
    padded = np.pad(small, reach, mode="reflect")
    around = opencv("CenterDigit").medianBlur(padded, 2 * reach + 1)[reach:-reach, reach:-reach]
    # It does round off the corners of the page; but those are wide, and ink is narrow.
    lighter, darker = (_above_uneven_paper(tone, reach / 1.5) for tone in (small, 255 - small))
    departure = np.clip(small - around.astype(np.float32), -1.0 * darker, lighter)
    return bool(np.sum(np.square(departure * departure) * departure) < 0)


def _paper_is_light(icon: Picture) -> bool:
    """A fat digit can cover most of an icon, or of its rim or its corners, but hardly all three."""
    rim = np.concatenate([icon[0], icon[-1], icon[:, 0], icon[:, -1]])
    corners = icon[[0, 0, -1, -1], [0, -1, 0, -1]]
    tone = (icon.mean() + rim.mean() + corners.mean()) / 3
    return bool(tone > (int(icon.min()) + int(icon.max())) / 2)


def _above_even_paper(picture: Picture) -> Picture:
    """How much lighter than the paper each pixel is, if the paper is one tone."""
    paper = _quantile(picture, PAPER_SHARE)
    return np.maximum(picture, paper) - paper


def _above_uneven_paper(picture: Picture, widest: float, framed: bool = False) -> Picture:
    """The same, for any lighting. The paper is what remains when all narrow things are erased.

    That is a morphological opening: the darkest value within a square of side `widest`, and
    then the lightest.
    """
    cv2 = opencv("CenterDigit")
    smooth = cv2.GaussianBlur(picture, (3, 3), 0)
    small = shrunk(smooth, LIGHT_SIDE)
    reach = max(2, round(widest / 2 * max(small.shape) / max(picture.shape)))
    # With the edges continued outwards, a shadow or a scanner's dark rim counts as wide.
    # `framed` lets the square look only inside the picture instead.
    padded = np.pad(small, 2 * reach, mode="reflect" if framed else "edge")
    darkest = cv2.erode(padded, np.ones((2 * reach + 1,) * 2, np.uint8))
    # Two pixels further than the erosion, so that no sliver of a shadow's edge passes for ink.
    opened = cv2.dilate(darkest, np.ones((2 * reach + 5,) * 2, np.uint8))
    paper = opened[2 * reach : -2 * reach, 2 * reach : -2 * reach]
    return cv2.subtract(smooth, cv2.resize(paper, picture.shape[::-1]))


def _grain(picture: Picture) -> float:
    """σ of the paper's noise, from the smaller differences between pixels two apart."""
    sample = picture[:: max(1, len(picture) // GRAIN_ROWS)].astype(np.int16)
    differences = np.abs(sample[:, 2:] - sample[:, :-2])
    # A quarter of them are below √2·Φ⁻¹(5/8)·σ = 0.45·σ. The large ones may be strokes.
    return _quantile(differences, 0.25) / 0.45 if differences.size else 0.0


def _quantile(values: np.ndarray, share: float) -> int:
    """Of whole numbers. For a small picture this is many times as quick as `np.quantile`."""
    rank = int(share * values.size)
    return int(np.partition(values.ravel(), rank)[rank])
