"""The one problem that every formulation comes down to."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from svmqp.kernels.gram import Gram
from svmqp.runtime.arrays import EPS, Array


@dataclass
class Problem:
    """In signed multipliers β = sign·α:

        minimise    ½ βᵀKβ − targetᵀβ
        subject to  0 ≤ α ≤ cap,  and  Σ β[group] = total  for each group

    Solvers work with g = target − Kβ, which they call the gradient: it is that of the
    maximised dual, so a variable gains by rising where g is large.
    """

    gram: Gram
    row: Array  # the row of `gram` behind each variable; regression uses each row twice
    sign: Array
    cap: Array  # infinite for a hard margin; 0 holds a row out
    target: Array
    groups: tuple[slice, ...]
    totals: tuple[float, ...]
    wanting: tuple[float, ...] = ()  # for each group, how many times its total was asked for

    def __post_init__(self) -> None:
        far_end = self.sign * self.cap
        self.lower, self.upper = np.minimum(far_end, 0), np.maximum(far_end, 0)
        self.magnitude = self.gram.magnitude[self.row]
        self.hard = bool(self.cap.max() == np.inf)

    def __len__(self) -> int:
        return len(self.row)

    @property
    def small(self) -> bool:
        """Whether all of K costs less than the rounds that would spare us part of it."""
        return len(self) <= 512 or len(self) ** 2 * (self.gram.width + 64) <= 2**28

    def free(self, beta: Array) -> Array:
        """Which variables lie strictly between their bounds."""
        return (beta > self.lower) & (beta < self.upper)

    def per_variable(self, of_group: list[float]) -> Array | float:
        if len(of_group) == 1:
            return of_group[0]
        return np.repeat(of_group, [group.stop - group.start for group in self.groups])

    def per_row(self, values: Array, variables: Array | slice = slice(None)) -> Array:
        """Add up the values of variables that share a row."""
        return np.bincount(self.row[variables], values, len(self.gram))

    def restrict(self, variables: Array, beta: Array) -> "Problem":
        """The constraints on some variables (sorted) while the others stay at `beta`."""
        ends = [0, *(int(variables.searchsorted(group.stop)) for group in self.groups)]
        groups = tuple(slice(a, b) for a, b in pairwise(ends))
        return Problem(
            self.gram,
            self.row[variables],
            self.sign[variables],
            self.cap[variables],
            self.target[variables],
            groups,
            tuple(float(beta[variables[group]].sum()) for group in groups),
            self.wanting,
        )

    def feasible(self, beta: Array) -> Array:
        """Clip `beta` to the bounds, then restore each sum by moving few variables."""
        beta = np.minimum(np.maximum(beta, self.lower), self.upper)
        for group, total in zip(self.groups, self.totals, strict=True):
            part = beta[group]
            missing = total - part.sum()
            if not missing or abs(missing) <= 4 * EPS * np.abs(part).sum():
                continue
            bound = (self.upper if missing > 0 else self.lower)[group]
            # Free variables go first, the largest in front, so that zeros stay zeros.
            order = np.argsort(-np.abs(part) * self.free(beta)[group], kind="stable")
            full = np.abs(bound - part)[order].cumsum().searchsorted(abs(missing), side="right")
            part[order[:full]] = bound[order[:full]]
            if full < len(part):
                last = order[full]
                low, high = sorted((part[last], bound[last]))
                part[last] = min(max(part[last] + (total - part.sum()), low), high)
        return beta

    def nearest_bound(self, beta: Array) -> Array:
        return np.where(np.abs(beta) > self.cap / 2, self.sign * self.cap, 0)
