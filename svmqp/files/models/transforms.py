"""The steps of a saved pipeline, as functions.

What the commands save needs no scikit-learn, whose import would outlast a small job.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from svmqp.files.models.nodes import Node, node_encoding, node_ranges
from svmqp.runtime.arrays import Array, Rows


def node_transform(step: Node) -> Callable[[Any], Any]:
    kind, parameters = step["type"], step["parameters"]
    if kind == "RangeScaler":
        return node_ranges(step).apply
    if kind == "TableEncoder":
        return node_encoding(step).apply
    if kind == "CenterDigit":
        from svmqp.features.mnist_form import centred_rows

        return partial(centred_rows, ink=parameters["ink"])
    if kind == "HOG":
        from svmqp.features.hog_recipes import hog_features

        return partial(hog_features, name=parameters["recipe"])
    if kind == "PCA" and not parameters["whiten"]:
        return partial(_projected, step["state"]["components_"], step["state"]["mean_"])
    from svmqp.files.models.objects import from_node

    return from_node(step).transform


def _projected(components: Array, mean: Array, X: Rows) -> Array:
    """(X − mean)·Vᵀ, multiplied out so that sparse rows stay sparse."""
    return np.asarray(X @ components.T) - mean @ components.T
