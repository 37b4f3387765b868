"""Erasing the printed lines of ruled and squared paper, and keeping the strokes that cross them."""

import numpy as np

from svmqp.features.images import opencv
from svmqp.features.ink_marks import Marks, find_marks
from svmqp.features.paper import above_grain, darkness, paper_under
from svmqp.features.pictures import Picture, shrunk

# Shares of the picture's longer side.
WIDEST_LINE = 1 / 30
STRAIGHT = 1 / 10  # over this length a line is straight, even on a page that curls
GOES_ON = 0.45  # and over this one too, if it is seen as coarsely as follows
COARSE_SIDE = 200  # pixels

SLOPES = np.linspace(-0.36, 0.36, 19)  # up to 20° either way
SAMPLES = 17  # pixels at which a straight piece is tested
FAINTEST_LINE = 5  # of 255, above the paper's own grain

# Which straight marks are printed. Lengths are shares of the page's width.
LONG, MARGIN, SPANNING = 0.55, 0.8, 0.92  # on printed paper, no digit is as long as a margin line
LONG_FAMILY, SPANNING_FAMILY = 4, 2  # so many such lines side by side are not handwriting
FAINTER = 0.8  # nor is a single spanning line with at most this share of the pen's darkness

UNEVEN = 1.5  # how much darker than usual a printed line may be in places
LEFT_OVER = 0.45  # of a line's darkness: what may remain where its place was found a pixel off


def without_ruling(smooth: Picture, page: np.ndarray) -> tuple[Picture, float]:
    """The smoothed picture, whose ink is dark, as it would be on plain paper; and the usual
    darkness of its lines, which is 0 if it has none."""
    cv2 = opencv("Erasing ruled lines")
    paper = paper_under(smooth, WIDEST_LINE * max(smooth.shape))
    ink, grain = above_grain(darkness(smooth, paper), page)
    across = _lines_across(ink, page, is_ruled=False)
    down = cv2.transpose(_lines_across(cv2.transpose(ink), page.T, is_ruled=bool(across.any())))
    bands = cv2.add(across, down)
    if not bands.any():
        return smooth, 0
    narrower = np.ones(2 * _slack(ink) + 1, np.uint8)
    lines = cv2.add(cv2.erode(across, narrower[:, None]), cv2.erode(down, narrower[None]))
    # Ink on a line takes its share of the light that the line leaves. Dividing by that light
    # erases the line, and keeps the ink.
    cleared = cv2.divide(smooth, 255 - lines, scale=255)
    plain = np.maximum(smooth, cv2.convertScaleAbs(paper, alpha=1 - grain / 255))
    is_bare = (bands > 0) & (ink < cv2.addWeighted(lines, 1, bands, LEFT_OVER, 0))
    usual = float(np.quantile(bands[bands > 0], 0.75))  # a band is darkest along its middle
    return np.where(is_bare, plain, np.minimum(cleared, plain)), usual


def _lines_across(ink: Picture, page: np.ndarray, is_ruled: bool) -> Picture:
    """The darkness of the printed lines that run from left to right, and 0 elsewhere.

    `is_ruled` says that the page is known to have lines the other way.
    """
    straight = _straight_parts(ink, STRAIGHT)
    straight *= _goes_on((straight > FAINTEST_LINE) | ~page)
    marks = find_marks(straight > FAINTEST_LINE)
    # On a narrow strip of plain paper, a 1 may reach from edge to edge.
    share = marks.width / max(page.any(axis=0).sum(), 0 if is_ruled else LONG * max(ink.shape))
    long = np.flatnonzero(share > LONG)
    strength = np.zeros(len(share))
    strength[long] = [_strength(straight, marks, line) for line in long.tolist()]
    is_family = len(long) >= LONG_FAMILY or np.sum(share > SPANNING) >= SPANNING_FAMILY
    if is_family or (is_ruled and np.any(share > MARGIN)):
        # Shorter pieces may be lines that the light has broken, but only if they are no darker.
        strength[share <= MARGIN] = np.median(strength[long])
    else:
        strength[(share < SPANNING) | (strength > FAINTER * ink.max())] = 0
    # What is much darker than its line is a straight stroke of the pen.
    darkest = marks.painted(np.minimum(UNEVEN * strength, 255).astype(np.uint8))
    return straight * (straight < darkest)


def _goes_on(is_straight: np.ndarray) -> np.ndarray:
    """Which pixels lie near a roughly straight line that is longer than the strokes of digits."""
    coarse = shrunk(np.uint8(255) * is_straight, COARSE_SIDE)
    near = _straight_parts((coarse > 0).view(np.uint8), GOES_ON)
    return opencv("Erasing ruled lines").resize(near, is_straight.shape[::-1]) > 0


def _strength(straight: Picture, marks: Marks, line: int) -> float:
    """The usual darkness along the middle of a line."""
    box = marks.box([line])
    return float(np.median((straight[box] * (marks.labels[box] == line + 1)).max(axis=0)))


def _straight_parts(ink: Picture, length: float) -> Picture:
    """At each pixel, the most ink that some straight piece through it has all along.

    That is the greatest of the morphological openings by a line of each slope. Its `length` is
    a share of the picture's longer side.
    """
    cv2 = opencv("Erasing ruled lines")
    reach = max(SAMPLES // 2, round(length * max(ink.shape) / 2))
    x = np.linspace(-reach, reach, SAMPLES).round().astype(int)
    widened = cv2.dilate(ink, np.ones((2 * _slack(ink) + 1, 1), np.uint8))
    straight = np.zeros_like(ink)
    for slope in SLOPES:
        y = np.rint(slope * x).astype(int)
        piece = np.zeros((2 * y.max() + 1, 2 * reach + 1), np.uint8)
        piece[y + y.max(), x + reach] = 1
        straight = cv2.max(straight, cv2.morphologyEx(widened, cv2.MORPH_OPEN, piece))
    return straight


def _slack(ink: Picture) -> int:
    """Pixels by which lines are widened, so that one whose slope lies between two of ours fits."""
    return max(1, round(STRAIGHT * max(ink.shape) * (SLOPES[1] - SLOPES[0]) / 4))
