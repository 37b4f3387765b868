"""The point of a linear problem, which carries w and needs no kernel rows."""

import numpy as np

from svmqp.kernels.choice import fits_precision
from svmqp.kernels.dense import DenseGram
from svmqp.kernels.panels import PanelGram, origin_for_panels
from svmqp.problem.certificate import objectives
from svmqp.problem.dual import Problem
from svmqp.runtime.arrays import EPS, Array
from svmqp.runtime.team import Team
from svmqp.solvers.point import Block


class LinearPoint(Block):
    """The linear kernel K = ZZᵀ on centred features Z, for which g = t − Zw.

    w is carried along and never rebuilt as Zᵀβ: with large features that sum cancels most of
    its digits, and a step too small to show in β still shows in w.
    """

    w: Array

    def __init__(
        self, problem: Problem, beta: Array, gradient: Array, Z: DenseGram, w: Array, team: Team
    ) -> None:
        super().__init__(problem, beta, gradient, Z, team)
        self.Z, self.w = Z, w

    def _gradient_after(self, gradient: Array, variables: Array, step: Array, beta: Array) -> Array:
        return self._gradient_of(self.w + self.Z.combine(variables, step))

    def _gradient_of(self, w: Array) -> Array:
        self.w = w
        return self.problem.target - self.Z.scores(w, self.team)

    def move(self, variables: Array, values: Array, w: Array | None = None) -> None:
        if w is None:
            super().move(variables, values)
        else:
            beta = self.beta.copy()
            beta[variables] = values
            self.place(beta, self._gradient_of(w))

    def recompute(self) -> None:
        self.place(self.beta, self._gradient_of(self.w_of_beta()))

    def w_of_beta(self) -> Array:
        support = (self.beta != 0).nonzero()[0]
        return self.Z.combine(support, self.beta[support])

    def restrict(self, variables: Array) -> Block:
        if len(variables) == len(self.beta):
            return self
        problem, Z = self.problem.restrict(variables, self.beta), self.Z.take(variables)
        beta, gradient = self.beta[variables], self.gradient[variables]
        block = LinearPoint(problem, beta, gradient, Z, self.w, self.team)
        block.guide = self.guide and self.guide.take(variables)
        return self._weigh(block)

    narrowed = restrict

    def _rounding(self) -> Array:
        terms = float(self.Z.typical @ np.abs(self.w))
        terms += EPS * self.weight() * float(self.problem.magnitude.max())  # in case w is 0
        return EPS * (terms + 4 * np.abs(self.problem.target))

    def objectives(self) -> tuple[float, float]:
        of_beta = self.w_of_beta()
        norms = float(of_beta @ of_beta), float(self.w @ self.w)
        return objectives(self.problem, self.beta, self.conditions, norms)

    def drift(self) -> float:
        return float(np.linalg.norm(self.w - self.w_of_beta()) * self.problem.magnitude.max())

    def consistent(self, tol: float) -> bool:
        """The last condition, w = Zᵀβ. A mismatch r adds ½‖r‖² to the duality gap."""
        mismatch = float(np.linalg.norm(self.w - self.w_of_beta()))
        shifts_g = mismatch * float(self.problem.magnitude.max())
        return shifts_g <= tol or mismatch**2 <= tol**2 * abs(self.objectives()[0])


def guide_for(point: LinearPoint) -> PanelGram | None:
    """Float32 kernel rows for SMO. Its steps then only propose; w and g stay exact."""
    Z, problem = point.Z, point.problem
    if Z.stored is None or not Z.width or (problem.cap * problem.magnitude**2).mean() > 1e4:
        return None
    origin = origin_for_panels(Z.kernel, Z.stored, Z.stored.nbytes)
    guide = None if origin is None else PanelGram(Z.kernel, Z.stored, origin, point.team)
    return guide if guide and fits_precision(guide) else None
