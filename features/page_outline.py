"""Where the sheet is in a photo that also shows the table."""

import numpy as np

from svmqp.features.images import opencv
from svmqp.features.ink_marks import find_marks
from svmqp.features.paper import darkness, edges, paper_under
from svmqp.features.pictures import Picture, shrunk

SIDE = 400  # pixels to which the photo is shrunk
PATCH = 15  # of those pixels: the side of a square in which the grain is measured
BRIGHTEST, WELL_LIT = 0.95, 0.8  # the quantile of the light that is surely paper; a share of that
DARK_TABLE = 0.2  # of the paper's light; a shadow leaves more
ROUGH_TABLE = 5  # of 255: by so much is the grain of wood or cloth darker than that of paper
LEAF = 0.05  # of the largest patch of paper: one so large belongs to the page, or is a second page


def page_in(picture: Picture) -> np.ndarray:
    """Which pixels show the sheet. Paper is light and smooth, and a sheet of it is convex."""
    cv2, small = opencv("Finding the page"), shrunk(picture, SIDE)
    light = paper_under(small, PATCH)
    grain = cv2.medianBlur(darkness(small, light), PATCH)
    brightest = np.quantile(light, BRIGHTEST)
    usual = np.median(grain[light >= WELL_LIT * brightest])
    excess = grain - usual * brightest / np.maximum(light, 1)  # noise is more of less light
    is_paper = (light >= DARK_TABLE * brightest) & (excess <= ROUGH_TABLE) & ~edges(light, 3)
    # An opening cuts off the smooth spots that a grained table has here and there.
    square = np.ones((PATCH, PATCH), np.uint8)
    patches = find_marks(cv2.morphologyEx(np.uint8(is_paper), cv2.MORPH_OPEN, square))
    if not len(patches.area):
        return np.ones(picture.shape, bool)
    roughness, largest = patches.means(excess), patches.area.argmax()
    is_as_smooth = roughness < max(0, roughness[largest]) + ROUGH_TABLE / 3
    is_large = patches.area >= LEAF * patches.area[largest]
    leaves = patches.painted((is_as_smooth & is_large).view(np.uint8))
    page = cv2.fillConvexPoly(leaves, cv2.convexHull(cv2.findNonZero(leaves)), 1)
    return cv2.resize(page, picture.shape[::-1]) > 0
