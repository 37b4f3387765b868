"""The optimality (KKT) conditions.

Moving a little of β from row j to row i of the same group gains g[i] − g[j] per unit. So β is
optimal exactly when, in each group, no row that can rise has a larger g than a row that can
fall. The level that separates the two kinds is the multiplier of the sum: the intercept.
"""

import numpy as np

from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array


def pulls(problem: Problem, beta: Array, gradient: Array) -> tuple[Array, Array]:
    """g where a variable can rise (else −∞), and g where it can fall (else +∞)."""
    return (
        np.where(beta < problem.upper, gradient, -np.inf),
        np.where(beta > problem.lower, gradient, np.inf),
    )


def violation(problem: Problem, beta: Array, gradient: Array, error: Array | None = None) -> float:
    """The largest g[i] − g[j] over such pairs; at its worst if each g may be off by `error`."""
    rising, falling = pulls(problem, beta, gradient)
    if error is not None:
        rising, falling = rising + error, falling - error
    worst = 0.0
    for group in problem.groups:
        gap = rising[group].max(initial=-np.inf) - falling[group].min(initial=np.inf)
        worst = float(np.maximum(worst, gap))  # unlike max(), this passes a NaN on
    return worst


def levels(problem: Problem, beta: Array, gradient: Array) -> list[float]:
    """The level of each group: the mean g of its free rows, else the middle of what is allowed."""
    free = problem.free(beta)
    found = []
    for group in problem.groups:
        known = gradient[group][free[group]]
        if not len(known):
            rising, falling = pulls(problem, beta, gradient)
            ends = np.array(
                [rising[group].max(initial=-np.inf), falling[group].min(initial=np.inf)]
            )
            known = ends[np.isfinite(ends)]
        found.append(float(known.sum()) / max(1, len(known)))
    return found
