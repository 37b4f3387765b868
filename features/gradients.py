"""Histograms of oriented gradients in four quadrants, each step on a whole stack of images."""

import numpy as np
from numpy.typing import NDArray

from svmqp.features.images import Images, opencv

QUADRANTS = ("top_left", "bottom_left", "top_right", "bottom_right")
DIRECTIONS = 16


def polar_gradients(images: Images) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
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


def quadrant_histograms(
    length: NDArray[np.float32], angle: NDArray[np.float32]
) -> list[np.ndarray]:
    """Sum the gradient lengths by quadrant and by direction ⌊16·angle / 2π⌋: [(n, 2, 2, 16)]."""
    n, height, width = length.shape
    y, x = np.indices((height, width))
    quadrant = (y >= height // 2) + 2 * (x >= width // 2)
    direction = (DIRECTIONS * angle / (2 * np.pi)).astype(np.uint8)
    direction[direction == DIRECTIONS] = 0  # an angle that rounded up to 2π

    # Number every (image, quadrant, direction), so that one count fills all the histograms.
    size = len(QUADRANTS) * DIRECTIONS
    bins = size * np.arange(n)[:, None, None] + DIRECTIONS * quadrant
    bins += direction
    sums = np.bincount(bins.ravel(), weights=length.ravel(), minlength=n * size)
    return [sums.reshape(n, 2, 2, DIRECTIONS).swapaxes(1, 2)]


def hellinger(histograms: np.ndarray) -> np.ndarray:
    """√(h / Σh): rows of length 1, whatever the contrast. A blank image keeps its zeros."""
    total = histograms.sum(axis=1, keepdims=True)
    return np.sqrt(histograms / np.where(total > 0, total, 1))
