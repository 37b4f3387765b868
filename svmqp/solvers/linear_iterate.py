"""The iterate of a linear kernel, which knows w itself."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmqp import tuning
from svmqp.operators.linear import Plane, ThroughW
from svmqp.operators.operator import Operator
from svmqp.problem.certificate import dual_objective, primal_objective
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import Array, lazy
from svmqp.solvers.iterate import Iterate


@dataclass(frozen=True)
class LinearIterate(Iterate):
    """Carries w along, and does not rebuild it as Zᵀβ. With large features that sum cancels
    most of its digits, and a step too small to show in β still shows in w."""

    K: ThroughW

    @classmethod
    def at_zero(cls, problem: Problem, K: Any) -> Self:
        start = super().at_zero(problem, K)
        return start.but(w=K.weights(start.beta))

    def moved(self, beta: Array, w: Array | None = None, K: Operator | None = None) -> Self:
        """`w` is that of the new β, if an engine knows it better than by Zᵀβ."""
        w = self.w + self.K.weights(beta - self.beta) if w is None else w
        return self.but(beta=beta, gradient=self.problem.target - self.K.scores(w), w=w)

    def refreshed(self) -> Self:
        return self  # each move computes g from scratch

    def of_beta_alone(self) -> Self:
        return self.moved(self.beta, self.K.weights(self.beta))

    def _scaled(self, factor: Array) -> Self:
        return super()._scaled(factor).but(w=factor * self.w)

    def shrunk_to(self, variables: Array) -> Self:
        return super().shrunk_to(variables).but(known_error=None)

    @lazy
    def squared_norm(self) -> Any:
        return self.w @ self.w

    def objectives(self) -> tuple[Any, Any]:
        """The dual's, of β, and the primal's, of w."""
        of_beta = self.K.weights(self.beta)
        dual = dual_objective(self.problem, self.beta, of_beta @ of_beta)
        return dual, primal_objective(self.conditions, self.squared_norm)

    def plane(self) -> Plane:
        return self.K.plane(self.w)

    @lazy
    def drift(self) -> float:
        """‖w − Zᵀβ‖, which the last of the optimality conditions wants to be 0."""
        return float(np.linalg.norm(self.w - self.K.weights(self.beta)))

    def _is_consistent(self, tol: float) -> bool:
        """A drift shifts g, and adds half its square to the duality gap. One must be within tol."""
        if not self.drift or self.drift * self.K.magnitude.max() <= tol:
            return True
        return self.drift**2 <= tol**2 * abs(self.objectives()[0])

    def is_proven(self, tol: float) -> Any:
        return self._is_consistent(tol) and super().is_proven(tol)

    def faults(self, tol: float) -> tuple[Any, ...]:
        # Between two good w, prefer the one that its multipliers reproduce, beyond rounding.
        shift = min(self.drift * self.K.magnitude.max() - self.kernel_error.max(), tol)
        return not self._is_consistent(tol), max(self.worst_violation, shift), self.worst_violation

    def _product_error(self) -> Array:
        return self.K.score_error(self.w, self.mass)

    def norm_is_noise(self) -> bool:
        return False  # w resolves far more than K

    def sharper_features(self, variables: Array) -> Array | None:
        blurred = self.kernel_error.max() > tuning.BLURRED_ERROR
        return self.K.features(variables) if blurred else None
