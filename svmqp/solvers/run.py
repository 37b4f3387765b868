"""What a solver is asked for, and the tally that it keeps on the way."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.problem.certificate import relative_gap
from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import seconds_compiling
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team
from svmqp.solvers.iterate import Iterate

Clock = tuple[float, float]  # from when, by time.time, and for how many seconds


def seconds_since(started: float) -> float:
    """Compiling is not counted, or the first fit after installing would have no time at all."""
    return time.time() - started - seconds_compiling(started)


def seconds_left(clock: Clock) -> float:
    started, seconds = clock
    return seconds - seconds_since(started)


class Goal(NamedTuple):
    solver: str = "auto"
    tol: float = 1e-3
    exact: bool = False  # whether to go on past `tol`, to the optimum itself
    definite: bool = True  # whether K is known to be positive semi-definite
    convex: bool | None = True  # whether it is along feasible steps; None: not known
    max_iter: float = np.inf
    time_limit: Clock = (np.inf, np.inf)
    margin: Callable[..., Any] | None = None  # the formulation's, if `tol` could blur it

    def aim(self, tol: float) -> float:
        """Of an engine. Where the polish will follow, a finer one leaves it less to do."""
        return tuning.POLISHED_SMO * tol if self.exact else tol


@dataclass
class Run:
    """The solving of one problem, or of one stack."""

    goal: Goal
    team: Team
    progress: Progress
    warm: bool = False  # whether the start is near the optimum
    iterations: int = 0
    methods: list[str] = field(default_factory=list)
    history: list[tuple[int, float]] = field(default_factory=list)  # iterations, violation
    beta: Array | None = None  # as last recorded
    whole: Iterate | None = None  # the loop's last point that was not shrunk

    def record(self, violation: float, beta: Array) -> None:
        self.history.append((self.iterations, violation))
        self.beta = beta

    def record_point(self, point: Iterate) -> None:
        self.record(point.violation, point.beta)
        self.whole = self.whole if point.shrunk else point

    def method_names(self) -> str:
        return "+".join(dict.fromkeys(self.methods))

    def describe(self) -> str:
        if self.beta is None:
            return "starting"
        return f"violation {self.history[-1][1]:.2g}, {np.count_nonzero(self.beta)} support vectors"

    def share_done(self) -> float:
        """Roughly, of the time. The gap closes first; then the violation falls digit by digit."""
        if self.whole is None:
            return 0.0
        gap = min(1.0, relative_gap(*self.whole.objectives()))
        first, last, tol = self.history[0][1], self.history[-1][1], self.goal.tol
        digits = np.log(first / max(last, tol)) / np.log(first / tol) if first > tol else 1
        return float(tuning.GAP_SHARE * (1 - gap) + (1 - tuning.GAP_SHARE) * max(0, digits))

    def limit_reached(self) -> str:
        """The name of the limit that ends this run, or "". Long loops call this often."""
        self.team.check()
        self.progress.show(self.describe, self.share_done)
        if self.iterations >= self.goal.max_iter:
            return "max_iter"
        return "time_limit" if self.seconds_left() <= 0 else ""

    def must_stop(self) -> bool:
        """Even a run that is out of time gets one round, so that its model is usable."""
        return bool(self.limit_reached() and (self.iterations or self.overdue()))

    def seconds_left(self) -> float:
        return seconds_left(self.goal.time_limit)

    def overdue(self) -> bool:
        """Whether there is not even time left to make the model usable."""
        return self.seconds_left() <= -tuning.GRACE_SECONDS

    def steps_left(self, wanted: float) -> int:
        return int(min(wanted, self.goal.max_iter - self.iterations))


class Answer(NamedTuple):
    """An engine's new multipliers for a block."""

    beta: Array
    reached: bool  # whether it met the tolerance that it was given
    w: Array | None = None  # a linear kernel's w, where that is known better than by Zᵀβ


class Engine(NamedTuple):
    solve: Callable[[Iterate, float, int | None, Run], Answer]  # block, tolerance, budget of steps
    largest_block: float
    attempts: int  # failures that it may have before another engine takes over
    factorises: bool  # then a block's cost grows with the cube of its size
