"""From images to rows of features: front-ends, and the functions that read photos and scans.

OpenCV, Pillow and TensorFlow load on first use, so importing this package needs none of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmqp.features.folders import read_image_folder, read_pictures
from svmqp.features.sheets import SheetDigit, split_digits
from svmqp.picture_paths import picture_files

if TYPE_CHECKING:
    from svmqp.features.center import CenterDigit
    from svmqp.features.cnn import CNN
    from svmqp.features.hog import HOG

# The classes load on first use too, so that a command reads a photo without scikit-learn.
_HOMES = {"CenterDigit": "center", "CNN": "cnn", "HOG": "hog"}

__all__ = [
    "CNN",
    "HOG",
    "CenterDigit",
    "SheetDigit",
    "picture_files",
    "read_image_folder",
    "read_pictures",
    "split_digits",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
