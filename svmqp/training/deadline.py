"""A fit that is useful whenever `time_limit` ends it.

Halfway through a fit, f is far from its final shape: the optimum for a sample of the rows predicts
much better. So ever larger samples are fitted first. The time that each takes tells whether there
is enough for all rows, and if not, how large the next one may be.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from math import log

import numpy as np

from svmqp import tuning
from svmqp.kernels.functions import Kernel, Precomputed
from svmqp.model.fitted import Fitted
from svmqp.problem.certificate import NOT_STARTED
from svmqp.runtime.arrays import Array
from svmqp.runtime.team import Team
from svmqp.solvers.plan import stays_in_place
from svmqp.solvers.run import seconds_left, seconds_since
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, linear_functions


def needs_samples(spec: Spec, data: TrainingSet) -> bool:
    is_sample = spec.limit_runs_since is not None
    if spec.time_limit in (None, np.inf) or is_sample or _first_size(data) is None:
        return False
    # The linear methods have a good w after each pass, and a small sample would not get them.
    return not stays_in_place(data.X, spec.solver, linear_functions(spec, data))


def fit_in_time(
    fit: Callable[[Spec, TrainingSet, Team], Fitted], spec: Spec, data: TrainingSet, team: Team
) -> Fitted:
    """Each `fit` has the gamma of all rows, and keeps to the one clock by itself."""
    clock, (kernel, _) = spec.clock(), spec.kernel_on(data.X, data.sample_weight, team)
    spec = spec._replace(gamma=kernel.gamma, limit_runs_since=clock[0])
    order, size, best = _shuffled(data), _first_size(data), None
    timings: list[tuple[int, float]] = []
    while size is not None and seconds_left(clock) > 0 and size < len(order):
        rows, started = np.sort(order[:size]), time.time()
        try:
            fitted = fit(spec, _sample(data, rows, kernel), team)
        except ValueError:  # such as no margin. All rows have the last word, in their own numbers
            break
        if not _is_useful(fitted):
            return best or _of_all_rows(fitted, rows, data)
        best = _of_all_rows(fitted, rows, data)
        timings.append((size, max(seconds_since(started), tuning.SHORTEST_FIT_SECONDS)))
        size = _next_size(timings, len(order), seconds_left(clock))
    if best is not None and (size is None or seconds_left(clock) <= 0):
        return best
    fitted = fit(spec, data, team)
    return fitted if best is None or _is_useful(fitted) else best


def _first_size(data: TrainingSet) -> int | None:
    """The number of rows that grows into all of them, or None if these are too few to sample."""
    least = max(tuning.SAMPLE_ROWS, 2 * tuning.SAMPLE_CLASS_ROWS * data.class_count)
    rows = np.count_nonzero(data.weight)
    steps = int(log(rows / least, tuning.SAMPLE_GROWTH))
    return -(-rows // tuning.SAMPLE_GROWTH**steps) if steps > 0 else None


def _next_size(timings: list[tuple[int, float]], rows: int, seconds: float) -> int | None:
    """By the law time ∝ sizeᵖ. None if there is no time for a sample that is much larger."""
    size, spent = timings[-1]
    least, power, most = map(float, tuning.TIME_POWERS)
    if len(timings) > 1:
        smaller, sooner = timings[-2]
        least = least if sooner > tuning.TELLING_SECONDS else power  # overhead hides the growth
        power = min(max(log(spent / sooner, size / smaller), least), most)
    if spent * (rows / size) ** (power if rows <= tuning.SAMPLE_REACH * size else most) < seconds:
        return rows
    growth = (tuning.SAMPLE_TIME_SHARE * max(seconds, 0) / spent) ** (1 / power)
    if growth > tuning.SAMPLE_REACH:
        return tuning.SAMPLE_GROWTH * size
    return int(growth * size) if growth > tuning.SAMPLE_LEAST_GROWTH else None


def _is_useful(fitted: Fitted) -> bool:
    """Whether each function is finished, or so nearly that it predicts as well."""
    assert fitted.evidence is not None
    table = fitted.evidence.certificates
    # A fit that has taken steps, and has no certificate, was at its last check of all rows.
    settled = (table["checked"] == "no") & (table["iterations"] > 0)
    nearly = settled | (table["gap"] < tuning.USEFUL_GAP)
    return bool((nearly | (table["status"] != "time_limit")).all())


def _shuffled(data: TrainingSet) -> Array:
    """The rows that have weight, in an order whose every beginning has its share of each class."""
    rows = np.random.default_rng(0).permutation(data.weight.nonzero()[0])
    if data.classes is None:
        return rows
    rows = rows[data.y[rows].argsort(kind="stable")]
    sizes = np.bincount(data.y[rows])
    rank = np.arange(len(rows)) - (sizes.cumsum() - sizes).repeat(sizes)
    share = np.where(rank < tuning.SAMPLE_CLASS_ROWS, 0, rank / sizes.repeat(sizes))
    return rows[share.argsort(kind="stable")]


def _sample(data: TrainingSet, rows: Array, kernel: Kernel) -> TrainingSet:
    X = data.X[np.ix_(rows, rows)] if isinstance(kernel, Precomputed) else data.X[rows]
    weights = {"sample_weight": data.sample_weight[rows], "weight": data.weight[rows]}
    return data._replace(X=X, y=data.y[rows], **weights)


def _of_all_rows(fitted: Fitted, rows: Array, data: TrainingSet) -> Fitted:
    """A sample's fit as one of all rows, where the others have α = 0 and nothing is proven."""
    assert fitted.evidence is not None
    certificates = np.full(len(fitted.evidence.certificates), NOT_STARTED)
    for column in "solver", "iterations":
        certificates[column] = fitted.evidence.certificates[column]
    model = replace(fitted.model, support=rows[fitted.model.support].astype(np.int32))
    evidence = fitted.evidence._replace(certificates=certificates)
    return replace(fitted, model=model, evidence=evidence, shape=data.X.shape)
