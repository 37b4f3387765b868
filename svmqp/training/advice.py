"""What to tell a user whose fit can hardly be what was meant, or has fallen short.

Each function returns the cause and a remedy in the caller's terms, or None if there is nothing to
say. Those that look only at y can speak before the work starts.
"""

import numpy as np

from svmqp.model.hyperplanes import LINEAR_KINDS
from svmqp.problem.certificate import Certificate
from svmqp.runtime.arrays import Array
from svmqp.training.spec import Spec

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


def shortfall(
    certificate: Certificate,
    spec: Spec,
    scaler: str = "StandardScaler",
    resume: str = "Raise it, or fit again with warm_start=True to go on from here.",
) -> str | None:
    """For a fit that did not reach `tol`."""
    advice = {
        "max_iter": f"The fit stopped at max_iter={spec.max_iter}. {resume}",
        "time_limit": f"The fit stopped at time_limit={spec.time_limit}. {resume}",
        "rounding": (
            "Rounding in float64 puts tol out of reach: the kernel values times the multipliers "
            f"are too large. Scale the features ({scaler}), lower C, gamma or degree, or raise tol."
        ),
        "stalled": (
            "The solver stopped making progress on this ill-conditioned problem. Scale the "
            f"features ({scaler}), or lower C."
        ),
    }.get(certificate.status)
    if advice is None:
        return None
    if spec.kind in LINEAR_KINDS:
        if certificate.status == "rounding":
            advice = (
                "Rounding in float64 puts tol out of reach. Scale the features "
                f"({scaler}), lower C, or raise tol."
            )
        return f"{advice} The duality gap is {certificate.gap:.2g}, against tol={spec.tol:g}."
    if certificate.checked == "no":
        return f"{advice} There was no time to compute the KKT violation."
    violation = certificate.kkt_violation + certificate.error_bound
    return f"{advice} The KKT violation may be {violation:.2g}, against tol={spec.tol:g}."
