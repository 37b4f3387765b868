"""A fitted SVM as a plain value, and the one way in which it predicts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.kernels.functions import Linear
from svmqp.model.expansion import ByDefinition, Expansion, Way, expansion_of, ways_for
from svmqp.model.libsvm import LibsvmModel, label_order, libsvm_pairs
from svmqp.model.model import Model
from svmqp.model.voting import class_pairs, class_scores, may_be_caught, probabilities, votes
from svmqp.runtime.arrays import EPS, Array, Rows, contents, lazy, slices
from svmqp.runtime.device import Device, current_device
from svmqp.runtime.fan_out import repays_spreading, spread
from svmqp.runtime.team import Team

CLASSIFIERS, REGRESSORS = ("SVM", "NuSVC", "LinearSVC"), ("SVR", "NuSVR", "LinearSVR")

# From decisions and their error to an answer for each row, and the rows where rounding may have
# decided it.
Reading = Callable[[Array, Any], tuple[Array, Any]]


class Evidence(NamedTuple):
    """What training knows of each decision function, beyond the function itself."""

    certificates: Array  # with the columns of `certificate.TABLE`
    margin: Array  # 1/‖w‖
    scale: Array  # the solver's β is coef·scale
    slack: Array  # of each support vector, in the layout of the model's `coef`
    history: Array  # a row for each round of the solver: the function, iterations, violation


@dataclass(frozen=True)
class Fitted:
    """A row's class depends on that row alone. Rounding does vary with the batch, the precision and
    the form of the input, so a row that it could sway is computed again: in float64, and if that
    leaves any doubt, on its own and by the definition.
    """

    kind: str  # the name of the estimator
    parameters: dict[str, Any]  # of that estimator
    model: Model
    evidence: Evidence | None  # None if the model came from a libsvm file
    shape: tuple[int, ...]  # of the training data
    classes: Array | None = None
    class_weight: Array | None = None
    feature_names: Array | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name in self.__dataclass_fields__
        }

    @lazy
    def product_width(self) -> int:
        """The multiplications that each entry of X takes part in."""
        return len(self.model.support if self.model.w is None else self.model.intercept)

    def decisions(self, X: Rows, team: Team) -> Array:
        """One column for each function."""
        return self._read(X, team, _as_numbers if self.kind in REGRESSORS else _as_signs)

    def class_scores(self, X: Rows, team: Team) -> Array:
        """Of more than two classes: votes, with the decisions to break their ties."""
        return self._read(X, team, self._as_scores)

    def probabilities(self, X: Rows, team: Team) -> Array:
        """One column for each of `classes`."""
        return self._read(X, team, self._as_probabilities)

    def predict(
        self, X: Rows, team: Team, break_ties: bool = False, likeliest: bool = False
    ) -> Array:
        """Numbers, or ±1 for inside and outside, or classes. Without `break_ties`, a tied vote goes
        to the class that comes first. `likeliest` goes by the probabilities, if there are any."""
        if self.kind in REGRESSORS:
            return self.decisions(X, team)[:, 0]
        if self.classes is None:
            return np.where(self._read(X, team, _as_signs, rough=True)[:, 0] > 0, 1, -1)
        if likeliest and self.model.sigmoids is not None:
            order = label_order(self.model)
            return self.classes[order[self.probabilities(X, team)[:, order].argmax(axis=1)]]

        def winners(values: Array, error: Any) -> tuple[Array, Any]:
            return self._winners(values, error, break_ties)

        return self.classes[self._read(X, team, winners, rough=True)]

    def pair(self, index: int) -> "Fitted":
        """The binary model of one pair of classes."""
        assert self.classes is not None and self.class_weight is not None  # noqa: PT018
        if len(self.classes) == 2:
            return self
        (model, places), evidence = self.model.pair(index), self.evidence
        if evidence is not None:
            history = evidence.history[evidence.history[:, 0] == index] * [0, 1, 1]
            own = (column[index : index + 1] for column in evidence[:3])
            evidence = Evidence(*own, evidence.slack[places], history)  # type: ignore[call-arg]
        both = [side[index] for side in class_pairs(len(self.classes))]
        classes, weight = self.classes[both], self.class_weight[both]
        return replace(self, model=model, evidence=evidence, classes=classes, class_weight=weight)

    # Readings

    def _as_scores(self, values: Array, error: Any) -> tuple[Array, Any]:
        count = len(self.model.counts)
        scores = class_scores(values, count)
        return scores, _near_zero(values, error) | _is_close(scores, count * _largest(error))

    def _as_probabilities(self, values: Array, error: Any) -> tuple[Array, Any]:
        sigmoids, count = self.model.sigmoids, len(self.model.counts)
        assert sigmoids is not None
        chances = probabilities(values, sigmoids, count)
        return chances, _is_close(chances, count * _largest(error * np.abs(sigmoids[:, 0])))

    def _winners(self, values: Array, error: Any, break_ties: bool) -> tuple[Array, Any]:
        model, count = self.model, len(self.model.counts)
        if isinstance(model, LibsvmModel) and not break_ties:
            index, sign = libsvm_pairs(model)
            first = votes(values[:, index] * sign, count).argmax(axis=1)
            return label_order(model)[first], _near_zero(values, error)
        if count == 2:
            return (values[:, 0] > 0).astype(np.intp), _near_zero(values, error)
        tally = votes(values, count)
        winners, unsure = tally.argmax(axis=1), np.abs(values) < error
        if tally.max(axis=1).min() == count - 1 and not unsure.any():  # each has won all its pairs
            return winners, False
        level, shaky = may_be_caught(tally, values, unsure), unsure.any(axis=1)
        doubtful = level & shaky
        if break_ties and (tied := level & ~shaky).any():
            scores, doubtful[tied] = self._as_scores(
                values[tied], np.broadcast_to(error, values.shape)[tied]
            )
            winners[tied] = scores.argmax(axis=1)
        return winners, doubtful

    # Evaluation

    def _read(self, X: Rows, team: Team, reading: Reading, rough: bool = False) -> Array:
        """`rough` says that the answer does not show the digits of the decisions."""
        model, n = self.model, X.shape[0]
        model.kernel.check(X)
        ways = ways_for(model, n, rough)
        first = self._expansion(ways[0], team) or self._expansion(ways[-1], team)
        assert first is not None
        cost = first.cost
        if ways[-1].compiled and repays_spreading(X, n * cost):
            return spread(lambda part, team: self._read(part, team, reading, rough), X, team)

        def read(rows: slice) -> Array:
            return self._settled(X[rows] if rows != slice(0, n) else X, team, reading, ways)

        least, usual = tuning.PREDICTED_ROWS
        in_cache = max(least, tuning.PREDICTED_DECISIONS // len(model.intercept))
        step = min(
            max(team.share(n, cost), usual),
            in_cache,
            tuning.PREDICTED_ENTRIES * n // max(1, X.size),
        )
        parts = team.map(
            read, slices(n, step), n * (cost + tuning.LOOKUP_COST * len(model.intercept))
        )
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _settled(self, X: Rows, team: Team, reading: Reading, ways: list[Way]) -> Array:
        """The answers by the first of the ways, and by the next where those are in doubt."""
        if not ways:  # a one-class boundary may run through thousands of copies of one row
            rows = [X[k : k + 1] for k in range(X.shape[0])]
            distinct = {contents(x): x for x in rows}
            alone = {key: self._alone(x, team, reading) for key, x in distinct.items()}
            return np.concatenate([alone[contents(x)] for x in rows])
        if (expand := self._expansion(ways[0], team)) is None:
            return self._settled(X, team, reading, ways[1:])
        values, error = expand(X, team)
        if overflows := not np.isfinite(values.sum()):
            lost = ~np.isfinite(values).all(axis=1)
            values[lost] = 0
        answers, doubtful = reading(values, error)
        doubtful = doubtful | lost if overflows else doubtful
        if np.count_nonzero(doubtful):
            answers[doubtful] = self._settled(X[doubtful], team, reading, ways[1:])
        return answers

    def _alone(self, x: Rows, team: Team, reading: Reading) -> Array:
        values, _ = self._by_definition(x, team)
        if not np.isfinite(values).all():  # a NaN would pass for a vote
            raise ValueError(
                "The kernel overflows float64 on X. Scale it as the training data were."
            )
        return reading(values, 0)[0]

    @lazy
    def _by_definition(self) -> ByDefinition:
        return ByDefinition(self.model)

    @lazy
    def _expansions(self) -> dict[tuple[Way, Device | None], Expansion | None]:
        return {}

    def _expansion(self, way: Way, team: Team) -> Expansion | None:
        """Each is prepared on first use."""
        if (key := (way, current_device())) not in self._expansions:
            self._expansions[key] = expansion_of(self.model, way, team)
        return self._expansions[key]


def _as_numbers(values: Array, error: Any) -> tuple[Array, Any]:
    return values, False


def _as_signs(values: Array, error: Any) -> tuple[Array, Any]:
    return values, _near_zero(values, error)


def _near_zero(values: Array, error: Any) -> Array:
    return (np.abs(values) < error).any(axis=1)


def _largest(error: Any) -> Any:
    return np.max(np.atleast_1d(error), axis=-1)


def _lead(scores: Array) -> Array:
    """Of each row's largest score over the next."""
    top = np.partition(scores, -2, axis=1)
    return top[:, -1] - top[:, -2]


def _is_close(scores: Array, error: Any) -> Any:
    return scores.shape[1] > 1 and _lead(scores) < error + 8 * EPS * scores.shape[1]


def single_class(
    kind: str, parameters: dict[str, Any], classes: Array, width: int, probability: bool
) -> Fitted:
    """A classifier with no pair of classes to decide, and so with one answer for every row."""
    model = LibsvmModel(
        kernel=Linear(),
        support=np.empty(0, np.int32),
        vectors=np.empty((0, width)),
        counts=np.zeros(1, np.int32),
        coef=np.empty((1, 0)),
        intercept=np.zeros(1),
        sigmoids=np.zeros((1, 2)) if probability else None,
        label_order=np.zeros(1, np.intp),
    )
    parameters = parameters | {"kernel": "linear", "probability": probability, "break_ties": False}
    return Fitted(kind, parameters, model, None, (0, width), classes, np.ones(1))
