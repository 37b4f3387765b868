"""Joins the machines of a fit into one model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from svmqp.kernels.kernel import Kernel
from svmqp.model.model import Model
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import Array, Rows
from svmqp.training.machine import Machine


def assemble(
    kernel: Kernel, X: Rows, machines: Sequence[Machine], labels: Array, classes: int
) -> Model:
    """`labels` are class numbers; without classes they are all 0 and `classes` is 1."""
    if classes > 2:
        machines = [machine.negated() for machine in machines]
    used = np.zeros(len(labels), bool)
    for machine in machines:
        used[machine.support] = True
    support = np.flatnonzero(used)
    support = support[np.argsort(labels[support], kind="stable")]
    column = np.empty(len(labels), np.intp)
    column[support] = np.arange(len(support))

    coef = np.zeros((max(1, classes - 1), len(support)))
    if classes <= 2:
        coef[0, column[machines[0].support]] = machines[0].coef
    else:
        for machine, a, b in zip(machines, *class_pairs(classes), strict=True):
            opponent = np.where(labels[machine.support] == a, b - 1, a)
            coef[opponent, column[machine.support]] = machine.coef

    model = Model(
        kernel=kernel,
        support=support.astype(np.int32),
        vectors=np.empty((0, 0)) if kernel.name == "precomputed" else as_float(X[support]),
        counts=np.bincount(labels[support], minlength=classes).astype(np.int32),
        coef=coef,
        intercept=np.array([machine.intercept for machine in machines]),
        sigmoids=np.array([m.sigmoid for m in machines]) if machines[0].sigmoid else None,
    )
    if kernel.name == "linear":
        if machines[0].w is not None:
            return replace(model, w=np.array([machine.w for machine in machines]))
        return with_w(model)
    # A fit that ended in float32 has shown that the error is well within tol.
    rough = all(machine.certificate.checked == "estimated" for machine in machines)
    return replace(model, precision="float32") if rough and len(support) >= 64 else model


def with_w(model: Model) -> Model:
    """Add w = Σ coef·x to a linear model, unless all pairs' w together would be huge."""
    V = model.vectors  # a sparse product also needs room for every column, used or not
    if sparse.issparse(V) and max(V.nnz * len(model.coef), V.shape[1]) > 2**25:
        return model
    return replace(model, w=model.pair_coef() @ model.vectors)


def as_float(X: Rows) -> Rows:
    return X.astype(np.float64, copy=False) if X.ndim == 2 and X.dtype != object else X


def pair_model(model: Model, index: int) -> Model:
    """One function of a model as a binary model of its own."""
    if len(model.intercept) == 1:
        return model
    row = model.pair_coef()[[index]].toarray()[0]
    used = np.flatnonzero(row)
    return replace(
        model,
        support=model.support[used],
        vectors=model.vectors if model.kernel.name == "precomputed" else model.vectors[used],
        counts=np.array([np.sum(row > 0), np.sum(row < 0)], np.int32),
        coef=-row[None, used],
        intercept=-model.intercept[[index]],
        w=None if model.w is None else -model.w[[index]],
        sigmoids=None if model.sigmoids is None else model.sigmoids[[index]] * [1, -1],
    )
