"""Puts the steps of a pipeline into one ONNX model."""

from typing import Any

import onnx
from onnx import helper
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import StringTensorType
from sklearn.pipeline import Pipeline

from svmqp import __version__
from svmqp.estimators.range_scaler import RangeScaler
from svmqp.estimators.table_encoder import TableEncoder
from svmqp.export import converters, foreign
from svmqp.export.feeds import Inputs
from svmqp.export.graph import element_type
from svmqp.export.translations import translation_of

OPSETS = {"": 19, "ai.onnx.ml": 3}  # 19 is the first that compares strings
INNER = "steps/"  # before all names but those of the inputs and outputs


def compose(steps: list[Any], inputs: Inputs, numbers: type) -> onnx.ModelProto:
    """scikit-learn's steps compute in the tensor type `numbers`, whatever that of the inputs."""
    for kind in {
        RangeScaler,
        TableEncoder,
        *(type(step) for step in steps if translation_of(step)),
    }:
        converters.register(kind)

    def convert_encoder(scope: Any, operator: Any, container: Any) -> None:
        table = inputs.values() if operator.raw_operator is steps[0] else None
        converters.convert_knowing(table, scope, operator, container)

    types = [
        (name, (StringTensorType if X.dtype == object else numbers)([None, *X.shape[1:]]))
        for name, X in inputs.items()
    ]
    model = convert_sklearn(
        Pipeline([(str(k), step) for k, step in enumerate(steps)]),
        name=type(steps[-1]).__name__,
        initial_types=types,
        target_opset=OPSETS,
        custom_conversion_functions=foreign.CONVERTERS | {TableEncoder: convert_encoder},
        custom_shape_calculators=foreign.SHAPES,
    )
    foreign.mend_text_nodes(model.graph)
    model.producer_name, model.producer_version = "svmqp", __version__
    onnx.compose.add_prefix(model, INNER, rename_functions=False, inplace=True)
    translation = translation_of(steps[-1])
    _name_outputs(
        model.graph, [out.name for out in translation.outputs] if translation else ["features"]
    )
    _name_inputs(model.graph, inputs)
    return model


def _name_outputs(graph: Any, names: list[str]) -> None:
    if len(graph.output) != len(names):
        raise ValueError("its ONNX form has other outputs than its features")
    for output, name in zip(graph.output, names, strict=True):
        graph.node.append(helper.make_node("Identity", [output.name], [name]))
        output.name = name


def _name_inputs(graph: Any, inputs: Inputs) -> None:
    """Give them the names and types that they have in X, and drop those that no step reads."""
    used, inner = {name for node in graph.node for name in node.input}, list(graph.input)
    del graph.input[:]
    for old, (name, X) in zip(inner, inputs.items(), strict=True):
        if old.name in used:
            name = input_name(name, graph)
            graph.node.insert(
                0, helper.make_node("Cast", [name], [old.name], to=old.type.tensor_type.elem_type)
            )
            graph.input.append(
                helper.make_tensor_value_info(name, element_type(X.dtype), [None, *X.shape[1:]])
            )


def input_name(column: str, graph: Any) -> str:
    """An input cannot have the name of an output."""
    return column + "_" * any(column == output.name for output in graph.output)
