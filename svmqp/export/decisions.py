"""The decision functions f(x) = Σ coefᵢ k(xᵢ, x) + intercept as a graph, all in float64.

ONNX's own SVM operators hold float32, which a large C does not survive. ONNX Runtime would also
round a single factor beside a matrix product to float32, so factors go into the stored matrix.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.export.graph import Value, side_by_side
from svmqp.model.model import Model
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import TINY, Array, Rows, dense

LARGEST_BYTES = 2**31 - 2**24  # an ONNX file is one protobuf message, which must stay below 2 GB

# The distance between two numbers, of the kernels exp(−γ Σ d(xᵢ, zᵢ)).
DISTANCES: dict[str, Callable[[Value, Any], Value]] = {
    "rbf": lambda x, z: _squared(x - z),
    "laplacian": lambda x, z: (x - z).op("Abs"),
    "chi2": lambda x, z: _squared(x - z) / (x + z).op("Max", TINY),
}


def _squared(x: Value) -> Value:
    return x * x


class Vectors:
    """Stored rows z. Very sparse ones keep only their entries, padded to one length with zeros."""

    def __init__(self, Z: Rows) -> None:
        (count, length), self.is_sparse = Z.shape, False
        if sparse.issparse(Z) and tuning.WIDE_ZEROS * Z.nnz < count * length:
            entries = np.diff((Z := Z.tocsr()).indptr)
            if 2 * entries.max() < length:
                length, self.is_sparse = max(1, entries.max()), True
        if (size := count * int(length) * (16 if self.is_sparse else 8)) > LARGEST_BYTES:
            raise ValueError(f"its vectors need {size / 2**30:.1f} GB, and an ONNX file holds 2")
        if self.is_sparse:
            used = np.arange(length) < entries[:, None]
            self.values, self.columns = np.zeros(used.shape), np.zeros(used.shape, np.int64)
            self.values[used], self.columns[used] = Z.data, Z.indices
        else:
            self.values = dense(Z).astype(np.float64)
        self.widest = self.values.size if self.is_sparse else count  # for one row, in any array

    def dots(self, x: Value, factor: float = 1.0) -> Value:
        """factor·x·z"""
        if self.is_sparse:
            return (x.take(self.columns) * (factor * self.values)).sum(2)
        return x @ (factor * self.values.T)

    def distances(self, x: Value, d: Callable[[Value, Any], Value]) -> Value:
        """Σ d(xᵢ, zᵢ)"""
        self.widest, z = self.values.size, x.graph.constant(self.values)
        if not self.is_sparse:
            return d(x.with_axis(1), z).sum(2)
        met = x.take(self.columns)  # as if z were all zeros, and then corrected where it is not
        return d(x, 0.0).sum(1, keepdims=True) + (d(met, z) - d(met, 0.0)).sum(2)

    def rbf_exponents(self, x: Value, gamma: float) -> Value | None:
        """−γ‖x − z‖² = 2γ x·z − γ‖x‖² − γ‖z‖², about the mean; None if that loses the digits."""
        mean = self.values.mean(axis=0)
        z = self.values - mean
        squares = gamma * np.vecdot(z, z)
        if self.is_sparse or 2 * squares.max() > tuning.FLOAT64_EXPONENT**2:
            return None
        x = x - mean
        return x @ (2 * gamma * z.T) - (x * x).sum(1, keepdims=True) * gamma - squares


def linear_decisions(x: Value, w: Rows, intercept: Array) -> tuple[Value, int]:
    """w·x + intercept, and the most values that one row takes in any array."""
    vectors = Vectors(w)
    return vectors.dots(x) + intercept, vectors.widest


def decisions(x: Value, model: Model) -> tuple[Value, int]:
    """One column for each function, and the most values that one row takes in any array."""
    if model.w is not None:
        return linear_decisions(x, model.w, model.intercept)
    if not len(model.support):
        return linear_decisions(x.take([0]), np.zeros((len(model.intercept), 1)), model.intercept)
    K, widest = _kernel_values(x, model)
    if (classes := len(model.counts)) <= 2:
        return K @ model.coef.T + model.intercept, widest

    # Each class's support vectors against each opponent; a pair adds up the sums of its two sides.
    ends = np.cumsum([0, *model.counts])
    sums = side_by_side(
        [
            K.op("Slice", ends[[c]], ends[[c + 1]], [1]) @ model.coef.T[ends[c] : ends[c + 1]]
            for c in range(classes)
        ]
    )
    first, second = class_pairs(classes)
    sides = first * (classes - 1) + second - 1, second * (classes - 1) + first
    return sums.take(sides[0]) + sums.take(sides[1]) + model.intercept, widest


def _kernel_values(x: Value, model: Model) -> tuple[Value, int]:
    kernel, name = model.kernel, model.kernel.name
    if name == "precomputed":
        return x.take(model.support), len(model.support)
    vectors = Vectors(model.vectors)
    if name in DISTANCES:
        exponents = vectors.rbf_exponents(x, kernel.gamma) if name == "rbf" else None
        K = (exponents or vectors.distances(x, DISTANCES[name]) * -float(kernel.gamma)).op("Exp")
    elif name == "linear":
        K = vectors.dots(x)
    elif name == "poly":
        K = (vectors.dots(x, kernel.gamma) + float(kernel.coef0)).op("Pow", float(kernel.degree))
    elif name == "sigmoid":
        K = (vectors.dots(x, kernel.gamma) + float(kernel.coef0)).op("Tanh")
    else:
        raise ValueError(f"ONNX has no form of its kernel, {name}")
    return K, vectors.widest
