"""Scans and photos, in any size and colour, brought to grey levels of a workable size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmqp.features.images import as_images, as_pixels, grey_levels, opencv

Picture = NDArray[np.uint8]  # (height, width); the ink may be darker or lighter than the paper

LARGEST_SIDE = 1600  # a pen line survives this, and a 12-megapixel photo takes 2 MB


def as_pictures(pictures: Any) -> list[Picture]:
    """Grey pictures from a stack, from flat square rows, or from a list of arrays of any sizes."""
    is_sequence = isinstance(pictures, list | tuple) or getattr(pictures, "dtype", None) == "O"
    first_axes = np.ndim(next(iter(pictures), 0)) if is_sequence else np.ndim(pictures) - 1
    if first_axes == 3 or (first_axes == 2 and is_sequence):
        return [as_picture(picture) for picture in pictures]
    return [shrunk(picture, LARGEST_SIDE) for picture in as_images(pictures)]


def as_picture(pixels: Any) -> Picture:
    """One picture of shape (h, w), or with channels: grey, grey and alpha, RGB or RGBA."""
    pixels = as_pixels(pixels)
    if pixels.ndim < 2 or pixels.size == 0 or pixels.shape[2:] not in [(), (1,), (2,), (3,), (4,)]:
        raise ValueError(f"A picture has shape (h, w) or (h, w, 1 to 4), got {pixels.shape}.")
    # The channels go side by side, so that they share one scale.
    levels = grey_levels(pixels.reshape(1, len(pixels), -1)).reshape(*pixels.shape[:2], -1)
    cv2 = opencv("CenterDigit")
    channels = levels.shape[2]
    grey = cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY) if channels >= 3 else levels[..., 0]
    if channels in (2, 4) and levels[..., -1].min() < 255:
        grey = _on_paper(grey, levels[..., -1])
    return shrunk(np.ascontiguousarray(grey), LARGEST_SIDE)


def _on_paper(grey: Picture, alpha: Picture) -> Picture:
    """Put paper behind the transparent parts: α·grey + (1 − α)·paper."""
    drawn = grey[alpha > alpha.max() // 2]
    tone = np.median(drawn) if len(drawn) else 0
    # What covers most of the picture is paper. Anything less is ink, and needs a contrast.
    paper = tone if len(drawn) > grey.size / 2 else 255 * (tone < 128)
    opacity = alpha / np.float32(255)
    return np.rint(opacity * grey + (1 - opacity) * np.float32(paper)).astype(np.uint8)


def shrunk(picture: np.ndarray, side: int) -> np.ndarray:
    """The picture as it is if it fits in side × side, and else averaged down to fit."""
    return picture if max(picture.shape) <= side else resized(picture, side)


def resized(picture: np.ndarray, side: int) -> np.ndarray:
    """The picture with `side` pixels along its longer side."""
    cv2 = opencv("Resizing a picture")
    scale = side / max(picture.shape)
    height, width = (max(1, round(scale * length)) for length in picture.shape[:2])
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(picture, (width, height), interpolation=interpolation)
