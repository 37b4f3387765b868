"""The engine "lasso": proximal Newton steps for the penalty ‖w‖₁ (Yuan, Ho and Lin, 2012).

The loss is replaced by its quadratic model, with Hessian AAᵀ in the features that may be non-zero.
That leaves a lasso, which is the dual of a regression on the rows of A with ε = 1 and no cap. So
coordinate descent solves it as it is, and its multipliers, with their exact zeros, are the new w.
"""

import numpy as np
from scipy.linalg.lapack import dpotrs

from svmqp import tuning
from svmqp.operators.features import Features
from svmqp.problem.losses import LinearProblem, Losses
from svmqp.runtime.arrays import TINY, Array, Rows, dense, submatrix
from svmqp.solvers.descent import Descent
from svmqp.solvers.newton import cholesky
from svmqp.solvers.run import Run


class Lasso:
    name, budget = "lasso", np.inf

    def __init__(self, problem: LinearProblem, Z: Features, run: Run) -> None:
        self.problem, self.Z, self.run = problem, Z, run

    def improve(
        self, rows: Array, beta: Array, w: Array, image: Array, f: Array, gap: float
    ) -> tuple[Array, Array]:
        """As `Newton.improve`."""
        Z, losses, f = self.Z, self.problem.losses.take(rows), f[rows]
        for steps in range(tuning.NEWTON_STEPS + 1):
            slack = losses.shortfall(f)
            beta[rows] = mine = 2 * losses.cost * slack
            image, loss = Z.image(rows, mine), mine @ slack / 2
            share = 1 / max(1, np.abs(image).max())
            left = np.abs(w).sum() - share * (image @ w) + (1 - share) ** 2 * loss
            if left <= gap or steps == tuning.NEWTON_STEPS or (steps and self.run.limit_reached()):
                break
            (free,) = slack.nonzero()
            step = self._direction(rows[free], 2 * losses.cost[free], w, image)
            change, length = Z.scores(rows, step), 1.0
            promise = np.sum(np.abs(w + step) - np.abs(w)) - image @ step
            for _ in range(tuning.LINE_STEPS):
                after = losses.shortfall(f + length * change)
                rise = losses.cost @ ((after - slack) * (after + slack))
                rise += np.sum(np.abs(w + length * step) - np.abs(w))
                if rise <= tuning.LINE_DEPTH * length * promise:
                    break
                length /= 2
            else:
                break
            w, f = w + length * step, f + length * change
        return w, image

    def _direction(self, rows: Array, weight: Array, w: Array, image: Array) -> Array:
        violation = np.where(w == 0, np.abs(image) - 1, np.abs(image - np.sign(w)))
        rank = np.where(w == 0, -violation, -np.inf)
        entering = max(tuning.LASSO_ENTERING[0], int(tuning.LASSO_ENTERING[1] * len(rows)))
        most = min(2 * np.count_nonzero(w) + entering, np.count_nonzero(rank < 0))
        used, step = np.sort(rank.argpartition(most - 1)[:most]), np.zeros(len(w))
        if most:
            A = self._root(rows, weight, used)
            step[used] = self._solve(A, w[used], image[used], violation[used]) - w[used]
        return step

    def _root(self, rows: Array, weight: Array, used: Array) -> Rows:
        """A: the weighted columns of Z or, if that is smaller, their Gram matrix's factor."""
        Z, root = self.Z, np.sqrt(weight)
        if not len(rows):
            return np.zeros((len(used), 1))
        if Z.width**2 <= len(rows) * Z.row_entries:
            H = Z.outer(rows, weight)[np.ix_(used, used)]
            return cholesky(H, np.full(len(used), TINY)).T
        if Z.is_sparse:
            A, of_all = Z.transposed[used], np.zeros(Z.count)
            of_all[rows] = root
            A.data *= of_all.take(A.indices)
            A.eliminate_zeros()
            return A
        columns, bias = used[used < Z.width - 1], Z.bias * root[None]
        A = Z.X[np.ix_(rows, columns)].T * root
        return A if len(columns) == len(used) else np.vstack([A, bias])

    def _solve(self, A: Rows, w: Array, image: Array, violation: Array) -> Array:
        """Minimise ½‖Aᵀ(v − w)‖² − image·v + ‖v‖₁, a little damped so that there is a minimum."""
        columns, v = Features(A, 0, self.Z.team), w.copy()
        ridge = tuning.LASSO_DAMPING * columns.squared_lengths + tuning.LASSO_DAMPING**2
        target = image + ridge * w
        problem = LinearProblem(Losses(target - 1, target + 1, 0.5 / ridge, True))
        # A row's part of that problem's gap is its violation squared over twice the ridge.
        gap = np.sum((tuning.LASSO_DEPTH * violation) ** 2 / (2 * ridge))
        zeros = np.zeros(columns.width)
        Descent(problem, columns, self.run).improve(np.arange(len(v)), v, zeros, zeros, zeros, gap)
        (support,) = v.nonzero()
        if 0 < len(support) ** 2 * max(A.shape) <= tuning.LASSO_POLISH_COST:
            H = dense(A[support] @ A[support].T) + np.diag(ridge[support])
            linear = target[support] + (A @ (w @ A))[support]
            v[support] = _polished(H, linear, v[support])
        return v


def _polished(H: Array, linear: Array, v: Array) -> Array:
    """While the signs hold, the minimum solves Hv = linear − sign(v). Go towards it, and drop each
    entry that reaches 0 on the way. Coordinate descent alone crawls where features are alike."""
    for _ in range(tuning.LASSO_DROPS):
        (on,) = v.nonzero()
        if not len(on):
            break
        now, factor = v[on], cholesky(submatrix(H, on), np.zeros(len(on)))
        step = dpotrs(factor, linear[on] - np.sign(now))[0] - now
        room = np.where(step * now < 0, -now / step, np.inf)
        length = min(1.0, room.min())
        v[on] = np.where(room <= length, 0, now + length * step)
        if length == 1:
            break
    return v
