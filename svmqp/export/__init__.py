"""Export to ONNX. Its packages load on first use."""

from typing import Any

from svmqp.runtime.optional import require


def require_onnx() -> None:
    for module in "onnx", "onnxruntime", "skl2onnx":
        require(module, package="onnx onnxruntime skl2onnx", needed_by="Export to ONNX")


def to_onnx(model: Any, X: Any) -> Any:
    """Export a fitted model to ONNX, a format that predicts without Python.

    It needs the extra `onnx`. The export is run on X before it is returned.

    Parameters
    ----------
    model : estimator
        A fitted estimator from svmqp, or a pipeline or search that ends in one.
    X : array, data frame, sparse matrix or list of str
        Gives the types of the input, and the rows on which the export must agree with the model.

    Returns
    -------
    onnx.ModelProto
        Its `SerializeToString()` is the content of an .onnx file.

    Raises
    ------
    ValueError
        If a step cannot be exported, or ONNX Runtime disagrees with the model on X.

    Examples
    --------
    >>> import numpy as np
    >>> from svmqp import SVM, to_onnx
    >>> X = np.array([[-1.0], [1.0]])
    >>> [output.name for output in to_onnx(SVM().fit(X, [0, 1]), X).graph.output]
    ['label', 'decisions']
    """
    require_onnx()
    from svmqp.export.checking import checked_export

    return checked_export(model, X)
