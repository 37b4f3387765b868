"""The linear solvers, each posed the problem of `LinearSVC` or `LinearSVR`."""

import os
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn import svm

from benchmarks.workloads import Workload

MODULES = {
    "scikit-learn": "sklearn.svm",
    "other dual": "sklearn.svm",
    "multicore dual": "liblinear.liblinearutil",
    "multicore primal": "liblinear.liblinearutil",
    "Snap ML": "snapml",
    "ReHLine": "rehline",
}
# LIBLINEAR's `-s`, by penalty and loss.
DUAL_SOLVERS = {("l2", "squared_hinge"): 1, ("l2", "hinge"): 3, ("l2", "epsilon_insensitive"): 13}
PRIMAL_SOLVERS = {("l2", "squared_hinge"): 2, ("l1", "squared_hinge"): 5}
REHLINE_LOSSES = {"squared_hinge": "squared hinge", "hinge": "hinge", "epsilon_insensitive": "MAE"}


def settings(workload: Workload) -> dict[str, Any]:
    """The workload's parameters, with scikit-learn's defaults."""
    return {"penalty": "l2"} | getattr(svm, workload.estimator)(**workload.parameters).get_params()


def estimator(solver: str, workload: Workload, tighter: int = 1) -> Any:
    """With its own tolerance divided by `tighter`, and as many times the iterations."""
    model = _with_defaults(solver, workload)
    model.tol, model.max_iter = model.tol / tighter, model.max_iter * tighter
    return model


def _with_defaults(solver: str, workload: Workload) -> Any:
    module, problem, cores = import_module(MODULES[solver]), settings(workload), os.cpu_count()
    C, loss = problem["C"], problem["loss"]
    if solver == "Snap ML":
        return module.SupportVectorMachine(
            loss, regularizer=1 / C, fit_intercept=True, n_jobs=cores, random_state=0
        )
    if solver == "ReHLine":
        named = {"name": REHLINE_LOSSES[loss]}
        if workload.estimator == "LinearSVR":
            return module.plq_Ridge_Regressor(named, C=C)
        return module.plq_Ridge_Classifier(named, C=C, n_jobs=cores)
    if solver.startswith("multicore"):
        numbers = DUAL_SOLVERS if solver == "multicore dual" else PRIMAL_SOLVERS
        number = numbers[problem["penalty"], loss]
        threads = f"-m {cores}" * (workload.estimator == "LinearSVC")  # -s 13 has only one
        return Multicore(f"-q -s {number} -c {C} -p 0 -B 1 {threads}")
    kind = OtherDual if solver == "other dual" else getattr(module, workload.estimator)
    return kind(**workload.parameters, random_state=0)


class OtherDual(svm.LinearSVC):
    """With the `dual` that scikit-learn does not choose by default."""

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.dual = X.shape[0] >= X.shape[1]
        return super().fit(X, y)


class Multicore:
    """liblinear-multicore, with its weights in scikit-learn's layout."""

    max_iter = 0  # it has no such option

    def __init__(self, options: str) -> None:
        from liblinear.liblinearutil import parameter

        self.options, self.tol = options, parameter(options).eps

    def fit(self, X: Any, y: np.ndarray) -> Self:
        from liblinear.liblinearutil import train

        model = train(y, X, f"{self.options} -e {self.tol}")
        functions = model.nr_class if model.nr_class > 2 else 1
        W = np.ctypeslib.as_array(model.w, (X.shape[1] + 1, functions)).T.copy()
        if functions > 1:  # its classes are in the order of their first rows
            W = W[np.argsort(model.get_labels())]
        elif not model.is_regression_model() and model.get_labels()[0] == 0:
            W = -W
        self.coef_, self.intercept_ = W[:, :-1], W[:, -1]
        return self
