"""The one fit, behind the estimators and the commands alike."""

import threading
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.kernels.choice import exact_gram, float32_gram
from svmqp.kernels.convexity import is_convex
from svmqp.kernels.functions import Kernel
from svmqp.kernels.gram import BlockGram, Gram
from svmqp.kernels.moments import Moments, is_wide
from svmqp.model.fitted import Fitted
from svmqp.operators.operator import Operator
from svmqp.operators.shared_rows import PADDING, SharedRows
from svmqp.problem.dual import Problem
from svmqp.problem.formulations import Formulation
from svmqp.runtime.arrays import Array
from svmqp.runtime.fan_out import cluster, fan_out
from svmqp.runtime.hardware import cache_bytes
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team
from svmqp.solvers import plan
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.loop import move_in_time
from svmqp.solvers.run import Goal, Run
from svmqp.solvers.solution import Solution
from svmqp.solvers.solve import solve
from svmqp.solvers.stack import solve_stack
from svmqp.training.assembly import Assembly, Functions, earlier_beta, functions_of
from svmqp.training.calibration import calibrate, calibration_folds
from svmqp.training.jobs import Job, Jobs, Layout
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet


def fit(spec: Spec, data: TrainingSet, team: Team, earlier: Fitted | None = None) -> Fitted:
    """`earlier` is a model to start from."""
    deadline = spec.deadline()
    kernel, columns = spec.kernel_on(data.X, data.sample_weight, team)
    trainer = Trainer(spec, data, kernel, columns, deadline, earlier)
    jobs = trainer.split()
    assembly = Assembly(spec, data)

    def finished(_: int, functions: Functions | None) -> None:
        if functions is not None:
            assembly.add(functions)

    with Progress(spec.verbose, len(assembly.intercept)) as progress:
        if len(jobs) == 1:
            finished(0, trainer.train(jobs[0], team, progress))
        else:
            trainer.goal(team)  # which prepares the kernel, on all threads
            fan_out(trainer.train, jobs, team, progress, finished, trainer.repays_threads)
    return assembly.fitted(kernel)


