"""A feasible β together with its gradient g = t − Kβ."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.operators.operator import Operator
from svmqp.problem.certificate import dual_objective, primal_objective, squared_norm
from svmqp.problem.dual import Problem
from svmqp.problem.optimality import Conditions
from svmqp.runtime.arrays import EPS, Array, lazy


@dataclass(frozen=True)
class Iterate:
    """A value: a move gives a new one, so going back is an assignment."""

    problem: Problem
    K: Operator
    beta: Array
    gradient: Array
    # A linear kernel's w is carried along, and not rebuilt as Zᵀβ: with large features that sum
    # cancels most of its digits, and a step too small to show in β still shows in w.
    w: Array | None = None
    fixed_mass: float = 0.0  # in part of a problem: the `mass` of the variables that are left out
    moved_mass: Any = 0.0  # that of the steps since g was computed from scratch
    known_error: Array | None = None  # `error`, if it was measured or inherited

    @classmethod
    def at_zero(cls, problem: Problem, K: Operator) -> "Iterate":
        beta = np.zeros(problem.cap.shape)
        return cls(problem, K, beta, problem.target + beta, K.weights(beta))

    def but(self, **changes: Any) -> "Iterate":
        """`dataclasses.replace`, at a fraction of its cost."""
        twin = object.__new__(Iterate)
        vars(twin).update(zip(_FIELDS, _values(self), strict=True), **changes)
        return twin

    # Moving

    def moved(self, beta: Array, w: Array | None = None, K: Operator | None = None) -> "Iterate":
        """At another β. `w` is its w, if that is known better than by Zᵀβ; `K` may stand in for
        our own, if it has the rows at hand."""
        step, K = beta - self.beta, K or self.K
        if self.w is not None:
            w = self.w + K.weights(step) if w is None else w
            return self.but(beta=beta, gradient=self.problem.target - K.scores(w), w=w)
        gradient = self.gradient - K.times(step, self.problem.free(beta))
        moved_mass = np.hypot(self.moved_mass, np.vecdot(self.K.magnitude, np.abs(step)))
        return self.but(beta=beta, gradient=gradient, moved_mass=moved_mass)

    def guessed(self, beta: Array, gradient: Array) -> "Iterate":
        """At a β whose g there was no time to compute: good for an intercept, but no proof."""
        return self.but(beta=beta, gradient=gradient, known_error=np.full(len(beta), np.inf))

    def beta_with(self, variables: Array, values: Array) -> Array:
        beta = self.beta.copy()
        beta[variables] = values
        return beta

    def recomputed(self) -> "Iterate":
        """With g from scratch, which drops the rounding that the moves have piled up."""
        fresh = Iterate.at_zero(self.problem, self.K).moved(self.beta)
        return fresh.but(moved_mass=0.0, known_error=self.known_error)

    def refreshed(self) -> "Iterate":
        """Recomputed, if the moves have left more rounding in g than `error` allows for."""
        return self.recomputed() if self.moved_mass > tuning.RECOMPUTE_RATIO * self.mass else self

    def carried_to(self, problem: Problem, growth: float = 1.0) -> "Iterate":
        """A start for the same rows with other caps, which have mostly grown by `growth`."""
        start, wanted = self.but(problem=problem, known_error=None), self.beta
        if growth != 1:
            # Where most support vectors are at their caps, scaling β keeps them there, and costs
            # no kernel value.
            capped = (np.abs(self.beta) == self.problem.cap) & (self.beta != 0)
            scales = 2 * capped.sum(axis=-1) > (self.beta != 0).sum(axis=-1)
            factor, target = np.where(scales, growth, 1.0), problem.target
            # The rounding in g grows too, and that includes the last digit of the target.
            of_target = scales * np.abs(target).max() / (self.K.magnitude.max() or 1)
            start = start.but(
                beta=factor[..., None] * self.beta,
                gradient=self.gradient - (factor[..., None] - 1) * (target - self.gradient),
                w=None if self.w is None else factor * self.w,
                moved_mass=factor * np.hypot(self.moved_mass, of_target),
            )
            wanted = np.where(capped & scales[..., None], problem.sign * problem.cap, start.beta)
        return start.moved(problem.feasible(wanted))

    # Parts

    def block(self, variables: Array) -> "Iterate":
        """The problem in a few variables, with the others held fixed, for an engine."""
        return self._part(variables, self.K.block(variables), None)

    def shrunk(self, variables: Array) -> "Iterate":
        """The same in any number of variables, for the loop."""
        error = self.error[variables] if self.w is None else None
        return self._part(variables, self.K.take(variables), error)

    def _part(self, variables: Array, K: Operator, error: Array | None) -> "Iterate":
        if len(variables) == len(self.beta):
            return self if K is self.K else self.but(K=K, known_error=error)
        beta = self.beta[variables]
        ends = variables.searchsorted([[group.start, group.stop] for group in self.problem.groups])
        problem = self.problem.part(variables, [beta[a:b].sum() for a, b in ends.tolist()])
        fixed_mass = max(0.0, self.mass - K.magnitude @ np.abs(beta))
        return Iterate(problem, K, beta, self.gradient[variables], self.w, fixed_mass, 0.0, error)

    # How good it is

    @lazy
    def conditions(self) -> Conditions:
        return Conditions(self.problem, self.beta, self.gradient)

    @property
    def violation(self) -> Any:
        return self.conditions.violation

    @lazy
    def slacks(self) -> list[Array]:
        """How far a variable at a bound is from wanting to rise, and to fall; below 0, it does."""
        conditions = self.conditions
        b, free = self.problem.per_variable(conditions.intercepts), conditions.free.nonzero()[0]
        slacks = [b - conditions.rising, conditions.falling - b]
        for slack in slacks:
            slack[free] = np.inf
        return slacks

    @property
    def is_guess(self) -> bool:
        return self.known_error is not None and self.known_error.flat[0] == np.inf

    @lazy
    def mass(self) -> Any:
        """Σ |β|·magnitude: the size of the terms that add up to g."""
        return self.fixed_mass + np.vecdot(self.K.magnitude, np.abs(self.beta))

    @lazy
    def error(self) -> Array:
        """How far rounding may have moved each g."""
        if self.known_error is not None:
            return self.known_error
        return self.K.error(self.beta, self.mass, self.w) + 4 * EPS * np.abs(self.problem.target)

    @property
    def kernel_error(self) -> Array:
        """The same for any method that computes g from K in float64."""
        return self.K.float64_error(self.mass) + 4 * EPS * np.abs(self.problem.target)

    @lazy
    def worst_violation(self) -> Any:
        """The most that the true violation can be."""
        return self.conditions.violation_with(self.error)

    @property
    def least_violation(self) -> Any:
        return self.conditions.violation_with(-self.error)

    def tolerance(self, tol: float) -> Any:
        """`tol`, or less where the decisions span less than 1, as with a tiny C, nu or unit."""
        if self.beta.ndim == 1 and self.violation >= 1:
            return tol
        span = np.ptp(self.problem.target - self.gradient, axis=-1)
        return tol * np.minimum(1.0, np.maximum(span, self.violation))

    def is_proven(self, tol: float) -> Any:
        """Whether the violation is within `tol` even if rounding did its worst."""
        return self.worst_violation <= tol if self.is_consistent(tol) else False

    @lazy
    def drift(self) -> float:
        """‖w − Zᵀβ‖, which the last of the optimality conditions wants to be 0."""
        return 0.0 if self.w is None else float(np.linalg.norm(self.w - self.K.weights(self.beta)))

    def is_consistent(self, tol: float) -> bool:
        """A drift shifts g, and adds half its square to the duality gap. One must be within tol."""
        if not self.drift or self.drift * self.K.magnitude.max() <= tol:
            return True
        return self.drift**2 <= tol**2 * abs(self.objectives()[0])

    @lazy
    def squared_norm(self) -> Any:
        return squared_norm(self.beta, self.conditions) if self.w is None else self.w @ self.w

    def objectives(self) -> tuple[Any, Any]:
        """The dual's, of β, and the primal's, of w."""
        of_beta = self.K.weights(self.beta)
        norm = self.squared_norm if of_beta is None else of_beta @ of_beta
        dual = dual_objective(self.problem, self.beta, norm)
        return dual, primal_objective(self.conditions, self.squared_norm)


_FIELDS = tuple(Iterate.__dataclass_fields__)
_values = attrgetter(*_FIELDS)
