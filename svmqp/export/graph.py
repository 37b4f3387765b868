"""Writes ONNX nodes from formulas that read as NumPy's do."""

from collections.abc import Callable, Iterator, Sequence
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

BLOCK_VALUES = 2**20  # in the widest array of a block of rows: 8 MB


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self.nodes: list[Any] = []

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list["Value"]:
        """The outputs of a new node. An input that is no `Value` becomes a constant."""
        given = [(x if isinstance(x, Value) else self.constant(x)).name for x in inputs]
        outputs = [next(self.names) for _ in range(count)]
        domain = "ai.onnx.ml" if operator == "LabelEncoder" else ""
        self.nodes.append(helper.make_node(operator, given, outputs, domain=domain, **attributes))
        return [Value(self, name) for name in outputs]

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> "Value":
        return self.several(1, operator, *inputs, **attributes)[0]

    def constant(self, values: Any) -> "Value":
        array = np.asarray(values)
        array = array.astype({"i": np.int64, "U": object}.get(array.dtype.kind, array.dtype))
        return self("Constant", value=numpy_helper.from_array(array))


class Value:
    """A tensor in a graph. ONNX converts no types, so beside a float64 write 1.0 and not 1."""

    __array_ufunc__ = None  # so that an array on the left defers to us

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph(operator, self, *others, **attributes)

    def _reflected(self, operator: str, other: Any) -> "Value":
        return self.graph(operator, other, self)

    __add__, __sub__ = partialmethod(op, "Add"), partialmethod(op, "Sub")
    __mul__, __truediv__ = partialmethod(op, "Mul"), partialmethod(op, "Div")
    __matmul__, __gt__ = partialmethod(op, "MatMul"), partialmethod(op, "Greater")
    __rsub__, __rtruediv__ = partialmethod(_reflected, "Sub"), partialmethod(_reflected, "Div")

    def astype(self, dtype: Any) -> "Value":
        return self.op("Cast", to=element_type(dtype))

    def take(self, indices: Any, axis: int = 1) -> "Value":
        return self.op("Gather", indices, axis=axis)

    def sum(self, axis: int, keepdims: bool = False) -> "Value":
        return self.op("ReduceSum", [axis], keepdims=int(keepdims))

    def with_axis(self, axis: int) -> "Value":
        return self.op("Unsqueeze", [axis])

    def argmax(self) -> "Value":
        """Of each row; the first of equals."""
        return self.op("ArgMax", axis=1, keepdims=0)


def side_by_side(parts: Sequence[Value], axis: int = 1) -> Value:
    return parts[0].op("Concat", *parts[1:], axis=axis)


# A function of each row alone: its results with their types and shapes for one row, and the most
# values that it holds for one row in any array.
Result = tuple[Value, Any, tuple[int, ...]]
RowFunction = Callable[[Value], tuple[list[Result], int]]


def in_blocks(X: Value, width: int, function: RowFunction) -> list[Value]:
    """The function, applied to a block of rows at a time: memory does not grow with their number.

    ONNX's loop wants blocks of one size, so rows of zeros fill up the last.
    """
    graph, body = X.graph, Graph(X.graph.names)
    block = Value(body, next(graph.names))
    results, widest = function(block)
    most = max(1, BLOCK_VALUES // max(widest, width))

    rows = X.op("Shape").take([0], axis=0)
    some = rows.op("Max", [1])
    blocks = (some + (most - 1)) / most
    height = (some + blocks - 1) / blocks
    padded = X.op("Pad", (blocks * height - rows) * [0, 0, 1, 0])
    stacked = padded.op("Reshape", blocks.op("Concat", height, [width], axis=0))

    def described(value: Value, dtype: Any, shape: tuple[int, ...]) -> Any:
        return helper.make_tensor_value_info(value.name, element_type(dtype), [None, *shape])

    inputs, outputs = [described(block, float, (width,))], [described(*r) for r in results]
    loop = helper.make_graph(body.nodes, "block", inputs, outputs)
    found = graph.several(len(results), "Scan", stacked, body=loop, num_scan_inputs=1)
    return [
        value.op("Reshape", [-1, *shape]).op("Slice", [0], rows)
        for value, (_, _, shape) in zip(found, results, strict=True)
    ]
