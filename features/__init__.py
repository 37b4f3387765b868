"""Front-ends: scikit-learn transformers from images to rows of features.

OpenCV and TensorFlow load on first use, so importing this package needs neither.
"""

from svmqp.features.cnn import CNN
from svmqp.features.hog import HOG

__all__ = ["CNN", "HOG"]
