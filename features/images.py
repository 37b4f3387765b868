"""Whatever callers pass as images, brought to the one form that front-ends work on."""

import math
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmqp.runtime.optional import require

Images = NDArray[np.uint8]  # (n, height, width) grey levels: 0 is background, 255 is full ink


def opencv(needed_by: str) -> ModuleType:
    return require("cv2", package="opencv-python-headless", needed_by=needed_by)


def as_images(images: ArrayLike) -> Images:
    """Check `images`, given as (n, h, w) or as flat square rows, and return their grey levels."""
    if isinstance(images, list | tuple) and len({np.shape(image) for image in images}) > 1:
        raise ValueError("The images differ in size: put CenterDigit first, or resize them.")
    return grey_levels(_stacked(as_pixels(images)))


def as_pixels(values: Any) -> np.ndarray:
    """A dense array of finite numbers. Bytes need no check, so a command needs no scikit-learn."""
    if type(values) is np.ndarray and values.dtype == np.uint8 and values.size:
        return values
    from sklearn.utils import check_array

    pixels = check_array(
        values, accept_sparse="csr", allow_nd=True, ensure_2d=False, input_name="images"
    )
    return pixels if isinstance(pixels, np.ndarray) else pixels.toarray()


def _stacked(pixels: np.ndarray) -> np.ndarray:
    """The same pixels with shape (n, height, width)."""
    shape = pixels.shape
    if pixels.ndim == 4 and shape[3] == 1:
        pixels = pixels[..., 0]
    elif pixels.ndim == 4:
        raise ValueError(
            f"Images of shape {shape} have colour channels: convert them to grey, (n, h, w)."
        )
    elif pixels.ndim == 2:
        side = math.isqrt(shape[1])
        if side * side != shape[1]:
            raise ValueError(
                f"Flat rows of {shape[1]} pixels are not square images: reshape them to "
                "(n, h, w), or pass a single image as [image]."
            )
        pixels = pixels.reshape(-1, side, side)
    if pixels.ndim != 3 or pixels.size == 0:
        raise ValueError(
            f"Expected images of shape (n, h, w) or (n, side * side), got shape {shape}."
        )
    return pixels


def grey_levels(pixels: np.ndarray) -> Images:
    """Round to 0..255, so that every way to store a picture gives the very same numbers.

    Each image's scale is read from its own brightest pixel, never from the rest of the batch.
    """
    if pixels.dtype != np.uint8:
        if pixels.min() < 0:
            raise ValueError(
                f"The images have negative pixels (down to {pixels.min():g}): "
                "rescale or clip them to 0..1 or 0..255."
            )
        peak = pixels.max(axis=(1, 2), keepdims=True).astype(np.float64)
        # Beyond either usual range (16-bit scans, overshoot from resizing) the peak is full ink.
        full_ink = np.where((peak >= 2) & (peak <= 255), 255, np.maximum(peak, 1))
        scaled = pixels * (255 / full_ink)
        pixels = np.rint(scaled, out=scaled).astype(np.uint8)

    # Bytes of only 0 and 1 are a black-and-white picture, not a nearly invisible one.
    black_and_white = pixels.max(axis=(1, 2), keepdims=True) == 1
    if black_and_white.any():
        pixels = np.where(black_and_white, pixels * 255, pixels)
    return np.ascontiguousarray(pixels)
