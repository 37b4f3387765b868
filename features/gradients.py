"""Histograms of oriented gradients, in quadrants or cells, each step on a stack of images."""

import numpy as np
from numpy.typing import NDArray

from svmqp.features.images import Images, opencv

Floats = NDArray[np.float32]

QUADRANTS = ("top_left", "bottom_left", "top_right", "bottom_right")
QUADRANT_DIRECTIONS = 16

CELL_DIRECTIONS = 12
# How many cells fit side by side: in 28 pixels, cells of 14, 7 and 4. A cell starts every half
# cell, so k of them side by side make a grid of 2k − 1.
CELLS_ACROSS = (2, 4, 7)
GRIDS = tuple(2 * k - 1 for k in CELLS_ACROSS)
REACH = 1.5  # of a cell's weights, in half cells: a little blur suits other writers' hands


def sobel_gradients(images: Images) -> tuple[Floats, Floats]:
    """The length, and the angle in [0, 2π], of the Sobel gradient at every pixel."""
    cv2 = opencv("HOG")
    n, height, width = images.shape
    # OpenCV sees the images side by side as one wide picture: long rows are what it does fast.
    # A mirrored column on either side of each image keeps its neighbours out of its gradient.
    padded = np.pad(images, ((0, 0), (0, 0), (1, 1)), mode="reflect")
    wide = padded.swapaxes(0, 1).reshape(height, -1)
    dx = cv2.Sobel(wide, cv2.CV_32F, 1, 0)
    dy = cv2.Sobel(wide, cv2.CV_32F, 0, 1)
    length, angle = (
        values.reshape(height, n, width + 2).swapaxes(0, 1)[:, :, 1:-1]
        for values in cv2.cartToPolar(dx, dy)
    )
    return length, angle


def quadrant_histograms(length: Floats, angle: Floats) -> list[np.ndarray]:
    """Sum the gradient lengths by quadrant and by direction ⌊16·angle / 2π⌋: [(n, 2, 2, 16)]."""
    n, height, width = length.shape
    y, x = np.indices((height, width))
    quadrant = (y >= height // 2) + 2 * (x >= width // 2)
    direction = (QUADRANT_DIRECTIONS * angle / (2 * np.pi)).astype(np.uint8)
    direction[direction == QUADRANT_DIRECTIONS] = 0  # an angle that rounded up to 2π

    # Number every (image, quadrant, direction), so that one count fills all the histograms.
    size = len(QUADRANTS) * QUADRANT_DIRECTIONS
    bins = size * np.arange(n)[:, None, None] + QUADRANT_DIRECTIONS * quadrant
    bins += direction
    sums = np.bincount(bins.ravel(), weights=length.ravel(), minlength=n * size)
    return [sums.reshape(n, 2, 2, QUADRANT_DIRECTIONS).swapaxes(1, 2)]


def central_gradients(images: Images) -> tuple[Floats, Floats]:
    """The length, and the angle in [−π, π], of the [−1, 0, 1] gradient at every pixel."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1))).astype(np.float32)
    dx = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    dy = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    return np.sqrt(dx * dx + dy * dy), np.arctan2(dy, dx)


def cell_histograms(length: Floats, angle: Floats) -> list[Floats]:
    """For each cell size, h[n, row, column, direction] = Σ_y Σ_x w_row(y) w_column(x) vote.

    The cells overlap. Every pixel shares its vote between neighbouring directions and cells, so
    the features change smoothly when a stroke turns or moves a little.
    """
    n, height, width = length.shape
    votes = _votes(length, angle).reshape(n, height, width * CELL_DIRECTIONS)
    histograms = []
    for grid in GRIDS:
        by_row = (_cell_weights(grid, height) @ votes).reshape(n, grid, width, CELL_DIRECTIONS)
        histograms.append(_cell_weights(grid, width) @ by_row)
    return histograms


def _votes(length: Floats, angle: Floats) -> Floats:
    """Each pixel's gradient length, shared between the two nearest directions: (pixels, 12)."""
    votes = np.zeros((length.size, CELL_DIRECTIONS), dtype=np.float32)
    edges = np.flatnonzero(length > 0)
    position = angle.ravel()[edges] * np.float32(CELL_DIRECTIONS / (2 * np.pi))
    below = np.floor(position)
    upper_share = length.ravel()[edges] * (position - below)
    direction = below.astype(np.intp)  # from −6 to 6: a negative index wraps round, as angles do
    votes[edges, direction] = length.ravel()[edges] - upper_share
    votes[edges, direction + 1] = upper_share
    return votes


def _cell_weights(grid: int, pixels: int) -> Floats:
    """w[i, x] = max(0, 1 − |x − centreᵢ| / reach): a triangle over each cell, (grid, pixels)."""
    stride = pixels / (grid + 1)
    centres = stride * np.arange(1, grid + 1)
    distance = np.abs(np.arange(pixels) + 0.5 - centres[:, None])
    return np.maximum(0, 1 - distance / (REACH * stride)).astype(np.float32)


def hellinger(histograms: np.ndarray) -> np.ndarray:
    """√(h / Σh): rows of length 1, whatever the contrast. A blank image keeps its zeros."""
    total = histograms.sum(axis=1, keepdims=True)
    return np.sqrt(histograms / np.where(total > 0, total, 1))
