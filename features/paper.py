"""Telling ink from paper, under uneven light."""

import numpy as np

from svmqp.features.images import opencv
from svmqp.features.pictures import Picture, shrunk

ICON_SIDE = 40  # up to this size a picture is all digit, with no room for light to vary
FAINTEST = 10  # grey levels; anything fainter is a stain or an artefact of compression
PAPER_SHARE = 0.1  # the darkest tenth is paper even where a fat digit covers most of the picture
PEN_COVER = 3  # pen widths: a square of this side fits inside no stroke, even where two cross
STEP = 0.85  # the share of the light that is left beyond an edge, at most
CLEAR_MAJORITY = 1.5  # of thin dark lines over thin light ones, or the reverse, which settles it

# Sides in pixels to which a picture is shrunk for each judgement: enough to see it, and quick.
LIGHT_SIDE, POLARITY_SIDE, THIN_LINE_SIDE = 128, 320, 640
GRAIN_ROWS = 64  # of pixels, from which the paper's noise is measured


def ink_is_dark(picture: Picture) -> bool:
    if max(picture.shape) <= ICON_SIDE:
        return _paper_is_light(picture)
    darker, lighter = _thin_lines(picture)
    if max(darker, lighter) > CLEAR_MAJORITY * min(darker, lighter) + 1 / 2:
        return darker > lighter
    return _broad_strokes_are_dark(picture)


def _thin_lines(picture: Picture) -> tuple[float, float]:
    """How much is darker, and how much lighter, than the median close by. A line from one side of
    the picture to the other counts about 1."""
    cv2, small = opencv("CenterDigit"), smoothed(shrunk(picture, THIN_LINE_SIDE))
    window = 2 * (max(small.shape) // 60) + 3
    around = cv2.medianBlur(small, window)
    departure = cv2.absdiff(small, around)
    # The grain of a table departs everywhere, and a line only in a few places.
    usual = cv2.medianBlur(departure, window).astype(np.float32)
    clear = np.clip((departure - 2 * usual - FAINTEST / 2) / (2 * FAINTEST), 0, 1) / max(
        small.shape
    )
    return float(clear[small < around].sum()), float(clear[small > around].sum())


def _broad_strokes_are_dark(picture: Picture) -> bool:
    """Ink is the rare, large departure from the paper around it: the sign of Σ(I − median)⁵."""
    small = shrunk(picture, POLARITY_SIDE)
    reach = max(small.shape) // 4
    # A median follows the edge of a shadow, where an average would blur it.
    padded = np.pad(small, reach, mode="reflect")
    around = opencv("CenterDigit").medianBlur(padded, 2 * reach + 1)[reach:-reach, reach:-reach]
    # It does round off the corners of the page; but those are wide, and ink is narrow.
    lighter, darker = (above_uneven_paper(tone, reach / 1.5) for tone in (small, 255 - small))
    departure = np.clip(small - around.astype(np.float32), -1.0 * darker, lighter)
    return bool(np.sum(np.square(departure * departure) * departure) < 0)


def _paper_is_light(icon: Picture) -> bool:
    """A fat digit can cover most of an icon, or of its rim or its corners, but hardly all three."""
    rim = np.concatenate([icon[0], icon[-1], icon[:, 0], icon[:, -1]])
    corners = icon[[0, 0, -1, -1], [0, -1, 0, -1]]
    tone = (icon.mean() + rim.mean() + corners.mean()) / 3
    return bool(tone > (int(icon.min()) + int(icon.max())) / 2)


def above_even_paper(picture: Picture) -> Picture:
    """How much lighter than the paper each pixel is, if the paper is one tone."""
    paper = _quantile(picture, PAPER_SHARE)
    return np.maximum(picture, paper) - paper


def above_uneven_paper(picture: Picture, widest: float, framed: bool = False) -> Picture:
    """The same, for any lighting. The paper is what remains when all narrow things are erased.

    That is a morphological opening: the darkest value within a square of side `widest`, and
    then the lightest.
    """
    cv2 = opencv("CenterDigit")
    smooth = smoothed(picture)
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


def grain(picture: Picture) -> float:
    """σ of the paper's noise, from the smaller differences between pixels two apart."""
    sample = picture[:: max(1, len(picture) // GRAIN_ROWS)].astype(np.int16)
    differences = np.abs(sample[:, 2:] - sample[:, :-2])
    # A quarter of them are below √2·Φ⁻¹(5/8)·σ = 0.45·σ. The large ones may be strokes.
    return _quantile(differences, 0.25) / 0.45 if differences.size else 0.0


def _quantile(values: np.ndarray, share: float) -> int:
    """Of whole numbers. For a small picture this is many times as quick as `np.quantile`."""
    rank = int(share * values.size)
    return int(np.partition(values.ravel(), rank)[rank])


def paper_under(picture: Picture, widest: float) -> Picture:
    """The picture with every dark thing erased that is narrower than `widest`: a closing."""
    cv2, reach = opencv("Finding ink"), max(2, round(widest / 2))
    # With the edges continued outwards, a sliver of table or a scanner's rim counts as wide.
    padded = np.pad(picture, reach, mode="edge")
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8))
    return closed[reach:-reach, reach:-reach]


def darkness(picture: Picture, paper: Picture) -> Picture:
    """255·(1 − picture / paper), the share of the light that ink takes. No shadow changes it."""
    cv2 = opencv("Finding ink")
    return cv2.divide(cv2.subtract(paper, picture), paper, scale=255)


def above_grain(ink: Picture, page: np.ndarray) -> tuple[Picture, float]:
    """The darkness on the page less that of bare paper, and the latter. It is not 0, because the
    closing follows the lightest specks of noise."""
    bare = float(np.median(ink[::4, ::4][page[::4, ::4]]))
    return opencv("Finding ink").subtract(ink, bare) * page, bare


def edges(paper: Picture, within: int) -> np.ndarray:
    """Where the page or a hard shadow ends: the light falls by a step within so many pixels."""
    cv2, square = opencv("Finding ink"), np.ones((within, within), np.uint8)
    return cv2.erode(paper, square) < cv2.convertScaleAbs(cv2.dilate(paper, square), alpha=STEP)


def smoothed(picture: Picture) -> Picture:
    return opencv("Finding ink").GaussianBlur(picture, (3, 3), 0)
