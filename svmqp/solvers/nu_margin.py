"""The margin ρ of a ν-classifier is itself an unknown, and may be too thin to tell from zero.

Its decisions are divided by ρ, and so is their error. So a thin margin needs a finer tolerance,
and one that is lost in rounding is refused.
"""

from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Goal, Run

NU_TOO_SMALL = (
    "nu is too small for these data: the classes overlap so much that the best margin is zero, "
    "or too thin to tell from zero, and the decisions would be noise. Raise nu, or use SVM. If one "
    "feature dwarfs the others, scale the features instead."
)


def margin_at(point: Iterate, goal: Goal) -> Any:
    assert goal.margin is not None
    return goal.margin(point.problem, point.conditions.intercepts)


def is_resolved(point: Iterate, goal: Goal) -> Any:
    """Whether the violation is small beside the margin, or as small as it can get."""
    if goal.margin is None:
        return np.True_
    enough = tuning.NU_RESOLUTION * margin_at(point, goal)
    return point.violation < np.maximum(enough, point.kernel_error.max(axis=-1))


def needs_refining(start: Iterate, point: Iterate, refinement: float, run: Run) -> bool:
    """Whether the margin is too thin for `refinement` times tol, and a finer one has a chance."""
    if is_resolved(point, run.goal) or refinement <= tuning.NU_FINEST or run.limit_reached():
        return False
    proven = point.is_proven(refinement * run.goal.tol)
    return bool(proven or point.violation < tuning.NU_PROGRESS * start.violation)


def require_some_margin(point: Iterate, goal: Goal) -> None:
    """The ν dual minimises ‖w‖², so once that is lost in rounding, the optimum's is too."""
    if goal.margin and goal.definite and not point.shrunk and point.norm_is_noise():
        raise ValueError(NU_TOO_SMALL)
