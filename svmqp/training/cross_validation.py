"""The one cross-validation: of a grid of C and gamma, without ever starting from nothing.

A fold is the full problem with the caps of its held-out rows at zero. So for one gamma, all
folds and all C share their kernel rows, each solution starts from a neighbouring one, and the
held-out rows' decisions are in the gradient already.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.kernels.distances import SharedDistances
from svmqp.kernels.functions import RBF, Kernel, Precomputed
from svmqp.kernels.gram import BlockGram
from svmqp.kernels.moments import Moments
from svmqp.model.fitted import REGRESSORS, Fitted
from svmqp.model.voting import function_count
from svmqp.operators.shared_rows import SharedRows
from svmqp.problem.certificate import PROVEN
from svmqp.runtime.arrays import Array, slices
from svmqp.runtime.fan_out import fan_out, slots
from svmqp.runtime.hardware import cache_bytes
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.plan import Search, at_zero
from svmqp.solvers.run import Run
from svmqp.solvers.solution import Solution
from svmqp.solvers.solve import solve
from svmqp.solvers.stack import solve_stack
from svmqp.training.assembly import Assembly, Functions
from svmqp.training.calibration import calibration_folds
from svmqp.training.fit import Trainer, fit, problem_of
from svmqp.training.jobs import Job
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet, reweighted


class Folds:
    """Stores only the rows that are not trained on exactly once, so leave-one-out stays small."""

    def __init__(self, spec: Spec, data: TrainingSet, splits: Iterable[tuple[Any, Any]]) -> None:
        self.spec, self.data, every = spec, data, np.arange(len(data.y))
        self.test: list[Array] = []
        self._unusual: list[tuple[Array, Array]] = []
        self._known: dict[int, TrainingSet] = {}
        for train, test in splits:
            copies = np.bincount(every[train], minlength=len(every))
            self.test.append(every[test])
            self._unusual.append((rows := np.flatnonzero(copies != 1), copies[rows]))
        if not self.test:
            raise ValueError("cv gives no splits. If it is a generator, it may be used up.")
        for fold in range(len(self)):  # a fold that cannot be fitted fails before the work starts
            self.training(fold)

    def __len__(self) -> int:
        return len(self.test)

    def training(self, fold: int) -> TrainingSet:
        if fold in self._known:
            return self._known[fold]
        weight, (rows, copies) = self.data.sample_weight.copy(), self._unusual[fold]
        weight[rows] *= copies
        try:
            data = reweighted(self.spec, self.data, weight)
        except ValueError as error:
            raise ValueError(f"Fold {fold} of cv cannot be fitted: {error}") from None
        if len(self) <= tuning.FEW_FOLDS:
            self._known[fold] = data
        return data


class Outcome(NamedTuple):
    """Of one job at one C in one fold."""

    functions: Functions
    decisions: Array | None  # of the fold's test rows, if the gradient has them all


class Trial(NamedTuple):
    """One cell of the grid in one fold."""

    fold: int
    test: Array
    fitted: Callable[[], Fitted]  # what a fit on the fold alone would have given
    predictions: Callable[[], Array]  # of the test rows


class Part(NamedTuple):
    """What one thread or worker does at a time: all C, for one gamma and some folds."""

    gamma: int
    folds: slice


class CrossValidation:
    """`Cs` ascend. `scores` has an axis for them, the gammas and the folds, and is filled as the
    work goes, so an interrupted search has its finished cells."""

    def __init__(
        self,
        spec: Spec,
        folds: Folds,
        kernels: list[Kernel],
        columns: Moments | None,
        Cs: Array,
        score: Callable[[Trial], float],
        scores: Array,
    ) -> None:
        self.spec, self.folds, self.kernels, self.columns = spec, folds, kernels, columns
        self.Cs, self.score, self.scores, self.data = Cs, score, scores, folds.data
        self.clock = spec.clock()
        self.unproven = np.zeros(scores.shape, bool)

    def run(self, team: Team) -> None:
        shares = -(-slots(team) // len(self.kernels))
        some_folds = slices(len(self.folds), -(-len(self.folds) // shares))
        order = np.argsort([kernel.gamma for kernel in self.kernels])
        parts = [Part(gamma, some) for gamma in order for some in some_folds]
        self.search = self._search(at_once=min(team.threads, len(parts)))

        def finished(index: int, result: tuple[Array, Array]) -> None:
            cells = np.s_[:, parts[index].gamma, parts[index].folds]
            self.scores[cells], self.unproven[cells] = result

        total = self.scores.size * function_count(self.data.class_count)
        with Progress(self.spec.verbose, total, "fits") as progress:
            fan_out(self._part, parts, team, progress, finished)

    def _search(self, at_once: int) -> Search:
        """The gammas share their distances, if those are dear and half of the cache holds them."""
        (n, *features), budget = self.data.X.shape, cache_bytes(self.spec.cache_size)
        dear = len(self.kernels) > 2 and max(features, default=0) > tuning.SHARED_DISTANCE_FEATURES
        if dear and type(self.kernels[0]) is RBF and self.columns and 8 * n**2 <= budget // 2:
            distances = SharedDistances(self.data.X, self.columns)
            return Search((1 - 8 * n**2 / budget) / at_once, distances)
        return Search(1 / at_once, None)

    def _part(self, part: Part, team: Team, progress: Progress) -> tuple[Array, Array]:
        spec, kernel = self.spec._replace(C=self.Cs[0]), self.kernels[part.gamma]
        data, columns = self.data, self.columns
        trainer = Trainer(spec, data, kernel, columns, team, self.clock, search=self.search)
        jobs, folds = trainer.jobs, range(len(self.folds))[part.folds]
        test_kernels: dict[int, Array] = {}
        paths = [self._path(trainer, job, folds, team, progress) for job in jobs]
        # Jobs take turns with this thread's cache; a lone one can be scored as it goes.
        by_C = zip(*(paths if len(paths) == 1 else map(list, paths)), strict=True)

        scores, unproven = self.scores[:, part.gamma], self.unproven[:, part.gamma]
        last: dict[int, list[Outcome | None]] = {}
        for c, by_job in enumerate(by_C):
            for fold, *outcomes in zip(folds, *by_job, strict=True):
                team.check()
                if c and all(outcomes) and all(map(operator.is_, outcomes, last[fold])):
                    scores[c, fold], unproven[c, fold] = scores[c - 1, fold], unproven[c - 1, fold]
                    continue
                last[fold] = outcomes
                trial, unproven[c, fold] = self._trial(
                    trainer, c, fold, outcomes, test_kernels, team
                )
                scores[c, fold] = self.score(trial)
        return scores[:, part.folds], unproven[:, part.folds]

    def _path(
        self, trainer: Trainer, job: Job, folds: range, team: Team, progress: Progress
    ) -> Iterator[list[Outcome | None]]:
        """For each C in turn, the job's outcome in each fold."""
        layout, goal = trainer.pairs.layout(job), trainer.goal
        K, remember = trainer.operator(job, layout, team), len(self.folds) <= tuning.FEW_FOLDS
        if isinstance(K, SharedRows):  # so many fits will need nearly every row
            K.fetch(np.ones(len(layout.rows), bool))
        full = at_zero(problem_of(trainer.formulation, layout, self.data.weight), K)
        points: dict[int, Iterate] = {}  # each fold's solution at the last C
        final: dict[int, Outcome] = {}  # of the folds that no larger C can change

        def solved(
            start: Iterate, C: float, growth: float, data: TrainingSet
        ) -> tuple[Solution, Run]:
            problem = problem_of(self.spec._replace(C=C).formulation, layout, data.weight)
            run = Run(goal, team, progress, warm=bool(start.beta.any()))
            start = start.carried_to(problem, growth)
            return solve_stack(start, run) if job.stacked else solve(start, run), run

        for c, C in enumerate(self.Cs):
            growth = C / self.Cs[c - 1] if c else 1.0
            if not remember:  # then if no support vector is held out, the start is the solution
                full = solved(full, C, growth, self.data)[0].point
            outcomes: list[Outcome | None] = []
            for fold in folds:
                data, outcome = self.folds.training(fold), final.get(fold)
                if outcome is None and not self._lacks_a_class(data):
                    start = (points[fold], C, growth) if fold in points else (full, C, 1.0)
                    solution, run = solved(*start, data)
                    outcome = self._outcome(trainer, job, fold, solution, run)
                    if remember:
                        full = points[fold] = solution.point
                    binds = solution.point.problem.capped(solution.point.beta).any()
                    if not (binds or self.spec.probability):
                        final[fold] = outcome  # C does not bind, so a larger one changes nothing
                outcomes.append(outcome)
                where = partial("C={:g}, gamma={:.3g}".format, C, trainer.plan.kernel.gamma)
                progress.advance(where, len(job.functions))
            yield outcomes

    def _outcome(
        self, trainer: Trainer, job: Job, fold: int, solution: Solution, run: Run
    ) -> Outcome:
        data, spec = self.folds.training(fold), self.spec
        inner_folds = calibration_folds(data, spec.random_state) if spec.probability else None
        functions = trainer.read(job, solution, data, inner_folds, run)
        return Outcome(functions, self._held_out(trainer, solution.point, fold))

    def _lacks_a_class(self, data: TrainingSet) -> bool:
        return data.class_count < self.data.class_count

    def _held_out(self, trainer: Trainer, point: Iterate, fold: int) -> Array | None:
        """The gradient has the decisions of one problem's rows, but not of those of weight 0."""
        rows = trainer.pairs.present
        complete = trainer.pairs.classes <= 2 and len(rows) == len(self.data.y)
        if not complete or self.spec.probability or self.spec.kind == "OneClassSVM":
            return None
        decisions, b = np.empty(len(rows)), point.conditions.intercepts
        by_variable = trainer.formulation.decisions(point.problem, point.gradient, b)
        decisions[rows] = by_variable[: len(rows)]
        return decisions[self.folds.test[fold]]

    def _trial(
        self,
        trainer: Trainer,
        c: int,
        fold: int,
        outcomes: list[Any],
        kept: dict[int, Array],
        team: Team,
    ) -> tuple[Trial, bool]:
        """And whether it has fallen short of `tol`."""
        data, test, kernel = self.folds.training(fold), self.folds.test[fold], trainer.plan.kernel
        chosen: dict[str, Any] = {"C": self.Cs[c]}
        if kernel.has_gamma:
            chosen["gamma"] = kernel.gamma
        spec = self.spec._replace(parameters=self.spec.parameters | chosen, **chosen)
        if outcomes[0] is None:  # its pairs are not those of the whole
            with Team() as own:  # ours holds the search's kernel in its workspace
                cold = fit(spec._replace(verbose=False), data, own)
            assert cold.evidence is not None
            certificates = [cold.evidence.certificates]
        else:
            certificates = [outcome.functions.certificates for outcome in outcomes]

        def fitted(kernel: Kernel = kernel) -> Fitted:
            if outcomes[0] is None:
                return cold
            assembly = Assembly(spec, data)
            for outcome in outcomes:
                assembly.add(outcome.functions)
            return assembly.fitted(kernel)

        def predictions() -> Array:
            if outcomes[0] is not None and (decisions := outcomes[0].decisions) is not None:
                return decisions if spec.kind in REGRESSORS else data.classes[(decisions > 0) * 1]  # type: ignore[index]
            K = None if outcomes[0] is None else self._test_kernel(trainer, fold, kept, team)
            model, X = (fitted(), data.X[test]) if K is None else (fitted(Precomputed()), K)
            return model.predict(X, team, spec.break_ties, spec.probability)

        statuses = {status for table in certificates for status in table["status"].flat}
        return Trial(fold, test, fitted, predictions), not statuses.issubset(PROVEN)

    def _test_kernel(
        self, trainer: Trainer, fold: int, kept: dict[int, Array], team: Team
    ) -> Array | None:
        """Between a fold's test rows and all rows, if there is room to keep it for every C."""
        plan, test, n = trainer.plan, self.folds.test[fold], len(self.data.y)
        room = n <= plan.stack_limits(1)[1] and sum(map(len, kept.values())) + len(test) <= n
        if fold not in kept and room and plan.kernel.has_gamma:
            gram = plan.gram(team, stacked=True)
            assert isinstance(gram, BlockGram)
            kept[fold] = gram.block(gram.own(test))
        return kept.get(fold)


def held_out_predictions(
    spec: Spec, data: TrainingSet, splits: Iterable[tuple[Any, Any]], team: Team
) -> tuple[list[Array], int]:
    """For each split, the predictions of its test rows; and how many fits fell short of `tol`."""
    folds, found = Folds(spec, data, splits), {}

    def keep(trial: Trial) -> float:
        found[trial.fold] = trial.predictions()
        return 0.0

    kernel, columns = spec.kernel_on(data.X, data.sample_weight, team)
    Cs, scores = np.array([spec.C or np.inf]), np.empty((1, 1, len(folds)))
    validation = CrossValidation(spec, folds, [kernel], columns, Cs, keep, scores)
    validation.run(team)
    return [found[fold] for fold in range(len(folds))], int(validation.unproven.sum())
