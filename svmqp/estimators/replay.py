"""Finds the steps of a fit afterwards, so that no fit pays for recording them.

The solvers are deterministic. The same fit with `max_iter=k` therefore stops where the whole one
stood after k iterations, and its certificate tells how far that was from the optimum.
"""

import time
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from svmqp import tuning
from svmqp.model.voting import class_pairs
from svmqp.runtime.arrays import TINY, Array, byte_size
from svmqp.solvers.run import seconds_since
from svmqp.training.fit import fit
from svmqp.training.spec import FORMULATIONS, Spec
from svmqp.training.training_set import TrainingSet

KEPT_BYTES = 2**22  # of X, that a model may keep alive: 600 MNIST digits in float64
STOPS = 4, 40  # the fewest and the most: enough for a curve
PATIENCE = 10  # seconds: each stop costs up to one fit, so a slow fit gets fewer


class Replay(NamedTuple):
    """All that it takes to fit again."""

    spec: Spec
    data: TrainingSet

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, sample_weight: Any) -> Self:
        spec = estimator._spec()
        return cls(spec, clone(estimator)._training_set(spec, X, y, sample_weight))

    def histories(self, estimator: Any) -> list[Array] | None:
        """As its `history_`, with the steps between. None if the fit does not end at its model,
        for then these are other data. The estimator may be one `pair` of the fit."""
        with estimator._team() as team:

            def stopped_after(iterations: int) -> Array:
                spec = self.spec._replace(probability=False, verbose=False, time_limit=None)
                evidence = fit(spec._replace(max_iter=iterations), self.data, team).evidence
                assert evidence is not None
                return evidence.certificates[mine]

            known, mine = estimator._certificates, self._functions_of(estimator)
            if len(mine) != len(known):
                return None
            late, started = estimator.certificate_.status == "time_limit", time.time()
            end = stopped_after(known["iterations"].max() if late else self.spec.max_iter)
            objectives = end["dual_objective"], known["dual_objective"]
            if not (late or np.allclose(*objectives, rtol=self.spec.tol, atol=0)):
                return None
            seconds = max(seconds_since(started), TINY)
            stops = int(np.clip(PATIENCE / seconds, *STOPS))
            limits = np.unique(np.linspace(1, end["iterations"].max(), stops).round())
            tables = np.array([stopped_after(int(limit)) for limit in limits])

        histories = []
        for recorded, steps, last in zip(estimator.history_, tables.T, end, strict=True):
            rows = np.append(steps, last)[["iterations", "kkt_violation"]].tolist()
            start = recorded[: 0 if estimator.warm_start else 1]  # a replay starts from scratch
            # A pair that ends early repeats its last row.
            histories.append(np.array([*start, *dict.fromkeys(rows)]))
        return histories

    def _functions_of(self, estimator: Any) -> Array:
        if self.data.classes is None:
            return np.zeros(1, np.intp)
        has = np.isin(self.data.classes, estimator.classes_)
        first, second = class_pairs(len(has))
        return np.flatnonzero(has[first] & has[second])


def replay_if_small(spec: Spec, data: TrainingSet) -> Replay | None:
    """A small fit has only a round or two in its history, so its estimator keeps this.

    It refers to the caller's arrays, copies nothing, and goes into no file or pickle.
    """
    if spec.kind not in FORMULATIONS or len(data.y) > tuning.EXACT_ROWS:
        return None
    whole = getattr(data.X, "base", None)  # a slice keeps all of its array alive
    size = byte_size(whole if isinstance(whole, np.ndarray) else data.X)
    return Replay(spec, data) if size <= KEPT_BYTES else None
