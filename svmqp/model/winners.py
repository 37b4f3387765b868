"""Which class a model predicts from its decisions."""

import numpy as np

from svmqp.model.libsvm import LibsvmModel, label_order, libsvm_pairs
from svmqp.model.model import Model
from svmqp.model.voting import class_scores, votes
from svmqp.runtime.arrays import Array


def winners(model: Model, decisions: Array, break_ties: bool) -> Array:
    """Each row's position among the sorted classes.

    Without `break_ties`, a tied vote goes to the class that comes first.
    """
    classes = len(model.counts)
    if isinstance(model, LibsvmModel) and not break_ties:
        index, sign = libsvm_pairs(model)
        return label_order(model)[votes(decisions[:, index] * sign, classes).argmax(axis=1)]
    if classes == 2:
        return (decisions[:, 0] > 0).astype(np.intp)
    return (class_scores if break_ties else votes)(decisions, classes).argmax(axis=1)
