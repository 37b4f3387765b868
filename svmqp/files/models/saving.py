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

    An old file at `path` stays whole until the new one is complete.

    Parameters
    ----------
    model : estimator or pipeline
        Fitted, and made of svmqp's classes and scikit-learn's scalers, PCA and TruncatedSVD.
    path : path
        The file to write.
    format : "svmqp" or "libsvm"
        The second is what libsvm's ``svm-predict`` reads.

    Raises
    ------
    ValueError
        If the format cannot hold the model. Nothing is written then.

    Examples
    --------
    >>> import tempfile
    >>> import svmqp
    >>> model = svmqp.SVM(kernel="linear").fit([[0], [1]], [0, 1])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     svmqp.save(model, f"{folder}/line.model", format="libsvm")
    ...     with open(f"{folder}/line.model") as file:
    ...         print(file.readline().strip())
    svm_type c_svc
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
    """Read a model that `save`, ``svmqp train`` or libsvm's ``svm-train`` wrote. No code is run.

    Parameters
    ----------
    path : path
        The file. Its content shows which format it has.
    n_features : int or None
        The number of features, which libsvm's files do not record. Pass it if the last features
        are zero in all support vectors.

    Returns
    -------
    estimator or pipeline
        Fitted, and ready to predict.

    Raises
    ------
    ValueError
        If the file is damaged, or is not a model.

    Examples
    --------
    >>> import tempfile
    >>> import svmqp
    >>> model = svmqp.SVM().fit([[0], [1]], ["low", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     svmqp.save(model, f"{folder}/heights.svmqp")
    ...     again = svmqp.load(f"{folder}/heights.svmqp")
    >>> again.predict([[0.9]]).tolist()
    ['high']
    """
    document = read_document(path, n_features)
    with checking(path):
        return from_node(document.model)
