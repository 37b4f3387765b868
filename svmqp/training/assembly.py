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
from svmqp.problem.certificate import LIMITS, NOT_STARTED, TABLE
from svmqp.problem.dual import Problem
from svmqp.problem.formulations import Formulation
from svmqp.runtime.arrays import Array, Rows, as_float, dense
from svmqp.solvers.solution import Solution, require_clear_margin
from svmqp.training.jobs import Job
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet


class Functions(NamedTuple):
    """A job's f(x) = Σ coef·k(X[row], x) + intercept, each positive for its second class."""

    numbers: Array
    places: Array  # of the support vectors in the flattened `Assembly.coef`
    coef: Array
    slack: Array
    intercept: Any
    w: Rows | None
    margin: Any  # 1/‖w‖
    scale: Any
    certificates: Array
    history: Array
    sigmoids: Array | None = None


def functions_of(
    formulation: Formulation, job: Job, solution: Solution, data: TrainingSet
) -> Functions:
    """α and b become the model's coefficients and intercept."""
    point, certificates, history = solution.point, solution.certificate, solution.history
    problem, conditions, status = point.problem, point.conditions, certificates["status"]
    if formulation.finds_margin:
        require_clear_margin(solution, formulation.margin(problem, conditions.intercepts))
    scale = formulation.scale(problem, conditions.intercepts)
    solved = status.ndim > 0 or status.item() not in LIMITS
    intercept = formulation.final_intercept(conditions, solution.error, solved)
    coef = formulation.per_row(point.beta) / scale[..., None]
    slack = formulation.slack(point.beta, conditions) / scale[..., None]
    w, offset = solution.plane or (None, 0)

    places = problem.row
    if data.class_count > 2:
        places = places + len(data.y) * _slots(job, problem, data.class_count)
        history[:, 0] = job.functions[history[:, 0].astype(np.intp)]
    support = (coef != 0).ravel().nonzero()[0]
    return Functions(
        numbers=job.functions,
        places=places.take(support),
        coef=coef.take(support),
        slack=slack.take(support),
        intercept=(intercept + offset) / scale,
        w=None if w is None else w / scale[..., None],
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
        # In the layout of a model's `coef`, but with a column for every training row.
        self.coef, self.slack = (np.zeros((max(1, classes - 1), len(data.y))) for _ in range(2))
        self.intercept, self.margin, self.scale = np.zeros((3, count))
        self.certificates = np.zeros(count, TABLE)
        self.w: dict[str, Array] = {}  # one array, which the first thread that has a w makes
        self.has_w = np.zeros(count, bool)  # in that array; a w of 0 is an answer too
        self.sparse_w: dict[int, Rows] = {}  # by function, where that array would be too large
        self.sigmoids = np.zeros((count, 2)) if spec.probability else None
        self.histories = [np.empty((0, 3))]

    def add(self, part: Functions | None) -> None:
        """None is of a job that `time_limit` left no time for."""
        if part is None:
            return
        mine = part.numbers if len(part.numbers) > 1 else part.numbers[0]
        self.coef.put(part.places, self.sign * part.coef)
        (inside,) = part.slack.nonzero()  # zeros that are never written take no memory
        self.slack.put(part.places[inside], part.slack[inside])
        self.intercept[mine] = self.sign * part.intercept
        self.margin[mine], self.scale[mine] = part.margin, part.scale
        self.certificates[mine] = part.certificates
        self.histories.append(part.history)
        if part.w is not None and sparse.issparse(part.w):
            self.sparse_w[int(mine)] = self.sign * part.w
        elif part.w is not None:
            shape = len(self.intercept), part.w.shape[-1]
            w = self.w["all"] if self.w else self.w.setdefault("all", np.zeros(shape))
            w[mine], self.has_w[mine] = self.sign * part.w, True
        if self.sigmoids is not None:
            self.sigmoids[mine] = part.sigmoids * np.array([1, self.sign])

    def fitted(self, kernel: Kernel) -> Fitted:
        spec, data, table = self.spec, self.data, self.certificates
        if self.scale.min() == 0:  # of the jobs that had no time
            table[self.scale == 0], self.scale[self.scale == 0] = NOT_STARTED, 1
        model = self._model(kernel)
        if isinstance(kernel, Linear):
            model = self._with_w(model)
        self.slack, history = self.slack.take(model.support, axis=1), np.concatenate(self.histories)
        evidence = Evidence(table, self.margin, self.scale, self.slack, history)
        facts = data.X.shape, data.classes, data.class_weight
        return Fitted(spec.kind, spec.parameters, model, evidence, *facts)

    def _model(self, kernel: Kernel) -> Model:
        """It keeps the rows with α > 0, sorted by class."""
        data, support = self.data, np.flatnonzero(self.coef.any(axis=0))
        counts = np.array([len(support)])
        if data.classes is not None:
            labels = data.y[support]
            support = support[labels.argsort(kind="stable")]
            counts = np.bincount(labels, minlength=len(data.classes))
        self.coef = self.coef.take(support, axis=1)
        vectors = np.empty((0, 0)) if isinstance(kernel, Precomputed) else as_float(data.X[support])
        # A fit that ended in float32 has shown that the error is well within tol.
        checked = self.certificates["checked"]
        rough = len(support) >= tuning.FLOAT32_VECTORS and "all rows" not in checked
        return Model(
            kernel=kernel,
            support=support.astype(np.int32),
            vectors=vectors,
            counts=counts.astype(np.int32),
            coef=self.coef,
            intercept=self.intercept,
            w=self.w.get("all"),
            precision="float32" if rough else "float64",
            sigmoids=self.sigmoids,
        )

    def _with_w(self, model: Model) -> Model:
        """The solvers' own w has the most digits. Where they have none, it is Σ coef·x."""
        if self.sparse_w:
            unsolved = sparse.csr_array((1, self.data.X.shape[1]))
            w = [self.sparse_w.get(function, unsolved) for function in range(len(self.intercept))]
            return replace(model, w=sparse.vstack(w, format="csr"))
        if model.w is None:
            return model.with_w()
        if len(missing := np.flatnonzero(~self.has_w)):
            model.w[missing] = dense(model.pair_coef()[missing] @ model.vectors)
        return model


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