class Trainer:
    """What the jobs of a fit share. A copy on another machine prepares its own kernel."""

    def __init__(
        self,
        spec: Spec,
        data: TrainingSet,
        kernel: Kernel,
        columns: Moments | None,
        deadline: float = np.inf,
        earlier: Fitted | None = None,
    ) -> None:
        self.spec, self.data, self.kernel, self.columns = spec, data, kernel, columns
        self.deadline, self.earlier, self.jobs = (
            deadline,
            earlier,
            Jobs(data, spec.formulation.finds_margin),
        )
        self.formulation, self.rows = spec.formulation, len(self.jobs.present)
        self.folds = calibration_folds(data, spec.random_state) if spec.probability else None
        self.at_once = 1  # jobs that share the cache
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._grams: dict[bool, Gram] = {}
        self._goal: Goal | None = None
        self._lock = threading.RLock()

    def split(self) -> list[Job]:
        stacked, shared = plan.largest_stacked(self.spec.solver, self.rows), tuning.EXACT_ROWS
        if is_wide(self.data.X):  # each small sparse product has a large overhead
            shared = int((cache_bytes(self.spec.cache_size) / 8) ** 0.5)
        jobs = self.jobs.split(stacked, shared if cluster() is None else 0)
        self.at_once, self.all_stacked = len(jobs), all(job.stacked for job in jobs)
        # Threads would only queue for the interpreter if cvxopt is done with each pair at once.
        small = self.rows < tuning.THREADED_PAIR_ROWS * self.jobs.classes / 2
        self.repays_threads = bool(stacked) or not small
        return jobs

    def train(self, job: Job, team: Team, progress: Progress) -> Functions | None:
        """The job's decision functions; None if there is no time for them."""
        run = Run(self.goal(team), team, progress, warm=self.earlier is not None)
        if self.at_once > 1 and run.overdue():
            return None
        layout = self.jobs.layout(job)
        problem = problem_of(self.formulation, layout, self.data.weight)
        start = Iterate.at_zero(problem, self.operator(job, layout, team))
        if self.earlier is None:
            beta = problem.first_point()
        else:
            beta = problem.feasible(earlier_beta(self.earlier, self.data, job, problem))
        start = move_in_time(start, beta, run) if beta.any() else start

        solution = (
            solve_stack(start, run, self.loop_operator(team)) if job.stacked else solve(start, run)
        )

        functions = self.read(job, solution, self.data, self.folds, run)
        progress.advance(run.describe, len(job.functions))
        return functions

    def read(
        self, job: Job, solution: Solution, data: TrainingSet, folds: Array | None, run: Run
    ) -> Functions:
        functions = functions_of(self.formulation, job, solution, self.data)
        if folds is None:
            return functions
        operator_for = self.loop_operator(run.team)
        sigmoids = calibrate(self.formulation, solution.point, data, folds, run, operator_for)
        return functions._replace(sigmoids=sigmoids.reshape(-1, 2))

    def goal(self, team: Team) -> Goal:
        if self._goal is None:
            spec, formulation = self.spec, self.formulation
            gram = self.gram(team, rough=not self.all_stacked)
            convex = (
                is_convex(gram, np.sort(self.jobs.present), team)
                if not self.kernel.definite
                else True
            )
            plan.check_convexity(convex, spec.solver, spec.hard, self.kernel)

            def margin(point: Iterate) -> Any:
                return formulation.margin(point.problem, point.conditions.intercepts)

            self._goal = Goal(
                solver=spec.solver,
                tol=spec.tol,
                exact=plan.is_exact(self.rows),
                definite=self.kernel.definite,
                convex=convex,
                max_iter=np.inf if spec.max_iter == -1 else spec.max_iter,
                deadline=self.deadline,
                margin=margin if formulation.finds_margin else None,
            )
        return self._goal

    def gram(self, team: Team, rough: bool) -> Gram:
        """Of all rows. It is in float32 only if `rough`, and the plan and the data allow that."""
        rough = rough and plan.starts_in_float32(self.spec.solver, self.rows)
        with self._lock:
            if rough not in self._grams:
                gram = self._make_gram(team, rough) or self.gram(team, rough=False)
                gram.maths = plan.elementary_functions(self.spec.solver, self.rows)
                self._grams[rough] = gram
        return self._grams[rough]

    def _make_gram(self, team: Team, rough: bool) -> Gram | None:
        X, room = self.data.X, tuning.PREPARED_BYTES + cache_bytes(self.spec.cache_size) // 4
        if rough:
            return float32_gram(self.kernel, X, team, self.columns, room)
        centre = self.formulation.sums_to_zero
        return exact_gram(self.kernel, X, team, self.columns, centre_linear=centre, room=room)

    def operator(self, job: Job, layout: Layout, team: Team) -> Operator:
        gram, rows, copies = (
            self.gram(team, rough=not job.stacked),
            layout.rows,
            self.formulation.variables_per_row,
        )
        if len(rows) < len(gram) or (self.jobs.sorted and (rows[1:] < rows[:-1]).any()):
            gram = gram.take(rows)
        if not job.stacked:
            return self.loop_operator(team)(gram, copies * len(rows))
        assert isinstance(gram, BlockGram)
        return SharedRows(gram, np.concatenate([layout.column] * copies, axis=-1), team)

    def loop_operator(self, team: Team) -> Any:
        def operator_for(gram: Gram, variables: int) -> Operator:
            budget = cache_bytes(self.spec.cache_size) // min(team.threads, self.at_once)
            return plan.operator_for(gram, variables, budget, team)

        return operator_for


def problem_of(formulation: Formulation, layout: Layout, weight: Array) -> Problem:
    rows = layout.rows[layout.column]
    weight = weight[rows] if rows.ndim == 1 else weight[rows] * (layout.column != PADDING)
    return formulation.problem(rows, layout.y, weight)
