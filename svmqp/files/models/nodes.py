"""The parts of a model file that need no scikit-learn.

A node is {"type": …, "parameters": …, "state": …}.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from svmqp.files.data.table import Columns
from svmqp.kernels.functions import UserKernel
from svmqp.model.fitted import Fitted
from svmqp.model.hyperplanes import LinearFitted
from svmqp.preprocessing.encoding import Encoding
from svmqp.preprocessing.ranges import Ranges
from svmqp.runtime.arrays import Array
from svmqp.schema import attributes, entries, fitted_from, state_of

Node: TypeAlias = dict[str, Any]

RANGES = ("lower", "upper", "columns", "low", "high")
ENCODING = ("categories", "fill")
COLUMNS = ("names", "label_name", "label", "ignored", "first_index")
SEARCHES = ("SVMCV", "SVRCV")


def fitted_node(fitted: Fitted | LinearFitted) -> Node:
    if isinstance(fitted, Fitted) and isinstance(fitted.model.kernel, UserKernel):
        raise ValueError(
            "A kernel that is a Python function cannot be saved, for a model file holds no code. "
            'Use kernel="precomputed", or pickle the model.'
        )
    return {"type": fitted.kind, "parameters": fitted.parameters, "state": state_of(fitted)}


def node_fitted(node: Node) -> Any:
    """A `Fitted`, or for the linear kinds a `LinearFitted`."""
    return fitted_from(node["type"], dict(node["parameters"]), node["state"])


def ranges_node(ranges: Ranges, width: int, feature_names: Array | None) -> Node:
    state = attributes(ranges, RANGES) | {"width": width, "feature_names": feature_names}
    parameters = attributes(ranges, ("lower", "upper", "clip"))
    return {"type": "RangeScaler", "parameters": parameters, "state": state}


def node_ranges(node: Node) -> Ranges:
    ranges = Ranges(**entries(node["state"], RANGES), clip=bool(node["parameters"].get("clip")))
    ends = np.concatenate([[-1], ranges.columns, [node["state"]["width"]]])
    same_length = ranges.columns.shape == ranges.low.shape == ranges.high.shape
    if not (same_length and ends.dtype.kind == "i" and (np.diff(ends) > 0).all()):
        raise ValueError("its scaling does not fit its features")
    return ranges


def encoding_node(encoding: Encoding, feature_names: Array | None, parameters: Node) -> Node:
    state = attributes(encoding, ENCODING)
    state |= {"width": len(encoding.fill), "feature_names": feature_names}
    return {"type": "TableEncoder", "parameters": parameters, "state": state}


def node_encoding(node: Node) -> Encoding:
    encoding, width = Encoding(**entries(node["state"], ENCODING)), node["state"]["width"]
    are_text = all(isinstance(word, str) for known in encoding.categories for word in known or ())
    fits = len(encoding.categories) == width and encoding.fill.shape == (width,)
    if not (are_text and fits and np.isfinite(encoding.fill).all()):
        raise ValueError("its encoding does not fit its columns")
    return encoding


def node_columns(node: Node | None) -> Columns | None:
    if node is None:
        return None
    medians = node.get("medians")  # which files of 0.1.0 lack
    return Columns(**entries(node, COLUMNS), medians=medians and tuple(map(float, medians)))


def pipeline_node(steps: Sequence[Node]) -> Node:
    """The steps in a row, named as `make_pipeline` names them. A single step stands alone."""
    if len(steps) == 1:
        return steps[0]
    named = [[step["type"].lower(), step] for step in steps]
    return {"type": "Pipeline", "parameters": {}, "state": {"steps": named}}


def flat_steps(node: Node | str | None) -> list[Node]:
    """The transformers in order and then the model that predicts, however they were nested."""
    if not isinstance(node, dict):  # "passthrough"
        return []
    if node["type"] == "Pipeline":
        return [step for _, inner in node["state"]["steps"] for step in flat_steps(inner)]
    return flat_steps(node["state"]["best"]) if node["type"] in SEARCHES else [node]
