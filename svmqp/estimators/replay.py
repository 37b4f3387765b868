"""Finds the steps of a fit afterwards, so that no fit pays for recording them.

The solvers are deterministic. The same fit with `max_iter=k` therefore stops where the whole one
stood after k iterations, and its certificate tells how far that was from the optimum.
"""

from typing import NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.model.fitted import Fitted
from svmqp.runtime.arrays import byte_size
from svmqp.runtime.team import Team
from svmqp.training.fit import fit
from svmqp.training.spec import FORMULATIONS, Spec
from svmqp.training.training_set import TrainingSet

KEPT_BYTES = 2**22  # of X, that a model may keep alive: 600 MNIST digits in float64


class Replay(NamedTuple):
    """All that it takes to fit again."""

    spec: Spec
    data: TrainingSet

    def stopped_after(self, iterations: int, team: Team) -> Fitted:
        plain = self.spec._replace(probability=False, verbose=False, time_limit=None)
        return fit(plain._replace(max_iter=iterations), self.data, team)


def replay_if_small(spec: Spec, data: TrainingSet) -> Replay | None:
    """A small fit has only a round or two in its history, so its estimator keeps this.

    It refers to the caller's arrays, copies nothing, and goes into no file or pickle.
    """
    if spec.kind not in FORMULATIONS or len(data.y) > tuning.EXACT_ROWS:
        return None
    whole = getattr(data.X, "base", None)  # a slice keeps all of its array alive
    size = byte_size(whole if isinstance(whole, np.ndarray) else data.X)
    return Replay(spec, data) if size <= KEPT_BYTES else None
