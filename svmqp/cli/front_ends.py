"""The steps that `train --features` puts before the SVM."""

from typing import Any

from svmqp.features import CNN, HOG, CenterDigit
from svmqp.files.models.nodes import Node
from svmqp.files.models.objects import to_node
from svmqp.runtime.arrays import Array


class FrontEnd:
    """Always centres the digits first, so that a model of MNIST also reads photographs."""

    def __init__(self, name: str, images: Any, y: Array, verbose: bool | None) -> None:
        self.y, self.centring = y, CenterDigit()
        self.digits = self.centring.fit_transform(images)
        self.step: Any = CNN(verbose=verbose)
        self.fixed = None
        if name != "cnn":  # these learn nothing, so every fold has the same features
            self.step = HOG.multiscale() if name == "multiscale" else HOG()
            self.fixed = self.step.transform(self.digits)

    def features(self, used: Array) -> Array:
        """The features of all images, learnt from those that `used` marks."""
        if self.fixed is not None:
            return self.fixed
        return self.step.fit(self.digits[used], self.y[used]).transform(self.digits)

    def nodes(self) -> list[Node]:
        return [to_node(self.centring), to_node(self.step)]
