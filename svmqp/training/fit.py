"""The one fit, behind the estimators and the commands alike."""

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
from svmqp.solvers.plan import Plan, Search, at_zero
from svmqp.solvers.run import Clock, Run
from svmqp.solvers.solution import Solution
from svmqp.solvers.solve import solve
from svmqp.solvers.stack import solve_stack
from svmqp.training.assembly import Assembly, Functions, earlier_beta, functions_of
from svmqp.training.calibration import calibrate, calibration_folds
from svmqp.training.deadline import fit_in_time, needs_samples
from svmqp.training.jobs import Job, Layout, Pairs
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, linear_functions


def fit(spec: Spec, data: TrainingSet, team: Team, earlier: Fitted | None = None) -> Fitted:
    """One decision function for each pair of classes. `earlier` is a model to start from."""
    if earlier is None and needs_samples(spec, data):  # a time limit, on many rows
        return fit_in_time(fit, spec, data, team)
    clock = spec.clock()
    kernel, columns = spec.kernel_on(data.X, data.sample_weight, team)
    trainer = Trainer(spec, data, kernel, columns, team, clock, earlier)
    assembly = Assembly(spec, data)
    with Progress(spec.verbose, len(assembly.intercept)) as progress:
        if len(trainer.jobs) == 1 and not cluster():
            assembly.add(trainer.train(trainer.jobs[0], team, progress))
        else:
            _share_out(spec, trainer, assembly, team, progress)
    return assembly.fitted(kernel)


def _share_out(
    spec: Spec, trainer: "Trainer", assembly: Assembly, team: Team, progress: Progress
) -> None:
    """Threads or workers take a job each. If the jobs are few and large, workers share each."""
    data, rows, jobs = trainer.data, len(trainer.data.y), trainer.jobs
    if shards := trainer.plan.shard(trainer.pairs.problem_sizes(), team):
        with shards:
            for job in jobs:
                assembly.add(trainer.train(job, team, progress))
        return
    # Threads would only queue for the interpreter if cvxopt is done with each pair at once.
    tiny = spec.solver == "qp" and 2 * rows < tuning.THREADED_PAIR_ROWS * data.class_count
    cost = 2 * rows * (data.X.size + rows * tuning.OUTER_COST)  # of every pair's K
    if callable(spec.kernel) or spec.kernel == "linear" or spec.solver == "qp":
        cost = np.inf  # their time does not follow from that
    fan_out(trainer.train, jobs, team, progress, lambda _, f: assembly.add(f), not tiny, cost)


class Trainer:
    """What the jobs of a fit share: the data, the plan for K, and the goal."""

    def __init__(
        self,
        spec: Spec,
        data: TrainingSet,
        kernel: Kernel,
        columns: Moments | None,
        team: Team,
        clock: Clock,
        earlier: Fitted | None = None,
        search: Search | None = None,
    ) -> None:
        self.data, self.earlier = data, earlier
        self.formulation = formulation = spec.formulation
        calibrates = spec.probability and not search  # which has other folds for each of its own
        self.folds = calibration_folds(data, spec.random_state) if calibrates else None
        self.pairs = Pairs(data, by_class=formulation.finds_margin)
        self.plan = plan = Plan(
            kernel=kernel,
            X=data.X,
            columns=columns,
            rows=self.pairs.present,
            solver=spec.solver,
            centre_linear=formulation.sums_to_zero,
            cache_size=spec.cache_size,
            linear_functions=linear_functions(spec, data),
            search=search,
        )
        self.jobs = self.pairs.jobs(*plan.stack_limits(formulation.variables_per_row))
        plan.at_once = min(team.threads, len(self.jobs))
        self.goal = spec.goal(
            clock,
            exact=plan.exact,
            definite=kernel.definite,
            convex=plan.convexity(team, self.jobs[0].stacked, spec.hard),
            margin=formulation.margin if formulation.finds_margin else None,
        )

    def train(self, job: Job, team: Team, progress: Progress) -> Functions | None:
        """State the job's problem, solve it, and read off its functions, if there is time."""
        run = Run(self.goal, team, progress, warm=self.earlier is not None)
        if len(self.jobs) > 1 and run.overdue():
            return None
        layout = self.pairs.layout(job)
        problem = problem_of(self.formulation, layout, self.data.weight)
        K = self.operator(job, layout, team)
        start = self._start(job, problem, K, run)
        solution = solve_stack(start, run) if job.stacked else solve(start, run)
        functions = self.read(job, solution, self.data, self.folds, run)
        progress.advance(run.describe, len(job.functions))
        return functions

    def _start(self, job: Job, problem: Problem, K: Operator, run: Run) -> Iterate:
        """At α = 0, unless that is not feasible or an earlier model knows better."""
        if self.earlier is None:
            beta = problem.first_point()
        else:
            beta = problem.feasible(earlier_beta(self.earlier, self.data, job, problem))
        zero = at_zero(problem, K)
        return move_in_time(zero, beta, run) if np.count_nonzero(beta) else zero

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
