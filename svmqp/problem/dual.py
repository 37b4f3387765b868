"""The one problem that every formulation comes down to."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from svmqp.kernels.gram import Gram
from svmqp.runtime.arrays import EPS, Array


@dataclass(frozen=True)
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
    cap: Array  # infinite for a hard margin
    target: Array
    groups: tuple[slice, ...]
    totals: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def lower(self) -> Array:
        return np.where(self.sign > 0, 0.0, -self.cap)

    @cached_property
    def upper(self) -> Array:
        return np.where(self.sign > 0, self.cap, 0.0)

    @cached_property
    def magnitude(self) -> Array:
        return self.gram.magnitude[self.row]

    @cached_property
    def hard(self) -> bool:
        return bool(self.cap.max() == np.inf)

    def free(self, beta: Array) -> Array:
        """Which variables lie strictly between their bounds."""
        return (beta > self.lower) & (beta < self.upper)

    def per_variable(self, of_group: list[float]) -> Array:
        return np.repeat(of_group, [group.stop - group.start for group in self.groups])

    def per_row(self, values: Array, variables: Array | slice = slice(None)) -> Array:
        """Add up the values of variables that share a row."""
        return np.bincount(self.row[variables], values, len(self.gram))

    def restrict(self, variables: Array, beta: Array) -> "Problem":
        """The constraints on some variables (sorted) while the others stay at `beta`."""
        ends = np.searchsorted(variables, [0, *(group.stop for group in self.groups)]).tolist()
        groups = tuple(slice(a, b) for a, b in pairwise(ends))
        inside = beta[variables]
        return Problem(
            self.gram,
            self.row[variables],
            self.sign[variables],
            self.cap[variables],
            self.target[variables],
            groups,
            tuple(float(inside[group].sum()) for group in groups),
        )

    def feasible(self, beta: Array) -> Array:
        """Clip `beta` to the bounds, then restore each sum by moving few variables."""
        beta = np.clip(beta, self.lower, self.upper)
        for group, total in zip(self.groups, self.totals, strict=True):
            part = beta[group]
            missing = total - part.sum()
            if abs(missing) <= 4 * EPS * np.abs(part).sum():
                continue
            bound = (self.upper if missing > 0 else self.lower)[group]
            room = np.abs(bound - part)
            # Free variables go first, the largest in front, so that zeros stay zeros.
            order = np.argsort(-np.abs(part) * self.free(beta)[group], kind="stable")
            full = np.searchsorted(np.cumsum(room[order]), abs(missing), side="right")
            part[order[:full]] = bound[order[:full]]
            if full < len(part):
                part[order[full]] += total - part.sum()
        return np.clip(beta, self.lower, self.upper)
