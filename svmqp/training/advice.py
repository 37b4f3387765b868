"""What to tell a user whose fit is valid, but can hardly be what was meant.

Each function looks only at y, so it can speak before the work starts. It returns the cause and
the caller's `remedy`, or None if there is nothing to say.
"""

import numpy as np

from svmqp.runtime.arrays import Array

FEW_CLASSES = 20  # so many are fitted in no time, and may be a rating scale
LONE_SHARE = 0.1  # of the classes; measurements thin out into values that occur once


def measurements_as_labels(y: Array, remedy: str = "To predict a number, use SVR.") -> str | None:
    """For a classifier whose labels are many different numbers, a good part of them seen once."""
    if y.dtype.kind not in "iuf":
        return None
    classes, sizes = np.unique(y, return_counts=True)
    count, lone = len(classes), np.count_nonzero(sizes == 1)
    if count <= FEW_CLASSES or lone < LONE_SHARE * count or _are_codes(classes):
        return None
    return (
        f"The labels look like measurements: {len(y):,} rows have {count:,} different values, "
        f"{lone:,} of which occur once. A classifier takes each value for a class, and fits "
        f"{count * (count - 1) // 2:,} pairs of them. {remedy}"
    )


def _are_codes(classes: Array) -> bool:
    """Whether they count up from about 0, as numbered classes do even if a sample lacks some."""
    whole = (classes == classes.round()).all()
    return bool(whole and -1 <= classes[0] <= 5 and classes[-1] < 2 * len(classes))


def targets_inside_tube(
    y: Array, epsilon: float, remedy: str = "Lower epsilon, or let SVRCV choose it."
) -> str | None:
    """For a regression in which a constant is within `epsilon` of every y, and so is optimal."""
    low, high = float(y.min()), float(y.max())
    if high - low > 2 * epsilon:
        return None
    outcome = "so the model has no support vector and predicts a constant."
    if low == high:
        return f"Every target is {low:g}, {outcome}"
    return (
        f"The targets span only {high - low:g}. They all fit inside the tube of epsilon = "
        f"{epsilon:g} on either side, {outcome} {remedy}"
    )
