"""The engine "lasso": proximal Newton steps for the penalty ‖w‖₁ (Yuan, Ho and Lin, 2012).

Each step replaces the loss by its quadratic model, on a working set of features. With the model's
Hessian written as AAᵀ, the next weights v solve a lasso:

    minimise  ½‖Aᵀ(v − w)‖² − image·v + ‖v‖₁

Coordinate descent soon finds which of them are 0, and the signs of the rest, but it then crawls
where features are alike. While the signs hold, the minimum solves a linear system.

Where the classes are nearly separable, the first steps would bring in far too many features. So
they are taken with a smaller C, which then grows to the real one: this is called continuation.
"""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrs

from svmqp import tuning
from svmqp.operators.feature_loops import Stored, add, dot
from svmqp.operators.features import Features
from svmqp.problem.losses import LinearProblem
from svmqp.runtime.arrays import TINY, Array, Rows, dense, submatrix
from svmqp.runtime.compiler import in_place
from svmqp.solvers.newton import cholesky, conjugate_gradients
from svmqp.solvers.run import Run


class Lasso:
    name, budget = "lasso", np.inf

    def __init__(self, problem: LinearProblem, Z: Features, run: Run) -> None:
        self.problem, self.Z, self.run = problem, Z, run
        self.discount = 1.0  # of C
        self.random = np.random.default_rng(0)

    def improve(
        self, rows: Array, beta: Array, w: Array, image: Array, f: Array, gap: float
    ) -> tuple[Array, Array]:
        """As `Newton.improve`."""
        Z, losses, f = self.Z, self.problem.losses.take(rows), f[rows]
        for steps in range(tuning.NEWTON_STEPS + 1):
            slack = losses.shortfall(f)
            beta[rows] = mine = 2 * losses.cost * slack
            image, loss = Z.image(rows, mine), mine @ slack / 2
            share = 1 / max(1, np.abs(image).max())  # of β, that is feasible
            left = np.abs(w).sum() - share * (image @ w) + (1 - share) ** 2 * loss
            if left <= gap or steps == tuning.NEWTON_STEPS or (steps and self.run.limit_reached()):
                break
            if self.discount < 1 and steps == tuning.LASSO_EARLY_STEPS:  # other rows may matter now
                break
            (free,) = (slack != 0).nonzero()
            self.discount = self._next_discount(w, image, len(free))
            cost, pull = self.discount * losses.cost, self.discount * image
            used, step = _working_set(w, pull, len(free)), np.zeros(len(w))
            if not len(used):
                continue
            A = self._root(rows[free], 2 * cost[free], used)
            step[used] = _Model(A, w[used], pull[used], self.run).minimum(self.random) - w[used]

            change, length = Z.scores(rows, step), 1.0
            promise = _growth(w[used], step[used]) - pull @ step
            for _ in range(tuning.LINE_STEPS):  # Armijo's rule
                after = losses.shortfall(f + length * change)
                rise = cost @ ((after - slack) * (after + slack))
                rise += _growth(w[used], length * step[used])
                if rise <= tuning.LINE_DEPTH * length * promise:
                    break
                length /= 2
            else:
                break
            w, f = w + length * step, f + length * change
        return w, image

    def _next_discount(self, w: Array, image: Array, rows: int) -> float:
        if self.discount == 1 and not w.any():  # the first lets only a few features in
            few = max(1, int(tuning.LASSO_ENTERING[1] * min(rows, len(w))))
            return 1 / max(1.0, float(np.partition(np.abs(image), -few)[-few]))
        crowded = 2 * np.count_nonzero(w) > rows
        return min(1.0, self.discount * tuning.LASSO_GROWTH[bool(crowded)])

    def _root(self, rows: Array, weight: Array, used: Array) -> Rows:
        """A: the weighted columns of Z or, if that is smaller, their Gram matrix's factor."""
        if not len(rows):
            return np.zeros((len(used), 1))
        if self.Z.width**2 > len(rows) * self.Z.row_entries:
            return self.Z.transposed(rows, np.sqrt(weight), used)
        return cholesky(submatrix(self.Z.outer(rows, weight), used), np.full(len(used), TINY)).T


def _working_set(w: Array, image: Array, rows: int) -> Array:
    """The features that have a weight, and those of the others that pull hardest."""
    (wanted,) = ((w != 0) | (np.abs(image) > 1)).nonzero()
    least, per_row = tuning.LASSO_ENTERING
    most = 2 * np.count_nonzero(w[wanted]) + max(least, int(per_row * rows))
    if len(wanted) <= most:
        return wanted
    pull = np.where(w[wanted] != 0, np.inf, np.abs(image[wanted]))
    return np.sort(wanted[pull.argpartition(-most)[-most:]])


