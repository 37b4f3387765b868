"""The fit of LinearSVC and LinearSVR: one function for each class against the rest."""

import numpy as np

from svmqp import tuning
from svmqp.model.hyperplanes import LinearFitted
from svmqp.operators.features import Features
from svmqp.problem.certificate import NOT_STARTED
from svmqp.problem.losses import LinearProblem, Losses
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team
from svmqp.solvers import plan
from svmqp.solvers.run import Run
from svmqp.solvers.weights_loop import LinearSolver, solve_together
from svmqp.training.spec import Spec
from svmqp.training.training_set import TrainingSet


def fit_linear(
    spec: Spec, data: TrainingSet, team: Team, earlier: LinearFitted | None = None
) -> LinearFitted:
    """`earlier` is a model to start from."""
    goal = spec.goal(spec.clock(), exact=data.X.shape[0] * data.X.shape[1] <= tuning.EXACT_ENTRIES)
    Z = Features(data.X, spec.intercept_scaling if spec.fit_intercept else 0, team)
    multilabel = data.y.ndim == 2
    count = 1 if data.class_count == 2 and not multilabel else data.class_count
    # By columns, since a sparse row needs all functions' weights of each feature that it has.
    coef, intercept = np.zeros((count, Z.width - 1), order="F"), np.zeros(count)
    certificates = np.full(count, NOT_STARTED)
    start = earlier if earlier is not None and earlier.coef.shape == coef.shape else None

    def solver(k: int) -> LinearSolver:
        problem = LinearProblem(_losses(spec, data, k), l1=spec.penalty == "l1")
        w = None if start is None else start.weights(k, Z.bias)
        return LinearSolver(problem, Z, Run(goal, team, progress), w)

    def train(batch: range) -> None:
        if batch.start and Run(goal, team, progress).overdue():
            return
        solve_together(solvers := [solver(k) for k in batch])
        W, mine = np.array([each.w for each in solvers]), slice(batch.start, batch.stop)
        coef[mine], intercept[mine] = W[:, :-1], Z.bias * W[:, -1]
        certificates[mine] = [each.certificate() for each in solvers]
        progress.advance(solvers[-1].run.describe, len(batch))

    size = plan.linear_batch(Z)
    with Progress(spec.verbose, count, "classes") as progress:
        team.map(train, [range(k, min(k + size, count)) for k in range(0, count, size)])
    facts = data.X.shape, multilabel, data.classes, data.class_weight
    return LinearFitted(spec.kind, spec.parameters, coef, intercept, certificates, *facts)


def _losses(spec: Spec, data: TrainingSet, k: int) -> Losses:
    """Of function k. As in LIBLINEAR, "the rest" is no class, and so has no class weight."""
    assert spec.C is not None
    y, C, squared = data.y, float(spec.C), spec.loss.startswith("squared")
    if data.class_weight is None:
        return Losses(y - spec.epsilon, y + spec.epsilon, C * data.weight, squared)
    if y.ndim == 1 and data.class_count == 2:
        return Losses.of_classes(y == 1, C * data.weight, squared)
    positive, cost = y == k if y.ndim == 1 else y[:, k] != 0, C * data.sample_weight
    if data.class_weight[k] != 1:
        cost[positive] *= data.class_weight[k]
    return Losses.of_classes(positive, cost, squared)
