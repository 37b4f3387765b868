"""Which variables a round works on."""

import numpy as np

from svmqp import tuning
from svmqp.runtime.arrays import TINY, Array, evenly_spread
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
        self.violators = tuning.FIRST_VIOLATORS
        self.most_violators = tuning.MOST_VIOLATORS[0 if engine.factorises else 1 + self.on_demand]
        self.rounds = self.last_progress = self.failures = 0
        self.best_violation = np.inf
        self.bounds: Array | None = None  # where each variable was, `PATIENCE` rounds ago

    @property
    def budget(self) -> int | None:
        """SMO steps for a large problem in one block. More would be cheaper on smaller ones."""
        return tuning.SMO_STEPS_PER_VARIABLE * self.size if self.whole and not self.small else None

    def choose(self, point: Iterate) -> tuple[Array, float]:
        """The variables of the next block, and the share of its violation to leave in it."""
        if self.whole:
            # SMO never picks a row that is held out, so it needs no copy of K without them.
            return ((point.problem.cap > 0) | (not self.engine.factorises)).nonzero()[0], 0
        conditions = point.conditions
        violating = int(sum(np.count_nonzero(cost < 0) for cost in conditions.reduced_costs))
        free = np.count_nonzero(conditions.free)
        most_free = tuning.MOST_FREE if free > tuning.ALL_FREE else tuning.ALL_FREE
        count = self.violators
        if not self.on_demand:  # then a block costs the square of its size
            count = min(count, violating + tuning.NEAR_VIOLATORS)

        # The worst violators tend to be neighbours, which a few steps satisfy together. To push
        # many rows to their caps, a block must see the whole overlap: a spread of the others.
        capped, (least, most) = 1 - free / (np.count_nonzero(point.beta) or 1), tuning.SPREAD_SHARE
        spread, least_pull = min(max(capped, least), most), 0.0
        # While many rows outside will pull the block away again, solving it finely is wasted.
        pulled = violating > tuning.COARSE_DEPTH * free or free > most_free
        depth = tuning.COARSE_DEPTH if pulled else tuning.FINE_DEPTH
        if violating > tuning.MANY_VIOLATORS and capped > most and not self.engine.factorises:
            # With noisy labels f is far from its final shape for most of the fit. A row that is
            # moved for a small or a local gain then has to be moved back.
            spread, least_pull, depth = 1.0, tuning.WEAK_PULL * point.violation, tuning.NOISY_DEPTH

        variables = choose(point, most_free, count, spread, least_pull)
        assert len(variables) <= self.engine.largest_block
        return variables, depth

    def learn(self, point: Iterate, block: Iterate, answer: Answer, iterations: int) -> bool:
        """Size the next block. Returns whether the engine has failed on this one."""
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
            return False
        if self.budget is not None:  # no failure: smaller blocks come next
            self.whole = False
            return False
        self.failures += self.engine.attempts if self.whole else 1
        return True

    def give_up(self) -> None:
        self.failures = self.engine.attempts

    def unsettled(self, point: Iterate, tolerance: float) -> tuple[Array, float] | None:
        """The variables that are free or may yet move, if they are few enough to shrink to, and
        the tolerance to solve them to."""
        waited = self.rounds > (tuning.PATIENCE if self.costs.dear else tuning.SHRINK_AFTER)
        if self.whole or not waited:
            return None
        cost, free = np.minimum(*point.conditions.reduced_costs), point.conditions.free
        reach = point.violation / 2
        pulling, distance = (cost < 0) | free, tuning.SHRINK_DISTANCE
        if np.count_nonzero(pulling) > tuning.MANY_VIOLATORS:
            # Among so many the worst is an outlier, and the typical one tells how far f will move.
            pulls = point.conditions.residual.compress(pulling)
            reach = min(reach, tuning.TYPICAL_REACH * np.sqrt(pulls @ pulls / len(pulls)))
            distance = tuning.EARLY_SHRINK_DISTANCE
        elif point.violation >= tuning.SHRINK_VIOLATION:
            return None
        near = ((cost < reach) | free).nonzero()[0]
        if point.violation <= distance * tolerance or len(near) >= tuning.SHRINK_SHARE * self.size:
            return None
        if np.count_nonzero(cost < 0) > tuning.MANY_VIOLATORS:  # some others will move after all
            tolerance = max(tolerance, tuning.EARLY_SHRINK_DEPTH * point.violation)
        return near, tolerance

    def is_stuck(self, point: Iterate) -> bool:
        """Whether the engine has failed too often, or many rounds have neither lowered the
        violation nor moved rows between bounds."""
        if self.failures >= self.engine.attempts:
            return True
        self.rounds += 1
        if point.violation < self.best_violation / 2:
            self.best_violation, self.last_progress = point.violation, self.rounds
        waited = self.rounds - self.last_progress
        if not waited or waited % tuning.PATIENCE:
            return False
        free = point.conditions.free
        overfull = np.count_nonzero(free) > tuning.ALL_FREE  # then slow progress is to be expected
        earlier, self.bounds = self.bounds, np.sign(point.beta) * (1 + free)
        self.most_violators = min(2 * self.most_violators, tuning.MOST_VIOLATORS_WHEN_SLOW)
        changed = np.inf if earlier is None else np.count_nonzero(earlier != self.bounds)
        return bool(not overfull and changed < tuning.SETTLED_VARIABLES)


def choose(
    point: Iterate, most_free: int, violators: int, spread: float, least_pull: float = 0.0
) -> Array:
    """The free variables, and others that pull upwards and downwards, sorted.

    Of each direction's `violators`, the share `spread` come from all over those that pull by more
    than `least_pull`, and the rest are those that pull hardest.
    """
    groups = point.problem.groups
    most_free, violators = most_free // len(groups), violators // len(groups)
    chosen = []
    for group in groups:
        for cost in (either[group].copy() for either in point.conditions.reduced_costs):
            pulling = (cost < -least_pull).nonzero()[0]
            if len(pulling) > violators:
                cost[evenly_spread(pulling, int(spread * violators))] = -np.inf
            chosen.append(group.start + _smallest(cost, violators))
        free = point.conditions.free[group].nonzero()[0]
        if len(free) > most_free:
            # Too many. Those farthest from agreeing lie together, and the others would undo their
            # work round after round. So most of the block is a spread of the others.
            by_gradient = free[point.gradient[group][free].argsort()]
            end = max(1, int(tuning.WORST_FREE_SHARE * most_free / 2))
            between = evenly_spread(by_gradient[end:-end], most_free - 2 * end)
            free = np.concatenate([by_gradient[:end], between, by_gradient[-end:]])
        chosen.append(group.start + free)
    return np.sort(np.concatenate(chosen))


def _smallest(values: Array, count: int) -> Array:
    """Where the `count` smallest values below ∞ are; among equal ones, an even spread."""
    last = np.partition(values, count - 1)[count - 1] if count <= len(values) else np.inf
    last = min(last, 1 / TINY)
    better, equal = (values < last).nonzero()[0], (values == last).nonzero()[0]
    return np.concatenate([better, evenly_spread(equal, min(len(equal), count - len(better)))])
