"""Fits the sigmoid that turns a pair's decisions into probabilities (Platt, 1999)."""

from typing import Any

import numpy as np
from scipy.special import expit

from svmqp.runtime.arrays import Array
from svmqp.solvers.point import Point
from svmqp.solvers.route import improve
from svmqp.solvers.run import Run
from svmqp.training.labels import Labelled
from svmqp.training.machine import Formulation, decisions_at

FOLDS = 5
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
    solved: Point, formulation: Formulation, weight: Array, fold: Array, solver: str, run: Run
) -> tuple[float, float]:
    """A fold is the solved problem with the held-out rows' caps at zero. It starts from the
    solution and shares its kernel rows, and the held-out decisions are in its gradient.
    """
    y, present = solved.problem.sign, weight > 0
    decisions = decisions_at(solved)
    for k in range(FOLDS):
        held_out = fold == k
        for side in (present & (y < 0), present & (y > 0)):
            if held_out[side].all():  # a class of one row cannot do without it
                held_out &= ~side
        if held_out.any():
            problem = formulation(solved.problem.gram, y, np.where(held_out, 0, weight))
            point = solved.relocated(problem)
            point = improve(point, solver, FOLD_TOL, run.again(warm=True), exact=False)
            decisions[held_out] = decisions_at(point)[held_out]
    return fit_sigmoid(decisions[present], y[present] > 0, weight[present])


def fit_sigmoid(decisions: Array, positive: Array, weight: Array) -> tuple[float, float]:
    """The slope ≥ 0 and offset for which 1/(1 + exp(−slope·f − offset)) is likeliest."""
    weight = weight / weight.mean()
    ones, zeros = weight[positive].sum(), weight[~positive].sum()
    # Platt's softened targets keep the slope finite when the decisions separate the classes.
    target = np.where(positive, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    centre = decisions.mean()
    spread = float(np.abs(decisions - centre).mean()) or 1.0
    design = np.array([(decisions - centre) / spread, np.ones(len(decisions))])

    def loss(line: Array) -> float:
        z = line @ design
        return float(weight @ (np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - target * z))

    share = weight @ target / weight.sum()
    line = flat = np.array([0.0, np.log(share / (1 - share))])
    value = loss(line)
    for _ in range(50):  # Newton's method, halving steps that overshoot
        p = expit(line @ design)
        slope = design @ (weight * (p - target))
        step = np.linalg.solve(
            (design * (weight * p * (1 - p))) @ design.T + 1e-9 * np.eye(2), slope
        )
        if slope @ step < 1e-9 * len(p):
            break
        while (trial := loss(line - step)) > value and np.abs(step).max() > 1e-9:
            step /= 2
        line, value = line - step, trial
    if line[0] <= 0:  # no better than chance: the prior, and the decision only to break a tie
        line = flat + np.array([1e-6, 0])
    return float(line[0] / spread), float(line[1] - line[0] * centre / spread)
