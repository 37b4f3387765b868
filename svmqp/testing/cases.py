"""The problems: from those that can be solved by hand to those that break common solvers."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import Any, Self

import numpy as np

from svmqp.errors import NotSeparableError
from svmqp.estimators.programmes import pose
from svmqp.estimators.svm import SVM
from svmqp.problem.matrices import DualQP
from svmqp.problem.primal_matrices import PrimalQP
from svmqp.runtime.arrays import Array, dense
from svmqp.runtime.team import Team

TIERS = ("by hand", "homework", "awkward", "hard")
OWN_ACCURACY = 1e-6  # of the optimum of a teacher's own data: far finer than any solver is held to


@dataclass(frozen=True, eq=False)
class KnownProblem:
    """A problem of two classes whose optimum is known:

        maximise  Σα − ½ Σ Σ αᵢ αⱼ yᵢ yⱼ Kᵢⱼ    subject to  0 ≤ α ≤ upper,  Σ αᵢ yᵢ = 0

    Attributes
    ----------
    name : str
        What it is called in a report.
    why : str
        What makes it worth solving.
    X : ndarray of shape (rows, features)
        The training rows.
    y : ndarray of shape (rows,)
        Their classes, as −1.0 and +1.0.
    params : dict
        `SVM(**params)` is the model. Its "C" is None for a hard margin.
    sample_weight : ndarray or None
        A factor on C for each row.
    dual_objective : float or None
        The optimum. None if the margin is hard and the classes are not separable.
    decision : ndarray or None
        The optimal f(x) of each row.
    rtol : float
        How nearly float64 can reproduce those two.
    tier : str
        "by hand", "homework", "awkward" or "hard".

    Examples
    --------
    >>> from svmqp import testing
    >>> problem = next(testing.problems())
    >>> problem.name, problem.K.tolist(), problem.dual_objective
    ('two_points', [[1.0, -1.0], [-1.0, 1.0]], 0.5)
    """

    name: str
    why: str = field(repr=False)
    X: Array = field(repr=False)
    y: Array = field(repr=False)
    params: dict[str, Any]
    sample_weight: Array | None = field(default=None, repr=False)
    dual_objective: float | None = None
    decision: Array | None = field(default=None, repr=False)
    rtol: float = 1e-10
    tier: str = field(default="homework", repr=False)

    @classmethod
    def from_data(cls, name: str, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Make a problem of your own data. `SVM` finds and proves its optimum.

        Parameters
        ----------
        name : str
            What to call it in a report.
        X : array, data frame or sparse matrix of shape (rows, features)
            The training rows.
        y : array of shape (rows,)
            Two classes. The later in sorted order becomes +1.
        sample_weight : array of shape (rows,), optional
            A factor on C for each row.
        **params : dict
            Those of `SVM`, such as C, kernel and gamma.

        Returns
        -------
        KnownProblem
            In the tier "homework". Its `params` have gamma as a number.

        Raises
        ------
        ValueError
            If y has more than two classes, or the optimum cannot be proven.

        Examples
        --------
        >>> from svmqp.testing import KnownProblem
        >>> problem = KnownProblem.from_data("mine", [[0], [4]], ["a", "b"], kernel="linear")
        >>> round(problem.dual_objective, 6)
        0.125
        """
        model = SVM(**params)
        posed = pose(model, X, y, sample_weight)
        X, y = np.array(dense(posed.X), np.float64), posed.problem.sign
        C = None if posed.problem.hard else model.C
        params = {"C": C, "kernel": model.kernel, "gamma": posed.kernel.gamma}
        params |= {"degree": model.degree, "coef0": model.coef0}
        weight = None if (posed.weight == 1).all() else posed.weight  # with the classes' weights
        try:
            model = SVM(**params, tol=OWN_ACCURACY).fit(X, y, weight)
        except NotSeparableError:
            return cls(name, "The classes are not separable.", X, y, params, weight)
        if (proof := model.certificate_).status != "optimal":
            raise ValueError(f"The optimum of {name} is not proven: it is {proof.status!r}.")
        known = proof.dual_objective, model.decision_function(X), OWN_ACCURACY
        return cls(name, "Your own data.", X, y, params, weight, *known)

    @property
    def solvable(self) -> bool:
        """False where a solver should report that the classes are not separable."""
        return self.dual_objective is not None

    @cached_property
    def K(self) -> Array:
        """The kernel matrix."""
        with Team() as team:
            return pose(SVM(**self.params), self.X, self.y, None).gram(team).matrix(team)

    @property
    def C(self) -> float:
        """The price of slack; infinite for a hard margin."""
        return self.params["C"] or np.inf

    @cached_property
    def upper(self) -> Array:
        """The upper bound of each α: C times the row's weight."""
        weight = np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight
        return np.multiply(weight, self.C, out=np.zeros(len(weight)), where=weight > 0)

    def dual_qp(self) -> DualQP:
        """The dual as the matrices of `cvxopt.solvers.qp`; see `SVM.dual_qp`.

        Returns
        -------
        DualQP
            The named tuple `P, q, G, h, A, b`.

        Examples
        --------
        >>> from svmqp import testing
        >>> list(next(testing.problems()).dual_qp().q)
        [-1.0, -1.0]
        """
        return SVM(**self.params).dual_qp(self.X, self.y, self.sample_weight)

    def primal_qp(self) -> PrimalQP:
        """The same for the primal, if the kernel is linear; see `SVM.primal_qp`.

        Returns
        -------
        PrimalQP
            The named tuple `P, q, G, h, A, b`, for the unknowns w, b and the slacks.

        Examples
        --------
        >>> from svmqp import testing
        >>> list(next(testing.problems()).primal_qp().h)
        [-1.0, -1.0]
        """
        return SVM(**self.params).primal_qp(self.X, self.y, self.sample_weight)


def problems(*tiers: str) -> Iterator[KnownProblem]:
    """The problems with known optima, from the easiest tier to the hardest.

    Parameters
    ----------
    *tiers : str
        Any of "by hand", "homework", "awkward" and "hard". Without any, all four.

    Returns
    -------
    iterator of KnownProblem
        New objects at every call.

    Examples
    --------
    >>> from svmqp import testing
    >>> [problem.name for problem in testing.problems("by hand")][:2]
    ['two_points', 'two_points_capped']
    """
    if unknown := [tier for tier in tiers if tier not in TIERS]:
        raise ValueError(f"There is no tier {unknown[0]!r}. The tiers are {TIERS}.")
    every = [*_analytic(), *_stored()]
    return (p for tier in TIERS if tier in (tiers or TIERS) for p in every if p.tier == tier)


def _stored() -> Iterator[KnownProblem]:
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
            tier=case["tier"],
        )


def _array(values: Any) -> Array | None:
    return None if values is None else np.array(values, dtype=np.float64)


def _analytic() -> Iterator[KnownProblem]:
    def known(
        name: str, why: str, X: Any, y: Any, best: Any, f: Any, **params: Any
    ) -> KnownProblem:
        X, y = np.array(X, dtype=np.float64), np.array(y, dtype=np.float64)
        params = {"kernel": "linear", **params}
        return KnownProblem(name, why, X, y, params, None, best, _array(f), tier="by hand")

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
