"""Finding the pen's strokes on a sheet, and nothing else: no table, shadow, speck or edge."""

from typing import NamedTuple

import numpy as np

from svmqp.features.images import opencv
from svmqp.features.ink_marks import Marks, find_marks
from svmqp.features.page_outline import page_in
from svmqp.features.paper import (
    FAINTEST,
    PEN_COVER,
    above_grain,
    darkness,
    edges,
    paper_under,
    smoothed,
)
from svmqp.features.pictures import Picture
from svmqp.features.ruling import without_ruling

# Darkness is the share of the light that ink takes, from 0 to 255.
CLEAR_OF_GRAIN = 10  # by so much is ink darker than the paper's darkest grain
FAINTEST_PEN = 24
ABOVE_RULING = 1.25  # times the darkness of the printed lines: a darker mark is no rest of one

# Shares of the pen's darkness. The last two are also shares of its sharpness.
STROKE_EDGE = 0.3  # a stroke ends where it has faded to this
OTHER_PEN = 0.42  # a mark with less shows through from the back, or was rubbed out
SAME_PEN = 0.72  # what a mark needs that could also be a finger, an edge or the rest of a line

WIDEST_PEN = 1 / 10  # of the picture's longer side
SMALLEST = 8  # pixels; no smaller digit can be read
BLURRED = 5, 1 / 10  # a stroke fades out within so many pixels, or this share of its length
ROUND, FLAT = 1.5, 8  # the most height for the width of a speck; the least width of an underline
BLOB = 2  # widths of the pen: a thicker round mark was not written
SOLID = 0.4  # of its box, which a corner fills; a slender box counts as half a square
FRAME = 4  # pixels: so near to the side of the picture, a mark may be cut off by it
EDGE_PIXELS, ALONG_EDGE = 7, 0.6  # how broad a hard edge is, and how much of a mark may lie on it


class PlainSheet(NamedTuple):
    """A photo in dark ink, smoothed, and with the printed lines erased."""

    picture: Picture
    page: np.ndarray  # which pixels show paper
    ruling: float  # the darkness that the printed lines had, or 0


class Writing(NamedTuple):
    ink: Picture  # the darkness of every pixel
    marks: Marks
    strokes: np.ndarray  # the numbers of those marks that the pen made
    height: float  # of a usual digit, in pixels
    pen: float  # the width of a usual stroke


def plain_sheet(picture: Picture) -> PlainSheet:
    page = page_in(picture)
    plain, ruling = without_ruling(smoothed(picture), page)
    return PlainSheet(plain, page, ruling)


def find_writing(sheet: PlainSheet) -> Writing | None:
    """None if the sheet is blank."""
    widest = WIDEST_PEN * max(sheet.picture.shape)
    rough = _writing(sheet, widest)
    # Look again, with a square that just hides the pen: it follows the light more closely.
    return rough and _writing(sheet, min(widest, PEN_COVER * rough.pen + SMALLEST))


def _writing(sheet: PlainSheet, widest: float) -> Writing | None:
    cv2, square = opencv("Finding ink"), np.ones((3, 3), np.uint8)
    paper = paper_under(sheet.picture, widest)
    ink, grain = above_grain(darkness(sheet.picture, paper), sheet.page)
    # Noise is as many grey levels in a shadow as elsewhere, and so a greater share of the light.
    fall, usual_fall = above_grain(paper - sheet.picture, sheet.page)
    noise = FAINTEST + 2 * usual_fall
    steepness = cv2.morphologyEx(ink, cv2.MORPH_GRADIENT, square)
    rim, is_edge = cv2.dilate(np.uint8(~sheet.page), square), edges(paper, EDGE_PIXELS)

    # First all that stands out of the grain, and then only what is not much fainter than the pen.
    floor = threshold = grain + CLEAR_OF_GRAIN
    for _ in range(2):
        marks = find_marks(ink > threshold)
        peaks, slopes = marks.peaks(ink), marks.peaks(steepness)
        at_frame = np.minimum(marks.start, ink.shape[::-1] - marks.stop).min(axis=1) < FRAME
        is_ink = (peaks > floor + CLEAR_OF_GRAIN) & (marks.peaks(rim) == 0)
        if sheet.ruling:  # a line that grazes the frame is not erased
            is_ink &= ~at_frame | (np.minimum(marks.width, marks.height) > SMALLEST)
        along_edge = marks.means(is_edge)
        on_edge = along_edge > ALONG_EDGE
        # The corner of a shadow is narrow too, and the closing cuts it off.
        is_solid = marks.area > SOLID * np.maximum(marks.width * marks.height, marks.extent**2 / 2)
        is_ink &= ~(is_solid & (along_edge > 0) & (marks.extent < widest + EDGE_PIXELS))
        votes = _votes(marks, peaks, slopes) * (is_ink & ~on_edge & (marks.peaks(fall) > noise))
        if not votes.any():
            return None
        pen_darkness = _usual(peaks, votes)
        threshold = max(floor, STROKE_EDGE * pen_darkness)

    # What reaches in from the frame may be a finger, or something else that lies on the sheet.
    is_doubtful = at_frame | on_edge | (peaks < ABOVE_RULING * sheet.ruling)
    is_ink &= peaks > np.where(is_doubtful, SAME_PEN, OTHER_PEN) * pen_darkness
    is_ink &= slopes > np.where(at_frame, SAME_PEN, OTHER_PEN) * _usual(slopes, votes)
    depth = cv2.distanceTransform(np.uint8(marks.labels > 0), cv2.DIST_L2, 3)
    thickness = 2 * marks.peaks(depth)
    pen = _usual(thickness, votes)
    is_ink &= ~(_is_round(marks) & (thickness > BLOB * pen))
    height = _usual(marks.height, votes, share=2 / 3)  # more than half: some are parts of digits
    return Writing(ink, marks, np.flatnonzero(is_ink), height, pen)


def _votes(marks: Marks, peaks: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """How much say each mark has in what a digit looks like: sharp and tall ones the most."""
    is_rule = marks.width > FLAT * marks.height
    is_shadow = slopes * np.maximum(BLURRED[0], BLURRED[1] * marks.extent) < peaks
    is_legible = (marks.height >= SMALLEST) & (peaks >= FAINTEST_PEN)
    return (is_legible & ~(_is_round(marks) | is_rule | is_shadow)) * slopes**3 * marks.height


def _is_round(marks: Marks) -> np.ndarray:
    """Solid, and not long as a 1 is: a speck, or a punched hole."""
    return marks.dots(WIDEST_PEN * max(marks.labels.shape)) & (marks.height < ROUND * marks.width)


def _usual(values: np.ndarray, votes: np.ndarray, share: float = 0.5) -> float:
    return float(np.quantile(values, share, weights=votes, method="inverted_cdf"))
