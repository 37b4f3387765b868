"""Export to ONNX. Its packages load on first use."""

from typing import Any

from svmqp.runtime.optional import require


def require_onnx() -> None:
    for module in "onnx", "onnxruntime", "skl2onnx":
        require(module, package="onnx onnxruntime skl2onnx", needed_by="Export to ONNX")


def to_onnx(model: Any, X: Any) -> Any:
    """A fitted estimator of ours, or a pipeline that ends in one, as an `onnx.ModelProto`.

    X gives the types of the input, and the rows on which ONNX Runtime must agree with the model.
    If it does not, or a step cannot be exported, a ValueError says so.
    """
    require_onnx()
    from svmqp.export.checking import checked_export

    return checked_export(model, X)
