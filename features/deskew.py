"""Setting slanted handwriting upright, by a shear that its moments give."""

import numpy as np
from numpy.typing import NDArray

from svmqp.features.images import Images, opencv

Values = NDArray[np.float64]  # one for each image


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
    n, height, width = images.shape
    y, x = np.indices((height, width), dtype=np.float64).reshape(2, -1)
    # Sums of whole numbers are exact, so the order in which BLAS adds them cannot matter.
    ink = images.reshape(n, -1).astype(np.float64)
    m00, m10, m01, m11, m02 = (ink @ np.stack([x**0, x, y, x * y, y * y], axis=1)).T
    x_mean, y_mean = m10 / np.maximum(m00, 1), m01 / np.maximum(m00, 1)
    mu11 = m11 - m10 * y_mean
    mu02 = m02 - m01 * y_mean
    return np.divide(mu11, mu02, out=np.zeros(n), where=mu02 >= 0.01), x_mean, y_mean


def _sheared(images: Images, s: Values, dx: Values, dy: Values, height: int, width: int) -> Images:
    """new(x, y) = I(x + s·y + dx, y + dy), interpolated linearly."""
    cv2 = opencv("HOG")
    maps = np.tile(np.eye(2, 3, dtype=np.float32), (len(images), 1, 1))
    maps[:, 0, 1], maps[:, 0, 2], maps[:, 1, 2] = s, dx, dy

    sheared = np.empty((len(images), height, width), dtype=np.uint8)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    for image, matrix, canvas in zip(images, maps, sheared, strict=True):
        cv2.warpAffine(image, matrix, (width, height), canvas, flags)
    return sheared
