"""Sheets of digits as a phone would photograph them, and a score for what was read from them."""

import io

import cv2
import numpy as np
from PIL import Image

from svmqp.features.other_hands import drawn_digits


def thinned(image, height, pen):
    """A data set's digit as a pen of that width would write it, as cover from 0 to 1."""
    rows, columns = np.nonzero(image > 60)
    image = np.pad(image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1], 2)
    scale = 2 * height / (max(image.shape) - 4)  # drawn at twice the size, for smooth edges
    large = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    middle = _skeleton(cv2.GaussianBlur(large, (0, 0), scale / 3) > 90)
    away = cv2.distanceTransform(np.pad(~middle, round(pen), constant_values=True).view("u1"), 2, 5)
    return cv2.resize(np.float32(away <= pen), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _skeleton(shape):
    """Zhang and Suen's thinning: peel the outline until lines of one pixel are left."""
    ring = [(0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0)]
    weights = np.zeros((3, 3), np.float32)
    weights[tuple(np.transpose(ring))] = 2 ** np.arange(8)
    p = np.arange(256)[:, None] >> np.arange(8) & 1
    simple = (p.sum(1) >= 2) & (p.sum(1) <= 6) & ((p < np.roll(p, -1, 1)).sum(1) == 1)
    north, east, south, west = p[:, ::2].T.astype(bool)
    sides = ~(east & south & (north | west)), ~(north & west & (east | south))
    shape, before = shape.astype(np.uint8), None
    while before != (before := shape.sum()):
        for side in sides:
            shape &= cv2.LUT(cv2.filter2D(shape, -1, weights), np.uint8(~(simple & side)))
    return shape > 0


def in_two_strokes(cover, pen, rng):
    """The pen was lifted once: a gap of up to two pen widths cuts through a stroke."""
    y, x = rng.choice(np.argwhere(cover > 0.5))
    return cv2.circle(cover.copy(), (int(x), int(y)), round(pen * rng.uniform(0.8, 1.2)), 0, -1)


def written_sheet(lines, rng, shape=(900, 1200), height=70, pen=4, lifted=0.0, gap=(0.25, 0.8)):
    """The cover of ink for lines of digits, each digit a data set's image."""
    cover = np.zeros(shape, np.float32)
    pitch = min(2.2 * height, 0.8 * shape[0] / len(lines))
    for row, images in enumerate(lines):
        x, slope = 0.14 * shape[1] + rng.uniform(0, height / 2), rng.normal(0, 0.008)
        for image in images:
            digit = thinned(image, height * rng.uniform(0.85, 1.1), pen)
            if rng.random() < lifted:
                digit = in_two_strokes(digit, pen, rng)
            left, top, w, h = cv2.boundingRect(np.uint8(digit > 0.1))
            digit = digit[top : top + h, left : left + w] * rng.uniform(0.8, 1)
            y = shape[0] / 2 + (row - (len(lines) - 1) / 2) * pitch + slope * (x - shape[1] / 2)
            y = round(y - h / 2 + rng.normal(0, 0.05 * height))
            place = cover[y : y + h, round(x) : round(x) + w]
            np.maximum(place, digit, out=place)
            x += w + height * rng.uniform(*gap)
    return cover


def ruling(shape, paper, spacing, width, rng):
    """The cover of the printed lines of "plain", "ruled" or "squared" paper."""

    def lines(length):
        away = np.abs((np.arange(length) + rng.uniform(0, spacing)) % spacing - spacing / 2)
        return np.float32(np.clip(width / 2 + 0.5 - away, 0, 1))

    across = lines(shape[0])[:, None] * (paper != "plain")
    return np.maximum(across, lines(shape[1]) * (paper == "squared"))


def photo_of(
    cover,
    rng,
    paper="plain",
    spacing=40,
    lines=0.25,
    ink=0.75,
    pencil=False,
    margin=False,
    shadow=False,
    table=None,
    slant=0.0,
    perspective=0.02,
    blur=0.8,
    noise=3.0,
    quality=80,
):
    """A grey photo of the sheet. `lines` and `ink` are the shares of the light that they take,
    `table` is the grey level of a grained table around the sheet, and `slant` is in degrees."""
    height, width = shape = cover.shape
    rim = max(shape) // 4 if table is None else 0  # without a table, paper fills the frame
    cover = np.pad(cover * (1 - 0.12 * np.abs(_waves(shape, 60, 60, rng))), rim)
    if pencil:  # which only touches the paper's fibres, and more lightly in some places
        fibres = _waves(cover.shape, len(cover) // 2, cover.shape[1] // 2, rng)
        cover *= np.clip(0.8 + 0.25 * fibres + 0.15 * _waves(cover.shape, 70, 70, rng), 0, 1)
    thickness = rng.uniform(1.2, 2.2) * max(1, spacing / 50)
    sheet = (1 - lines * ruling(cover.shape, paper, spacing, thickness, rng)) * (1 - ink * cover)
    if margin:
        sheet[:, (left := rim + round(0.15 * width)) : left + 3] *= 0.55
    sheet *= rng.uniform(185, 240)

    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), slant, 1 if rim else 0.82)
    moved = cv2.transform(corners[None], turn)[0] + rng.normal(0, perspective, (4, 2)) * min(shape)
    view = cv2.getPerspectiveTransform(corners + rim, np.float32(moved))
    photo = (table or 0) * (1 + 0.12 * _waves(shape, height // 5, 6, rng))
    cv2.warpPerspective(sheet, view, shape[::-1], photo, borderMode=cv2.BORDER_TRANSPARENT)

    y, x = np.float32(np.indices(shape)) / np.float32(shape)[:, None, None]
    bend = 0.004 * height * np.sin(3 * x + rng.uniform(0, 6), dtype=np.float32)
    photo = cv2.remap(photo, x * width, y * height + bend, cv2.INTER_LINEAR, None, 1)
    light = 1 - rng.uniform(0, 0.25) * x - rng.uniform(0, 0.15) * y
    if shadow:
        edge = x + rng.uniform(-1, 1) * np.abs(y - rng.uniform(0.2, 0.8)) - rng.uniform(0.3, 0.8)
        light *= 1 - rng.uniform(0.3, 0.5) * np.clip(edge / rng.uniform(0.003, 0.06), 0, 1)
    photo = cv2.GaussianBlur(photo * light, (0, 0), blur)
    photo += noise * rng.standard_normal(shape, np.float32)
    file = io.BytesIO()
    Image.fromarray(np.uint8(photo.clip(0, 255))).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def _waves(shape, rows, columns, rng):
    coarse = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def handwritten(text, rng, **layout):
    """The cover of ink for lines of text, in digits that are drawn and so need no data set."""
    images, digits = drawn_digits(1, rng)
    lines = [[rng.choice(images[digits == int(digit)]) for digit in line] for line in text]
    return written_sheet(lines, rng, **layout)


def sample_photo():
    """The manual's photo."""
    rng = np.random.default_rng(3)
    cover = handwritten(["3141592", "6535897"], rng, shape=(450, 800), height=72, pen=4)
    paper = {"paper": "squared", "spacing": 34, "shadow": True, "table": 80, "slant": 4}
    return Image.fromarray(photo_of(cover, rng, **paper, noise=1))


def errors(found, truth):
    """Wrong, missed and invented digits: the edit distance of two texts, line ends included."""
    found, truth = "\n".join(found), "\n".join(truth)
    row = list(range(len(truth) + 1))
    for i, a in enumerate(found, 1):
        above, row = row, [i]
        for j, b in enumerate(truth, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]
