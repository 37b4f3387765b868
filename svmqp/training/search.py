"""Cross-validates a grid of C and gamma without ever starting from nothing.

A fold is the full problem with the caps of its held-out rows at zero. So for one gamma, all
folds and all C share their kernel rows, each solution starts from a neighbouring one, and the
held-out rows' decisions are in the gradient already.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from svmqp.kernels.exponents import Exponents
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array, slices
from svmqp.runtime.fan_out import fan_out, slots
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team
from svmqp.solvers.point import Point
from svmqp.solvers.route import improve
from svmqp.solvers.run import Run
from svmqp.solvers.verdict import is_proven
from svmqp.training.calibration import calibrate
from svmqp.training.data import Data
from svmqp.training.fit import Settings, Task, Trainer
from svmqp.training.machine import Machine, decisions_at, machine_at

FEW_FOLDS = 10  # up to here each fold remembers its solution at the last C


class Outcome(NamedTuple):
    """One task's solution at one C in one fold."""

    proven: bool
    machine: Machine | None  # if the judge needs it
    decisions: Array | None  # if not: those of the fold's test rows


class Judge(Protocol):
    """Knows the folds, and scores what was learnt in them."""

    folds: int
    regression: bool
    needs_machines: bool

    def weight(self, fold: int) -> Array:
        """Of every row, in that fold's training set."""

    def copies(self, fold: int) -> Array:
        """The same without class weights."""

    def test_rows(self, fold: int) -> Array: ...

    def calibration_folds(self, fold: int) -> Array | None: ...

    def score(self, fold: int, C: float, data: Data, outcomes: list[Outcome | None]) -> float: ...


class Part(NamedTuple):
    """What one thread or worker does at a time: all C, for one gamma and some folds."""

    gamma: int
    folds: slice


