"""The engine "newton": Newton's method in the primal, which the features' scales do not slow down.

A squared loss makes β a function of f, and the primal piecewise quadratic (Keerthi and DeCoste,
2005), with gradient w − Σ βz and Hessian I + Σ 2·cost·zzᵀ over the rows whose β is free.

The plain hinge has a corner. Charging (β − centre)²/(2σ) in the dual rounds it off, and the centre
then follows β while σ grows: the augmented Lagrangian method (Li, Sun and Toh, 2018).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from svmqp import tuning
from svmqp.operators.features import Features
from svmqp.problem.losses import LinearProblem, Losses, best_multiplier, row_terms
from svmqp.runtime.arrays import EPS, TINY, Array
from svmqp.runtime.compiler import compiled_sum, inlined
from svmqp.solvers.run import Run


class Newton:
    """Solves for each step by conjugate gradients, which never form the Hessian."""

    name = "newton"

    def __init__(
        self, problem: LinearProblem, Z: Features, run: Run, budget: float = np.inf
    ) -> None:
        self.problem, self.Z, self.run, self.budget = problem, Z, run, budget
        self.penalty = np.ones(Z.width)
        self.penalty[-1] = not problem.free_intercept
        self.sharpness = 2.0 if problem.losses.squared else 0.0  # σ/cost
        self.centre: Array | None = None

    def improve(
        self, rows: Array, beta: Array, w: Array, image: Array, f: Array, gap: float
    ) -> tuple[Array, Array]:
        """As `Descent.improve`. The other rows' β must be 0."""
        Z, losses, f = self.Z, self.problem.losses.take(rows), f[rows]
        if self.centre is None:
            self.centre = beta.copy()
        if not losses.squared:  # rows that have just come in should not go straight to their caps
            slack = np.abs(losses.shortfall(f)) * (beta[rows] == 0)
            if typical := np.sqrt(slack @ slack / max(len(rows), 1)):
                # Of separable classes, the β stay far below their caps.
                share = float(np.abs(beta[rows] / losses.cost).max()) or 1.0
                gentle = tuning.NEWTON_SHARPNESS * max(share, tuning.NEWTON_LEAST_SHARE) / typical
                self.sharpness = min(self.sharpness or np.inf, gentle)
            self.sharpness = self.sharpness or 1 / (np.abs(losses.shortfall(f)).max(initial=0) or 1)
        centre, mine, weight = self.centre[rows], np.empty(len(rows)), np.empty(len(rows))
        noise = EPS * np.sqrt(losses.cost**2 @ Z.squared_lengths[rows]) + TINY
        decrease = np.inf
        for steps in range(tuning.NEWTON_STEPS + 1):
            row_gap = _respond(losses, centre, f, self.sharpness, mine, weight)
            blunt = not losses.squared and row_gap > gap / 2
            if blunt and self._is_centred(losses, mine - centre, row_gap, decrease):
                centre = mine.copy()
                if self.sharpness * noise < tuning.NEWTON_NOISE:
                    self.sharpness *= tuning.NEWTON_SHARPENING
                row_gap = _respond(losses, centre, f, self.sharpness, mine, weight)
            image = Z.image(rows, mine)
            gradient = self.penalty * w - image
            reached = row_gap + gradient @ gradient / 2 <= gap
            if reached or steps == tuning.NEWTON_STEPS or (steps and self.run.limit_reached()):
                break
            step = self._direction(rows, weight, gradient)
            change, held = Z.scores(rows, step), self.penalty * step
            slopes = gradient @ step, held @ w, held @ step
            length = _line_search(losses, centre, f, self.sharpness, change, slopes)
            w, f, decrease = w + length * step, f + length * change, -slopes[0] / 2
        beta[rows], self.centre[:] = mine, 0
        self.centre[rows] = centre
        return w, image

    def _is_centred(self, losses: Losses, move: Array, row_gap: float, decrease: float) -> bool:
        """Whether the last step gained so little that the centre may move. Beside the gap, that is
        measured by the charge on this move (Rockafellar, 1976), or the errors could pile up."""
        charge = float(move @ (move / losses.cost)) / (2 * self.sharpness)
        return bool(decrease <= tuning.NEWTON_CENTRED * min(row_gap, charge))

    def _direction(self, rows: Array, weight: Array, gradient: Array) -> Array:
        (free,) = weight.nonzero()
        Z, rows, weight = self.Z, rows[free], self.sharpness * weight[free]
        penalty = self.penalty if len(free) else np.ones(Z.width)
        diagonal = penalty + Z.outer_diagonal(rows, weight)

        def times(v: Array) -> Array:
            self.budget -= 2 * len(rows) * Z.row_cost
            return penalty * v + Z.outer_times(rows, weight, v)

        return conjugate_gradients(times, diagonal, -gradient, tuning.CONJUGATE_DEPTH, self.run)


