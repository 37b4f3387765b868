"""Redrawing a digit as MNIST would have it: with a broad pen, in the middle of 28 × 28 pixels."""

from typing import Any

import numpy as np

from svmqp.features.choices import chosen
from svmqp.features.images import Images, opencv
from svmqp.features.ink import NotOneDigit, find_digit
from svmqp.features.pictures import Picture, as_pictures, resized

SIDE, BOX = 28, 20  # MNIST fits each digit into 20 × 20 pixels, within 28 × 28
PEN = 2.2  # the usual width of its strokes, in those pixels
DARK_INK = {"auto": None, "dark": True, "light": False}


def centred_rows(X: Any, ink: str) -> Images:
    """What `CenterDigit(ink)` makes of the pictures `X`."""
    digits = (cropped(picture, ink, index) for index, picture in enumerate(as_pictures(X)))
    return np.array([in_mnist_form(digit).ravel() for digit in digits])


def cropped(picture: Picture, ink: str, index: int) -> np.ndarray:
    try:
        return find_digit(picture, chosen("ink", ink, DARK_INK))
    except NotOneDigit as fault:
        raise ValueError(f"The picture at index {index} {fault}.") from None


def in_mnist_form(digit: np.ndarray) -> Picture:
    """`digit` is cropped, and runs from 0 (paper) to 1 (full ink)."""
    return _centred(_thickened(digit))


def _thickened(digit: np.ndarray) -> np.ndarray:
    """Widen strokes that would all but vanish when the digit shrinks to 20 pixels."""
    size = max(digit.shape)
    if size <= BOX:
        return digit
    cv2 = opencv("CenterDigit")
    strokes = np.pad(digit > 0, 1).view(np.uint8)
    outlines, _ = cv2.findContours(strokes, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # A stroke of length L and width w has area L·w, and an outline of about 2·L.
    width = 2 * strokes.sum() / sum(cv2.arcLength(outline, True) for outline in outlines)
    # Solve (width + 2r) / (size + 2r) = PEN / BOX for the r to add on either side.
    r = round((PEN * size - BOX * width) / (BOX - PEN) / 2)
    if r < 1:
        return digit
    is_paper = np.pad(digit == 0, r, constant_values=True).view(np.uint8)
    return (cv2.distanceTransform(is_paper, cv2.DIST_L2, 5) <= r).astype(np.float32)


def _centred(digit: np.ndarray) -> Picture:
    """The digit within 20 × 20, with its centre of mass at (14, 14) as far as the frame allows."""
    gaps = [max(digit.shape) - length for length in digit.shape]
    small = resized(np.pad(digit, [(gap // 2, gap - gap // 2) for gap in gaps]), BOX)
    centre = np.array([small.sum(axis=1), small.sum(axis=0)]) @ np.arange(BOX) / small.sum()
    top, left = (min(max(round(SIDE / 2 - mean), 0), SIDE - BOX) for mean in centre)
    canvas = np.zeros((SIDE, SIDE), dtype=np.uint8)
    canvas[top : top + BOX, left : left + BOX] = np.rint(small * (255 / small.max()))
    return canvas
