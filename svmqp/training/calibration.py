"""Fits the sigmoid that turns a pair's decisions into probabilities (Platt, 1999)."""

from dataclasses import replace
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.operators.shared_rows import SharedRows
from svmqp.problem.formulations import Formulation
from svmqp.runtime.arrays import Array
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.loop import descend
from svmqp.solvers.run import Run
from svmqp.solvers.smo import SMO
from svmqp.solvers.solve import solve
from svmqp.solvers.stack import CONVERGED, descend_stack, solve_stack
from svmqp.training.training_set import TrainingSet

NO_FOLD = -1
DOUBT = 0.5  # imagined rows of either class that went the other way (Jeffreys' prior)
NEWTON_STEPS, FIRST_SLOPE = 50, 2.0  # in units of the decisions' spread
LEAST_GAIN = 1e-4  # in the log likelihood: a step that promises less is not taken
FLAT = 1e-6  # a slope that only breaks ties


def calibration_folds(data: TrainingSet, seed: Any) -> Array:
    """The fold of each row that has weight: each class is shuffled and dealt out in turn.

    With no seed they are the same every time.
    """
    random = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed or 0)
    rows = np.flatnonzero(data.weight)
    rows = rows[np.lexsort((random.permutation(len(rows)), data.y[rows]))]
    fold, labels = np.full(len(data.y), NO_FOLD), data.y[rows]
    fold[rows] = (np.arange(len(rows)) - labels.searchsorted(labels)) % tuning.CALIBRATION_FOLDS
    return fold


def calibrate(
    formulation: Formulation, solved: Iterate, data: TrainingSet, folds: Array, run: Run
) -> Array:
    """The sigmoid, from each row's decision by a model that has not seen it.

    Leaving out a row that is no support vector changes nothing, so its decision stands. The
    support vectors are left out a fold at a time: their caps go to zero, the rows near the margin
    make up for them, and their new decisions are in the gradient.

    Only sample weights count rows here. A class weight moves the boundary, but makes its class no
    more common.
    """
    whole, gradient = solved.problem, solved.gradient.copy()
    decisions = formulation.decisions(whole, gradient, solved.conditions.intercepts)
    near, part = _near_margin(solved, run)
    problem, alpha = part.problem, np.abs(part.beta)
    fold = np.where(alpha > 0, folds[problem.row], NO_FOLD)
    for k in range(tuning.CALIBRATION_FOLDS):
        held_out = fold == k
        for side in problem.sign < 0, problem.sign > 0:  # a class cannot do without its only row
            held_out[..., side] &= ((problem.cap > 0) & ~held_out)[..., side].any(-1, keepdims=True)
        if not held_out.any() or run.overdue():
            continue
        cap = np.where(held_out, 0, problem.cap)
        totals = problem.totals
        if formulation.finds_margin:  # Σα falls with the number of rows, and must fit the caps
            kept = 1 - np.vecdot(alpha, held_out) / alpha.sum(axis=-1)
            half = np.minimum(totals[1] * kept, np.minimum(*problem.sums(cap)))
            totals = -half, half
        point = _roughly(part.carried_to(replace(problem, cap=cap, totals=totals)), run)
        gradient[..., near] = point.gradient
        unseen = formulation.decisions(whole, gradient, point.conditions.intercepts)
        decisions[..., near] = np.where(held_out, unseen[..., near], decisions[..., near])
    return fit_sigmoid(decisions, whole.sign > 0, data.sample_weight[whole.row] * (whole.cap > 0))


def _near_margin(solved: Iterate, run: Run) -> tuple[Any, Iterate]:
    """Of a large problem, the support vectors and as many other rows again, and their problem."""
    problem, support = solved.problem, solved.beta != 0
    if isinstance(solved.K, SharedRows):
        return slice(None), solved
    distance = np.where(support, -np.inf, -solved.conditions.shortfall)
    spare, sides = np.count_nonzero(support) // 2 + tuning.CALIBRATION_SPARE_ROWS, []
    for side in problem.sign < 0, problem.sign > 0:
        rows = (side & (problem.cap > 0)).nonzero()[0]
        sides.append(rows[np.argsort(distance[rows])[: np.count_nonzero(support[rows]) + spare]])
    near = np.sort(np.concatenate(sides))
    # With every support vector in it, this is a whole problem.
    return near, solved.shrunk_to(near).but(shrunk=False, known_error=None)