class FactorisedNewton(Newton):
    """Holds the Hessian, and corrects it for the rows that cross the margin."""

    def __init__(self, problem: LinearProblem, Z: Features, run: Run) -> None:
        super().__init__(problem, Z, run)
        self.weight, self.outer = np.zeros(Z.count), np.zeros((Z.width, Z.width))
        self.lengths = Z.squared_lengths + Z.bias**2
        self.peak = np.zeros(Z.width)  # of the diagonal, since it was last summed from scratch

    def _direction(self, rows: Array, weight: Array, gradient: Array) -> Array:
        before, self.weight = self.weight, np.zeros(self.Z.count)
        self.weight[rows] = weight
        (crossed,), count = (self.weight != before).nonzero(), np.count_nonzero(weight)
        trace = self.sharpness * (np.maximum(self.weight, before) @ self.lengths)
        rough = self.problem.losses.squared and 1 < trace < tuning.NEWTON_FLOAT32
        dtype = np.float32 if rough else np.float64
        if len(crossed) < count:
            self.outer += self.Z.outer(crossed, self.weight[crossed] - before[crossed], dtype)
        left = self.outer.diagonal() + 1 / self.sharpness
        if len(crossed) >= count or (left < tuning.NEWTON_CANCELLATION * self.peak).any():
            (free,), self.peak[:] = (weight != 0).nonzero(), 0
            self.outer = self.Z.outer(rows[free], weight[free], dtype)
        self.peak = np.maximum(self.peak, self.outer.diagonal())
        penalty = (self.penalty if count else 1) / self.sharpness
        factor = cholesky(self.outer, penalty + EPS * self.peak)
        return dpotrs(factor, gradient / -self.sharpness)[0]


def conjugate_gradients(
    times: Callable[[Array], Array], diagonal: Array, residual: Array, depth: float, run: Run
) -> Array:
    """The x with times(x) = residual, until `depth` of the squared residual is left.

    Dividing by the diagonal evens out the scales of the features.
    """
    x, direction = np.zeros(len(residual)), residual / diagonal
    size = residual @ direction
    # The plain square counts too, for that is what the duality gap sees.
    enough = depth * size, depth * (residual @ residual)
    for _ in range(tuning.CONJUGATE_STEPS):
        if not (size > enough[0] or residual @ residual > enough[1]):
            break
        product = times(direction)
        length = size / (direction @ product)
        x, residual = x + length * direction, residual - length * product
        scaled, before = residual / diagonal, size
        size = residual @ scaled
        direction = scaled + size / before * direction
        if run.limit_reached():
            break
    return x


def cholesky(H: Array, ridge: Array) -> Array:
    """U with UᵀU = H + diag(ridge), from H's lower triangle; with more ridge if rounding asks."""
    for extra in 0, *(EPS * 100.0**k for k in range(1, 9)):
        shifted = H.copy()
        shifted.flat[:: len(H) + 1] += ridge + extra * np.abs(H.diagonal())
        factor, failed = dpotrf(shifted.T, overwrite_a=True)
        if not failed:
            break
    return factor


@inlined
def _response(losses: Losses, i: int, centre: float, f: float, sharpness: float) -> Any:
    """The β that f calls for in row i, and the row's cost if that β is free, or else 0."""
    cost, squared = losses.cost[i], losses.squared
    beta = best_multiplier(losses, i, centre, f, 0.0 if squared else 1 / (sharpness * cost))
    return beta, cost if (beta != 0) & (squared | (abs(beta) < cost)) else 0.0


@compiled_sum
def _respond(
    losses: Losses, centre: Array, f: Array, sharpness: float, beta: Array, weight: Array
) -> float:
    """Fills in each row's response. Returns the rows' part of the duality gap; the rest is half
    the gradient's square."""
    gap = 0.0
    for i in range(len(f)):
        beta[i], weight[i] = _response(losses, i, centre[i], f[i], sharpness)
        if not losses.squared:
            loss, gain, _, _ = row_terms(losses, i, beta[i], f[i])
            gap += loss - gain + beta[i] * f[i]
    return gap


@compiled_sum
def _line_search(
    losses: Losses, centre: Array, f: Array, sharpness: float, change: Array, slopes: Any
) -> float:
    """The length at which the slope along a step is about 0. The slope is piecewise linear and
    rises, so Newton's method finds that, with bisection where it would overshoot."""
    first_slope, penalty_slope, penalty_curvature = slopes
    below, above, length = 0.0, np.inf, 1.0
    if not first_slope < 0:
        return 0.0
    for _ in range(tuning.LINE_STEPS):
        slope, rise = penalty_slope + length * penalty_curvature, penalty_curvature + TINY
        for i in range(len(f)):
            beta, weight = _response(losses, i, centre[i], f[i] + length * change[i], sharpness)
            slope, rise = slope - beta * change[i], rise + sharpness * weight * change[i] ** 2
        if abs(slope) <= tuning.LINE_DEPTH * -first_slope:
            return length
        below, above = (length, above) if slope < 0 else (below, length)
        length -= slope / rise
        if not below < length < above:  # an open end may be many orders of magnitude away
            length = 16 * below if above == np.inf else (below + above) / (2 if below else 16)
    return below
