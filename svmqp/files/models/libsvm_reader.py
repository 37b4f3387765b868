"""Reads libsvm's model files: lines of a keyword and its values, then "SV" and the vectors."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from svmqp.errors import DataError, quoted
from svmqp.files.content import FileName
from svmqp.files.data.forms import compact, serial_numbers, shifted
from svmqp.files.data.libsvm_text import parse_lines
from svmqp.files.models.libsvm_writer import KERNEL_PARAMETERS
from svmqp.files.models.names import KERNELS, KINDS
from svmqp.kernels import functions
from svmqp.kernels.functions import Kernel
from svmqp.model.fitted import CLASSIFIERS, REGRESSORS, Fitted, single_class
from svmqp.model.libsvm import MARKS, LibsvmModel, pairs_in_order, reordered
from svmqp.runtime.arrays import Array, Rows
from svmqp.spelling import as_number

KEYWORDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)

# libsvm writes "rho inf" if one side of a pair has no weight. This is as decisive, and finite.
HUGE = 1e30
ALIKE = 5  # so many vectors that end in the same index are a pattern

MANY_VECTORS = 2000  # with fewer, float64 is quick enough
FLOAT32_ERROR = 2.0**-19  # of one RBF value: 16 units of float32's last place
LIBSVM_TOLERANCE = 1e-3


class _Header:
    def __init__(self, content: bytes, path: FileName) -> None:
        self.path = path
        self.entries: dict[str, tuple[int, list[str]]] = {}
        for number, line in enumerate(content.decode("utf-8-sig", "replace").split("\n"), 1):
            if not line.split():
                continue
            key, *words = line.split()
            if key not in KEYWORDS or key in self.entries:
                raise DataError(f"{path}, line {number}: unexpected keyword {quoted(key)}")
            self.entries[key] = number, words

    def _words(self, key: str) -> list[str]:
        if key not in self.entries:
            raise DataError(f"{self.path} is not a whole libsvm model: it has no line {key!r}")
        return self.entries[key][1]

    def fault(self, key: str, wanted: str) -> DataError:
        return DataError(f"{self.path}, line {self.entries[key][0]}: {key} must be {wanted}")

    def choice(self, key: str, names: Mapping[str, str]) -> str:
        """Our name for the word on this line."""
        for ours, theirs in names.items():
            if self._words(key) == [theirs]:
                return ours
        raise self.fault(key, "one of " + ", ".join(names.values()))

    def numbers(self, key: str, count: int = 1, least: float = -np.inf) -> Array:
        infinite = {"inf": HUGE, "-inf": -HUGE} if key == "rho" else {}
        values = np.array([infinite.get(word, as_number(word)) for word in self._words(key)])
        if len(values) != count or not np.isfinite(values).all():
            raise self.fault(key, "a number" if count == 1 else f"{count:,} numbers")
        if values.min(initial=least) < least:
            raise self.fault(key, f"at least {least:g}")
        return values

    def integers(self, key: str, count: int = 1, least: float = -np.inf) -> Array:
        values = self.numbers(key, count, least)
        if (values != np.rint(values)).any() or np.abs(values).max() > 2**31:
            raise self.fault(key, "whole, and fit in 32 bits")
        return values.astype(np.int64)


def parse_libsvm_model(content: bytes, path: FileName, width: int | None = None) -> Fitted:
    """`width` is the number of features, where the support vectors do not show them all."""
    if b"\n" not in content:  # the line ends of the classic Mac OS
        content = content.replace(b"\r", b"\n")
    mark = re.search(rb"^SV[ \t\r]*(\n|\Z)", content, re.MULTILINE)
    if mark is None:
        raise DataError(f"{path} is not a whole libsvm model: it has no line 'SV'")
    header = _Header(content[: mark.start()], path)
    kind, kernel = header.choice("svm_type", KINDS), _kernel(header)
    count, total = int(header.integers("nr_class", least=1)[0]), header.integers("total_sv")[0]
    if kind not in CLASSIFIERS and count != 2:
        raise header.fault("nr_class", f"2 for {KINDS[kind]}")
    intercept = -header.numbers("rho", count * (count - 1) // 2)
    first_line = content.count(b"\n", 0, mark.end()) + 1
    lines = parse_lines(content[mark.end() :], path, max(1, count - 1), first_line)
    if len(lines.leads) != total:
        raise header.fault("total_sv", f"{len(lines.leads):,}, the support vectors that follow")
    if not content.rstrip(b" \t").endswith(b"\n") and _ends_early(lines.X):
        raise DataError(f"{path} seems cut short in its last vector; if not, add a line break")

    if kind not in CLASSIFIERS and total == 1 and not lines.leads.any():  # it only shows the width
        total, lines = 0, lines._replace(leads=lines.leads[:0], X=lines.X[:0])

    parameters: dict[str, Any] = {"kernel": kernel.name}
    parameters |= {name: getattr(kernel, name) for name in KERNEL_PARAMETERS.get(kernel.name, ())}
    fields: dict[str, Any] = {"coef": lines.leads.T, "intercept": intercept}
    classes, order = None, np.arange(total)
    if count == 1:
        if total:
            raise header.fault("total_sv", "0 for a single class")
        classes = header.integers("label")
        return single_class(kind, parameters, classes, width or 1, "probA" in header.entries)
    if kind in CLASSIFIERS:
        classes, order = _sort_classes(header, count, fields)
        parameters |= {"probability": "sigmoids" in fields, "break_ties": False}
    else:
        fields["counts"] = np.array([total], np.int32)
        if kind in REGRESSORS and "probA" in header.entries:
            fields["laplace_scale"] = float(header.numbers("probA")[0])
        if kind not in REGRESSORS and "prob_density_marks" in header.entries:
            fields["density_marks"] = header.numbers("prob_density_marks", MARKS)
    fields["coef"] = np.ascontiguousarray(fields["coef"])

    precomputed = kernel.name == "precomputed"
    support = np.arange(total)
    if precomputed:
        support = serial_numbers(
            lines.X, lines.first_index, lambda row: f"{path}, line {lines.numbers[row]}"
        )[order]
    needed = int(support.max(initial=0)) + 1 if precomputed else lines.X.shape[1]
    if width is not None and width < needed:
        raise ValueError(f"n_features is {width}, but {path} uses {needed} features.")
    width = needed if width is None else width
    model = LibsvmModel(
        kernel=kernel,
        support=support.astype(np.int32),
        vectors=np.empty((0, 0)) if precomputed else compact(shifted(lines.X[order], 0, width)),
        precision=_precision(kind, kernel, fields["coef"]),
        first_index=1 if precomputed else lines.first_index,
        **fields,
    )
    fast = model.with_w() if kernel.name == "linear" else model
    shape = (width if precomputed else int(total), width)
    return Fitted(
        kind, parameters, fast, None, shape, classes, None if classes is None else np.ones(count)
    )


def _ends_early(vectors: Rows) -> bool:
    """Whether the last vector stops short of the index at which all the others end."""
    if vectors.shape[0] <= ALIKE or not vectors.nnz:
        return False
    last = np.where(np.diff(vectors.indptr) > 0, vectors.indices[vectors.indptr[1:] - 1], -1)
    return bool(np.ptp(last[:-1]) == 0 and last[-1] < last[0])


def _kernel(header: _Header) -> Kernel:
    name = header.choice("kernel_type", KERNELS)
    readers = {
        "degree": lambda: header.integers("degree", least=0),
        "gamma": lambda: header.numbers("gamma", least=0),
        "coef0": lambda: header.numbers("coef0"),
    }
    return functions.KERNELS[name](
        **{key: readers[key]().item() for key in KERNEL_PARAMETERS.get(name, ())}
    )


def _precision(kind: str, kernel: Kernel, coef: Array) -> str:
    """float32 changes no predicted class, so a large RBF model may use it if its decisions stay
    within libsvm's usual tolerance. Regression prints its decisions in full.
    """
    is_large = kind not in REGRESSORS and kernel.name == "rbf" and coef.shape[1] > MANY_VECTORS
    with np.errstate(over="ignore"):
        is_close = FLOAT32_ERROR * np.linalg.norm(coef) < LIBSVM_TOLERANCE
    return "float32" if is_large and is_close else "float64"


def _sort_classes(header: _Header, count: int, fields: dict[str, Any]) -> tuple[Array, Array]:
    """Turn `fields` from the file's order of classes to the sorted one.

    Returns the sorted classes, and the new order of the support vectors.
    """
    labels, counts = header.integers("label", count), header.integers("nr_sv", count, least=0)
    if len(np.unique(labels)) < count:
        raise header.fault("label", f"{count} different numbers")
    if counts.sum() != fields["coef"].shape[1]:
        raise header.fault("nr_sv", "numbers that add up to total_sv")
    order = np.argsort(labels)
    index, sign = pairs_in_order(order)
    flip = -1 if count == 2 else 1  # with two classes, our function is positive for the second
    coef, vectors = reordered(fields["coef"], counts, order)
    fields["coef"], fields["intercept"] = flip * coef, flip * sign * fields["intercept"][index]
    fields["counts"], fields["label_order"] = counts[order].astype(np.int32), np.argsort(order)
    if "probA" in header.entries or "probB" in header.entries:
        A, B = (header.numbers(key, len(index))[index] for key in ("probA", "probB"))
        fields["sigmoids"] = np.column_stack([-A, -flip * sign * B])
    return labels[order], vectors
