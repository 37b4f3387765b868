"""The loop for linear problems: score every row, measure the duality gap, and let an engine work
on the rows near the margin. Problems on the same rows keep in step, to share the pass over X."""

import numpy as np

from svmqp import tuning
from svmqp.operators.features import Features
from svmqp.problem.certificate import TABLE
from svmqp.problem.losses import LinearProblem, Standing, assess
from svmqp.runtime.arrays import EPS, TINY, Array, evenly_spread
from svmqp.solvers import linear_plan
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
        self.engine = linear_plan.linear_engine(problem, Z, run, None)
        self.aim = min(run.goal.tol, tuning.EXACT_GAP) if run.goal.exact else run.goal.tol
        self.dual, self.primal, self.violation = -np.inf, np.inf, np.inf
        self.best = (
            -np.inf,
            np.inf,
            run.iterations,
        )  # each objective, and the round that last improved one

    @property
    def gap(self) -> float:
        return max(self.primal - self.dual, 0) / max(self.primal, abs(self.dual), TINY)

    def is_done(self) -> bool:
        return self.gap <= self.aim

    def advance(self, f: Array) -> bool:
        """One round, given f = Zw. Returns whether w has moved."""
        run, self.f, first = self.run, f, self.rows is None
        if first and self.w.any() and not self.beta.any():
            self._guess_beta(f)
        violations = np.empty(len(f))
        standing = Standing(*assess(self.beta, f, *self.problem.losses, violations))
        primal = self.primal
        self.dual, self.primal = standing.objectives(self.problem, self.w, self.image)
        self.violation = standing.violation
        run.record(self.violation, self.beta)
        # Even a run that is out of time gets one round, so that its model is usable.
        late = run.limit_reached() and (run.iterations or run.overdue())
        if self.is_done() or late or self._is_stuck():
            return False

        gap = min(abs(self.primal - self.dual), self.primal)
        if (
            isinstance(self.engine, Descent)
            and not first
            and abs(self.dual) < tuning.DESCENT_HOPELESS * gap
        ):
            self.engine.budget = 0
        self.engine = linear_plan.linear_engine(self.problem, self.Z, run, self.engine)
        self.reach = max(
            tuning.LINEAR_REACH * standing.typical_violation, tuning.LINEAR_FADING * self.reach
        )
        near = violations > -self.reach
        if not isinstance(self.engine, Descent):
            near |= self.beta != 0
            if not first and self.primal > primal:  # the same rows could leave and return forever
                near[self.rows] = True
        self.rows = rows = (
            self._first_rows(near) if first and not self.w.any() else near.nonzero()[0]
        )
        gap = max(tuning.LINEAR_DEPTH * gap, tuning.TOLERANCE_SHARE * self.aim * self.dual)
        self.w, self.image = self.engine.improve(rows, self.beta, self.w, self.image, f, gap)
        run.engines.append(self.engine.name)
        run.iterations += 1
        return True

    def _first_rows(self, near: Array) -> Array:
        """Most rows of a much larger class end far from the margin, so a sample stands for them."""
        losses = self.problem.losses
        sides = near & (losses.low == -np.inf), near & (losses.high == np.inf)
        few, many = sorted((side.nonzero()[0] for side in sides), key=len)
        wanted = max(tuning.FIRST_OTHERS * len(few), tuning.FIRST_ROWS)
        if len(many) <= wanted:
            return near.nonzero()[0]
        return np.sort(np.concatenate([few, many[evenly_spread(len(many), wanted)]]))

    def _guess_beta(self, f: Array) -> None:
        """The best multiple of the β that a warm start's f calls for."""
        losses = self.problem.losses
        slack = losses.shortfall(f)
        beta = losses.cost * (2 * slack if losses.squared else np.sign(slack))
        image = self.Z.image(np.arange(len(f)), beta)
        standing = Standing(*assess(beta, f, *losses, slack))
        share = standing.gain / (2 * standing.ridge + image @ image or 1)
        share = 1.0 if self.problem.l1 else min(max(share, 0.0), 1.0)
        self.beta, self.image = share * beta, share * image

    def _is_stuck(self) -> bool:
        dual, primal, since = self.best
        noise = tuning.ROUNDING_CAUTION * EPS * abs(self.primal)
        if self.dual > dual + noise or self.primal < primal - noise:
            self.best = max(dual, self.dual), min(primal, self.primal), self.run.iterations
            return False
        patience = 1 if self.gap <= tuning.EXACT else tuning.LINEAR_PATIENCE
        return self.run.iterations - since >= patience

    def certificate(self) -> Array:
        run = self.run
        status = "optimal" if self.gap <= run.goal.tol else run.limit_reached() or "rounding"
        engines = "+".join(dict.fromkeys(run.engines))
        objectives = self.dual, self.primal, self.gap
        return np.array(
            (status, *objectives, self.violation, "all rows", 0, engines, run.iterations), TABLE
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
