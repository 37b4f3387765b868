"""The front-ends that the `digits` experiment compares."""

from typing import Any, Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

from svmqp.bench.front_ends import Features, FrontEnd, pixels
from svmqp.features import CNN, HOG
from svmqp.features.center import BOX, SIDE
from svmqp.features.pictures import resized
from svmqp.runtime.arrays import slices

MULTISCALE, CNN_NAME, JOINED = "HOG.multiscale() + PCA", "CNN()", "multiscale + CNN"

COMPONENTS = 200
PCA_ROWS = 10_000  # enough to find the main directions
CNN_WEIGHT = 0.25  # chosen on the same validation rows as C and gamma


class Reduced:
    """A front-end followed by a PCA that has seen only the first images."""

    def __init__(self, *steps: Any) -> None:
        pca = PCA(COMPONENTS, svd_solver="randomized", iterated_power=2, random_state=0)
        self.pipeline = make_pipeline(*steps, pca)

    def fit(self, images: np.ndarray, labels: np.ndarray) -> Self:
        self.pipeline.fit(images[:PCA_ROWS])
        return self

    def transform(self, images: np.ndarray) -> np.ndarray:
        # In parts, so that the 2,724 values of every image are never in memory together.
        parts = slices(len(images), PCA_ROWS)
        return np.concatenate([self.pipeline.transform(images[part]) for part in parts])


def built_in(side: int) -> list[FrontEnd]:
    enlarge = [] if side == SIDE else [FunctionTransformer(_enlarged)]
    return [
        pixels("pixels"),
        FrontEnd("HOG.classic()", HOG.classic()),
        FrontEnd("HOG()", HOG()),
        FrontEnd(MULTISCALE, Reduced(*enlarge, HOG.multiscale())),
        FrontEnd(CNN_NAME, CNN()),
    ]


def _enlarged(images: np.ndarray) -> np.ndarray:
    """The finest cells need the size and the margin of MNIST: 20 × 20 within 28 × 28."""
    return np.array([np.pad(resized(image, BOX), (SIDE - BOX) // 2) for image in images])


def joined(hog: Features, cnn: Features) -> Features:
    """Both sets of features side by side, with the network's rows scaled to a short length."""
    train = np.hstack([hog.train, CNN_WEIGHT * normalize(cnn.train)])
    test = np.hstack([hog.test, CNN_WEIGHT * normalize(cnn.test)])
    return Features(train, test, None, hog.fit_seconds + cnn.fit_seconds)
