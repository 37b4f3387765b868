"""The CenterDigit front-end: any picture of one digit, redrawn as MNIST would have it."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmqp.features.choices import chosen
from svmqp.features.front_end import FixedFrontEnd, Stages
from svmqp.features.images import Images
from svmqp.features.mnist_form import DARK_INK, SIDE, centred_rows, cropped, in_mnist_form
from svmqp.features.pictures import as_picture, as_pictures


class CenterDigit(FixedFrontEnd):
    """Redraw a scan or photo of one digit as MNIST would have it.

    It removes the paper and its printed lines, thickens a thin pen, fits the digit into 20 × 20
    pixels and centres that in 28 × 28.
    It takes a list of pictures of any sizes, grey or in colour, and learns nothing.

    Parameters
    ----------
    ink : "auto", "dark" or "light"
        Whether the ink is darker or lighter than the paper. "auto" decides for each picture,
        and can go wrong where a fat digit fills the whole frame.

    Raises
    ------
    ValueError
        From `transform`, if a picture is blank or shows several digits. `split_digits` reads those.

    Examples
    --------
    >>> import numpy as np
    >>> from svmqp.features import CenterDigit
    >>> scan = np.full((300, 400), 230, np.uint8)
    >>> scan[60:200, 90:96] = 20  # a 1
    >>> CenterDigit().transform([scan]).shape
    (1, 784)
    """

    def __init__(self, ink: str = "auto") -> None:
        self.ink = ink

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Check the setting and the pictures `X`. The labels `y` are not used."""
        chosen("ink", self.ink, DARK_INK)
        as_pictures(X)
        return self

    def transform(self, X: Any) -> Images:
        """Flat rows of 28 × 28 bytes, (n, 784), with light ink on black."""
        return centred_rows(X, self.ink)

    def stages(self, image: np.ndarray) -> Stages:
        """One picture's ink without the paper, and the same centred."""
        digit = cropped(as_picture(image), self.ink, 0)
        return {"ink": digit, "centred": in_mnist_form(digit)}

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Names from "pixel_0_0" to "pixel_27_27": row, then column."""
        return np.array([f"pixel_{y}_{x}" for y, x in np.ndindex(SIDE, SIDE)], dtype=object)
