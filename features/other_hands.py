"""More training digits, for the ways of writing that MNIST lacks.

MNIST was written in the United States. Elsewhere a 7 is often crossed, a 1 begins with an
upstroke, and a 9 ends in a hook.
"""

from functools import cache

import numpy as np
from numpy.random import Generator

from svmqp.features.images import Images, opencv
from svmqp.features.mnist_form import BOX, in_mnist_form

# Each shape is its pen strokes, between commas. A stroke is a smooth curve through points on a
# grid of 10 × 10: "06" is x = 0, y = 6, with y downwards. Every digit has some, or the model
# would learn that whatever looks drawn is a 1, a 7 or a 9.
SHAPES = {
    0: ["50 12 05 18 49 88 94 81 50", "60 21 05 18 49 88 94 71 31"],
    1: [
        "50 59",
        "32 60, 60 69",
        "14 60, 60 69",
        "05 43 70, 70 79",
        "06 60, 60 79",
        "22 50, 50 59, 19 99",
    ],
    2: ["12 40 81 74 09, 09 99", "12 40 81 75 39 08 27 58 99", "23 11 50 82 55 09, 09 38 69 98"],
    3: ["11 40 81 73 34, 34 85 88 49 08", "10 80, 80 34, 34 85 88 49 08"],
    4: [
        "40 06, 06 96, 73 79",
        "70 06, 06 96, 70 79",
        "10 03 25 84, 80 89",
        "20 05, 05 85, 80 79",
    ],
    5: ["20 14, 14 53 86 78 39 08, 20 90", "30 24, 24 64 76 58 29 07, 31 90"],
    6: ["70 32 06 29 69 86 54 16", "81 50 13 07 49 87 65 35 07"],
    7: [
        "00 90, 90 39",
        "00 80, 80 39, 25 95",
        "01 20 51 80, 80 54 39, 15 85",
        "02 10, 10 80, 80 49, 34 94",
        "03 10, 10 80, 80 69",
    ],
    8: ["50 11 33 76 78 49 18 26 73 81 50", "71 40 11 33 76 78 49 18 36 90"],
    9: [
        "81 50 11 13 44 82, 81 85 78 49 08",
        "81 40 02 24 63 81, 81 86 69 19",
        "71 40 11 13 45 73 81, 81 76 59 29 07",
        "80 40 02 24 63 80, 80 79",
    ],
}

# How hands differ. The first two are standard deviations.
WOBBLE = 0.33  # of each point, in steps of the grid
TURN = 0.13  # radians
WIDTHS = (0.4, 0.9)  # of a drawn digit, as a share of its height
STRETCH = 1.6  # the most by which a copy is made wider or narrower

# Digits are made larger than they will be, so that shrinking them smooths their edges.
ENLARGED = 1.5
DRAWN_HEIGHT, DRAWN_PENS = 3 * BOX, (4, 9)  # pixels


def drawn_digits(each: int, rng: Generator) -> tuple[Images, np.ndarray]:
    """So many images of each of the `SHAPES`, in MNIST's form, and their digits."""
    shapes = [(digit, shape) for digit in SHAPES for shape in SHAPES[digit]] * each
    images = [in_mnist_form(_drawn(shape, rng)) for _, shape in shapes]
    return np.array(images), np.array([digit for digit, _ in shapes])


def distorted(images: Images, rng: Generator) -> Images:
    """A copy of each image, turned a little, and made wider or narrower."""
    cv2 = opencv("Distorting digits")
    side, copies = 2 * images.shape[1], []  # room to enlarge and turn the digit
    for image in images:
        linear = ENLARGED * _turned(STRETCH ** rng.uniform(-1, 1), rng)
        shift = side / 2 - linear @ [side / 4, side / 4]  # the middle stays in the middle
        copy = cv2.warpAffine(image, np.column_stack([linear, shift]), (side, side))
        copies.append(in_mnist_form(_trimmed(copy)))
    return np.array(copies)


def _drawn(shape: str, rng: Generator) -> np.ndarray:
    # A point moves alike in every stroke that it is in, so that joints stay joined.
    grid = np.column_stack(np.divmod(np.arange(100), 10)) + rng.normal(0, WOBBLE, (100, 2))
    points = (grid - 4.5) @ _turned(rng.uniform(*WIDTHS), rng).T
    points = points * DRAWN_HEIGHT / 9 + DRAWN_HEIGHT
    strokes = [points[[int(point) for point in stroke.split()]] for stroke in shape.split(",")]
    curves = [np.rint(_spline(len(stroke)) @ stroke).astype(np.int32) for stroke in strokes]
    page = np.zeros((2 * DRAWN_HEIGHT,) * 2, np.uint8)
    opencv("Drawing digits").polylines(page, curves, False, 255, int(rng.integers(*DRAWN_PENS)))
    return _trimmed(page)


@cache
def _spline(points: int) -> np.ndarray:
    """The matrix that takes so many points to a smooth curve through them."""
    from scipy.interpolate import CubicSpline

    return CubicSpline(range(points), np.eye(points))(np.linspace(0, points - 1, 6 * points))


def _turned(width: float, rng: Generator) -> np.ndarray:
    """The matrix that scales x by `width`, and then turns by a random angle."""
    angle = rng.normal(0, TURN)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [width, 1]


def _trimmed(page: np.ndarray) -> np.ndarray:
    """The ink without its faint fringe, cropped, from 0 to 1."""
    ink = np.where(page > page.max() // 4, page, 0)
    left, top, width, height = opencv("Cropping a digit").boundingRect(ink)
    return ink[top : top + height, left : left + width] / np.float32(255)
