"""The result lines, spelled as libsvm spells them because scripts parse them."""

import numpy as np

from svmqp.runtime.arrays import Array


def accuracy_line(right: Array) -> str:
    return f"Accuracy = {100 * right.mean():g}% ({right.sum()}/{len(right)}) (classification)"


def regression_lines(predicted: Array, y: Array) -> list[str]:
    with np.errstate(all="ignore"):  # constant values have no correlation
        a, b = predicted - predicted.mean(), y - y.mean()
        return [
            f"Mean squared error = {np.mean((predicted - y) ** 2):g}",
            f"Squared correlation coefficient = {(a @ b) ** 2 / (a @ a) / (b @ b):g}",
        ]


def laplace_lines(scale: float, gap: str = "") -> list[str]:
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={gap}{scale:g}",
    ]
