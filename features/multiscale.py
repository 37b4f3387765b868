"""Histograms of oriented gradients in overlapping cells of three sizes.

Every pixel shares its vote between neighbouring directions and neighbouring cells, so the
features change smoothly when a stroke turns or moves a little.
"""

import numpy as np
from numpy.typing import NDArray

from svmqp.features.images import Images

Floats = NDArray[np.float32]

DIRECTIONS = 12
# How many cells fit side by side: in 28 pixels, cells of 14, 7 and 4. A cell starts every half
# cell, so k of them side by side make a grid of 2k − 1.
CELLS_ACROSS = (2, 4, 7)
GRIDS = tuple(2 * k - 1 for k in CELLS_ACROSS)
REACH = 1.5  # of a cell's weights, in half cells: a little blur suits other writers' hands


def gradients(images: Images) -> tuple[Floats, Floats]:
    """The length, and the angle in [−π, π], of the [−1, 0, 1] gradient at every pixel."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1))).astype(np.float32)
    dx = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    dy = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    return np.sqrt(dx * dx + dy * dy), np.arctan2(dy, dx)


def cell_histograms(length: Floats, angle: Floats) -> list[Floats]:
    """For each cell size, h[n, row, column, direction] = Σ_y Σ_x w_row(y) w_column(x) vote."""
    n, height, width = length.shape
    votes = _votes(length, angle).reshape(n, height, width * DIRECTIONS)
    histograms = []
    for grid in GRIDS:
        by_row = (_cell_weights(grid, height) @ votes).reshape(n, grid, width, DIRECTIONS)
        histograms.append(_cell_weights(grid, width) @ by_row)
    return histograms


def _votes(length: Floats, angle: Floats) -> Floats:
    """Each pixel's gradient length, shared between the two nearest directions: (pixels, 12)."""
    votes = np.zeros((length.size, DIRECTIONS), dtype=np.float32)
    edges = np.flatnonzero(length > 0)
    position = angle.ravel()[edges] * np.float32(DIRECTIONS / (2 * np.pi))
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
