"""Times each solver on a task, audits all their answers with the same code, and checks ours."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter
from typing import TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svmqp import Certificate
from svmqp.bench.contenders import SOLVERS, Task
from svmqp.bench.findings import NOT_SEPARABLE, OURS, TOL

Result = TypeVar("Result")

# A few runs of a fit that takes under a millisecond say little, so it is repeated for this long.
SECONDS_AT_LEAST = 0.02


@dataclass(frozen=True)
class Trial:
    """One solver on one task. If it gave no model, only `stopped` is set."""

    fit_seconds: float = np.nan
    predict_seconds: float = np.nan
    predicted: np.ndarray = field(default_factory=lambda: np.empty(0))
    predicted_own: np.ndarray = field(default_factory=lambda: np.empty(0))
    stopped: str | None = None
    n_support: int = 0
    audit: Certificate | None = None
    separates: bool = False  # hard margin: every training row is on its own side


def measure(task: Task, runs: dict[str, int]) -> dict[str, Trial]:
    """`runs` names the solvers, and how many times to time each."""
    with warnings.catch_warnings():
        # The table says who stopped early.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return {solver: _trial(task, solver, count) for solver, count in runs.items()}


def timed(
    call: Callable[[], Result], runs: int, gave_up: Callable[[Result], object] = lambda _: False
) -> tuple[Result, float]:
    """The result of `call` and its median time, over one run or else over `runs` or more.

    Only a first run compiles or loads anything, so the median of three or more is a warm one.
    """
    seconds: list[float] = []
    while len(seconds) < runs or (runs > 1 and sum(seconds[1:]) < SECONDS_AT_LEAST):
        start = perf_counter()
        result = call()
        seconds.append(perf_counter() - start)
        if gave_up(result):
            break
    return result, median(seconds)


def _trial(task: Task, solver: str, runs: int) -> Trial:
    fit, fit_seconds = timed(lambda: SOLVERS[solver](task), runs, lambda fit: fit.stopped)
    if fit.model is None:
        return Trial(stopped=fit.stopped)
    predicted, predict_seconds = timed(lambda: fit.model.predict(task.X_test), runs)
    return Trial(
        stopped=fit.stopped,
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        n_support=len(fit.model.support_),
        audit=task.svm().certify(task.X, task.y, fit.multipliers(len(task.y))),
        separates=task.C is None and np.array_equal(fit.model.predict(task.X), task.y),
        predicted=predicted,
        predicted_own=np.empty(0) if task.X_own is None else fit.model.predict(task.X_own),
    )


def regressions(trials: dict[str, Trial]) -> list[str]:
    """One line for each of our solvers that fell short on this task."""
    faults = {solver: _fault(trials[solver], trials["libsvm"]) for solver in OURS}
    return [f"{solver} {fault}" for solver, fault in faults.items() if fault]


def _fault(ours: Trial, libsvm: Trial) -> str | None:
    if ours.stopped == NOT_SEPARABLE:
        # That is a right answer, unless libsvm found a separator.
        return "called the rows not separable, but libsvm split them" if libsvm.separates else None
    if ours.stopped or ours.audit is None:
        return f"missed its certificate: {ours.stopped}"

    faults = []
    # Both tests are written so that a NaN fails them.
    if not (ours.audit.status == "optimal" and ours.audit.kkt_violation <= TOL):
        faults.append(
            f"missed its certificate: {ours.audit.status}, "
            f"with a KKT violation of {ours.audit.kkt_violation:.2e}"
        )
    if libsvm.audit is not None:
        mine, theirs = ours.audit.dual_objective, libsvm.audit.dual_objective
        if not mine >= theirs - TOL * abs(theirs):
            faults.append(f"has a worse dual objective than libsvm: {mine:.9g} < {theirs:.9g}")
    return "; ".join(faults) or None
