"""The steps of a histogram of oriented gradients, each on a whole stack of images."""

from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from svmqp.features.images import Images
from svmqp.runtime.optional import require

QUADRANTS = ("top_left", "bottom_left", "top_right", "bottom_right")
DIRECTIONS = 16


def _opencv() -> ModuleType:
    return require("cv2", package="opencv-python-headless", needed_by="HOG")


def slants(images: Images) -> NDArray[np.float64]:
    """s = μ₁₁ / μ₀₂, how far each image's ink moves right per row down; 0 if it has no height.

    The central moments are μ_pq = Σ I(x, y) (x − x̄)ᵖ (y − ȳ)^q.
    """
    n, height, width = images.shape
    y, x = np.indices((height, width), dtype=np.float64).reshape(2, -1)
    # Sums of whole numbers are exact, so the order in which BLAS adds them cannot matter.
    ink = images.reshape(n, -1).astype(np.float64)
    m00, m10, m01, m11, m02 = (ink @ np.stack([x**0, x, y, x * y, y * y], axis=1)).T
    y_mean = m01 / np.maximum(m00, 1)
    mu11 = m11 - m10 * y_mean
    mu02 = m02 - m01 * y_mean
    return np.divide(mu11, mu02, out=np.zeros(n), where=mu02 >= 0.01)


def deskew(images: Images, height: int, width: int) -> Images:
    """Shear each image upright onto a canvas: upright(x, y) = I(x + s·(y − height/2), y)."""
    cv2 = _opencv()
    s = slants(images)
    shears = np.tile(np.eye(2, 3, dtype=np.float32), (len(images), 1, 1))
    shears[:, 0, 1] = s
    shears[:, 0, 2] = -s * height / 2

    upright = np.empty((len(images), height, width), dtype=np.uint8)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    for image, shear, canvas in zip(images, shears, upright, strict=True):
        cv2.warpAffine(image, shear, (width, height), canvas, flags)
    return upright


def polar_gradients(images: Images) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The length, and the angle in [0, 2π], of the Sobel gradient at every pixel."""
    cv2 = _opencv()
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
) -> NDArray[np.float64]:
    """Sum the gradient lengths by quadrant and by direction ⌊16·angle / 2π⌋: (n, 64)."""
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
    return np.asarray(sums, dtype=np.float64).reshape(n, size)


def hellinger(histograms: NDArray[np.float64]) -> NDArray[np.float64]:
    """√(h / Σh): rows of length 1, whatever the contrast. A blank image keeps its zeros."""
    total = histograms.sum(axis=1, keepdims=True)
    return np.sqrt(histograms / np.where(total > 0, total, 1))
