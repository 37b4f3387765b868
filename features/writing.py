"""Finding the pen's strokes on a sheet, and nothing else: no table, shadow, speck or edge."""

from functools import cached_property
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
BLOB = 1.6  # widths of the pen: a thicker solid mark was not written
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
    # First all that stands out of the grain, and then only what is not much fainter than the pen.
    view = _View(sheet, widest)
    faint = _Candidates(view, view.floor)
    if not faint.votes.any():
        return None
    clear = _Candidates(view, max(view.floor, STROKE_EDGE * faint.usual(faint.peaks)))
    return clear.writing() if clear.votes.any() else None


class _View:
    """What each pixel looks like, if all that is narrower than `widest` is taken for ink."""

    def __init__(self, sheet: PlainSheet, widest: float) -> None:
        cv2, square = opencv("Finding ink"), np.ones((3, 3), np.uint8)
        paper = paper_under(sheet.picture, widest)
        self.widest, self.ruling = widest, sheet.ruling
        self.ink, grain = above_grain(darkness(sheet.picture, paper), sheet.page)
        self.floor = grain + CLEAR_OF_GRAIN
        # Noise is as many grey levels in a shadow as elsewhere, so it is judged in those.
        fall, usual_fall = above_grain(paper - sheet.picture, sheet.page)
        self.is_above_noise = fall > FAINTEST + 2 * usual_fall
        self.steepness = cv2.morphologyEx(self.ink, cv2.MORPH_GRADIENT, square)
        self.is_rim = cv2.dilate(np.uint8(~sheet.page), square)
        self.is_edge = edges(paper, EDGE_PIXELS)


class _Candidates:
    """The marks above a threshold. Each array has one value for each mark."""

    def __init__(self, view: _View, threshold: float) -> None:
        self.view = view
        self.marks = marks = find_marks(view.ink > threshold)
        self.peaks, self.slopes = marks.peaks(view.ink), marks.peaks(view.steepness)
        margins = np.minimum(marks.start, view.ink.shape[::-1] - marks.stop)
        self.at_frame = margins.min(axis=1) < FRAME
        self.is_ink = (self.peaks > view.floor + CLEAR_OF_GRAIN) & (marks.peaks(view.is_rim) == 0)
        if view.ruling:  # a line that grazes the frame is not erased
            self.is_ink &= ~self.at_frame | (np.minimum(marks.width, marks.height) > SMALLEST)

        along_edge = marks.means(view.is_edge)
        self.on_edge = along_edge > ALONG_EDGE
        # Blobs are specks, punched holes, and the corners that the closing cuts off a shadow.
        is_round = marks.dots(WIDEST_PEN * max(view.ink.shape)) & (
            marks.height < ROUND * marks.width
        )
        is_solid = marks.area > SOLID * np.maximum(marks.width * marks.height, marks.extent**2 / 2)
        is_corner = is_solid & (along_edge > 0) & (marks.extent < view.widest + EDGE_PIXELS)
        self.is_blob = is_round | is_corner

    @cached_property
    def votes(self) -> np.ndarray:
        """How much say each mark has in what a digit looks like: sharp and tall ones the most."""
        marks = self.marks
        is_underline = marks.width > FLAT * marks.height
        is_shadow = self.slopes * np.maximum(BLURRED[0], BLURRED[1] * marks.extent) < self.peaks
        is_legible = (marks.height >= SMALLEST) & (self.peaks >= FAINTEST_PEN)
        is_legible &= self.is_ink & (marks.peaks(self.view.is_above_noise) > 0)
        is_grain = self.at_frame & (marks.width > marks.height)  # of a table that passed for paper
        is_other = self.on_edge | self.is_blob | is_underline | is_shadow | is_grain
        return (is_legible & ~is_other) * self.slopes**3 * marks.height

    def usual(self, values: np.ndarray, share: float = 0.5) -> float:
        return float(np.quantile(values, share, weights=self.votes, method="inverted_cdf"))

    def writing(self) -> Writing:
        """The marks that are about as dark, as sharp and as thin as the usual one."""
        cv2, marks, peaks, slopes = opencv("Finding ink"), self.marks, self.peaks, self.slopes
        depth = cv2.distanceTransform(np.uint8(marks.labels > 0), cv2.DIST_L2, 3)
        pen = self.usual(thickness := 2 * marks.peaks(depth))
        # What reaches in from the frame may be a finger, or something else that lies on the sheet.
        is_doubtful = self.at_frame | self.on_edge | (peaks < ABOVE_RULING * self.view.ruling)
        is_dark = peaks > np.where(is_doubtful, SAME_PEN, OTHER_PEN) * self.usual(peaks)
        is_sharp = slopes > np.where(self.at_frame, SAME_PEN, OTHER_PEN) * self.usual(slopes)
        is_thin = ~self.is_blob | (thickness <= BLOB * pen)
        strokes = np.flatnonzero(self.is_ink & is_dark & is_sharp & is_thin)
        height = self.usual(marks.height, share=2 / 3)  # more than half: some are parts of digits
        return Writing(self.view.ink, marks, strokes, height, pen)
