"""The CenterDigit front-end: any picture of one digit, redrawn as MNIST would have it."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmqp.features.front_end import FixedFrontEnd, Stages
from svmqp.features.images import Images, opencv
from svmqp.features.ink import find_digit
from svmqp.features.pictures import Picture, as_picture, as_pictures, resized

SIDE, BOX = 28, 20  # MNIST fits each digit into 20 × 20 pixels, within 28 × 28
PEN = 2.2  # the usual width of its strokes, in those pixels
DARK_INK = {"auto": None, "dark": True, "light": False}


class CenterDigit(FixedFrontEnd):
    """Remove the paper, crop, thicken a thin pen, fit into 20 × 20 and centre in 28 × 28.

    It takes a list of pictures of any sizes, grey or in colour, and learns nothing.

    Parameters
    ----------
    ink : "auto", "dark" or "light"
        Whether the ink is darker or lighter than the paper. "auto" decides for each picture,
        and can go wrong where a fat digit fills the whole frame.
    """

    def __init__(self, ink: str = "auto") -> None:
        self.ink = ink

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Check the setting and the pictures `X`. The labels `y` are not used."""
        self._dark_ink()
        as_pictures(X)
        return self

    def transform(self, X: Any) -> Images:
        """Flat rows of 28 × 28 bytes, (n, 784), with light ink on black."""
        pictures = as_pictures(X)
        digits = (self._cropped(picture, index) for index, picture in enumerate(pictures))
        return np.array([_centred(_thickened(digit)).ravel() for digit in digits])

    def stages(self, image: np.ndarray) -> Stages:
        """One picture's ink without the paper, and the same centred."""
        digit = self._cropped(as_picture(image), 0)
        return {"ink": digit, "centred": _centred(_thickened(digit))}

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Names from "pixel_0_0" to "pixel_27_27": row, then column."""
        return np.array([f"pixel_{y}_{x}" for y, x in np.ndindex(SIDE, SIDE)], dtype=object)

    def _dark_ink(self) -> bool | None:
        if not isinstance(self.ink, str) or self.ink not in DARK_INK:
            raise ValueError(f"ink must be one of {list(DARK_INK)}, got {self.ink!r}.")
        return DARK_INK[self.ink]

    def _cropped(self, picture: Picture, index: int) -> np.ndarray:
        digit = find_digit(picture, self._dark_ink())
        if digit is None:
            raise ValueError(f"The picture at index {index} is blank: it shows no digit.")
        return digit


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
