"""Each solver behind one interface. Their imports run in the solver's own process only."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV

from benchmarks import linear_peers
from benchmarks.workloads import BASELINE, CACHE_MB, OURS, SEARCH, Workload

TOL = 1e-3
GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}  # libsvm's
MODULES = {
    OURS: "svmqp",
    BASELINE: "svmqp",
    "textbook": "svmqp",
    "libsvm": "sklearn.svm",
    "oneDAL": "sklearnex.svm",
    "AOCL-DA": "aoclda.svm",
    "LIBLINEAR": "sklearn.svm",
    **linear_peers.MODULES,
}


def installed(solver: str) -> bool:
    return find_spec(MODULES[solver].partition(".")[0]) is not None


def estimator(solver: str, workload: Workload, **more: Any) -> Any:
    if solver in linear_peers.MODULES:
        return linear_peers.estimator(solver, workload, **more)
    module = import_module(MODULES[solver])
    if workload.is_primal:
        return getattr(module, workload.estimator)(**workload.parameters)
    settings = {"tol": TOL, "cache_size": CACHE_MB, **workload.parameters, **more}
    if solver == "textbook":
        return Textbook(module.SVC(**settings))
    if solver == "LIBLINEAR":
        C, tol = settings.get("C", 1), settings["tol"]
        return module.LinearSVC(loss="hinge", C=C, tol=tol, max_iter=10**8, random_state=0)
    if workload.estimator == SEARCH:
        grid = settings.pop("grid", GRID)
        if solver in (OURS, BASELINE):
            return module.SVMCV(Cs=grid["C"], gammas=grid["gamma"])
        model = AoclClassifier() if solver == "AOCL-DA" else module.SVC(**settings)
        # libsvm has one thread, so its cells share the cores; the others use them within a fit.
        return GridSearchCV(model, grid, n_jobs=-1 if solver == "libsvm" else 1)
    if solver == "libsvm" and workload.kernel in ("laplacian", "chi2"):
        gamma = settings["gamma"]
        settings["kernel"] = partial(pairwise_kernels, metric=workload.kernel, gamma=gamma)
    if settings.get("probability"):
        settings["random_state"] = 0
    return getattr(module, workload.estimator)(**settings)


class Textbook:
    """cvxopt on the six dense matrices. It stops at the multipliers, and so cannot predict."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import cvxopt

        answer = cvxopt.solvers.qp(*self.model.dual_qp(X, y), options={"show_progress": False})
        self.support_, self.dual_coef_ = np.arange(len(y)), np.array(answer["x"]).T
        return self


class AoclClassifier(ClassifierMixin, BaseEstimator):
    """AOCL-DA's SVC in the form that GridSearchCV needs."""

    def __init__(self, C: float = 1, gamma: float = 1) -> None:
        self.C, self.gamma = C, gamma

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        self.model_ = estimator("AOCL-DA", Workload("", self.get_params()))
        self.model_.fit(np.asfortranarray(X), y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(np.asfortranarray(X))


def as_input(solver: str, X: Any) -> Any:
    """The array as the solver wants it; converting it is not timed."""
    if solver == "AOCL-DA":  # it takes no sparse matrices
        return np.asfortranarray(dense(X))
    if solver.startswith("multicore"):  # it would read any other form in Python, value by value
        return sparse.csr_matrix(X, dtype=np.float64)
    return X


def dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def weights(model: Any) -> dict[str, Any]:
    """A row for each linear function, which ends in its intercept."""
    coef = np.atleast_2d(dense(model.coef_))
    return {"weights": np.column_stack([coef, np.ravel(model.intercept_)]).astype(np.float64)}


def solution(solver: str, model: Any) -> dict[str, Any]:
    """What the audit needs: support rows and their coefficients in libsvm's layout, or w."""
    if hasattr(model, "best_estimator_"):
        best = getattr(model.best_estimator_, "model_", model.best_estimator_)
        return solution(solver, best) | {"chosen": model.best_params_, "score": model.best_score_}
    found: dict[str, Any] = {}
    if solver != "LIBLINEAR":
        aocl = solver == "AOCL-DA"
        support = np.ravel(model.support_vectors_idx if aocl else model.support_).astype(int)
        coef = dense(model.dual_coef if aocl else model.dual_coef_).astype(np.float64)
        found = {"support": support, "coef": coef.reshape(-1, len(support)) if coef.size else coef}
    if ours := solver in (OURS, BASELINE):
        rough = model.certificate_.checked == "estimated"
        found |= {"status": model.certificate_.status, "float32": rough}
    if solver == "LIBLINEAR" or (ours and model.kernel == "linear" and len(model.intercept_) == 1):
        found |= {"w": dense(model.coef_)[0], "intercept": model.intercept_[0]}
    return found
