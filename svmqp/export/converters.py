"""What skl2onnx asks of a class: to declare its outputs, and to write its nodes."""

from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from onnx.helper import get_attribute_value
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn.utils.validation import check_is_fitted

from svmqp.estimators.range_scaler import RangeScaler
from svmqp.estimators.table_encoder import TableEncoder
from svmqp.export import transformers
from svmqp.export.feeds import columns_for
from svmqp.export.graph import Graph, Value, side_by_side
from svmqp.export.translations import Output, translation_of

LOWEST_OPSET = 13  # from which the axes of a sum are an input
TENSORS = {
    "f": data_types.DoubleTensorType,
    "i": data_types.Int64TensorType,
    "b": data_types.BooleanTensorType,
    "O": data_types.StringTensorType,
}


def register(kind: type) -> None:
    # A pipeline hands zipmap to any classifier. Ours always give tensors.
    options = {"zipmap": [False, True]}
    update_registered_converter(
        kind, f"Svmqp{kind.__name__}", keep_shapes, convert, parser=_parse, options=options
    )


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    operator = scope.declare_local_operator(f"Svmqp{type(model).__name__}", model)
    operator.inputs = inputs
    operator.outputs.extend(declare_outputs(model, scope, inputs))
    return operator.outputs


def _outputs(model: Any) -> list[Output]:
    if translation := translation_of(model):
        return translation.outputs
    check_is_fitted(model)
    width = model.n_features_in_ if isinstance(model, RangeScaler) else model.encoding_.starts[-1]
    return [Output("variable", "transform", float, (width,))]


def declare_outputs(model: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    return [
        scope.declare_local_variable(name, TENSORS[np.dtype(dtype).kind]([None, *shape], method))
        for name, method, dtype, shape, _ in _outputs(model)
    ]


def keep_shapes(operator: Any) -> None:
    """They are known from the start."""


def convert(scope: Any, operator: Any, container: Any) -> None:
    convert_knowing(None, scope, operator, container)


def convert_knowing(table: Any, scope: Any, operator: Any, container: Any) -> None:
    """`table` has the columns of a `TableEncoder`, whose spellings its graph is to know."""
    model = operator.raw_operator
    if container.target_opset < LOWEST_OPSET:
        raise ValueError(f"svmqp needs target_opset {LOWEST_OPSET} or later.")
    if [out.type.doc_string for out in operator.outputs] != [out.method for out in _outputs(model)]:
        raise ValueError(  # which would read our outputs as it reads those of ONNX's SVM operator
            f"Cannot export a {type(model).__name__} that is part of another estimator."
        )
    graph = new_graph(scope)
    if isinstance(model, TableEncoder):
        seen = [()] * model.n_features_in_ if table is None else [set(c.flat) for c in table]
        columns = _encoder_columns(model, graph, operator.inputs)
        values = [transformers.encoded(columns, model.encoding_, seen)]
    else:
        X = side_by_side([Value(graph, x.full_name).astype(float) for x in operator.inputs])
        translation = translation_of(model)
        values = (
            translation.graph(X)
            if translation
            else [transformers.scaled(X, model.ranges_, model.n_features_in_)]
        )
    hand_over(values, operator, container)


def _encoder_columns(encoder: TableEncoder, graph: Graph, inputs: list[Any]) -> list[Value]:
    """The input for each of the encoder's columns, of shape (rows, 1)."""
    if len(inputs) == 1 < encoder.n_features_in_:  # a matrix
        inputs, matrix = inputs * encoder.n_features_in_, Value(graph, inputs[0].full_name)
        columns = [matrix.take([k]) for k in range(len(inputs))]
    else:
        positions = pd.DataFrame([range(len(inputs))], columns=[x.raw_name for x in inputs])
        inputs = [inputs[k] for k in columns_for(encoder, positions).iloc[0]]
        columns = [Value(graph, x.full_name) for x in inputs]
    for x, known in zip(inputs, encoder.encoding_.categories, strict=True):
        if isinstance(x.type, data_types.StringTensorType) == (known is None):
            wanted = "numbers" if known is None else "strings"
            raise ValueError(f"TableEncoder needs {wanted} in the input {x.raw_name!r}.")
    return columns


def new_graph(scope: Any) -> Graph:
    prefix = scope.get_unique_variable_name("svmqp")
    return Graph(f"{prefix}_{k}" for k in count())


def hand_over(values: list[Value], operator: Any, container: Any) -> None:
    for node in values[0].graph.nodes:
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=None if node.domain else container.target_opset,
            name=node.name or node.output[0],
            **{attribute.name: get_attribute_value(attribute) for attribute in node.attribute},
        )
    for value, output in zip(values, operator.outputs, strict=True):
        container.add_node("Identity", value.name, output.full_name)
