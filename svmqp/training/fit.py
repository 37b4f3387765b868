"""Solves one problem for each class pair, or a single one if there are no classes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.kernels.custom import PrecomputedGram
from svmqp.kernels.gram import Gram
from svmqp.kernels.moments import is_wide
from svmqp.model.voting import class_pairs
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array
from svmqp.runtime.fan_out import fan_out
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team
from svmqp.solvers.convexity import is_convex
from svmqp.solvers.point import Point
from svmqp.solvers.route import SMALL
from svmqp.solvers.run import Run
from svmqp.solvers.start import point_at
from svmqp.training.calibration import calibrate
from svmqp.training.data import Data
from svmqp.training.machine import Formulation, Machine, machine_at, solved


@dataclass(frozen=True)
class Settings:
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: float = np.inf
    deadline: float = np.inf  # on the clock of time.time, which a cluster shares
    cache_bytes: int = 2**30
    verbose: bool | int | None = None


class Task(NamedTuple):
    """The rows of one problem and their y."""

    rows: Array
    y: Array
    start: Machine | None = None  # an earlier solution
    fold: Array | None = None  # of each row, if probabilities are wanted
    copies: Array | None = None  # how often each row counts in them; by default once


def deadline_after(seconds: float | None) -> float:
    return np.inf if seconds is None else time.time() + seconds


def pair_tasks(labels: Array, classes: int, weight: Array) -> list[Task]:
    """One task for each pair of classes, in which the second class is +1."""
    members = [((labels == c) & (weight > 0)).nonzero()[0] for c in range(classes)]
    signs = np.array([-1.0, 1.0])
    return [
        Task(
            np.concatenate([members[a], members[b]]),
            signs.repeat([len(members[a]), len(members[b])]),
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
    trainer = Trainer(data, weight, tasks, formulation, settings, balanced)
    trainer.prepare(team)
    machines: list[Any] = [None] * len(tasks)
    with Progress(settings.verbose, len(tasks)) as progress:
        # Threads would only queue for the interpreter if each pair is over in an instant.
        fan_out(trainer, tasks, team, progress, machines.__setitem__, threads=not trainer.tiny)
    return machines


class Trainer:
    """What the tasks of a fit share. A copy on another machine prepares its own kernel."""

    def __init__(
        self,
        data: Data,
        weight: Array,
        tasks: Sequence[Task],
        formulation: Formulation,
        settings: Settings,
        balanced: bool = True,
    ) -> None:
        self.data, self.weight, self.formulation = data, weight, formulation
        self.settings, self.balanced, self.count = settings, balanced, len(tasks)
        self.large = int(np.count_nonzero(weight)) > SMALL
        self.tiny = max(len(task.rows) for task in tasks) < 400
        self.last_task = np.zeros(len(weight), np.intp)  # the same for all rows of a class
        for k, task in enumerate(tasks if self.tiny else ()):
            self.last_task[task.rows] = 2 * k + (task.y > 0)
        self.dtype = np.float32 if self.large and settings.solver != "qp" else np.float64
        self.prepared: tuple[Gram, bool | None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "prepared": None}

    def prepare(self, team: Team) -> tuple[Gram, bool | None]:
        """The kernel of all rows, and whether it makes the problems convex."""
        if self.prepared is None:
            X, budget = self.data.X, self.settings.cache_bytes
            gram: Gram
            if self.tiny and self.count > 10 and is_wide(X) and 8 * X.shape[0] ** 2 <= budget:
                # Each small sparse product has a large overhead, and pairs share half their values.
                gram = PrecomputedGram.of(self.data.gram(team), self.last_task.argsort(), team)
            else:
                room = 2**27 + budget // 4
                gram = self.data.gram(team, self.dtype, balanced=self.balanced, room=room)
            gram.compiles = self.large or self.settings.solver != "qp"
            sure = gram.kernel.surely_definite
            self.prepared = gram, sure or is_convex(gram.take(self.weight.nonzero()[0]), team)
        return self.prepared

    def begin(
        self, task: Task, team: Team, progress: Progress, hold: bool = False
    ) -> tuple[Point, Run]:
        """The task's starting point."""
        (gram, convex), settings = self.prepare(team), self.settings
        if len(task.rows) < len(gram) or (task.rows[1:] < task.rows[:-1]).any():
            gram = gram.take(task.rows)
        problem = self.formulation(gram, task.y, self.weight[task.rows])
        beta = problem.feasible(_resume(problem, task.start, len(self.weight)))
        point = point_at(
            problem, beta, settings.cache_bytes // min(team.threads, self.count), team, hold
        )
        warm = task.start is not None
        return point, Run(team, progress, convex, settings.max_iter, settings.deadline, warm)

    def __call__(self, task: Task, team: Team, progress: Progress) -> Machine:
        (point, run), solver, tol = (
            self.begin(task, team, progress),
            self.settings.solver,
            self.settings.tol,
        )
        point = solved(point, solver, tol, run, exact=not (self.large and self.tiny))
        machine = machine_at(point, tol, run)
        if task.fold is not None:
            copies = np.ones(len(task.rows)) if task.copies is None else task.copies
            sigmoid = calibrate(point, copies, task.fold, solver, run)
            machine = replace(machine, sigmoid=sigmoid)
        progress.advance(run.describe)
        return machine


def _resume(problem: Problem, earlier: Machine | None, count: int) -> Array:
    """An earlier solution as a start. It is only a guess, so it may be of other data."""
    if earlier is None:
        return np.zeros(len(problem))
    of_row, rows = np.zeros(count), problem.gram.rows[problem.row]
    known = earlier.support < count
    of_row[earlier.support[known]] = earlier.coef[known] * earlier.scale
    beta = of_row[rows]
    # Rows with slack were at their cap. If C has changed, the rest had best move with them.
    held = np.isin(rows, earlier.support[earlier.slack > 0]) & (beta * problem.sign > 0)
    if held.any() and not problem.hard:
        ratio = problem.cap[held] / np.abs(beta[held])
        beta = np.where(held, problem.sign * problem.cap, beta * np.median(ratio))
    return beta
