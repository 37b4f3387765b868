"""What svm-train prints about each problem that it solves, or a summary of many."""

from collections.abc import Iterator

import numpy as np

from svmqp.model.fitted import Fitted
from svmqp.model.hyperplanes import LinearFitted
from svmqp.model.libsvm import libsvm_pairs
from svmqp.model.voting import class_pairs
from svmqp.problem.certificate import combined
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team

TUBE_VECTORS = 32  # each gives ε to within the tolerance, and their median is steadier


def report(fitted: Fitted, X: Rows, y: Array, team: Team, as_libsvm: bool) -> list[str]:
    """Scripts parse libsvm's four lines for each pair of classes. Ten classes have 45 pairs."""
    if as_libsvm or fitted.evidence is None or len(fitted.model.intercept) == 1:
        return list(_libsvm_lines(fitted, X, y, team))
    counts, pairs = fitted.model.counts, fitted.evidence.certificates
    return [
        f"{len(counts):,} classes, {len(pairs):,} pairs of them, {len(y):,} rows",
        f"optimization finished, #iter = {pairs['iterations'].sum()}, "
        f"largest KKT violation = {combined(pairs).kkt_violation:.2g}",
        f"nSV of a class = {counts.min()} to {counts.max()}",
        f"Total nSV = {counts.sum()}",
    ]


def linear_report(fitted: LinearFitted) -> list[str]:
    certificate, rounds = combined(fitted.certificates), fitted.certificates["iterations"].max()
    return [
        f"optimization finished, #iter = {rounds}, duality gap = {certificate.gap:.2g}",
        f"primal objective = {certificate.primal_objective:f}",
        f"non-zero weights = {np.count_nonzero(fitted.coef)} of {fitted.coef.size}",
    ]


def _libsvm_lines(fitted: Fitted, X: Rows, y: Array, team: Team) -> Iterator[str]:
    model, evidence = fitted.model, fitted.evidence
    if evidence is None:
        yield "Total nSV = 0"
        return
    C, weights = fitted.parameters.get("C", 1.0), fitted.class_weight
    # The rows, and the factor on C, of each class, and then of each problem.
    if fitted.classes is None or weights is None:
        sizes, factors = np.array([len(y)]), np.ones((1, 2))
    else:
        pairs = np.transpose(class_pairs(len(weights)))
        sizes = np.array([np.sum(y == label) for label in fitted.classes])[pairs].sum(axis=1)
        factors = weights[pairs]

    coefs = model.pair_coef() * (-1 if len(model.counts) > 2 else 1)
    for index, sign in zip(*libsvm_pairs(model), strict=True):
        coef = coefs.data[coefs.indptr[index] : coefs.indptr[index + 1]]
        certificate, scale = evidence.certificates[index], evidence.scale[index]
        first, second = factors[index]
        alpha, cap = np.abs(coef) * scale, C * np.where(coef < 0, first, second)
        yield f"optimization finished, #iter = {certificate['iterations']}"
        if fitted.kind == "NuSVC":
            yield f"C = {1 / scale:f}"
        elif fitted.kind == "NuSVR":
            yield f"epsilon = {_tube(fitted, evidence.slack[0], X, y, team):f}"
        elif fitted.kind != "OneClassSVM" and first == second:
            yield f"nu = {alpha.sum() / (C * first * sizes[index]):f}"
        objective = -certificate["dual_objective"] / scale**2
        yield f"obj = {objective:f}, rho = {-sign * fitted.model.intercept[index]:f}"
        yield f"nSV = {len(alpha)}, nBSV = {np.sum(alpha >= cap * (1 - 1e-12))}"
    if fitted.classes is not None:
        yield f"Total nSV = {len(fitted.model.support)}"


def _tube(fitted: Fitted, slack: Array, X: Rows, y: Array, team: Team) -> float:
    """The ε that nu-regression found: a support vector's error is ε plus its slack."""
    nearest = np.argsort(slack, kind="stable")[:TUBE_VECTORS]
    if not len(nearest):
        return 0.0
    rows = fitted.model.support[nearest]
    errors = np.abs(y[rows] - fitted.decisions(X[rows], team)[:, 0])
    return float(np.median(errors - slack[nearest]))
