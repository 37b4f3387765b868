"""The three methods by which skl2onnx finds the converter of a class that it does not know."""

from functools import partial
from importlib import import_module
from typing import Any


def _converters() -> Any:
    """Imported only once skl2onnx asks, for it is optional and slow to load."""
    return import_module("svmqp.export.converters")


class Exportable:
    def onnx_parser(self) -> Any:
        """For skl2onnx: declares the outputs. To export a model, use `to_onnx`."""
        _converters().register(type(self))  # for its options, and for a search around it
        return partial(_converters().declare_outputs, self)

    def onnx_shape_calculator(self) -> Any:
        """For skl2onnx: gives the outputs' shapes."""
        return _converters().keep_shapes

    def onnx_converter(self) -> Any:
        """For skl2onnx: writes the model's nodes."""
        return _converters().convert
