"""What `model.voting` computes, as a graph: votes, scores and probabilities of the classes."""

import numpy as np

from svmqp.export.graph import Value, side_by_side
from svmqp.model.voting import SMALLEST, class_pairs
from svmqp.runtime.arrays import Array


def _as_matrix(first_side: Value, second_side: Value, classes: int) -> Value:
    """From a column for each pair to [row, i, j]: what class i has against class j; 0 if i = j."""
    first, second = class_pairs(classes)
    place = np.full((classes, classes), 2 * len(first))
    place[first, second], place[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    return side_by_side([first_side, second_side]).op("Pad", [0, 0, 0, 1]).take(place)


def votes(f: Value, order: Array) -> Value:
    """f > 0 is a win for the pair's first class, and 0 for the one that is later in `order`."""
    (first, second), rank = class_pairs(len(order)), np.argsort(order)
    level = f.op("Equal", 0.0).op("And", rank[first] > rank[second])
    won = (f > 0.0).op("Or", level).astype(float)
    return _as_matrix(won, 1.0 - won, len(order)).sum(2)


def class_scores(f: Value, classes: int) -> Value:
    confidence = _as_matrix(f, f.op("Neg"), classes).sum(2)
    return votes(f, np.arange(classes)) + confidence / ((confidence.op("Abs") + 1.0) * 3.0)


def probabilities(f: Value, sigmoids: Array, classes: int) -> Value:
    chance = 1.0 / ((f * -sigmoids[:, 0] - sigmoids[:, 1]).op("Exp") + 1.0)
    chance = chance.op("Clip", SMALLEST, 1 - SMALLEST)
    if classes == 2:
        return side_by_side([1.0 - chance, chance])
    r = _as_matrix(chance, 1.0 - chance, classes)
    transposed = r.op("Transpose", perm=[0, 2, 1])
    Q = (r * r).sum(1, keepdims=True) * np.eye(classes) - r * transposed
    p = _solved(Q.op("Pad", [0, 0, 0, 0, 0, 1]) + 1.0, classes).op("Max", SMALLEST**2)
    return p / p.sum(1, keepdims=True)


def _solved(A: Value, size: int) -> Value:
    """p of each system [M | b], by Gauss and Jordan's elimination, for ONNX has no solver.

    M is positive definite, so there is no need to choose the pivots.
    """
    for j, unit in enumerate(np.eye(size)):
        row = A.take([j])
        A = A - (A.take([j], axis=2) - unit[:, None]) * (row / row.take([j], axis=2))
    return A.take(size, axis=2)
