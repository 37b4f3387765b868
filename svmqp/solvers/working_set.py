"""Which variables a round works on."""

import numpy as np

from svmqp.runtime.arrays import Array
from svmqp.solvers.point import Block, Point

MOST_FREE = 2048  # free variables in a block; doubled once if progress is slow
PATIENCE = 12  # rounds in which the violation should halve


class WorkingSet:
    """Chooses the blocks of one descent, and learns from how they went."""

    def __init__(self, point: Point, factorises: bool) -> None:
        problem = point.problem
        self.problem, self.factorises, lazy = problem, factorises, point.lazy_rows
        self.held = isinstance(point, Block) and point.w is None and not factorises  # K is at hand
        at_once = self.held or (point.w is not None and problem.small and not factorises)
        self.whole = at_once or len(problem) <= max(512, min(lazy, 2048))  # one block is all of it
        self.unfinished = 0  # how often such a block has used up its budget
        # Fixed variables in a block, from either end of the ranking. A block whose kernel is
        # computed in full costs the square of its size.
        self.most_per_end = 128 if factorises else 512 if lazy >= 2048 else 256
        self.per_end, self.most_free = 128, MOST_FREE
        self.rounds = self.rounds_at_mark = 0
        self.mark = np.inf
        self.places: Array | None = None

    @property
    def budget(self) -> int | None:
        """SMO steps for a large problem in one block. More would be cheaper on smaller ones."""
        size = len(self.problem)
        if not self.whole or size <= 512:
            return None
        brief = self.held and not self.unfinished  # a block of a held K is quickly formed
        return min(3 * size, 2**20 // size) if brief else 3 * size

    def falls_back(self) -> bool:
        """After an unfinished block: whether another size or budget will be tried."""
        falls = self.budget is not None
        self.whole &= not falls
        self.unfinished += falls
        return falls

    def choose(self, point: Point) -> tuple[Array, float]:
        """The variables of the next block, and the share of the violation to leave in it."""
        free = int(np.count_nonzero(point.conditions.free))
        if self.held and self.unfinished:
            # A block takes the free variables. If they are many, copying it costs what it saves.
            tries = PATIENCE if free > MOST_FREE else 2 if 4 * free > len(self.problem) else 1
            self.whole = self.unfinished < tries
        if self.whole:
            # SMO never picks a row that is held out, so it needs no copy of K without them.
            return ((self.problem.cap > 0) | (not self.factorises)).nonzero()[0], 0
        slacks = slacks_of(point)
        violators = int(sum(np.count_nonzero(slack < 0) for slack in slacks))
        per_end = self.per_end if point.lazy_rows >= 2048 else min(self.per_end, 32 + violators)
        # While many rows outside will pull the block away again, solving it finely is wasted.
        depth = 1 / 8 if 8 * violators > free else 1 / 200
        return choose(point, slacks, self.most_free, per_end), depth

    def adapt(self, point: Point, step: Array, iterations: int) -> None:
        """Aim to spend about as much on a block as on its effect on the other rows."""
        solving = iterations * len(step) / 2
        updating = np.count_nonzero(step) * len(self.problem.gram) + 10**6
        wanted = self.per_end // 2 if solving > updating else self.per_end * 2
        # A factorisation of many free variables costs little more with others beside them.
        beside = self.factorises * min(int(np.count_nonzero(point.conditions.free)) // 3, 512)
        self.per_end = min(max(wanted, 64), max(self.most_per_end, beside))

    def may_shrink(self, violation: float, aim: float) -> bool:
        """Not before the margin has taken shape, nor just before the end. Dear rows are cached
        at full length, and would be computed twice."""
        gram = self.problem.gram
        waited = self.rounds > (PATIENCE if gram.worth_caching and gram.width > 128 else 2)
        return waited and not self.whole and 16 * aim < violation < 1

    def is_stuck(self, point: Point) -> bool:
        """Whether many rounds have neither lowered the violation nor moved rows between bounds."""
        self.rounds += 1
        if point.violation() < self.mark / 2:
            self.mark, self.rounds_at_mark = point.violation(), self.rounds
        waited = self.rounds - self.rounds_at_mark
        if not waited or waited % PATIENCE:
            return False
        free = point.conditions.free
        crowded = np.count_nonzero(free) > self.most_free  # then slow progress is to be expected
        earlier, self.places = self.places, np.sign(point.beta) * (1 + free)
        self.most_free, self.most_per_end = 2 * MOST_FREE, min(2 * self.most_per_end, 1024)
        changed = np.inf if earlier is None else np.count_nonzero(earlier != self.places)
        return bool(not crowded and changed < 64)


def slacks_of(point: Point) -> list[Array]:
    """How far each fixed variable is from wanting to rise, and to fall. Below 0 it violates."""
    conditions = point.conditions
    level, free = point.problem.per_variable(conditions.levels), conditions.free.nonzero()[0]
    slacks = [level - conditions.rising, conditions.falling - level]
    for slack in slacks:
        slack[free] = np.inf
    return slacks


def choose(point: Point, slacks: list[Array], most_free: int, per_end: int) -> Array:
    """The free variables, and the fixed ones that pull hardest upwards and downwards, sorted."""
    conditions, groups = point.conditions, point.problem.groups
    half, per_end = most_free // len(groups) // 2, per_end // len(groups)
    # The worst violators tend to be neighbours, which a few steps satisfy together. To push
    # many rows to their caps, a block must see the whole overlap: a spread of the others.
    capped = 1 - np.count_nonzero(conditions.free) / (np.count_nonzero(point.beta) or 1)
    spread = int(per_end * min(max(capped, 0.1), 0.8))
    chosen = []
    for group in groups:
        free = conditions.free[group].nonzero()[0]
        for slack in (either[group] for either in slacks):
            violators = (slack < 0).nonzero()[0]
            if len(violators) > per_end:
                slack[_spread(violators, spread)] = -np.inf
            chosen.append(group.start + _smallest(slack, per_end))
        if len(free) > 2 * half:  # too many: those farthest from agreeing
            order = np.argsort(point.gradient[group][free])
            free = free[np.concatenate([order[:half], order[-half:]])]
        chosen.append(group.start + free)
    return np.sort(np.concatenate(chosen))


def contenders(point: Point) -> Array:
    """The variables that are free, or so near their level that they may yet move."""
    conditions, reach = point.conditions, point.violation() / 2
    level = point.problem.per_variable(conditions.levels)
    near = (conditions.rising > level - reach) | (conditions.falling < level + reach)
    return near.nonzero()[0]


def _smallest(values: Array, count: int) -> Array:
    """Where the `count` smallest values below ∞ are; among equal ones, an even spread."""
    last = min(
        np.partition(values, count - 1)[count - 1] if count <= len(values) else np.inf, 1e300
    )
    better, equal = (values < last).nonzero()[0], (values == last).nonzero()[0]
    return np.concatenate([better, _spread(equal, min(len(equal), count - len(better)))])


def _spread(among: Array, count: int) -> Array:
    return among[np.arange(count) * len(among) // max(1, count)]
