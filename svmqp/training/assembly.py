"""From solutions to decision functions, from those to one model, and back for a warm start."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp import tuning
from svmqp.kernels.functions import Kernel, Linear, Precomputed
from svmqp.model.fitted import Evidence, Fitted
from svmqp.model.model import Model
from svmqp.model.voting import class_pairs, function_count
from svmqp.problem.certificate import NOT_STARTED, TABLE
from svmqp.problem.dual import Problem
from svmqp.problem.formulations import Formulation
from svmqp.runtime.arrays import EPS, Array, Rows, as_float, dense
from svmqp.solvers.separability import NU_TOO_SMALL
from svmqp.solvers.solution import Solution
from svmqp.training.jobs import Job
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet

LIMITS = ("max_iter", "time_limit")


class Entries(NamedTuple):
    """Numbers for the places of a model's `coef`, with a column for every training row."""

    places: Array  # in that array, flattened
    values: Array


class Functions(NamedTuple):
    """A job's f(x) = Σ coef·k(X[row], x) + intercept, each positive for its second class."""

    numbers: Array
    coef: Entries
    intercept: Any
    w: Rows | None
    slack: Entries
    margin: Any  # 1/‖w‖
    scale: Any
    certificates: Array
    history: Array
    sigmoids: Array | None = None


def functions_of(
    formulation: Formulation, job: Job, solution: Solution, data: TrainingSet
) -> Functions:
    point, certificates = solution.point, solution.certificate
    problem, conditions, status = point.problem, point.conditions, certificates["status"]
    solved = status.ndim > 0 or status.item() not in LIMITS
    intercept = formulation.final_intercept(conditions, solution.error, solved)
    scale: Any = np.ones(())
    if formulation.finds_margin:
        margin = formulation.margin(problem, conditions.intercepts)
        rounding = point.kernel_error.max(axis=-1)
        if solution.plane is not None:  # a w that is clear of its own rounding resolves more than K
            clear = np.sqrt(solution.squared_norm) > tuning.ROUNDING_CAUTION**2 * EPS * point.mass
            rounding = np.where(clear, solution.error.max(axis=-1), rounding)
        noise = np.maximum(2 * certificates["kkt_violation"], rounding)
        if (
            not (margin > noise).all()
            and not ((margin > noise) | np.isin(status, (*LIMITS, "stationary"))).all()
        ):
            raise ValueError(NU_TOO_SMALL)
        scale = np.where(margin != 0, np.abs(margin), 1.0)
        b = formulation.group_intercepts(problem, conditions.intercepts)
        shortfall = problem.sign * (point.gradient - problem.per_variable(b))
    else:
        shortfall = conditions.shortfall
    slack = formulation.per_row(
        np.maximum(shortfall, 0) * (np.abs(point.beta) == problem.cap) * (point.beta != 0)
    )
    coef, rows = formulation.per_row(point.beta), problem.row
    if formulation.finds_margin:
        coef, slack = coef / scale[..., None], slack / scale[..., None]
    if data.class_count > 2:
        rows = rows + len(data.y) * _slots(job, problem, data.class_count)
    used = (coef != 0).ravel().nonzero()[0]
    places, slack = rows.take(used), slack.take(used)
    inside = slack.nonzero()[0]

    w, offset = solution.plane or (None, 0)
    history = solution.history
    if data.class_count > 2:
        history[:, 0] = job.functions[history[:, 0].astype(np.intp)]
    return Functions(
        numbers=job.functions,
        coef=Entries(places, coef.take(used)),
        intercept=(intercept + offset) / scale,
        w=None if w is None else w / scale[..., None],
        slack=Entries(places[inside], slack[inside]),
        margin=scale / np.sqrt(np.maximum(solution.squared_norm, 0)),
        scale=scale,
        certificates=certificates,
        history=history,
    )


def _slots(job: Job, problem: Problem, classes: int) -> Array:
    """The row of `coef` for each variable: its opponent among the other classes."""
    first, second = (side[job.functions, None] for side in class_pairs(classes))
    return np.where(problem.sign < 0, second - 1, first).reshape(problem.cap.shape)