def _roughly(start: Iterate, outer: Run) -> Iterate:
    """Solve to a tolerance so coarse that no precision needs checking."""
    tol = tuning.CALIBRATION_TOL
    run = Run(
        outer.goal._replace(tol=tol, exact=False, margin=None), outer.team, outer.progress, True
    )
    if isinstance(start.K, SharedRows):
        point, tally = descend_stack(start, tol, run)
        settled = (tally["state"] == CONVERGED).all()
        return point if settled else solve_stack(start, run).point
    if run.goal.solver != "qp":
        start = descend(start, SMO, tol, run)
        if start.has_converged(tol) or start.K.approximate:
            return start
    return solve(start, run).point


def fit_sigmoid(decisions: Array, positive: Array, weight: Array) -> Array:
    """The slope ≥ 0 and offset for which 1/(1 + exp(−slope·f − offset)) is likeliest.

    Rows lie along the last axis, and each problem of a stack gets its own.
    """
    decisions, weight = np.atleast_2d(decisions, weight)
    present = weight > 0
    count = present.sum(axis=1, keepdims=True)
    weight = weight * (count / weight.sum(axis=1, keepdims=True))
    ones = (weight @ positive)[:, None]
    # Platt's softened targets keep the slope finite when the decisions separate the classes.
    target = np.where(
        positive, (ones + DOUBT) / (ones + 2 * DOUBT), DOUBT / (count - ones + 2 * DOUBT)
    )
    centre = np.vecdot(decisions, present)[:, None] / count
    f = (decisions - centre) * present
    spread = np.abs(f).sum(axis=1, keepdims=True) / count
    spread[spread == 0] = 1
    f /= spread
    terms = np.stack([weight * f, weight, weight * f * f], axis=1)
    goal = np.vecdot(terms[:, :2], target[:, None])

    def loss_at(line: Array) -> tuple[Array, Array]:
        z = line[:, :1] * f + line[:, 1:]
        odds = np.exp(np.minimum(z, 300, out=z), out=z)  # which stays within float64
        return np.vecdot(weight, np.log1p(odds)) - np.vecdot(line, goal), odds / (1 + odds)

    prior = np.log(goal[:, 1] / (count[:, 0] - goal[:, 1]))
    line = np.stack([np.full(len(prior), FIRST_SLOPE), prior], axis=1)
    (loss, p), length = loss_at(line), np.ones((len(line), 1))
    for _ in range(NEWTON_STEPS):  # Newton's method, halving a step that overshoots
        slope = np.vecdot(terms[:, :2], p[:, None]) - goal
        b, c, a = np.vecdot(terms, (p * (1 - p) + 1e-9 * FLAT)[:, None]).T
        step = np.stack(
            [c * slope[:, 0] - b * slope[:, 1], a * slope[:, 1] - b * slope[:, 0]], axis=1
        )
        step /= (a * c - b * b + FLAT**3)[:, None]
        promising = np.vecdot(slope, step) > LEAST_GAIN
        if not promising.any():
            break
        trial = line - length * step
        trial_loss, trial_p = loss_at(trial)
        better = promising & (trial_loss <= loss)
        line[better], loss[better], p[better] = trial[better], trial_loss[better], trial_p[better]
        length = np.where(better[:, None], 1, length / 4)
    useless = line[:, 0] <= 0  # no better than chance: the prior, and the decision for a tie
    line[useless, 0], line[useless, 1] = FLAT, prior[useless]
    slope = line[:, :1] / spread
    return np.hstack([slope, line[:, 1:] - slope * centre])
