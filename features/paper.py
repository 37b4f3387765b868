"""Telling ink from paper, under light that varies across the page."""

import numpy as np

from svmqp.features.images import opencv
from svmqp.features.pictures import Picture, shrunk

ICON_SIDE = 40  # up to this size a picture is all digit, with no room for light to vary


def ink_is_dark(picture: Picture) -> bool:
    """Ink is the rare, large departure from the paper around it: the sign of Σ(I − median)⁵."""
    if max(picture.shape) <= ICON_SIDE:
        return _paper_is_light(picture)
    small = shrunk(picture, 320)
    reach = max(small.shape) // 4
    # A median follows the edge of a shadow, where an average would blur it.
    padded = np.pad(small, reach, mode="reflect")
    around = opencv("CenterDigit").medianBlur(padded, 2 * reach + 1)[reach:-reach, reach:-reach]
    # It does round off the corners of the page; but those are wide, and ink is narrow.
    lighter, darker = (above_uneven_paper(tone, reach / 1.5) for tone in (small, 255 - small))
    departure = np.clip(small - around.astype(np.float32), -1.0 * darker, lighter)
    return bool(np.sum(np.square(departure * departure) * departure) < 0)


def _paper_is_light(icon: Picture) -> bool:
    """A fat digit can cover most of an icon, or of its rim or its corners, but hardly all three."""
    rim = np.concatenate([icon[0], icon[-1], icon[:, 0], icon[:, -1]])
    corners = icon[[0, 0, -1, -1], [0, -1, 0, -1]]
    tone = (icon.mean() + rim.mean() + corners.mean()) / 3
    return bool(tone > (int(icon.min()) + int(icon.max())) / 2)


def above_even_paper(picture: Picture) -> Picture:
    """How much lighter than the paper each pixel is, if the paper is one tone."""
    # The darkest tenth is paper even where a fat digit covers most of the picture.
    paper = quantile(picture, 0.1)
    return np.maximum(picture, paper) - paper


def above_uneven_paper(picture: Picture, widest: float, framed: bool = False) -> Picture:
    """The same, for any lighting. The paper is what remains when all narrow things are erased.

    That is a morphological opening: the darkest value within a square of side `widest`, and
    then the lightest.
    """
    cv2 = opencv("CenterDigit")
    smooth = cv2.GaussianBlur(picture, (3, 3), 0)
    small = shrunk(smooth, 128)
    reach = max(2, round(widest / 2 * max(small.shape) / max(picture.shape)))
    # With the edges continued outwards, a shadow or a scanner's dark rim counts as wide.
    # `framed` lets the square look only inside the picture instead.
    padded = np.pad(small, 2 * reach, mode="reflect" if framed else "edge")
    darkest = cv2.erode(padded, np.ones((2 * reach + 1,) * 2, np.uint8))
    # Two pixels further than the erosion, so that no sliver of a shadow's edge passes for ink.
    opened = cv2.dilate(darkest, np.ones((2 * reach + 5,) * 2, np.uint8))
    paper = opened[2 * reach : -2 * reach, 2 * reach : -2 * reach]
    return cv2.subtract(smooth, cv2.resize(paper, picture.shape[::-1]))


def grain(picture: Picture) -> float:
    """σ of the paper's noise, from the smaller differences between pixels two apart."""
    sample = picture[:: max(1, len(picture) // 64)].astype(np.int16)
    differences = np.abs(sample[:, 2:] - sample[:, :-2])
    # A quarter of them are below √2·Φ⁻¹(5/8)·σ = 0.45·σ. The large ones may be strokes.
    return quantile(differences, 0.25) / 0.45 if differences.size else 0.0


def quantile(values: np.ndarray, share: float) -> int:
    """Of whole numbers. For a small picture this is many times as quick as `np.quantile`."""
    rank = int(share * values.size)
    return int(np.partition(values.ravel(), rank)[rank])
