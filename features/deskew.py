"""Setting slanted handwriting upright, by a shear that its moments give."""

import math

import numpy as np
from numpy.typing import NDArray

from svmqp.features.images import Images
from svmqp.runtime.compiler import compiled

Values = NDArray[np.float64]  # one for each image

FLAT = 0.01  # a μ₀₂ below this is a single row of ink, which has no slant


def deskew(images: Images, height: int, width: int) -> Images:
    """Shear each image upright onto a canvas: upright(x, y) = I(x + s·(y − height/2), y)."""
    s, _, _ = _slant_and_centroid(images)
    return _sheared(images, s, -s * height / 2, np.zeros_like(s), height, width)


def deskew_and_centre(images: Images) -> Images:
    """Shear each image upright about its centroid, and move that to the middle (x₀, y₀).

    upright(x, y) = I(x̄ + (x − x₀) + s·(y − y₀), ȳ + (y − y₀))
    """
    _, height, width = images.shape
    x0, y0 = (width - 1) / 2, (height - 1) / 2
    s, x_mean, y_mean = _slant_and_centroid(images)
    return _sheared(images, s, x_mean - x0 - s * y0, y_mean - y0, height, width)


def _slant_and_centroid(images: Images) -> tuple[Values, Values, Values]:
    """s = μ₁₁ / μ₀₂, how far the ink moves right per row down (0 if it has no height); x̄; ȳ.

    The central moments are μ_pq = Σ I(x, y) (x − x̄)ᵖ (y − ȳ)^q.
    """
    m00, m10, m01, m11, m02 = _moments.sized(microseconds=images.size)(images)
    x_mean, y_mean = m10 / np.maximum(m00, 1), m01 / np.maximum(m00, 1)
    mu11 = m11 - m10 * y_mean
    mu02 = m02 - m01 * y_mean
    return np.divide(mu11, mu02, out=np.zeros_like(mu11), where=mu02 >= FLAT), x_mean, y_mean


@compiled
def _moments(images: Images) -> NDArray[np.float64]:
    """m_pq = Σ I(x, y) xᵖ y^q, for pq = 00, 10, 01, 11 and 02, as (5, n). The sums are exact."""
    n, height, width = images.shape
    m = np.empty((5, n))
    for i in range(n):
        m00 = m10 = m01 = m11 = m02 = 0.0
        for y in range(height):
            ink = ink_x = np.int64(0)
            for x in range(width):
                level = np.int64(images[i, y, x])
                ink, ink_x = ink + level, ink_x + level * x
            m00, m01, m02 = m00 + ink, m01 + ink * y, m02 + ink * y * y
            m10, m11 = m10 + ink_x, m11 + ink_x * y
        m[0, i], m[1, i], m[2, i], m[3, i], m[4, i] = m00, m10, m01, m11, m02
    return m


def _sheared(images: Images, s: Values, dx: Values, dy: Values, height: int, width: int) -> Images:
    """new(x, y) = I(x + s·y + dx, y + dy), interpolated linearly, with I = 0 outside the image.

    This is OpenCV's `warpAffine`, but OpenCV 4 rounds positions to 1/32 of a pixel, and a saved
    model must not change with an upgrade. So it is done here, in float32 as OpenCV 5 does it.
    """
    sheared = np.empty((len(images), height, width), dtype=np.uint8)
    shear = _shear.sized(microseconds=8 * sheared.size)
    shear(images, np.stack([s, dx, dy], axis=1).astype(np.float32), sheared)
    return sheared


@compiled
def _shear(images: Images, maps: NDArray[np.float32], sheared: Images) -> None:
    n, height, width = sheared.shape
    # A new row lies between two rows of the image, moved sideways by the same amount.
    above, below = np.empty(width + 1, np.float32), np.empty(width + 1, np.float32)
    for i in range(n):
        s, dx, dy = maps[i]
        for y in range(height):
            shift, row = np.float64(s) * y + dx, np.float32(y) + dy
            left, top = math.floor(shift), math.floor(row)
            _copy_row(images[i], top, left, above)
            _copy_row(images[i], top + 1, left, below)
            down = row - np.float32(top)
            for x in range(width):
                right = np.float32(x + shift) - np.float32(x + left)
                upper = _between(above[x], above[x + 1], right)
                lower = _between(below[x], below[x + 1], right)
                sheared[i, y, x] = np.rint(_between(upper, lower, down))


@compiled
def _copy_row(image: Images, y: int, left: int, row: NDArray[np.float32]) -> None:
    """row[x] = I(left + x, y)."""
    height, width = image.shape
    for x in range(len(row)):
        row[x] = image[y, left + x] if 0 <= y < height and 0 <= left + x < width else 0


@compiled
def _between(a: np.float32, b: np.float32, t: np.float32) -> np.float32:
    """a + t·(b − a). The product is exact in float64, so every processor rounds alike."""
    return np.float32(a + np.float64(t) * (b - a))