def _growth(w: Array, step: Array) -> float:
    """Of ‖w‖₁, term by term so that a small step is not lost in rounding."""
    return float(np.sum(np.abs(w + step) - np.abs(w)))


class _Model:
    """The lasso of one step. A little damping, ½ Σ ridge·(v − w)², ensures a minimum."""

    def __init__(self, A: Rows, w: Array, image: Array, run: Run) -> None:
        self.A, self.w, self.image, self.run = Features(A, 0, run.team), w, image, run
        self.ridge = tuning.LASSO_DAMPING * self.A.squared_lengths + tuning.LASSO_DAMPING**2
        self.diagonal = self.A.squared_lengths + self.ridge
        self.v, self.moved = w.copy(), np.zeros(self.A.width)  # the latter is Aᵀ(v − w)

    def minimum(self, random: np.random.Generator) -> Array:
        first = self._sweep(random.permutation(len(self.v)))
        for _ in range(tuning.LASSO_SWEEPS):
            signs, count = np.sign(self.v), np.count_nonzero(self.v)
            settled = np.count_nonzero(signs != np.sign(self.w)) <= tuning.LASSO_SETTLED * count
            if settled or self.run.limit_reached():
                break
            if self._sweep(random.permutation(len(self.v))) <= tuning.LASSO_DEPTH * first:
                break
        (on,) = (self.v != 0).nonzero()
        cost = len(on) ** 2 * max(len(on), self.A.width)
        if 0 < cost <= tuning.LASSO_FACTORISED_COST[self.A.is_sparse]:
            self._solve_exactly(on)
        elif settled:
            self._solve_roughly(on)
            self._sweep(self.diagonal.argsort())  # the longest columns last: the gap sees them most
        return self.v

    def _sweep(self, order: Array) -> float:
        model = self.w, self.image, self.ridge, self.diagonal
        return float(_sweep(self.A.stored, order, model, self.v, self.moved))

    def _downhill(self, on: Array) -> Array:
        """Minus the gradient, in the weights that are not 0."""
        smooth = self.image[on] - self.A.scores(on, self.moved)
        return smooth - (self.ridge * (self.v - self.w) + np.sign(self.v))[on]

    def _solve_exactly(self, on: Array) -> None:
        """Go towards the minimum for these signs, and drop each weight that reaches 0."""
        A, v, downhill = self.A.X[on], self.v[on], self._downhill(on)
        H = dense(A @ A.T) + np.diag(self.ridge[on])
        factor, held = cholesky(H, np.zeros(len(on))), np.zeros((len(on), len(on)))
        step = dpotrs(factor, downhill)[0]
        for dropped in range(len(on)):
            room = np.where(step * v < 0, -v / step, np.inf)
            j = int(room.argmin())
            if not room[j] < 1:
                v += step
                break
            v += room[j] * step
            # Without weight j, H⁻¹ loses uuᵀ. That spares a new factorisation.
            u = dpotrs(factor, np.eye(1, len(on), j)[0])[0] - held[:dropped, j] @ held[:dropped]
            v[j] = 0
            if not u[j] > 0 or self.run.limit_reached():
                break
            held[dropped] = u / np.sqrt(u[j])
            step = np.where(v == 0, 0, (1 - room[j]) * (step - step[j] / u[j] * u))
        self.v[on] = v

    def _solve_roughly(self, on: Array) -> None:
        """The same by conjugate gradients, with all weights that would pass 0 dropped at once."""
        A, v, ridge, downhill = self.A, self.v[on], self.ridge[on], self._downhill(on)

        def times(x: Array) -> Array:
            return A.scores(on, A.image(on, x)) + ridge * x

        depth = tuning.LASSO_CONJUGATE_DEPTH
        direction = conjugate_gradients(times, self.diagonal[on], downhill, depth, self.run)
        for _ in range(tuning.LINE_STEPS):
            step = np.where((v + direction) * v > 0, direction, -v)
            moved = A.image(on, step)
            if moved @ moved + ridge @ step**2 <= 2 * downhill @ step:  # the model has fallen
                self.v[on], self.moved = v + step, self.moved + moved
                return
            direction /= 2


@in_place
def _sweep(A: Stored, order: Array, model: Any, v: Array, moved: Array) -> float:
    """Gives each weight in turn its best value. Returns about twice what that has gained."""
    (w, image, ridge, diagonal), gain = model, 0.0
    for j in order:
        downhill = image[j] - dot(j, moved, *A) - ridge[j] * (v[j] - w[j])
        pull = diagonal[j] * v[j] + downhill
        best = (pull - min(max(pull, -1.0), 1.0)) / diagonal[j]  # soft thresholding
        if best != v[j]:
            add(j, best - v[j], moved, *A)
            gain += diagonal[j] * (best - v[j]) ** 2
            v[j] = best
    return gain
