"""Front-ends: scikit-learn transformers from images to rows of features.

OpenCV, Pillow and TensorFlow load on first use, so importing this package needs none of them.
"""

from svmqp.features.center import CenterDigit
from svmqp.features.cnn import CNN
from svmqp.features.folders import read_image_folder, read_pictures
from svmqp.features.hog import HOG
from svmqp.picture_paths import picture_files

__all__ = ["CNN", "HOG", "CenterDigit", "picture_files", "read_image_folder", "read_pictures"]
