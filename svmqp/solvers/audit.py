"""Measures the error of a gradient that was built from float32 kernel values."""

import numpy as np

from svmqp.kernels.choice import in_float64
from svmqp.runtime.arrays import Array, slices
from svmqp.runtime.team import Team
from svmqp.solvers.point import Point

SAFETY = 4  # the sample's largest error is about 2.5 standard deviations; this makes it 10


def measured_floor(point: Point, team: Team) -> Array:
    """A bound on the error of each g, from recomputing 64 of them in float64."""
    problem, magnitude = point.problem, point.problem.magnitude
    beta = problem.per_row(point.beta)
    support = np.flatnonzero(beta)
    if not len(support):
        return Point.floor(point)
    # Rows spread over the data, and those whose terms are largest.
    spread = np.linspace(0, len(problem) - 1, 40).astype(np.intp)
    heavy = [np.argsort(size)[-12:] for size in (magnitude, magnitude * np.abs(point.beta))]
    sample = np.concatenate([spread, *heavy])
    samples = problem.gram.X[problem.gram.rows[problem.row[sample]]]

    def share(part: slice) -> Array:
        exact = in_float64(problem.gram, support[part], team)
        return exact.block(exact.queries(samples)) @ beta[support[part]]

    gradient = problem.target[sample] - sum(team.map(share, slices(len(support), 2048)))
    # Errors grow with a row's magnitude, but not down to nothing.
    size = np.maximum(magnitude, magnitude.mean())
    return SAFETY * size * np.max(np.abs(gradient - point.gradient[sample]) / size[sample])
