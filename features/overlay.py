"""Drawing on a photo what was read from it."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from svmqp.features.decoding import Photo

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
SIGNATURE = "drawn by svmqp read"  # in the file's notes, to tell it from a user's own picture
COLOUR = (213, 50, 0)
LABEL_HEIGHT, LEAST_LABEL_PIXELS = 0.45, 12  # the first is a share of a usual digit's height


def save_overlay(
    photo: Photo,
    boxes: Sequence[tuple[int, int, int, int]],
    labels: Sequence[str],
    stream: BinaryIO,
    format: str,
) -> None:
    """Frame each digit, and write its label above it."""
    from PIL import Image, ImageDraw, PngImagePlugin

    image = Image.fromarray(photo.pixels).convert("RGB")
    frames = np.array(boxes) * (max(image.size) / photo.side)
    size = max(LEAST_LABEL_PIXELS, round(LABEL_HEIGHT * np.median(frames[:, 3] - frames[:, 1])))
    pen, draw = max(1, size // 16), ImageDraw.Draw(image)
    for frame, label in zip(frames + 2 * pen * np.array([-1, -1, 1, 1]), labels, strict=True):
        draw.rectangle(frame.tolist(), outline=COLOUR, width=pen)
        above = (frame[0] + frame[2]) / 2, max(size, frame[1] - 2 * pen)
        draw.text(above, label, COLOUR, anchor="ms", font_size=size, stroke_width=size // 32)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Comment", SIGNATURE)
    # Each format takes its own options. PNG's usual compression would outlast the reading.
    image.save(stream, format, pnginfo=notes, compress_level=1, comment=SIGNATURE, quality=90)
