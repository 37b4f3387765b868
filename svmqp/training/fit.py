"""The one fit, behind the estimators and the commands alike."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.kernels.functions import Kernel
from svmqp.kernels.moments import Moments
from svmqp.model.fitted import Fitted
from svmqp.operators.operator import Operator
from svmqp.operators.shared_rows import PADDING
from svmqp.problem.dual import Problem
from svmqp.problem.formulations import Formulation
from svmqp.runtime.arrays import Array
from svmqp.runtime.fan_out import cluster, fan_out
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.loop import move_in_time
from svmqp.solvers.plan import Plan, is_exact
from svmqp.solvers.run import Clock, Goal, Run
from svmqp.solvers.solution import Solution
from svmqp.solvers.solve import solve
from svmqp.solvers.stack import solve_stack
from svmqp.training.assembly import Assembly, Functions, earlier_beta, functions_of
from svmqp.training.calibration import calibrate, calibration_folds
from svmqp.training.deadline import fit_in_time, needs_samples
from svmqp.training.jobs import Job, Layout, Pairs
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, soft_functions


def fit(
    spec: Spec,
    data: TrainingSet,
    team: Team,
    earlier: Fitted | None = None,
    running: Clock | None = None,
) -> Fitted:
    """`earlier` is a model to start from; `running` the clock of a fit that this is one try of."""
    clock = running or spec.clock()
    kernel, columns = spec.kernel_on(data.X, data.sample_weight, team)
    if running is None and earlier is None and needs_samples(spec, kernel, data):
        settled = spec._replace(gamma=kernel.gamma)
        return fit_in_time(partial(fit, settled, team=team, running=clock), kernel, data, clock)

    trainer = Trainer(spec, data, kernel, columns, team, clock, earlier)
    assembly, jobs = Assembly(spec, data), trainer.jobs

    def finished(_: int, functions: Functions | None) -> None:
        if functions is not None:
            assembly.add(functions)

    with Progress(spec.verbose, len(assembly.intercept)) as progress:
        if len(jobs) == 1 and not cluster():
            finished(0, trainer.train(jobs[0], team, progress))
        else:
            _share_out(spec, trainer, team, progress, finished)
    return assembly.fitted(kernel)


def _share_out(
    spec: Spec, trainer: "Trainer", team: Team, progress: Progress, finished: Callable[..., None]
) -> None:
    """Threads or workers take a job each. If the jobs are few and large, workers share each."""
    data, rows = trainer.data, len(trainer.data.y)
    if shards := trainer.plan.shard(trainer.pairs.problem_sizes(), team):
        with shards:
            for index, job in enumerate(trainer.jobs):
                finished(index, trainer.train(job, team, progress))
        return
    # Threads would only queue for the interpreter if cvxopt is done with each pair at once.
    tiny = spec.solver == "qp" and 2 * rows < tuning.THREADED_PAIR_ROWS * data.class_count
    cost = 2 * rows * (data.X.size + rows * tuning.OUTER_COST)  # of every pair's K
    if callable(spec.kernel) or spec.kernel == "linear" or spec.solver == "qp":
        cost = np.inf  # their time does not follow from that
    fan_out(trainer.train, trainer.jobs, team, progress, finished, not tiny, cost)


class Trainer:
    """What the jobs of a fit share. `search` has the settings of a cross-validation's `Plan`."""

    def __init__(
        self,
        spec: Spec,
        data: TrainingSet,
        kernel: Kernel,
        columns: Moments | None,
        team: Team,
        clock: Clock,
        earlier: Fitted | None = None,
        **search: Any,
    ) -> None:
        self.data, self.earlier, self.formulation = data, earlier, spec.formulation
        formulation, self.folds = self.formulation, None
        if spec.probability and not search:
            self.folds = calibration_folds(data, spec.random_state)
        self.pairs = Pairs(data, by_class=formulation.finds_margin)
        rows, centre = self.pairs.present, formulation.sums_to_zero
        self.plan = Plan(
            kernel, data.X, columns, rows, spec.solver, centre, spec.cache_size, **search
        )
        self.plan.soft_functions = soft_functions(spec, data)
        stacked, shared = self.plan.stack_limits(formulation.variables_per_row)
        if callable(spec.kernel) and not search and cluster() is not None:
            shared = 0  # only a user's kernel can make so few rows worth sending to workers
        self.jobs = self.pairs.jobs(stacked, shared)
        if not search:
            self.plan.cache_share = 1 / min(team.threads, len(self.jobs))
        self.goal = Goal(
            solver=spec.solver,
            tol=spec.tol,
            exact=is_exact(len(rows)) and not search,
            definite=kernel.definite,
            convex=self.plan.convexity(team, self.jobs[0].stacked, spec.hard),
            max_iter=np.inf if spec.max_iter == -1 else spec.max_iter,
            time_limit=clock,
            margin=formulation.margin if formulation.finds_margin else None,
        )

    def train(self, job: Job, team: Team, progress: Progress) -> Functions | None:
        """The job's decision functions; None if there is no time for them."""
        run = Run(self.goal, team, progress, warm=self.earlier is not None)
        if len(self.jobs) > 1 and run.overdue():
            return None
        layout = self.pairs.layout(job)
        problem = problem_of(self.formulation, layout, self.data.weight)
        start = Iterate.at_zero(problem, self.operator(job, layout, team))
        if self.earlier is None:
            beta = problem.first_point()
        else:
            beta = problem.feasible(earlier_beta(self.earlier, self.data, job, problem))
        if np.count_nonzero(beta):
            start = move_in_time(start, beta, run)

        solution = solve_stack(start, run) if job.stacked else solve(start, run)

        functions = self.read(job, solution, self.data, self.folds, run)
        progress.advance(run.describe, len(job.functions))
        return functions

    def operator(self, job: Job, layout: Layout, team: Team) -> Operator:
        column = np.concatenate([layout.column] * self.formulation.variables_per_row, axis=-1)
        return self.plan.operator(layout.rows, column, job.stacked, team)

    def read(
        self, job: Job, solution: Solution, data: TrainingSet, folds: Array | None, run: Run
    ) -> Functions:
        """With `folds`, the functions also get their sigmoids."""
        functions = functions_of(self.formulation, job, solution, self.data)
        if folds is None:
            return functions
        sigmoids = calibrate(self.formulation, solution.point, data, folds, run)
        return functions._replace(sigmoids=sigmoids.reshape(-1, 2))


def problem_of(formulation: Formulation, layout: Layout, weight: Array) -> Problem:
    rows = layout.rows[layout.column]
    weight = weight[rows] if rows.ndim == 1 else weight[rows] * (layout.column != PADDING)
    return formulation.problem(rows, layout.y, weight)
