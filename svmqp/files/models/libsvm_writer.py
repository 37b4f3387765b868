"""Writes libsvm's model files."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.files.atomic import replacing
from svmqp.files.content import FileName
from svmqp.files.data.libsvm_scan import LARGEST_INDEX
from svmqp.files.data.libsvm_text import format_lines
from svmqp.files.models.names import KERNELS, KINDS
from svmqp.model.fitted import Fitted
from svmqp.model.libsvm import LibsvmModel, label_order, libsvm_pairs, reordered, with_extras
from svmqp.runtime.arrays import Array, Rows

KERNEL_PARAMETERS = {
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}


def refusal(reason: str) -> ValueError:
    return ValueError(f"libsvm's format cannot hold this model: {reason}. Use the svmqp format.")


def check_labels(classes: Array) -> None:
    for label in classes.tolist():
        is_number = isinstance(label, Real) and not isinstance(label, bool)
        if not (is_number and label == int(label) and abs(label) < 2**31):
            raise refusal(f"its labels must be 32-bit integers, and one is {label!r}")


def write_libsvm(fitted: Fitted, path: FileName) -> None:
    model = with_extras(fitted.model)
    if model.kernel.name not in KERNELS:
        raise refusal(f"libsvm has no {model.kernel.name} kernel")
    if fitted.shape[1] > LARGEST_INDEX:
        raise refusal(f"it has over {LARGEST_INDEX:,} features")
    if fitted.classes is None and not len(model.support) and model.kernel.name != "precomputed":
        # A constant. Only a vector can show the number of features, so it gets one without weight.
        blank = sparse.csr_array((1, fitted.shape[1]))
        model = with_extras(model, support=np.zeros(1, int), vectors=blank, coef=np.zeros((1, 1)))
    coef, vectors = model.coef, np.arange(len(model.support))
    if fitted.classes is not None:
        check_labels(fitted.classes)
        binary = len(fitted.classes) == 2  # then our function is positive for the second class
        coef, vectors = reordered(-coef if binary else coef, model.counts, label_order(model))
    header = "".join(
        f"{key} {_words(values)}".rstrip() + "\n" for key, values in _header(fitted, model).items()
    )
    with replacing(path) as stream:
        stream.write(f"{header}SV\n".encode())
        if model.kernel.name == "precomputed":
            serials = model.support[vectors, None] + 1
            stream.writelines(format_lines(coef.T, serials, 0, "%d"))
        else:
            rows = _showing_width(model.vectors[vectors])
            stream.writelines(format_lines(coef.T, rows, model.first_index, "%r"))


def _header(fitted: Fitted, model: LibsvmModel) -> dict[str, Iterable[Any]]:
    index, sign = libsvm_pairs(model)
    kernel, order = model.kernel, label_order(model)
    header: dict[str, Iterable[Any]] = {
        "svm_type": [KINDS[fitted.kind]],
        "kernel_type": [KERNELS[kernel.name]],
        **{name: [getattr(kernel, name)] for name in KERNEL_PARAMETERS.get(kernel.name, ())},
        "nr_class": [2 if fitted.classes is None else len(order)],
        "total_sv": [len(model.support)],
        "rho": -sign * model.intercept[index],
    }
    if fitted.classes is not None:
        header["label"] = [int(label) for label in fitted.classes[order]]
        if model.sigmoids is not None:  # there, P(first class) = 1/(1 + exp(A·f + B))
            header["probA"] = -model.sigmoids[index, 0]
            header["probB"] = -sign * model.sigmoids[index, 1]
        header["nr_sv"] = model.counts[order]
    if model.laplace_scale is not None:
        header["probA"] = [model.laplace_scale]
    if model.density_marks is not None:
        header["prob_density_marks"] = model.density_marks
    return header


def _words(values: Iterable[Any]) -> str:
    return " ".join(f"{value:.17g}" if isinstance(value, float) else str(value) for value in values)


def _showing_width(vectors: Rows) -> Rows:
    """The format has no field for the number of features; a last entry of 0 records it."""
    X = sparse.csr_array(vectors)
    last = X.shape[1] - 1
    if not X.shape[0] or X.indices.max(initial=-1) == last:
        return X
    starts = np.append(X.indptr[:-1], X.nnz + 1)
    return sparse.csr_array((np.append(X.data, 0), np.append(X.indices, last), starts), X.shape)
