"""What the loop and an engine tell each other."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from svmqp.runtime.arrays import Array
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team


@dataclass
class Run:
    """The limits and the tally of solving one problem."""

    team: Team
    progress: Progress
    convex: bool | None = True  # None: not known
    max_iter: float = np.inf
    deadline: float = np.inf  # on the clock of time.time
    warm: bool = False  # whether the start is near the optimum
    iterations: int = 0
    budget: int | None = None  # of SMO steps for the current block, if not the usual
    engines: list[str] = field(default_factory=list)
    history: list[tuple[int, float]] = field(default_factory=list)  # iterations, violation
    beta: Array | None = None  # as last recorded

    def again(self, warm: bool) -> "Run":
        """A new run under the same limits."""
        return Run(self.team, self.progress, self.convex, self.max_iter, self.deadline, warm)

    def record(self, violation: float, beta: Array) -> None:
        self.history.append((self.iterations, violation))
        self.beta = beta

    def describe(self) -> str:
        if self.beta is None:
            return "starting"
        return f"violation {self.history[-1][1]:.2g}, {np.count_nonzero(self.beta)} support vectors"

    def limit_reached(self) -> str | None:
        """The name of the limit that ends this run, if any. Long loops call this often."""
        self.team.check()
        self.progress.show(self.describe)
        if self.iterations >= self.max_iter:
            return "max_iter"
        return "time_limit" if time.time() >= self.deadline else None

    def steps_left(self, wanted: int) -> int:
        return int(min(wanted, self.max_iter - self.iterations))


class Answer(NamedTuple):
    """An engine's new multipliers for a block."""

    beta: Array
    reached: bool  # whether it met the aim that it was given
    w: Array | None = None  # a linear kernel's w, where that is known better than Σβx
    gradient: Array | None = None  # of the whole problem, if the engine had all the rows for it
