"""The classes of a fit, and the weight that each row has in it."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from svmqp.runtime.arrays import Array, Rows


class Labelled(NamedTuple):
    X: Rows
    classes: Array  # those that have any weight
    labels: Array  # positions in `classes`
    class_weight: Array
    sample_weight: Array
    weight: Array  # the product of the two


def encoded(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def labelled(
    X: Rows, classes: Array, labels: Array, sample_weight: Array, class_weight: Any
) -> Labelled:
    totals = np.bincount(labels, sample_weight)
    factors = class_weights(class_weight, classes, totals)
    weight = sample_weight * factors[labels]
    present = totals * factors > 0  # a class without weight is as if absent
    if present.sum() < 2:
        raise ValueError(
            f"y must have at least two classes with positive weight; got {present.sum()} "
            f"class: {classes[present].tolist()}. For one class there is OneClassSVM."
        )
    position = np.maximum(np.cumsum(present) - 1, 0)[labels]
    sample_weight = sample_weight * present[labels]
    return Labelled(X, classes[present], position, factors[present], sample_weight, weight)


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """One factor for each class. "balanced" evens out `totals`, the classes' sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    known = classes.tolist()
    strangers = [label for label in class_weight if label not in known]
    if strangers and any(label not in class_weight for label in known):
        raise ValueError(f"class_weight names {strangers}, but the classes in y are {known}.")
    factors = [class_weight.get(label, 1) for label in known]
    if not all(isinstance(factor, Real) and 0 <= float(factor) < np.inf for factor in factors):
        raise ValueError(f"class_weight must hold finite numbers, at least 0. Got {class_weight}.")
    return np.array(factors, dtype=np.float64)


def check_nu(nu: float, given: Labelled) -> None:
    """Each class of a pair must be able to supply half of Σα = ν·(their total weight).

    `class_weight` can make a ν feasible but never infeasible: a class that it leaves too light
    supplies what it has, with every row at its cap.
    """
    both = [np.bincount(given.labels, weight) for weight in (given.weight, given.sample_weight)]
    totals = max(both, key=lambda totals: totals.min() / totals.max())
    largest = 2 * totals.min() / (totals.min() + totals.max())
    if nu > largest * (1 + 1e-12):
        light, heavy = given.classes[[totals.argmin(), totals.argmax()]].tolist()
        digits = 5 - int(np.floor(np.log10(largest)))
        shown = np.floor(largest * (1 + 1e-13) * 10**digits) / 10**digits  # never rounded up
        raise ValueError(
            f"specified nu is infeasible: the largest feasible nu is {shown:g}, because class "
            f"{light!r} has weight {totals.min():g} against {totals.max():g} for class "
            f'{heavy!r}. Lower nu from {nu:g}, or use class_weight="balanced".'
        )
