"""Bounds the error of a gradient that was built from float32 kernel values."""

import numpy as np

from svmqp.kernels.choice import in_float64
from svmqp.runtime.arrays import Array, slices
from svmqp.runtime.team import Team
from svmqp.solvers.point import Point

SAFETY = 3  # the sample's largest error is about 2.5 standard deviations; this makes it over 7


def worst_case_floor(point: Point) -> Array:
    """A bound that needs no measuring: as if the errors of all the terms had the same sign."""
    problem, magnitude = point.problem, point.problem.magnitude
    terms = magnitude * np.abs(point.beta)
    independent = problem.gram.float32_error * float(terms @ terms) ** 0.5
    return magnitude * max(2.0**-24 * float(terms.sum()), independent)


def measured_floor(point: Point, team: Team) -> Array:
    """A bound on the error of each g, from recomputing 64 of them in float64."""
    problem, magnitude = point.problem, point.problem.magnitude
    beta = problem.per_row(point.beta)
    support = np.flatnonzero(beta)
    if not len(support):
        return point.kernel_floor()
    # Rows spread over the data, and those whose terms are largest.
    spread = np.linspace(0, len(problem) - 1, 40).astype(np.intp)
    heavy = [_largest(magnitude), _largest(magnitude * np.abs(point.beta))]
    sample = np.concatenate([spread, *heavy])
    samples = problem.gram.X[problem.gram.rows[problem.row[sample]]]

    def share(part: slice) -> Array:
        exact = in_float64(problem.gram, support[part], team)
        return exact.block(exact.queries(samples)) @ beta[support[part]]

    gradient = problem.target[sample] - sum(team.map(share, slices(len(support), 2048)))
    # Errors grow with a row's magnitude, but not down to nothing.
    size = np.maximum(magnitude, magnitude.mean())
    return SAFETY * size * np.max(np.abs(gradient - point.gradient[sample]) / size[sample])


def _largest(values: Array) -> Array:
    threshold = np.partition(values, max(0, len(values) - 12))[-12:][0]
    above = np.flatnonzero(values > threshold)
    return np.concatenate([above, np.flatnonzero(values == threshold)[: 12 - len(above)]])
