"""Fits the sigmoid that turns a pair's decisions into probabilities (Platt, 1999)."""

from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.problem.certificate import shortfall
from svmqp.runtime.arrays import Array
from svmqp.solvers.cached_point import CachedPoint
from svmqp.solvers.point import Point
from svmqp.solvers.route import roughly
from svmqp.solvers.run import Run
from svmqp.training.labels import Labelled
from svmqp.training.machine import decisions_at

FOLDS = 5
DOUBT = 0.5  # imagined rows of either class that went the other way (Jeffreys' prior)
FOLD_TOL = 0.05  # decisions this close are as good as exact for fitting two numbers


def stratified_folds(labels: Array, random: np.random.RandomState) -> Array:
    """The fold of each row. Each class is shuffled and dealt out in turn."""
    order = np.lexsort((random.permutation(len(labels)), labels))
    fold = np.empty(len(labels), np.intp)
    fold[order] = (np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])) % FOLDS
    return fold


def calibration_folds(given: Labelled, seed: Any) -> Array:
    """Folds of the rows that have weight. With no seed they are the same every time."""
    random = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed or 0)
    fold, present = np.full(len(given.labels), -1), given.weight > 0
    fold[present] = stratified_folds(given.labels[present], random)
    return fold


def calibrate(
    solved: Point, weight: Array, fold: Array, solver: str, run: Run
) -> tuple[float, float]:
    """The sigmoid, from each row's decision by a model that has not seen it.

    Leaving out a row that is no support vector changes nothing, so its decision stands. The
    support vectors are left out a fold at a time: their caps go to zero, the rows near the margin
    make up for them, and their new decisions are in the gradient.

    `weight` is the sample weight alone. A class weight moves the boundary, but makes its class
    no more common.
    """
    decisions, near = decisions_at(solved), _near_margin(solved)
    part = _part(solved, near)
    problem, alpha = part.problem, np.abs(part.beta)
    fold = np.where(alpha > 0, fold[near], -1)
    for side in (problem.sign < 0, problem.sign > 0):
        if np.ptp(fold[side]) == 0:  # a class cannot do without its only row
            fold[side] = -1
    for k in range(FOLDS):
        held_out = fold == k
        if held_out.any():
            cap = np.where(held_out, 0, problem.cap)
            # With nu, Σα falls with the number of rows, and must fit under the caps.
            room = min(cap[group].sum() for group in problem.groups)
            total = min(abs(problem.totals[0]) * (1 - alpha @ held_out / alpha.sum()), room)
            totals = problem.totals if len(problem.groups) == 1 else (-total, total)
            point = part.relocated(replace(problem, cap=cap, totals=totals))
            point = roughly(point, solver, FOLD_TOL, run.again(warm=True))
            decisions[near[held_out]] = decisions_at(point)[held_out]
    present = weight > 0
    return fit_sigmoid(decisions[present], solved.problem.sign[present] > 0, weight[present])


def _near_margin(solved: Point) -> Array:
    """The support vectors and, of each class, as many other rows again."""
    problem, support = solved.problem, solved.beta != 0
    distance = np.where(support, -np.inf, -shortfall(problem, solved.conditions))
    count, near = np.count_nonzero(support) // 2 + 32, []
    for side in (problem.sign < 0, problem.sign > 0):
        rows = (side & (problem.cap > 0)).nonzero()[0]
        near.append(rows[np.argsort(distance[rows])[: np.count_nonzero(support[rows]) + count]])
    return np.sort(np.concatenate(near))


def _part(solved: Point, variables: Array) -> Point:
    if isinstance(solved, CachedPoint) and len(variables) > 1024:
        return solved.narrowed(variables)
    block = solved.restrict(variables)
    if block.w is None:
        block.kernel = block.K.astype(np.float64)
    return block


def fit_sigmoid(decisions: Array, positive: Array, weight: Array) -> tuple[float, float]:
    """The slope ≥ 0 and offset for which 1/(1 + exp(−slope·f − offset)) is likeliest."""
    weight = weight / weight.mean()
    ones = weight @ positive
    zeros = len(weight) - ones
    # Platt's softened targets keep the slope finite when the decisions separate the classes.
    target = np.where(positive, (ones + DOUBT) / (ones + 2 * DOUBT), DOUBT / (zeros + 2 * DOUBT))
    centre = decisions.mean()
    spread = float(np.abs(decisions - centre).mean()) or 1.0
    f = (decisions - centre) / spread
    terms = weight * np.array([f, np.ones(len(f)), f * f])
    goal = terms[:2] @ target

    def loss_at(line: Array) -> tuple[float, Array]:
        z = (line[0] * f + line[1]).clip(-300, 300)
        odds = np.exp(z)
        return float(weight @ np.log(1 + odds) - line @ goal), odds / (1 + odds)

    prior = np.log(goal[1] / (len(f) - goal[1]))
    line = np.array([2.0, prior])
    loss, p = loss_at(line)
    for _ in range(50):  # Newton's method, halving steps that overshoot
        slope, (b, c, a) = terms[:2] @ p - goal, terms @ (p * (1 - p)) + (0, 1e-9, 1e-9)
        step = np.array([c * slope[0] - b * slope[1], a * slope[1] - b * slope[0]]) / (
            a * c - b * b
        )
        if not slope @ step > 1e-4:
            break
        while (trial := loss_at(line - step))[0] > loss and np.abs(step).max() > 1e-9:
            step /= 2
        line, (loss, p) = line - step, trial
    if line[0] <= 0:  # no better than chance: the prior, and the decision only to break a tie
        line = np.array([1e-6, prior])
    return float(line[0] / spread), float(line[1] - line[0] * centre / spread)
