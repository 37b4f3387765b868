"""From solutions to decision functions, from those to one model, and back for a warm start."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.kernels.functions import Kernel, Linear, Precomputed
from svmqp.model.fitted import Evidence, Fitted
from svmqp.model.model import Model
from svmqp.model.voting import class_pairs
from svmqp.problem.certificate import TABLE
from svmqp.problem.dual import Problem
from svmqp.problem.formulations import Formulation
from svmqp.runtime.arrays import Array, as_float
from svmqp.solvers.solution import Solution
from svmqp.training.jobs import Job
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet

NOT_STARTED = np.array(("time_limit", -np.inf, np.inf, np.inf, np.inf, "no", 0, "", 0), TABLE)


class Entries(NamedTuple):
    """Numbers for the places of a model's `coef`, by training row."""

    slot: Any
    row: Array
    value: Array


class Functions(NamedTuple):
    """A job's f(x) = Σ coef·k(X[row], x) + intercept, each positive for its second class."""

    numbers: Array
    coef: Entries
    intercept: Any
    w: Array | None
    slack: Entries
    margin: Any  # 1/‖w‖
    scale: Any
    certificates: Array
    history: Array
    sigmoids: Array | None = None


def functions_of(formulation: Formulation, job: Job, solution: Solution, classes: int) -> Functions:
    point, certificates = solution.point, solution.certificate
    problem, conditions, status = point.problem, point.conditions, certificates["status"]
    stopped = (status == "max_iter") | (status == "time_limit")
    intercept = formulation.final_intercept(conditions, solution.error, solved=not stopped.any())
    scale: Any = np.ones(())
    if formulation.finds_margin:
        margin = formulation.margin(problem, conditions.intercepts)
        noise = np.maximum(2 * certificates["kkt_violation"], point.kernel_error.max(axis=-1))
        if not ((margin > noise) | stopped | (status == "stationary")).all():
            raise ValueError(
                "nu is too small for these data: the classes overlap so much that the best margin "
                "is zero, and every decision would be rounding noise. Raise nu, or use SVM."
            )
        scale = np.where(margin != 0, np.abs(margin), 1.0)
        b = formulation.group_intercepts(problem, conditions.intercepts)
        shortfall = problem.sign * (point.gradient - problem.per_variable(b))
    else:
        shortfall = conditions.shortfall
    slack = np.maximum(shortfall, 0) * (np.abs(point.beta) == problem.cap) * (problem.cap > 0)
    coef = formulation.per_row(point.beta)

    def entries(values: Array) -> Entries:
        values = values / scale[..., None]
        places = (values != 0).nonzero()
        slot = 0 if classes <= 2 else _slots(job, problem, classes)[places].astype(np.int32)
        return Entries(slot, problem.row[places].astype(np.int32), values[places])

    w, offset = solution.plane or (None, 0)
    history = solution.history
    history[:, 0] = job.functions[history[:, 0].astype(np.intp)]
    return Functions(
        numbers=job.functions,
        coef=entries(coef),
        intercept=(intercept + offset) / scale,
        w=None if w is None else w / scale[..., None],
        slack=entries(formulation.per_row(slack) * (coef != 0)),
        margin=scale / np.sqrt(np.maximum(solution.squared_norm, 0)),
        scale=scale,
        certificates=certificates,
        history=history,
    )


def _slots(job: Job, problem: Problem, classes: int) -> Array:
    """The row of `coef` for each variable: its opponent among the other classes."""
    first, second = (side[job.functions, None] for side in class_pairs(classes))
    return np.where(problem.sign < 0, second - 1, first).reshape(problem.cap.shape)


def assemble(spec: Spec, data: TrainingSet, kernel: Kernel, parts: Sequence[Functions]) -> Fitted:
    n, classes = len(data.y), data.class_count
    used = np.zeros(n, bool)
    for part in parts:
        used[part.coef.row] = True
    support = used.nonzero()[0]
    counts = np.array([len(support)])
    if classes > 1:
        support = support[data.y[support].argsort(kind="stable")]
        counts = np.bincount(data.y[support], minlength=classes)
    column = np.zeros(n, np.intp)
    column[support] = np.arange(len(support))

    # With more than two classes a function is positive for its first, as in libsvm.
    count, sign = max(1, classes * (classes - 1) // 2), -1.0 if classes > 2 else 1.0
    shape = max(1, classes - 1), len(support)
    coef, slack, (intercept, margin, scale) = np.zeros(shape), np.zeros(shape), np.zeros((3, count))
    certificates = np.full(count, NOT_STARTED)
    has_w = any(part.w is not None for part in parts)
    w = np.zeros((count, data.X.shape[1])) if has_w else None
    sigmoids = np.zeros((count, 2)) if spec.probability else None
    for part in parts:
        mine = part.numbers
        coef[part.coef.slot, column[part.coef.row]] = sign * part.coef.value
        slack[part.slack.slot, column[part.slack.row]] = part.slack.value
        intercept[mine], margin[mine], scale[mine] = sign * part.intercept, part.margin, part.scale
        certificates[mine] = part.certificates
        if w is not None:
            w[mine] = sign * part.w  # type: ignore[operator]
        if sigmoids is not None:
            sigmoids[mine] = part.sigmoids * np.array([1, sign])

    # A fit that ended in float32 has shown that the error is well within tol.
    rough = len(support) >= tuning.FLOAT32_VECTORS and (certificates["checked"] != "all rows").all()
    model = Model(
        kernel=kernel,
        support=support.astype(np.int32),
        vectors=np.empty((0, 0)) if isinstance(kernel, Precomputed) else as_float(data.X[support]),
        counts=counts.astype(np.int32),
        coef=coef,
        intercept=intercept,
        w=w,
        precision="float32" if rough else "float64",
        sigmoids=sigmoids,
    )
    if isinstance(kernel, Linear) and w is None:
        model = model.with_w()
    history = np.concatenate([np.empty((0, 3)), *(part.history for part in parts)])
    evidence = Evidence(certificates, margin, scale, slack, history)
    return Fitted(
        spec.kind, spec.parameters, model, evidence, data.X.shape, data.classes, data.class_weight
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
