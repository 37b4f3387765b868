"""The one problem that every formulation comes down to."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from svmqp.runtime.arrays import EPS, Array


@dataclass
class Problem:
    """In signed multipliers β = sign·α:

        minimise    ½ βᵀKβ − targetᵀβ
        subject to  0 ≤ α ≤ cap,  and  Σ β[group] = total  for each group

    Solvers work with g = target − Kβ, which they call the gradient: it is that of the
    maximised dual, so a variable gains by rising where g is large.

    Variables lie along the last axis. With one more axis in `row`, `cap` and the totals, this is
    a *stack* of problems, such as the pairs of many classes. Shorter ones are padded with cap 0.
    """

    row: Array  # the training row behind each variable; regression uses each row twice
    sign: Array
    cap: Array  # infinite for a hard margin; 0 holds a row out
    target: Array
    groups: tuple[slice, ...]
    totals: tuple[Any, ...]

    def __post_init__(self) -> None:
        far_end = self.sign * self.cap
        self.lower, self.upper = np.minimum(far_end, 0), np.maximum(far_end, 0)
        self.hard = bool(self.cap.max() == np.inf)

    def __len__(self) -> int:
        return len(self.sign)

    def free(self, beta: Array) -> Array:
        """Which variables lie strictly between their bounds."""
        return (beta > self.lower) & (beta < self.upper)

    def capped(self, beta: Array) -> Array:
        """Which are support vectors with α at its cap."""
        return (np.abs(beta) == self.cap) & (beta != 0)

    def nearest_bound(self, beta: Array) -> Array:
        return np.where(np.abs(beta) > self.cap / 2, self.sign * self.cap, 0)

    def per_variable(self, of_group: list[Any]) -> Array:
        """Each group's number, for each of its variables."""
        if len(of_group) == 1:
            return np.asarray(of_group[0])[..., None]
        sizes = [group.stop - group.start for group in self.groups]
        return np.array(of_group).T.repeat(sizes, axis=-1)

    def part(self, variables: Array, totals: Any, member: tuple[int, ...] = ()) -> "Problem":
        """The problem in some variables (sorted) alone; of a stack, in those of one member."""
        ends = [0, *(int(variables.searchsorted(group.stop)) for group in self.groups)]
        return Problem(
            self.row[member][variables],
            self.sign[variables],
            self.cap[member][variables],
            self.target[variables],
            tuple(slice(a, b) for a, b in pairwise(ends)),
            tuple(totals),
        )

    def sums(self, beta: Array) -> list[Any]:
        return [beta[..., group].sum(axis=-1) for group in self.groups]

    def first_point(self) -> Array:
        """A feasible β with few non-zeros: each group's first variables make up its total."""
        beta = np.zeros(self.cap.shape)
        for group, total in zip(self.groups, self.totals, strict=True):
            if np.count_nonzero(total):
                cap = self.cap[..., group]
                left = np.abs(total)[..., None] - (cap.cumsum(axis=-1) - cap)
                beta[..., group] = self.sign[group] * np.minimum(np.maximum(left, 0), cap)
        return beta

    def feasible(self, beta: Array) -> Array:
        """Clip `beta` to the bounds, then restore each sum by moving few variables."""
        beta = np.minimum(np.maximum(beta, self.lower), self.upper)
        for group, total in zip(self.groups, self.totals, strict=True):
            part, lower, upper = (a[..., group] for a in (beta, self.lower, self.upper))
            _restore_sums(np.atleast_2d(part), np.atleast_2d(lower), np.atleast_2d(upper), total)
        return beta


def _restore_sums(beta: Array, lower: Array, upper: Array, total: Any) -> None:
    """In each row, fill variables up to their bounds in turn until the sum is `total`."""
    missing = total - beta.sum(axis=1)
    off = (np.abs(missing) > 4 * EPS * np.abs(beta).sum(axis=1)).nonzero()[0]
    if not len(off):
        return
    # Free variables go first and zeros last, so that these stay zeros if they can.
    rank = ((beta <= lower) | (beta >= upper)).view(np.int8) + (beta == 0)
    order = rank[off].argsort(kind="stable")
    for count in np.count_nonzero(beta, axis=1).max() + 1, None:  # mostly the first will do
        place = off[:, None], order[:, :count]
        bound = np.where(missing[off, None] > 0, upper[place], lower[place])
        filled = np.abs(bound - beta[place]).cumsum(axis=1) <= np.abs(missing[off, None])
        if not filled[:, -1].any():
            break
    beta[place] = np.where(filled, bound, beta[place])
    last = off, order[np.arange(len(off)), filled[:, :-1].sum(axis=1)]  # which takes the rest
    rest = (total - beta.sum(axis=1))[off]
    beta[last] = np.minimum(np.maximum(beta[last] + rest, lower[last]), upper[last])
