"""What svm-train prints about each problem that it solves."""

from collections.abc import Iterator

import numpy as np

from svmqp.files.models.record import Record
from svmqp.model.libsvm import libsvm_pairs
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team


def report(record: Record, X: Rows, y: Array, team: Team) -> Iterator[str]:
    if not record.machines:
        yield "Total nSV = 0"
        return
    C, weights = record.parameters.get("C", 1.0), record.class_weight
    # The rows, and the factor on C, of each class, and then of each problem.
    if record.classes is None or weights is None:
        sizes, factors = np.array([len(y)]), np.ones((1, 2))
    else:
        pairs = np.transpose(class_pairs(len(weights)))
        sizes = np.array([np.sum(y == label) for label in record.classes])[pairs].sum(axis=1)
        factors = weights[pairs]

    for index, sign in zip(*libsvm_pairs(record.model), strict=True):
        machine, (first, second) = record.machines[index], factors[index]
        alpha = np.abs(machine.coef) * machine.scale
        cap = C * np.where(machine.coef < 0, first, second)
        yield f"optimization finished, #iter = {machine.certificate.iterations}"
        if record.kind == "NuSVC":
            yield f"C = {1 / machine.scale:f}"
        elif record.kind == "NuSVR":
            yield f"epsilon = {_tube(record, X, y, team):f}"
        elif record.kind != "OneClassSVM" and first == second:
            yield f"nu = {alpha.sum() / (C * first * sizes[index]):f}"
        objective = -machine.certificate.dual_objective / machine.scale**2
        yield f"obj = {objective:f}, rho = {-sign * record.model.intercept[index]:f}"
        yield f"nSV = {len(alpha)}, nBSV = {np.sum(alpha >= cap * (1 - 1e-12))}"
    if record.classes is not None:
        yield f"Total nSV = {len(record.model.support)}"


def _tube(record: Record, X: Rows, y: Array, team: Team) -> float:
    """The ε that nu-regression found: a support vector's error is ε plus its slack."""
    machine = record.machines[0]
    nearest = np.argsort(machine.slack, kind="stable")[:32]
    if not len(nearest):
        return 0.0
    rows = machine.support[nearest]
    errors = np.abs(y[rows] - record.model.decisions(X[rows], team)[:, 0])
    return float(np.median(errors - machine.slack[nearest]))
