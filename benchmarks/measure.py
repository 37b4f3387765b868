"""Times all solvers on one workload, in turns."""

import time
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import peers
from benchmarks.data import Split, load
from benchmarks.worker import Worker, peak_megabytes, seconds
from benchmarks.workloads import Workload

TURNS = 5
ENOUGH_SECONDS = 2.0  # a solver that has run this long takes no more turns
SAME_OBJECTIVE = 1e-4  # how near LIBLINEAR must come to our primal objective


class Contestant:
    """Lives in the worker. Every fit is of a new estimator."""

    def __init__(self, solver: str, workload: Workload, split: Split) -> None:
        self.solver, self.workload, self.y = solver, workload, split.y
        self.X, self.X_test = (peers.as_input(solver, X) for X in (split.X, split.X_test))
        self.model = peers.estimator(solver, workload)

    def warm_up(self) -> None:
        """Load libraries and compiled code."""
        rows = np.linspace(0, len(self.y) - 1, min(len(self.y), 2100)).astype(int)
        if self.solver == "svmqp" or self.workload.group != "Linear":
            X = peers.as_input(self.solver, self.X[rows])
            self.model.fit(X, self.y[rows]).predict(peers.as_input(self.solver, X[:50]))

    def fit(self, more: dict[str, Any]) -> float:
        def action() -> None:
            self.model = peers.estimator(self.solver, self.workload, **more).fit(self.X, self.y)

        return seconds(action)

    def predict(self) -> float:
        return seconds(lambda: self.model.predict(self.X_test))

    def predict_one(self) -> float:
        row = peers.as_input(self.solver, self.X_test[:1])
        self.model.predict(row)
        return seconds(lambda: self.model.predict(row))

    def solution(self) -> tuple[dict[str, Any], float]:
        return peers.solution(self.solver, self.model, self.workload.dtype), peak_megabytes()


def prepared(workload: Workload) -> Split:
    X, y, X_test = load(workload.data)
    if "SVR" not in workload.estimator:
        y = np.unique(y, return_inverse=True)[1]
    return Split(*(part.astype(workload.dtype, copy=False) for part in (X, y, X_test)))


def measure(workload: Workload, solvers: list[str], limit: float) -> dict[str, Any]:
    from benchmarks import audit

    split = prepared(workload)
    results: dict[str, dict[str, Any]] = {solver: {} for solver in solvers}
    workers = {solver: Worker(Contestant, solver, workload, split) for solver in solvers}
    options: dict[str, dict[str, Any]] = {solver: {} for solver in solvers}

    def ask(solver: str, method: str, *arguments: Any) -> Any:
        try:
            return workers[solver].call(method, *arguments, limit=limit)
        except (TimeoutError, RuntimeError) as error:
            stopped = isinstance(error, TimeoutError)
            results[solver] |= {method: limit, "bound": True} if stopped else {"failed": True}
            workers.pop(solver).close()
            return None

    def take_turns(method: str, among: list[str]) -> None:
        times: dict[str, list[float]] = {solver: [] for solver in among}
        for _ in range(TURNS):
            for solver in among:
                if solver in workers and (solver == "svmqp" or sum(times[solver]) < ENOUGH_SECONDS):
                    taken = ask(solver, method, *[options[solver]] * (method == "fit"))
                    if taken is not None:
                        times[solver].append(taken)
                        results[solver][method] = median(times[solver])
            if sum(times[among[0]]) > 5 * ENOUGH_SECONDS:
                break

    def objective(solver: str) -> float:
        C = workload.parameters.get("C", 1)
        return audit.primal_objective(split.X, split.y, C, ask(solver, "solution")[0])

    for solver in solvers:
        ask(solver, "warm_up")
    if "LIBLINEAR" in workers:  # find the loosest tolerance that reaches our objective
        ask("svmqp", "fit", {})
        goal = objective("svmqp") * (1 + SAME_OBJECTIVE)
        for tol in (1, 0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4):
            options["LIBLINEAR"] = {"tol": tol}
            if ask("LIBLINEAR", "fit", {"tol": tol}) is None or objective("LIBLINEAR") <= goal:
                break
        if "LIBLINEAR" in workers:
            results["LIBLINEAR"]["missed"] = objective("LIBLINEAR") > goal
    take_turns("fit", solvers)
    found = {solver: ask(solver, "solution") for solver in list(workers)}
    take_turns("predict", solvers)
    take_turns("predict_one", [solver for solver in solvers if solver in ("svmqp", "libsvm")])
    for worker in workers.values():
        worker.close()

    for solver, (solution, megabytes) in found.items():
        results[solver] |= {"precision": solution["precision"], "megabytes": megabytes}
        if "support" in solution:
            violation = audit.violation(workload, split.X, split.y, solution)
            results[solver] |= {"violation": violation, "missed": violation > 10 * peers.TOL}
    X = split.X
    size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    return {
        "input_megabytes": size / 2**20,
        "floor": gemm_floor(workload, split, found["svmqp"][0]) if "svmqp" in found else None,
        "solvers": results,
    }


def gemm_floor(workload: Workload, split: Split, solution: dict[str, Any]) -> float | None:
    """Seconds for BLAS to multiply each pair's rows by its support vectors, and nothing else."""
    if workload.group == "Linear" or split.X.shape[1] > 10_000:
        return None
    used = solution["coef"] != 0
    values = len(split.y) * used.sum()
    if len(used) > 1:
        sizes, own = np.bincount(split.y.astype(int)), split.y[solution["support"]].astype(int)
        slot, vector = np.nonzero(used)
        values = (sizes[own[vector]] + sizes[slot + (slot >= own[vector])]).sum()
    A = np.ones((2048, 2048), solution["precision"])
    time.sleep(0.03)
    per_multiplication = min(seconds(lambda: A @ A.T.copy()) for _ in range(3)) / 2048**3
    return float(values * split.X.shape[1] * per_multiplication)
