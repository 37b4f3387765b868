"""Which variables a round works on."""

import numpy as np

from svmqp import tuning
from svmqp.runtime.arrays import TINY, Array
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Answer, Engine


class WorkingSet:
    """Chooses the blocks of one descent, and learns from how they went."""

    def __init__(self, point: Iterate, engine: Engine) -> None:
        self.size, self.costs, self.engine = len(point.problem), point.K.costs, engine
        self.small = self.size <= tuning.HELD_VARIABLES
        self.whole = self.small or (self.costs.whole and not engine.factorises)  # one block is all
        self.on_demand = self.costs.lazy_rows >= tuning.LAZY_VARIABLES and not engine.factorises
        # A block takes free variables, and violators that would rise and that would fall.
        self.most_free, self.violators = tuning.MOST_FREE, tuning.FIRST_VIOLATORS
        self.most_violators = tuning.MOST_VIOLATORS[0 if engine.factorises else 1 + self.on_demand]
        self.rounds = self.last_progress = 0
        self.best_violation = np.inf
        self.bounds: Array | None = None  # where each variable was, `PATIENCE` rounds ago

    @property
    def budget(self) -> int | None:
        """SMO steps for a large problem in one block. More would be cheaper on smaller ones."""
        return tuning.SMO_STEPS_PER_VARIABLE * self.size if self.whole and not self.small else None

    def choose(self, point: Iterate) -> tuple[Array, float]:
        """The variables of the next block, and the share of the violation to leave in it."""
        if self.whole:
            # SMO never picks a row that is held out, so it needs no copy of K without them.
            return ((point.problem.cap > 0) | (not self.engine.factorises)).nonzero()[0], 0
        slacks = slacks_of(point)
        violating = int(sum(np.count_nonzero(slack < 0) for slack in slacks))
        count = self.violators
        if not self.on_demand:  # then a block costs the square of its size
            count = min(count, violating + tuning.NEAR_VIOLATORS)
        # While many rows outside will pull the block away again, solving it finely is wasted.
        many = violating > tuning.COARSE_DEPTH * np.count_nonzero(point.conditions.free)
        variables = choose(point, slacks, self.most_free, count)
        assert len(variables) <= self.engine.largest_block
        return variables, tuning.COARSE_DEPTH if many else tuning.FINE_DEPTH

    def learn(self, point: Iterate, block: Iterate, answer: Answer, iterations: int) -> int:
        """Size the next block. Returns how many of the engine's attempts this one has used up."""
        # Aim to spend about as much on a block as on its effect on the other rows.
        solving = iterations * len(block.beta) / 2
        updating = np.count_nonzero(answer.beta != block.beta) * self.costs.row_length
        wanted = self.violators * (0.5 if solving > updating + tuning.ROUND_OVERHEAD else 2)
        most = self.most_violators
        if self.engine.factorises:  # many free variables cost little more with others beside them
            beside = int(np.count_nonzero(point.conditions.free) * tuning.VIOLATORS_PER_FREE)
            most = max(most, min(beside, tuning.MOST_VIOLATORS[-1]))
        self.violators = min(max(int(wanted), tuning.FEWEST_VIOLATORS), most)

        if answer.reached:
            return 0
        if self.budget is not None:  # no setback: smaller blocks come next
            self.whole = False
            return 0
        return self.engine.attempts if self.whole else 1

    def unsettled(self, point: Iterate, tolerance: float) -> Array | None:
        """The variables that are free or may yet move, if they are few enough to shrink to."""
        waited = self.rounds > (tuning.PATIENCE if self.costs.dear else tuning.SHRINK_AFTER)
        if self.whole or not (waited and tuning.SHRINK_DISTANCE * tolerance < point.violation < 1):
            return None
        conditions, reach = point.conditions, point.violation / 2
        b = point.problem.per_variable(conditions.intercepts)
        near = ((conditions.rising > b - reach) | (conditions.falling < b + reach)).nonzero()[0]
        return near if len(near) < tuning.SHRINK_SHARE * self.size else None

    def is_stuck(self, point: Iterate) -> bool:
        """Whether many rounds have neither lowered the violation nor moved rows between bounds."""
        self.rounds += 1
        if point.violation < self.best_violation / 2:
            self.best_violation, self.last_progress = point.violation, self.rounds
        waited = self.rounds - self.last_progress
        if not waited or waited % tuning.PATIENCE:
            return False
        free = point.conditions.free
        crowded = np.count_nonzero(free) > self.most_free  # then slow progress is to be expected
        earlier, self.bounds = self.bounds, np.sign(point.beta) * (1 + free)
        self.most_free = 2 * tuning.MOST_FREE
        self.most_violators = min(2 * self.most_violators, tuning.MOST_VIOLATORS_WHEN_SLOW)
        changed = np.inf if earlier is None else np.count_nonzero(earlier != self.bounds)
        return bool(not crowded and changed < tuning.SETTLED_VARIABLES)


def slacks_of(point: Iterate) -> list[Array]:
    """How far a variable at a bound is from wanting to rise, and to fall. Below 0 it violates."""
    conditions = point.conditions
    b, free = point.problem.per_variable(conditions.intercepts), conditions.free.nonzero()[0]
    slacks = [b - conditions.rising, conditions.falling - b]
    for slack in slacks:
        slack[free] = np.inf
    return slacks


def choose(point: Iterate, slacks: list[Array], most_free: int, violators: int) -> Array:
    """The free variables, and the others that pull hardest upwards and downwards, sorted."""
    conditions, groups = point.conditions, point.problem.groups
    half, violators = most_free // len(groups) // 2, violators // len(groups)
    # The worst violators tend to be neighbours, which a few steps satisfy together. To push
    # many rows to their caps, a block must see the whole overlap: a spread of the others.
    capped = 1 - np.count_nonzero(conditions.free) / (np.count_nonzero(point.beta) or 1)
    least, most = tuning.SPREAD_SHARE
    spread = int(violators * min(max(capped, least), most))
    chosen = []
    for group in groups:
        free = conditions.free[group].nonzero()[0]
        for slack in (either[group] for either in slacks):
            violating = (slack < 0).nonzero()[0]
            if len(violating) > violators:
                slack[_spread(violating, spread)] = -np.inf
            chosen.append(group.start + _smallest(slack, violators))
        if len(free) > 2 * half:  # too many: those farthest from agreeing
            order = np.argsort(point.gradient[group][free])
            free = free[np.concatenate([order[:half], order[-half:]])]
        chosen.append(group.start + free)
    return np.sort(np.concatenate(chosen))


def _smallest(values: Array, count: int) -> Array:
    """Where the `count` smallest values below ∞ are; among equal ones, an even spread."""
    last = np.partition(values, count - 1)[count - 1] if count <= len(values) else np.inf
    last = min(last, 1 / TINY)
    better, equal = (values < last).nonzero()[0], (values == last).nonzero()[0]
    return np.concatenate([better, _spread(equal, min(len(equal), count - len(better)))])


def _spread(among: Array, count: int) -> Array:
    return among[np.arange(count) * len(among) // max(1, count)]
