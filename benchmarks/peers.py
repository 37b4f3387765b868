"""Each solver behind one interface. These imports run in the solver's own process only."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.workloads import Workload

TOL = 1e-3
MODULES = {
    "svmqp": "svmqp",
    "libsvm": "sklearn.svm",
    "oneDAL": "sklearnex.svm",
    "AOCL-DA": "aoclda.svm",
    "LIBLINEAR": "sklearn.svm",
}


def installed(solver: str) -> bool:
    return find_spec(MODULES[solver].partition(".")[0]) is not None


def estimator(solver: str, workload: Workload, **more: Any) -> Any:
    module = import_module(MODULES[solver])
    if solver == "LIBLINEAR":
        C = workload.parameters.get("C", 1)
        return module.LinearSVC(loss="hinge", C=C, max_iter=10**8, random_state=0, **more)
    settings = {**workload.parameters, "tol": TOL, "cache_size": workload.cache_mb, **more}
    return getattr(module, workload.estimator)(**settings)


def as_input(solver: str, X: Any) -> Any:
    """The array as the solver wants it; converting it is not timed."""
    if solver == "AOCL-DA":  # it takes no sparse matrices
        return np.asfortranarray(dense(X))
    return X


def dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def solution(solver: str, model: Any, dtype: str) -> dict[str, Any]:
    """What the audit needs: support rows and their coefficients in libsvm's layout, or w."""
    if solver == "LIBLINEAR":
        return {"w": model.coef_[0], "intercept": model.intercept_[0], "precision": "float64"}
    if solver == "AOCL-DA":
        return {"support": model.support_vectors_idx, "coef": model.dual_coef, "precision": dtype}
    found = {"support": model.support_, "coef": dense(model.dual_coef_)}
    if solver != "svmqp":  # libsvm computes in float64 and caches in float32
        return {**found, "precision": "mixed" if solver == "libsvm" else dtype}
    if model.kernel == "linear" and len(model.intercept_) == 1:
        found |= {"w": dense(model.coef_)[0], "intercept": model.intercept_[0]}
    rough = model.certificate_.checked == "estimated"
    return {**found, "precision": "float32" if rough else "float64"}
