"""`save` and `load`."""

from typing import Any, Literal

from svmqp.files.content import FileName
from svmqp.files.models.archive import checking
from svmqp.files.models.documents import Document, read_document, write_document
from svmqp.files.models.libsvm_writer import refusal, write_libsvm
from svmqp.files.models.names import KINDS
from svmqp.files.models.nodes import flat_steps, node_fitted
from svmqp.files.models.objects import from_node, to_node


def save(model: Any, path: FileName, format: Literal["svmqp", "libsvm"] = "svmqp") -> None:
    """Write a fitted estimator or pipeline to one file, without pickle.

    The old file at `path` stays whole until the new one is complete. With `format="libsvm"`
    the file is one that `svm-predict` reads; what that format cannot hold is refused.
    """
    if format not in ("svmqp", "libsvm"):
        raise ValueError(f'format must be "svmqp" or "libsvm". Got {format!r} instead.')
    node = to_node(model)
    if format == "svmqp":
        write_document(Document(node), path)
        return
    steps = flat_steps(node)
    # The linear estimators are among these: libsvm has no one-vs-rest.
    if others := [step["type"] for step in steps if step["type"] not in KINDS]:
        raise refusal(f"it has no place for a {others[0]}")
    write_libsvm(node_fitted(steps[-1]), path)


def load(path: FileName, *, n_features: int | None = None) -> Any:
    """Read a model that `save`, `svmqp train` or libsvm's `svm-train` wrote. No code is run.

    libsvm's files do not record the number of features. Pass `n_features` if the last ones
    are zero in all support vectors.
    """
    document = read_document(path, n_features)
    with checking(path):
        return from_node(document.model)
