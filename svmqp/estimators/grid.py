"""The cells of a search, and the table of their scores."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import rankdata

from svmqp.estimators.folds import Scorer
from svmqp.kernels.functions import Kernel
from svmqp.kernels.moments import Moments
from svmqp.runtime.arrays import Array
from svmqp.training.cross_validation import CrossValidation, Folds


class Grid:
    """Of one kernel. `axes` has the values of C and, if they are searched, epsilon and gamma."""

    def __init__(
        self, base: Any, kernel: Kernel, columns: Moments | None, axes: dict[str, Array], folds: int
    ) -> None:
        self.base, self.columns, self.axes = base, columns, axes
        self.Cs, self.order = np.unique(axes["C"], return_inverse=True)
        self.tubes = [{"epsilon": e} for e in axes["epsilon"]] if "epsilon" in axes else [{}]
        self.kernels = [replace(kernel, gamma=float(g)) for g in axes.get("gamma", [kernel.gamma])]
        self.found = np.full((len(self.Cs), len(self.tubes), len(self.kernels), folds), np.nan)

    def run(self, folds: Folds, score: Scorer) -> int:
        """Score every cell in every fold, and return how many fits did not reach tol."""
        unproven = 0
        with self.base._team() as team:
            for k, tube in enumerate(self.tubes):
                spec = self.base._spec()._replace(parameters=tube, **tube)
                search = CrossValidation(
                    spec, folds, self.kernels, self.columns, self.Cs, score, self.found[:, k]
                )
                search.run(team)
                unproven += search.unproven.sum()
        return unproven

    def cells(self) -> list[dict[str, Any]]:
        """In the order of `GridSearchCV`: the last axis varies fastest."""
        values = product(*(axis.tolist() for axis in self.axes.values()))
        return [dict(zip(self.axes, cell, strict=True)) for cell in values]

    def scores(self) -> Array:
        """A row for each cell and a column for each fold; NaN where the work has not come yet."""
        return self.found[self.order].reshape(-1, self.found.shape[-1])


def results_table(cells: list[dict[str, Any]], scores: Array) -> dict[str, Any]:
    """The `cv_results_` of `GridSearchCV`. A kernel without gamma has NaN in that column."""
    names, mean = sorted(set().union(*cells)), scores.mean(axis=1)
    rank = rankdata(np.where(np.isnan(mean), np.inf, -mean), "min")

    def column(name: str) -> Array:
        return np.array([c.get(name, np.nan) for c in cells], object if name == "kernel" else float)

    return {
        "params": cells,
        **{f"param_{name}": column(name) for name in names},
        **{f"split{fold}_test_score": of_fold for fold, of_fold in enumerate(scores.T)},
        "mean_test_score": mean,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rank.astype(np.int32),
    }
