"""Times each solver on a task, and audits all their answers with the same code."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter
from typing import TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svmqp import Certificate
from svmqp.bench.solvers import SOLVERS
from svmqp.bench.task import Task

Result = TypeVar("Result")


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
    """The result of `call` and its median time.

    Only a first run compiles or loads anything, so the median of three or more is a warm one.
    """
    seconds = []
    for _ in range(runs):
        start = perf_counter()
        result = call()
        seconds.append(perf_counter() - start)
        if gave_up(result):
            break
    return result, median(seconds)


def _trial(task: Task, solver: str, runs: int) -> Trial:
    fit, fit_seconds = timed(lambda: SOLVERS[solver](task), runs, lambda fit: fit.stopped)
    if fit.alpha is None:
        return Trial(stopped=fit.stopped)
    predicted, predict_seconds = timed(lambda: fit.model.predict(task.X_test), runs)
    return Trial(
        stopped=fit.stopped,
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        n_support=len(fit.model.support_),
        audit=task.svm().certify(task.X, task.y, fit.alpha),
        separates=task.C is None and np.array_equal(fit.model.predict(task.X), task.y),
        predicted=predicted,
        predicted_own=np.empty(0) if task.X_own is None else fit.model.predict(task.X_own),
    )
