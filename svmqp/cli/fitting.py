"""Fits any type of SVM, and cross-validates it, without scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from svmqp.cli.answers import answers
from svmqp.cli.messages import warn
from svmqp.files.models.names import CLASSIFIERS
from svmqp.files.models.record import Record, single_class
from svmqp.model.libsvm import order_of_appearance, with_extras
from svmqp.problem import formulations
from svmqp.problem.certificate import combined
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team
from svmqp.training.assembly import assemble
from svmqp.training.calibration import stratified_folds
from svmqp.training.data import prepare
from svmqp.training.fit import Settings, Task, pair_tasks, train
from svmqp.training.labels import check_nu, encoded, labelled
from svmqp.training.verdict import complaint

# Each type's formulation, and the parameters that it takes.
FORMULATIONS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "SVM": (formulations.classification, ("C",)),
    "NuSVC": (formulations.nu_classification, ("nu",)),
    "OneClassSVM": (formulations.one_class, ("nu",)),
    "SVR": (formulations.regression, ("C", "epsilon")),
    "NuSVR": (formulations.nu_regression, ("C", "nu")),
}


@dataclass(frozen=True)
class Trainer:
    kind: str
    parameters: dict[str, Any]  # of the estimator of that kind
    settings: Settings
    time_limit: float | None
    team: Team

    def fit(self, X: Rows, y: Array, used: Array | None = None) -> Record:
        """Fit to the rows that `used` marks; by default to all."""
        p, team = self.parameters, self.team
        weight = own_weight = np.ones(len(y)) if used is None else used.astype(float)
        given = None
        if self.kind in CLASSIFIERS:
            factors = p.get("class_weight") or {}
            present = [c for c in np.unique(y[weight > 0]).tolist() if factors.get(c) != 0]
            if len(present) < 2:  # as with -w1 0
                only = np.array(present or y[:1], y.dtype)
                return single_class(self.kind, p, only, X.shape[1], p["probability"])
            given = labelled(X, *encoded(y), weight, p.get("class_weight"))
            if self.kind == "NuSVC":
                check_nu(p["nu"], given)
            labels, count, weight = given.labels, len(given.classes), given.weight
            tasks = pair_tasks(labels, count, weight)
            if p["probability"]:
                fold = stratified_folds(labels, np.random.RandomState(0))
                tasks = [task._replace(fold=fold[task.rows]) for task in tasks]
        else:
            labels, count, rows = np.zeros(len(y), np.intp), 1, np.flatnonzero(weight)
            tasks = [Task(rows, y[rows])]

        function, names = FORMULATIONS[self.kind]
        formulation = partial(function, **{name: p[name] for name in names})
        data = prepare(X, own_weight, p["kernel"], p["gamma"], p["degree"], p["coef0"], team)
        balanced = self.kind != "OneClassSVM"
        machines = train(data, weight, tasks, formulation, self.settings, team, balanced)
        certificate = combined([machine.certificate for machine in machines])
        if message := complaint(certificate, p["tol"], -1, self.time_limit):
            warn(_in_our_words(message))

        model = assemble(data.kernel, X, machines, labels, count)
        if given is None:
            return Record(self.kind, p, model, machines, X.shape)
        order = order_of_appearance(given.classes, labels[weight > 0])
        model = with_extras(model, label_order=order)
        return Record(self.kind, p, model, machines, X.shape, given.classes, given.class_weight)

    def held_out(self, features: Callable[[Array], Rows], y: Array, folds: int) -> Array:
        """Each row's prediction by a model that has not seen it.

        `features` gives X from the mask of the training rows, for a front-end may learn too.
        """
        predicted = np.empty_like(y)
        for rows in dealt_folds(y, folds, self.kind in CLASSIFIERS):
            used = ~np.isin(np.arange(len(y)), rows)
            if self.kind in CLASSIFIERS and len(np.unique(y[used])) == 1:
                predicted[rows] = y[used][0]
                continue
            X = features(used)
            record = self.fit(X, y, used)
            decisions = record.model.decisions(X[rows], self.team)
            predicted[rows] = answers(record, decisions, record.model.sigmoids is not None).values
        return predicted


def dealt_folds(y: Array, folds: int, are_classes: bool) -> list[Array]:
    """Rows shuffled, sorted by class, and dealt out in turn: every fold gets its share of each."""
    if len(y) < 2:
        raise ValueError("cross-validation needs at least two rows")
    if folds > len(y):
        warn(f"there are only {len(y)} rows, so each is a fold of its own")
    order = np.random.RandomState(0).permutation(len(y))
    if are_classes:
        order = order[np.argsort(y[order], kind="stable")]
    return [np.sort(order[k::folds]) for k in range(min(folds, len(y)))]


def extended(record: Record, **extras: Any) -> Record:
    return replace(record, model=with_extras(record.model, **extras))


def _in_our_words(message: str) -> str:
    message = message.replace("(StandardScaler)", "(svmqp scale)")
    return message.replace(", or fit again with warm_start=True to go on from here", "")
