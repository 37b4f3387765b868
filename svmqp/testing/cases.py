"""The problems: a few that can be solved by hand, and twenty that break common solvers."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np

from svmqp.estimators.svm import SVM
from svmqp.runtime.arrays import Array
from svmqp.runtime.team import Team


@dataclass(frozen=True, eq=False)
class KnownProblem:
    """maximise Σα − ½ Σ Σ αᵢ αⱼ yᵢ yⱼ Kᵢⱼ  subject to  0 ≤ α ≤ upper,  Σ αᵢ yᵢ = 0."""

    name: str
    why: str = field(repr=False)  # what makes it worth solving
    X: Array = field(repr=False)
    y: Array = field(repr=False)  # −1.0 or +1.0
    params: dict[str, Any]  # for `SVM`; C is None for a hard margin
    sample_weight: Array | None = field(default=None, repr=False)
    dual_objective: float | None = None  # the optimum; None if there is no hard margin
    decision: Array | None = field(default=None, repr=False)  # the optimal f(x) of each row
    rtol: float = 1e-10  # how nearly float64 can reproduce those two

    @property
    def solvable(self) -> bool:
        """False where a solver should report that the classes are not separable."""
        return self.dual_objective is not None

    @property
    def K(self) -> Array:
        """The kernel matrix."""
        with Team() as team:
            return SVM(**self.params)._problem(self.X, self.y, None, team, False)[1].matrix(team)

    @property
    def upper(self) -> Array:
        """The upper bound of each α: C times the row's weight, or infinity."""
        weight = np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight
        return weight * (self.params["C"] or np.inf)

    def dual_qp(self) -> Any:
        """P, q, G, h, A, b for `cvxopt.solvers.qp`."""
        return SVM(**self.params).dual_qp(self.X, self.y, self.sample_weight)


def problems() -> Iterator[KnownProblem]:
    """The analytic problems, then the hard cases."""
    yield from _analytic()
    for case in json.loads(files(__package__).joinpath("hard_cases.json").read_text("utf-8")):
        expect, y = case["expect"], np.array(case["y"])
        yield KnownProblem(
            name=case["name"],
            why=case["why"],
            X=np.array(case["X"], dtype=np.float64),
            y=np.where(y == y.max(), 1.0, -1.0),
            params=case["params"],
            sample_weight=_array(case.get("sample_weight")),
            dual_objective=expect.get("dual_objective"),
            decision=_array(expect.get("decision")),
            rtol=expect.get("rtol", 0.0),
        )


def _array(values: Any) -> Array | None:
    return None if values is None else np.array(values, dtype=np.float64)


def _analytic() -> Iterator[KnownProblem]:
    def known(
        name: str, why: str, X: Any, y: Any, best: Any, f: Any, **params: Any
    ) -> KnownProblem:
        X, y = np.array(X, dtype=np.float64), np.array(y, dtype=np.float64)
        return KnownProblem(name, why, X, y, {"kernel": "linear", **params}, None, best, _array(f))

    two, signs = [[-1], [1]], [-1, 1]
    # Both α are equal, so the dual is 2α − ½α²(K₁₁ + K₂₂ − 2K₁₂).
    yield known("two_points", "alpha = 1/2 and w = 1.", two, signs, 1 / 2, signs, C=None)
    yield known("two_points_capped", "Both stop at C.", two, signs, 3 / 8, [-0.5, 0.5], C=0.25)
    why, best = "alpha = 1/(1 - K[0, 1]).", 1 / (1 - np.exp(-1))
    yield known("two_points_rbf", why, two, signs, best, signs, C=None, kernel="rbf", gamma=0.25)

    why = "w = (1/2, 1/2); the second row is beyond the margin, and its alpha is 0."
    X = [[3, 3], [4, 3], [1, 1]]
    yield known("three_points", why, X, [1, 1, -1], 1 / 4, [1, 1.5, -1], C=None)

    square, parity = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, -1, -1]
    quadratic = {"kernel": "poly", "degree": 2, "gamma": 1.0, "coef0": 1.0}
    why = "K = 8I + 1, so every alpha is 1/8 and f(x) = x[0]*x[1]."
    yield known("xor_quadratic", why, square, parity, 1 / 4, parity, C=None, **quadratic)
    yield known("xor_linear", "The diagonals cross.", square, parity, None, None, C=None)
    why = "w = 0, and every alpha is at C."
    yield known("xor_linear_soft", why, square, parity, 4.0, [0, 0, 0, 0], C=1.0)
