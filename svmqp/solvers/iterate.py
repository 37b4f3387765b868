"""A feasible β together with its gradient g = t − Kβ, and the rounding in that."""

from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np

from svmqp import tuning
from svmqp.operators.linear import Plane
from svmqp.operators.operator import Operator, float64_error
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
    w: Any = None  # see `LinearIterate`
    shrunk: bool = False  # whether it is part of a problem whose other variables are held fixed
    fixed_mass: float = 0.0  # the `mass` of those
    moved_mass: Any = 0.0  # that of the steps since g was computed from scratch
    known_error: Array | None = None  # `error`, if it was measured or inherited

    checked: ClassVar[str] = "all rows"  # as the certificate says it

    @classmethod
    def at_zero(cls, problem: Problem, K: Operator) -> Self:
        beta = np.zeros(problem.cap.shape)
        return cls(problem, K, beta, problem.target + beta)

    def but(self, **changes: Any) -> Self:
        """`dataclasses.replace`, at a fraction of its cost."""
        twin = object.__new__(type(self))
        vars(twin).update(zip(_FIELDS, _values(self), strict=True), **changes)
        return twin

    # Moving

    def moved(self, beta: Array, w: Array | None = None, K: Operator | None = None) -> Self:
        """At another β. `K` may stand in for our own, if it has the rows at hand. Only a
        `LinearIterate` has a use for `w`."""
        step = beta - self.beta
        gradient = self.gradient - (K or self.K).times(step, self.problem.free(beta))
        moved_mass = np.hypot(self.moved_mass, np.vecdot(self.K.magnitude, np.abs(step)))
        return self.but(beta=beta, gradient=gradient, moved_mass=moved_mass)

    def guessed(self, beta: Array, gradient: Array) -> Self:
        """At a β whose g there was no time to compute: good for an intercept, but no proof."""
        return self.but(beta=beta, gradient=gradient, known_error=np.full(len(beta), np.inf))

    def beta_with(self, variables: Array, values: Array) -> Array:
        beta = self.beta.copy()
        beta[variables] = values
        return beta

    def refreshed(self) -> Self:
        """With g from scratch, if the moves have left more rounding in it than `error` allows."""
        if self.shrunk or not self.moved_mass > tuning.RECOMPUTE_RATIO * self.mass:
            return self
        fresh = self.at_zero(self.problem, self.K).moved(self.beta)
        return fresh.but(moved_mass=0.0, known_error=self.known_error)

    def of_beta_alone(self) -> Self:
        """With the g that β itself gives."""
        return self

    def carried_to(self, problem: Problem, growth: float = 1.0) -> Self:
        """A start for the same rows with other caps, which have mostly grown by `growth`."""
        start, wanted = self.but(problem=problem, known_error=None), self.beta
        if growth != 1:
            # Where most support vectors are at their caps, scaling β keeps them there, and costs
            # no kernel value.
            capped = self.problem.capped(self.beta)
            scales = 2 * capped.sum(axis=-1) > (self.beta != 0).sum(axis=-1)
            start = start._scaled(np.where(scales, growth, 1.0))
            wanted = np.where(capped & scales[..., None], problem.sign * problem.cap, start.beta)
        return start.moved(problem.feasible(wanted))

    def _scaled(self, factor: Array) -> Self:
        target = self.problem.target
        # The rounding in g grows too, and that includes the last digit of the target.
        of_target = (factor != 1) * np.abs(target).max() / (self.K.magnitude.max() or 1)
        return self.but(
            beta=factor[..., None] * self.beta,
            gradient=self.gradient - (factor[..., None] - 1) * (target - self.gradient),
            moved_mass=factor * np.hypot(self.moved_mass, of_target),
        )

    # Parts

    def block(self, variables: Array) -> Self:
        """The problem in a few variables, with the others held fixed, for an engine."""
        return self._part(variables, self.K.block(variables))

    def shrunk_to(self, variables: Array) -> Self:
        """The same in any number of variables, for the loop."""
        part = self._part(variables, self.K.take(variables))
        return part.but(shrunk=True, known_error=self.error[variables])

    def _part(self, variables: Array, K: Operator) -> Self:
        if len(variables) == len(self.beta):
            return self if K is self.K else self.but(K=K, known_error=None)
        beta = self.beta[variables]
        ends = variables.searchsorted([[group.start, group.stop] for group in self.problem.groups])
        problem = self.problem.part(variables, [beta[a:b].sum() for a, b in ends.tolist()])
        fixed_mass = max(0.0, self.mass - K.magnitude @ np.abs(beta))
        return type(self)(problem, K, beta, self.gradient[variables], self.w, False, fixed_mass)

    # How good it is

    @lazy
    def conditions(self) -> Conditions:
        return Conditions(self.problem, self.beta, self.gradient)

    @property
    def violation(self) -> Any:
        return self.conditions.violation

    @lazy
    def squared_norm(self) -> Any:
        """‖w‖²"""
        return squared_norm(self.beta, self.conditions)

    def objectives(self) -> tuple[Any, Any]:
        """The dual's and the primal's."""
        dual = dual_objective(self.problem, self.beta, self.squared_norm)
        return dual, primal_objective(self.conditions, self.squared_norm)

    def plane(self) -> Plane | None:
        """Of a linear kernel."""
        return None

    def tolerance(self, tol: float) -> Any:
        """`tol`, or less where the decisions span less than 1, as with a tiny C, nu or unit."""
        if self.shrunk or (self.beta.ndim == 1 and self.violation >= 1):
            return tol
        span = np.ptp(self.problem.target - self.gradient, axis=-1)
        return tol * np.minimum(1.0, np.maximum(span, self.violation))

    def has_converged(self, tol: float) -> bool:
        """Whether it is optimal within `tol`, or as nearly as rounding lets anyone tell."""
        tolerance, doubt = self.tolerance(tol), 2 * self.error.max()
        if abs(self.violation - tolerance) > doubt:
            return self.violation < tolerance
        return doubt < np.inf and (self.worst_violation <= tolerance or self.least_violation <= 0)

    def is_proven(self, tol: float) -> Any:
        """Whether the violation is within `tol` even if rounding did its worst."""
        return self.worst_violation <= tol

    def faults(self, tol: float) -> tuple[Any, ...]:
        """Of two iterates, the better has the smaller."""
        return (self.worst_violation,)

    # Rounding

    @lazy
    def mass(self) -> Any:
        """Σ |β|·magnitude: the size of the terms that add up to g."""
        return self.fixed_mass + np.vecdot(self.K.magnitude, np.abs(self.beta))

    @lazy
    def error(self) -> Array:
        """How far rounding may have moved each g."""
        if self.known_error is not None:
            return self.known_error
        return self._product_error() + 4 * EPS * np.abs(self.problem.target)

    def _product_error(self) -> Array:
        return self.K.error(self.beta, self.mass)

    @property
    def kernel_error(self) -> Array:
        """The same for any method that computes g from K in float64."""
        return float64_error(self.K.magnitude, self.mass) + 4 * EPS * np.abs(self.problem.target)

    @property
    def is_guess(self) -> bool:
        return self.known_error is not None and self.known_error.flat[0] == np.inf

    @lazy
    def worst_violation(self) -> Any:
        """The most that the true violation can be."""
        return self.conditions.violation_with(self.error)

    @property
    def least_violation(self) -> Any:
        return self.conditions.violation_with(-self.error)

    def norm_is_noise(self) -> bool:
        """Whether ‖w‖² is surely less than its own rounding."""
        rounding = np.vecdot(np.abs(self.beta), self.kernel_error) / tuning.ROUNDING_CAUTION
        return bool(np.any(self.squared_norm < rounding))

    def sharper_features(self, variables: Array) -> Array | None:
        """Their rows of a Z with K = ZZᵀ, if that has digits which K has lost."""
        return None


_FIELDS = tuple(field.name for field in fields(Iterate))
_values = attrgetter(*_FIELDS)


class Float32Iterate(Iterate):
    """Its `error` is only a guess until `float32.py` has measured it."""

    checked = "estimated"

    def norm_is_noise(self) -> bool:
        return False