@dataclass
class Search:
    data: Data
    weight: Array
    tasks: Sequence[Task]
    formulation: Callable[..., Problem]  # also takes C
    settings: Settings
    Cs: Array  # ascending
    gammas: Array
    judge: Judge

    def __post_init__(self) -> None:
        # A score is NaN until it is known, so an interrupted search has its finished cells.
        self.scores = np.full((len(self.Cs), len(self.gammas), self.judge.folds), np.nan)
        self.unproven = np.zeros(self.scores.shape, bool)
        self.exponents = Exponents(self.data.X, self.data.columns)

    def run(self, team: Team) -> None:
        at_once, folds = slots(team), self.judge.folds
        shares = -(-at_once // len(self.gammas))
        gammas = np.argsort(self.gammas)
        parts = [Part(g, some) for g in gammas for some in slices(folds, -(-folds // shares))]
        budget = self.settings.cache_bytes
        if len(self.gammas) > 2 and self.data.kernel.name == "rbf":
            budget -= self.exponents.reserve(budget // 2)
        self.settings = replace(self.settings, cache_bytes=budget // min(team.threads, len(parts)))

        def finished(index: int, result: tuple[Array, Array]) -> None:
            cells = np.s_[:, parts[index].gamma, parts[index].folds]
            self.scores[cells], self.unproven[cells] = result

        total = self.scores.size * len(self.tasks)
        with Progress(self.settings.verbose, total, "fits", estimate=True) as progress:
            fan_out(self, parts, team, progress, finished)

    def __call__(self, part: Part, team: Team, progress: Progress) -> tuple[Array, Array]:
        data = replace(self.data, kernel=replace(self.data.kernel, gamma=self.gammas[part.gamma]))
        first = partial(self.formulation, C=self.Cs[0])
        trainer = Trainer(data, self.weight, self.tasks, first, self.settings)
        if self.hold:
            trainer.dtype = np.float64
        if gram := self.exponents.gram(data.kernel, trainer.dtype, team):
            trainer.prepared = gram, True
        folds = range(self.judge.folds)[part.folds]
        paths = [self._path(trainer, task, folds, team, progress) for task in self.tasks]
        # The pairs take turns with this thread's cache; a lone task can be scored as it goes.
        by_C = zip(*(paths if len(paths) == 1 else map(list, paths)), strict=True)

        scores, unproven = self.scores[:, part.gamma], self.unproven[:, part.gamma]
        last: dict[int, list[Outcome | None]] = {}
        for c, by_task in enumerate(by_C):
            for fold, *outcomes in zip(folds, *by_task, strict=True):
                team.check()
                same = c > 0 and all(a is b for a, b in zip(outcomes, last[fold], strict=True))
                unproven[c, fold] = not all(outcome.proven for outcome in outcomes if outcome)
                last[fold] = outcomes
                score = self.judge.score
                scores[c, fold] = (
                    scores[c - 1, fold] if same else score(fold, self.Cs[c], data, outcomes)
                )
        return scores[:, part.folds], unproven[:, part.folds]

    @cached_property
    def hold(self) -> bool:
        """Whether each task keeps all of its K. So many fits use it that this soon pays."""
        size = max(len(task.rows) for task in self.tasks) * (2 if self.judge.regression else 1)
        most = 8192 if self.data.X.shape[-1] > 32 else 4096  # cheap values are soon computed again
        return size <= most and 12 * size**2 <= self.settings.cache_bytes

    def _path(
        self, trainer: Trainer, task: Task, folds: range, team: Team, progress: Progress
    ) -> Iterator[list[Outcome | None]]:
        """For each C in turn, the task's outcome in each fold."""
        full, blank = trainer.begin(task, team, progress, self.hold)
        remember = self.judge.folds <= FEW_FOLDS
        points: dict[int, Point] = {}
        final: dict[int, Outcome | None] = {}

        def solve(start: Point, problem: Problem, growth: float) -> tuple[Point, Run]:
            run = blank.again(warm=bool(start.beta.any()))
            point = start.relocated(problem, growth)
            return improve(point, self.settings.solver, self.settings.tol, run, exact=False), run

        for c, C in enumerate(self.Cs):
            growth = C / self.Cs[max(0, c - 1)]
            formulation = partial(self.formulation, C=C)
            if not remember:
                problem = formulation(full.problem.gram, task.y, self.weight[task.rows])
                full, _ = solve(full, problem, growth)
            outcomes = []
            for fold in folds:
                outcome = final.get(fold)
                weight = self.judge.weight(fold)[task.rows]
                problem = formulation(full.problem.gram, task.y, weight)
                if fold not in final and _has_both_signs(problem):
                    # If no support vector is held out, the start is the solution: no refit.
                    start = (points[fold], growth) if fold in points else (full, 1.0)
                    point, run = solve(start[0], problem, start[1])
                    outcome = self._outcome(point, run, task, fold)
                    if remember:
                        full = points[fold] = point
                    alpha = np.abs(point.beta)
                    if self.judge.calibration_folds(fold) is None and not _any_at_cap(
                        alpha, problem
                    ):
                        final[fold] = outcome  # C does not bind, so a larger one changes nothing
                outcomes.append(outcome)
                progress.advance(
                    partial("C={:g}, gamma={:.3g}".format, C, trainer.data.kernel.gamma)
                )
            yield outcomes

    def _outcome(self, point: Point, run: Run, task: Task, fold: int) -> Outcome:
        tol = self.settings.tol
        if not self.judge.needs_machines:
            decisions = np.zeros(len(self.weight))
            decisions[task.rows] = decisions_at(point)
            return Outcome(is_proven(point, tol), None, decisions[self.judge.test_rows(fold)])
        machine = replace(machine_at(point, tol, run), history=())
        if (inner := self.judge.calibration_folds(fold)) is not None:
            copies = self.judge.copies(fold)[task.rows]
            sigmoid = calibrate(point, copies, inner[task.rows], self.settings.solver, run)
            machine = replace(machine, sigmoid=sigmoid)
        return Outcome(machine.certificate.status in ("optimal", "stationary"), machine, None)


def _has_both_signs(problem: Problem) -> bool:
    """False for a pair of classes of which a fold has no training row of one."""
    return bool(problem.upper.any() and problem.lower.any())


def _any_at_cap(alpha: Array, problem: Problem) -> bool:
    return bool(((alpha == problem.cap) & (alpha > 0)).any())
