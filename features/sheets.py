"""`split_digits`: from a photo of a sheet to its digits, line by line."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from svmqp.features.decoding import read_photo
from svmqp.features.grouping import digits_on
from svmqp.features.mnist_form import in_mnist_form
from svmqp.features.paper import ink_is_dark
from svmqp.features.pictures import as_picture
from svmqp.features.reading_order import in_lines
from svmqp.features.writing import plain_sheet
from svmqp.picture_paths import PathLike


class SheetDigit(NamedTuple):
    """One digit that `split_digits` found.

    Attributes
    ----------
    image : ndarray of shape (28, 28)
        The digit as MNIST would have it, ready for a model.
    crop : ndarray of shape (height, width)
        Its ink as it was written, without paper or neighbours: from 0 (none) to 255.
    box : tuple of four int
        Its left, top, right and bottom, in the pixels of the upright photo.

    Examples
    --------
    >>> import numpy as np
    >>> from svmqp.features import split_digits
    >>> page = np.full((100, 200), 255, np.uint8)
    >>> page[30:70, 50:54] = 0  # a 1
    >>> [[digit]] = split_digits(page)
    >>> digit.image.shape, digit.box
    ((28, 28), (50, 30, 54, 70))
    """

    image: np.ndarray
    crop: np.ndarray
    box: tuple[int, int, int, int]


def split_digits(picture: ArrayLike | PathLike) -> list[list[SheetDigit]]:
    """Find the handwritten digits on a sheet, in reading order.

    The paper may be plain, ruled or squared. Shadows and the table around it are left out.

    Parameters
    ----------
    picture : path or array
        A photo or scan: its file, or its pixels in grey, RGB or RGBA.

    Returns
    -------
    list of list of SheetDigit
        The lines from top to bottom, and in each its digits from left to right. A blank sheet
        has no lines.

    Raises
    ------
    DataError
        If the file is missing, damaged or not a picture.

    Examples
    --------
    >>> import numpy as np
    >>> from svmqp.features import split_digits
    >>> page = np.full((200, 300), 255, np.uint8)
    >>> for top, left in (30, 50), (30, 100), (120, 50):
    ...     page[top : top + 40, left : left + 4] = 0  # a 1
    >>> [len(line) for line in split_digits(page)]
    [2, 1]
    """
    if isinstance(picture, str | os.PathLike):
        grey, side = read_photo(Path(picture).expanduser())
    else:
        grey, side = as_picture(picture), max(np.shape(picture)[:2])
    blots = digits_on(plain_sheet(grey if ink_is_dark(grey) else 255 - grey))
    if not blots:
        return []
    boxes = np.array([blot.box for blot in blots])
    in_photo = np.rint(boxes * (side / max(grey.shape))).astype(int).tolist()
    digits = [
        SheetDigit(in_mnist_form(blot.crop), np.rint(255 * blot.crop).astype(np.uint8), tuple(box))
        for blot, box in zip(blots, in_photo, strict=True)
    ]
    return [[digits[number] for number in line] for line in in_lines(boxes)]
