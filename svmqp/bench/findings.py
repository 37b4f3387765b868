"""What the bench finds, as plain values."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

# The default of both libsvm and svmqp, and the share by which an objective may fall short.
TOL = 1e-3

OURS = ("qp", "smo")
NOT_SEPARABLE = "not separable"
TEST_SET, HANDWRITING = "test images", "pictures of your handwriting"


@dataclass(frozen=True, kw_only=True)
class Row:
    """One solver on one problem. A figure that does not apply is None."""

    experiment: str
    data: str
    features: str
    solver: str
    kernel: str | None = None
    C: float | None = None  # None is the hard margin
    n_train: int
    n_test: int
    splits: int = 1

    stopped: str | None = None  # why the solver itself gave up, if it did
    status: str | None = None  # what the float64 audit of its multipliers says
    n_features: int | None = None
    feature_seconds: float | None = None  # to fit the front-end and transform both sets
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    ratio_to_libsvm: float | None = None  # libsvm's fit time over this one
    n_support: int | None = None
    dual_objective: float | None = None
    shortfall: float | None = None  # of that, as a share of the best certified one
    kkt_violation: float | None = None

    agreement: float | None = None
    accuracy: float | None = None
    accuracy_first_50: float | None = None
    accuracy_handwriting: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None

    @property
    def error(self) -> float:
        return 1 - (self.accuracy or 0)

    @property
    def found_optimum(self) -> bool:
        return self.shortfall is not None and self.shortfall <= TOL

    @property
    def total_seconds(self) -> float:
        return sum(filter(None, (self.feature_seconds, self.fit_seconds, self.predict_seconds)))

    @property
    def problem(self) -> str:
        """Such as "HOG(), linear, hard margin, 400 rows"."""
        if self.kernel is None:
            return f"{self.features} alone, by its softmax"
        margin = "hard margin" if self.C is None else f"C = {self.C:g}"
        return f"{self.features}, {self.kernel}, {margin}, {self.n_train:,} rows"


class Mistake(NamedTuple):
    image: np.ndarray
    true: str
    predicted: str
    name: str


class Mistakes(NamedTuple):
    """What one model misread in one test set."""

    model: str
    found: list[Mistake]
    out_of: int

    def summary(self, test_set: str) -> str:
        count = f"{len(self.found):,} of {self.out_of:,} {test_set}"
        return f"The best model ({self.model}) misread {count}."


@dataclass
class Report:
    """One experiment: the makings of its table, and the regressions that it found."""

    experiment: str
    data: str
    title: str
    scores: dict[str, str]  # column heading: field of Row
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    mistakes: dict[str, Mistakes] = field(default_factory=dict)  # by test set

    @property
    def compares_front_ends(self) -> bool:
        """The other experiments compare solvers."""
        return self.experiment == "digits"

    @property
    def problems(self) -> dict[str, list[Row]]:
        """The rows of each problem, in the order in which they were run."""
        names = dict.fromkeys(row.problem for row in self.rows)
        return {name: [row for row in self.rows if row.problem == name] for name in names}

    def keep_if_fewest(
        self,
        test_set: str,
        model: str,
        images: np.ndarray,
        truth: np.ndarray,
        predicted: np.ndarray,
        names: Iterable[object],
    ) -> None:
        """Keep this model's mistakes on a test set, unless an earlier model made fewer."""
        found = [
            Mistake(image, str(true), str(read), str(name))
            for image, true, read, name in zip(images, truth, predicted, names, strict=True)
            if true != read
        ]
        earlier = self.mistakes.get(test_set)
        if len(truth) and (earlier is None or len(found) <= len(earlier.found)):
            self.mistakes[test_set] = Mistakes(model, found, len(truth))


def write_json(rows: list[Row], path: Path) -> None:
    records = [{key: _finite(value) for key, value in asdict(row).items()} for row in rows]
    path.write_text(json.dumps(records, indent=2, allow_nan=False) + "\n")


def _finite(value: object) -> object:
    """JSON has no NaN or infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
