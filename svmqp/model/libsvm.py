"""What a libsvm model holds beyond ours: an order of the labels, and two more error models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.model.model import Model
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import Array

MARKS = 10  # of a one-class model
LEAST_PROBABILITY = 0.001  # that such a model gives either answer
OUTLIER = 5  # standard deviations


@dataclass(frozen=True)
class LibsvmModel(Model):
    label_order: Array | None = None  # our sorted classes in libsvm's order, which breaks ties
    first_index: int = 1  # the index that column 0 has in data files
    laplace_scale: float | None = None  # regression: the spread of held-out errors
    density_marks: Array | None = None  # one class: the decisions that part the probability bins


def with_extras(model: Model, **extras: Any) -> LibsvmModel:
    return LibsvmModel(**vars(model) | extras)


def label_order(model: Model) -> Array:
    """Sorted, unless the model has its own order. A pair cut from a larger model has none."""
    order = with_extras(model).label_order
    return (
        np.arange(len(model.counts)) if order is None or len(order) > len(model.counts) else order
    )


def order_of_appearance(classes: Array, labels: Array) -> Array:
    """libsvm's order: as the classes first occur in the data, but +1 always before −1."""
    if classes.tolist() == [-1, 1]:
        return np.array([1, 0])
    return np.argsort(np.unique(labels, return_index=True)[1])


def pairs_in_order(order: Array) -> tuple[Array, Array]:
    """For each pair of the classes taken in `order`: its index among the pairs of the sorted
    classes, and −1 if its two classes have changed places, else +1.
    """
    count = len(order)
    first, second = (order[side] for side in class_pairs(count))
    index = np.zeros((count, count), np.intp)
    index[class_pairs(count)] = np.arange(len(first))
    return (index + index.T)[first, second], np.where(first < second, 1.0, -1.0)


def libsvm_pairs(model: Model) -> tuple[Array, Array]:
    """For each of libsvm's decision functions, which of ours it is, and with which sign."""
    if len(model.counts) == 1 and with_extras(model).label_order is None:  # it has no classes
        return np.zeros(1, np.intp), np.ones(1)
    index, sign = pairs_in_order(label_order(model))
    return index, -sign if len(model.counts) == 2 else sign


def reordered(coef: Array, counts: Array, order: Array) -> tuple[Array, Array]:
    """`coef` with the classes taken in `order`, and the new order of the support vectors.

    Before and after, each pair's function is positive for its first class.
    """
    starts = np.cumsum([0, *counts])
    blocks: list[Array] = []
    vectors = []
    for own in order:
        opponents = order[order != own]
        block = coef[opponents - (opponents > own), starts[own] : starts[own + 1]]
        now_later = np.arange(len(opponents)) >= len(blocks)
        blocks.append(np.where((now_later == (opponents > own))[:, None], block, 0 - block))
        vectors.append(np.arange(starts[own], starts[own + 1]))
    return np.hstack(blocks), np.concatenate(vectors)


def laplace_scale(errors: Array) -> float:
    """The mean size of the errors, without outliers. Laplace's σ is √2 times that mean."""
    sizes = np.abs(errors)
    return float(sizes[sizes <= OUTLIER * np.sqrt(2) * sizes.mean()].mean())


def density_marks(decisions: Array, free: Array) -> Array | None:
    """Que and Lin's bins: five of equal count on either side of 0, marked at their middles.

    The `free` support vectors, and their equals, lie on the boundary. In libsvm the solver's
    error scatters them to both sides, so here half count for each. None if a side has too few
    training rows to fill its bins.
    """
    half, blur = MARKS // 2, np.abs(decisions[free]).max(initial=0)
    ordered = np.sort(np.where(np.abs(decisions) <= blur, 0, decisions))
    outside, inside = np.split(ordered, [np.sum(ordered < 0) + np.sum(ordered == 0) // 2])
    if min(len(outside), len(inside)) < half:
        return None
    steps = np.arange(half)
    below, above = steps * len(outside) // half, (steps + 1) * len(inside) // half - 1
    edges = np.concatenate([outside[below], [0], inside[above]])
    return (edges[:-1] + edges[1:]) / 2


def normal_probability(decisions: Array, marks: Array) -> Array:
    """The probability that each row is no outlier."""
    share = np.searchsorted(marks, decisions, side="right") / MARKS
    return share.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