class Assembly:
    """Takes each job's functions as it ends, on any thread, and then gives the model."""

    def __init__(self, spec: Spec, data: TrainingSet) -> None:
        self.spec, self.data, classes = spec, data, data.class_count
        count = function_count(classes)
        # With more than two classes a function is positive for its first, as in libsvm.
        self.sign = -1.0 if classes > 2 else 1.0
        self.coef, self.slack = (np.zeros((max(1, classes - 1), len(data.y))) for _ in range(2))
        self.intercept, self.margin, self.scale = np.zeros((3, count))
        self.certificates = np.zeros(count, TABLE)
        self.w: dict[str, Array] = {}  # made on first need
        self.sparse_w: dict[int, Rows] = {}  # by function, where that array would be too large
        self.sigmoids = np.zeros((count, 2)) if spec.probability else None
        self.histories = [np.empty((0, 3))]

    def add(self, part: Functions) -> None:
        mine = part.numbers if len(part.numbers) > 1 else part.numbers[0]
        self.coef.put(part.coef.places, self.sign * part.coef.values)
        self.slack.put(*part.slack)
        self.intercept[mine], self.certificates[mine] = (
            self.sign * part.intercept,
            part.certificates,
        )
        self.margin[mine], self.scale[mine] = part.margin, part.scale
        self.histories.append(part.history)
        if part.w is not None and sparse.issparse(part.w):
            self.sparse_w[int(mine)] = self.sign * part.w
        elif part.w is not None:
            shape = len(self.intercept), part.w.shape[-1]
            w = self.w["all"] if self.w else self.w.setdefault("all", np.zeros(shape))
            w[mine] = self.sign * part.w
        if self.sigmoids is not None:
            self.sigmoids[mine] = part.sigmoids * np.array([1, self.sign])

    def fitted(self, kernel: Kernel) -> Fitted:
        spec, data, table = self.spec, self.data, self.certificates
        support = np.flatnonzero(self.coef.any(axis=0))
        counts = np.array([len(support)], np.int32)
        if data.classes is not None:
            labels = data.y[support]
            support = support[labels.argsort(kind="stable")]
            counts = np.bincount(labels, minlength=len(data.classes)).astype(np.int32)
        if self.scale.min() == 0:  # `time_limit` left no time for these
            table[self.scale == 0], self.scale[self.scale == 0] = NOT_STARTED, 1
        # A fit that ended in float32 has shown that the error is well within tol.
        rough = len(support) >= tuning.FLOAT32_VECTORS and table[0]["checked"] != "all rows"
        self.coef = self.coef.take(support, axis=1)
        self.slack = self.slack.take(support, axis=1)
        model = Model(
            kernel=kernel,
            support=support.astype(np.int32),
            vectors=np.empty((0, 0))
            if isinstance(kernel, Precomputed)
            else as_float(data.X[support]),
            counts=counts,
            coef=self.coef,
            intercept=self.intercept,
            w=self.w.get("all"),
            precision="float32" if rough and (table["checked"] != "all rows").all() else "float64",
            sigmoids=self.sigmoids,
        )
        if self.sparse_w:
            unsolved = sparse.csr_array((1, data.X.shape[1]))
            w = [self.sparse_w.get(function, unsolved) for function in range(len(table))]
            model = replace(model, w=sparse.vstack(w, format="csr"))
        elif isinstance(kernel, Linear) and not self.w:
            model = model.with_w()
        elif self.w and len(missing := np.flatnonzero(~self.w["all"].any(axis=1))):
            self.w["all"][missing] = dense(model.pair_coef()[missing] @ model.vectors)  # of stacks
        evidence = Evidence(
            table, self.margin, self.scale, self.slack, np.concatenate(self.histories)
        )
        return Fitted(
            spec.kind,
            spec.parameters,
            model,
            evidence,
            data.X.shape,
            data.classes,
            data.class_weight,
        )


def earlier_beta(earlier: Fitted, data: TrainingSet, job: Job, problem: Problem) -> Array:
    """An earlier model's multipliers as a start. They are a guess, and may be of other data."""
    model, evidence, classes = earlier.model, earlier.evidence, len(earlier.model.counts)
    if classes != data.class_count or not len(model.support):
        return np.zeros(problem.cap.shape)
    column = np.full(max(len(data.y), model.support.max() + 1), -1)
    column[model.support] = np.arange(len(model.support))
    column = column[problem.row]
    places = 0 if classes <= 2 else _slots(job, problem, classes), column
    beta = model.coef[places] * (column >= 0) * (-1 if classes > 2 else 1)
    if evidence is None:
        return beta
    beta *= evidence.scale[job.functions].reshape(*beta.shape[:-1], 1)
    # Rows with slack were at their cap. If C has changed, the rest had best move with them.
    held = (evidence.slack[places] > 0) & (beta * problem.sign > 0) & (problem.cap > 0)
    if problem.hard or not held.any():
        return beta
    ratio = np.median(problem.cap[held] / np.abs(beta[held]))
    return np.where(held, problem.sign * problem.cap, ratio * beta)
