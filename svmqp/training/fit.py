"""Solves one problem for each class pair, or a single one if there are no classes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmqp.kernels.custom import PrecomputedGram
from svmqp.kernels.gram import Gram
from svmqp.kernels.moments import is_wide
from svmqp.model.voting import class_pairs
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team
from svmqp.solvers.convexity import is_convex
from svmqp.solvers.point import point_at
from svmqp.solvers.route import SMALL
from svmqp.solvers.run import Run
from svmqp.training.calibration import calibrate
from svmqp.training.data import Data
from svmqp.training.machine import Formulation, Machine, machine_at, solved


@dataclass(frozen=True)
class Settings:
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: float = np.inf
    deadline: float = np.inf  # on the clock of time.monotonic
    cache_bytes: int = 2**30
    verbose: bool | int | None = None


class Task(NamedTuple):
    """The rows of one problem and their y."""

    rows: Array
    y: Array
    start: Machine | None = None  # an earlier solution
    fold: Array | None = None  # of each row, if probabilities are wanted


def deadline_after(seconds: float | None) -> float:
    return np.inf if seconds is None else time.monotonic() + seconds


def pair_tasks(labels: Array, classes: int, weight: Array) -> list[Task]:
    """One task for each pair of classes, in which the second class is +1."""
    members = [np.flatnonzero((labels == c) & (weight > 0)) for c in range(classes)]
    return [
        Task(
            np.concatenate([members[a], members[b]]),
            np.repeat([-1.0, 1.0], [len(members[a]), len(members[b])]),
        )
        for a, b in zip(*class_pairs(classes), strict=True)
    ]


def train(
    data: Data,
    weight: Array,
    tasks: Sequence[Task],
    formulation: Formulation,
    settings: Settings,
    team: Team,
    balanced: bool = True,
) -> list[Machine]:
    """`balanced` says that the formulation's multipliers sum to zero."""
    large = np.count_nonzero(weight) > SMALL
    tiny_pairs = max(len(task.rows) for task in tasks) < 400
    gram = _gram(data, large, tiny_pairs and len(tasks) > 10, settings, team, balanced)
    budget = settings.cache_bytes // min(team.threads, len(tasks))
    convex = gram.kernel.surely_definite or is_convex(gram.take(weight.nonzero()[0]), team)

    with Progress(settings.verbose, len(tasks)) as progress:

        def solve(task: Task) -> Machine:
            whole = len(task.rows) == len(gram) and (task.rows[1:] > task.rows[:-1]).all()
            part = gram if whole else gram.take(task.rows)
            problem = formulation(part, task.y, weight[task.rows])
            run = Run(team, progress, budget, convex, settings.max_iter, settings.deadline)
            run.warm = task.start is not None
            beta = problem.feasible(_resume(problem, task.start, len(weight)))
            point = point_at(problem, beta, budget, team)
            point = solved(
                point, settings.solver, settings.tol, run, exact=not (large and tiny_pairs)
            )
            machine = machine_at(point, settings.tol, run)
            if task.fold is not None:
                sigmoid = calibrate(
                    point, formulation, weight[task.rows], task.fold, settings.solver, run
                )
                machine = replace(machine, sigmoid=sigmoid)
            progress.advance(lambda: _summary(machine))
            return machine

        if tiny_pairs:  # threads would only queue for Python
            return [solve(task) for task in tasks]
        return team.map(solve, tasks)


def _gram(
    data: Data, large: bool, many_pairs: bool, settings: Settings, team: Team, balanced: bool
) -> Gram:
    room = 2**27 + settings.cache_bytes // 4
    if many_pairs and is_wide(data.X) and 8 * data.X.shape[0] ** 2 <= settings.cache_bytes:
        # Each small sparse product has a large overhead, and the pairs share half their values.
        return PrecomputedGram.of(data.gram(team), team)
    dtype = np.float32 if large and settings.solver != "qp" else np.float64
    return data.gram(team, dtype, balanced=balanced, room=room)


def _summary(machine: Machine) -> str:
    violation = machine.certificate.kkt_violation
    return f"violation {violation:.2g}, {len(machine.support)} support vectors"


def _resume(problem: Problem, earlier: Machine | None, count: int) -> Array:
    """An earlier solution as a start. It is only a guess, so it may be of other data."""
    if earlier is None:
        return np.zeros(len(problem))
    of_row = np.zeros(count)
    known = earlier.support < count
    of_row[earlier.support[known]] = earlier.coef[known] * earlier.scale
    beta = of_row[problem.gram.rows[problem.row]]
    # Rows with slack were at their cap. If C has changed, the rest had best move with them.
    held = np.isin(problem.gram.rows[problem.row], earlier.support[earlier.slack > 0])
    held &= beta * problem.sign > 0
    if held.any() and not problem.hard:
        ratio = problem.cap[held] / np.abs(beta[held])
        beta = np.where(held, problem.sign * problem.cap, beta * np.median(ratio))
    return beta
