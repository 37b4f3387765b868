"""The loop for linear problems: score every row, measure the duality gap, and let an engine work
on the rows near the margin. Problems on the same rows keep in step, to share the pass over X."""

import numpy as np

from svmqp import tuning
from svmqp.operators.features import Features
from svmqp.problem.certificate import TABLE, relative_gap
from svmqp.problem.losses import LinearProblem, Standing, assess
from svmqp.runtime.arrays import EPS, Array, evenly_spread
from svmqp.solvers import plan
from svmqp.solvers.descent import Descent
from svmqp.solvers.run import Run


class LinearSolver:
    """One problem on its way. The primal's w and the dual's β meet at w = Σ βz, β's `image`."""

    def __init__(
        self, problem: LinearProblem, Z: Features, run: Run, w: Array | None = None
    ) -> None:
        self.problem, self.Z, self.run = problem, Z, run
        self.beta, self.image = np.zeros(Z.count), np.zeros(Z.width)
        self.w = self.image if w is None else w
        self.reach = 0.0  # a row this near to violating is worked on
        self.rows: Array | None = None  # that the last round worked on
        self.engine = plan.linear_engine(problem, Z, run, None)
        self.aim = min(run.goal.tol, tuning.EXACT_GAP) if run.goal.exact else run.goal.tol
        self.dual, self.primal, self.violation = -np.inf, np.inf, np.inf
        self.best_dual, self.best_primal, self.improved_at = -np.inf, np.inf, run.iterations

    @property
    def gap(self) -> float:
        return float(relative_gap(self.dual, self.primal))

    def is_done(self) -> bool:
        return self.gap <= self.aim

    def advance(self, f: Array) -> bool:
        """One round, given f = Zw. Returns whether w has moved."""
        run, self.f, first, before = self.run, f, self.rows is None, self.primal
        if first and self.w.any() and not self.beta.any():
            self._guess_beta(f)
        violations = np.empty(len(f))
        standing = assess(self.problem.losses, self.beta, f, violations)
        self.dual, self.primal = standing.objectives(self.problem, self.w, self.image)
        self.violation = max(float(violations.max()), 0.0)
        run.record(self.violation, self.beta)
        if run.must_stop() or self.is_done() or self._is_stuck():
            return False

        gap = min(abs(self.primal - self.dual), self.primal)
        hopeless = not first and abs(self.dual) < tuning.DESCENT_HOPELESS * gap
        if hopeless and isinstance(self.engine, Descent):
            self.engine.budget = 0
        self.engine = plan.linear_engine(self.problem, self.Z, run, self.engine)
        self.rows = rows = self._near_rows(violations, standing, setback=self.primal > before)
        gap = max(tuning.LINEAR_DEPTH * gap, tuning.TOLERANCE_SHARE * self.aim * self.dual)
        self.w, self.image = self.engine.improve(rows, self.beta, self.w, self.image, f, gap)
        run.methods.append(self.engine.name)
        run.iterations += 1
        return True

    def _near_rows(self, violations: Array, standing: Standing, setback: bool) -> Array:
        """Those that violate the conditions of the optimum, or nearly do."""
        reach = tuning.LINEAR_REACH[self.problem.losses.squared] * standing.typical_violation
        self.reach = max(reach, tuning.LINEAR_FADING * self.reach)
        near = violations > -self.reach
        if self.rows is None and not self.w.any():
            return self._first_rows(near)
        if not isinstance(self.engine, Descent):  # the others take the β of all other rows for 0
            near |= self.beta != 0
            if setback:  # the same rows could leave and return forever
                near[self.rows] = True
        return near.nonzero()[0]

    def _first_rows(self, near: Array) -> Array:
        """Most rows of a much larger class end far from the margin, so a sample stands for them."""
        losses = self.problem.losses
        sides = near & (losses.low == -np.inf), near & (losses.high == np.inf)
        few, many = sorted((side.nonzero()[0] for side in sides), key=len)
        wanted = max(tuning.FIRST_OTHERS * len(few), tuning.FIRST_ROWS)
        if len(many) <= wanted:
            return near.nonzero()[0]
        return np.sort(np.concatenate([few, evenly_spread(many, wanted)]))

    def _guess_beta(self, f: Array) -> None:
        """The best multiple of the β that a warm start's f calls for."""
        losses = self.problem.losses
        slack = losses.shortfall(f)
        beta = losses.cost * (2 * slack if losses.squared else np.sign(slack))
        image = self.Z.image(np.arange(len(f)), beta)
        standing = assess(losses, beta, f, slack)
        share = standing.gain / (2 * standing.ridge + image @ image or 1)
        share = 1.0 if self.problem.l1 else min(max(share, 0.0), 1.0)
        self.beta, self.image = share * beta, share * image

    def _is_stuck(self) -> bool:
        noise = tuning.ROUNDING_CAUTION * EPS * abs(self.primal)
        if self.dual > self.best_dual + noise or self.primal < self.best_primal - noise:
            self.improved_at = self.run.iterations
            self.best_dual = max(self.best_dual, self.dual)
            self.best_primal = min(self.best_primal, self.primal)
        patience = 1 if self.gap <= tuning.EXACT else tuning.LINEAR_PATIENCE
        if self.run.iterations - self.improved_at < patience:
            return False
        if self.gap <= self.run.goal.tol or self.reach == np.inf:
            return True
        self.reach, self.improved_at = np.inf, self.run.iterations  # a last try, on all rows
        return False

    def certificate(self) -> Array:
        run = self.run
        status = "optimal" if self.gap <= run.goal.tol else run.limit_reached() or "rounding"
        objectives, methods = (self.dual, self.primal, self.gap), run.method_names()
        return np.array(
            (status, *objectives, self.violation, "all rows", 0, methods, run.iterations), TABLE
        )


def solve_together(solvers: list[LinearSolver]) -> None:
    Z = solvers[0].Z
    cold = not any(solver.w.any() for solver in solvers)
    while solvers:
        ws = [solver.w for solver in solvers]
        scores = [np.zeros(Z.count)] * len(ws) if cold else Z.all_scores(ws)
        pairs, cost = list(zip(solvers, scores, strict=True)), len(ws) * Z.count * Z.row_cost
        moved = Z.team.map(lambda pair: pair[0].advance(pair[1]), pairs, cost)
        solvers, cold = [s for s, goes_on in zip(solvers, moved, strict=True) if goes_on], False
