"""Times the solvers on a workload, in turns, and has their answers audited."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from benchmarks import kkt_audit, peers
from benchmarks.data_sets import Split, prepared
from benchmarks.kkt_audit import Solution
from benchmarks.worker import Worker, seconds
from benchmarks.workloads import BASELINE, DEFAULTS, EQUAL, LINEAR_PEERS, OURS, SEARCH, Workload

ROOT = Path(__file__).resolve().parents[1]
OUR_CAP = 40  # seconds, with room to compile
SECONDS_A_TURN = 0.3  # a solver that has used up all turns' worth of this takes no more
SAME_OBJECTIVE = 1e-4  # relative; primal objectives this near are equally good
UNSOLVED = 2e-2  # a linear peer this far above the best objective has not solved the problem
BEATEN = 1.5  # times the fastest linear peer's seconds, plus one: another is stopped there
HALVINGS = 12  # of a linear peer's tolerance, at most
MISSED = 10 * peers.TOL  # a larger violation is not the optimum
FIGURES = ("status", "score", "log_loss", "peak_mb", "added_mb")

Result = dict[str, Any]


class Contest:
    """Keeps a worker for each solver. Close it to end them."""

    def __init__(self, turns: int, baseline: Path | None, thorough: bool) -> None:
        self.turns, self.baseline, self.thorough = turns, baseline, thorough
        self.workers: dict[str, Worker] = {}

    def close(self, solvers: Iterable[str] | None = None) -> None:
        for solver in self.workers.keys() & (self.workers if solvers is None else solvers):
            self.workers.pop(solver).close()

    def measure(self, workload: Workload, solvers: list[str]) -> Result:
        self.workload, self.split = workload, prepared(workload)
        self.results: dict[str, Result] = {solver: {} for solver in solvers}
        self.running = list(solvers)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "split")
            joblib.dump(tuple(self.split), file)
            if workload.group == "first":
                return {"solvers": {each: self._first_fit(each, file) for each in solvers}}
            self._load(file)

        options = {"LIBLINEAR": self._liblinear_options()} if "LIBLINEAR" in solvers else {}
        if workload.group == "probability":
            self._take_turns("plain_fit", "fit", {OURS: {"probability": False}})
        self._take_turns("fit", "fit", {each: options.get(each, {}) for each in solvers})
        answers = {each: self._ask(each, "solution") or {} for each in list(self.running)}
        if workload.is_primal:
            fitted = [each for each in answers if each in (OURS, BASELINE, *DEFAULTS)]
            self._take_turns("predict", "predict", dict.fromkeys(fitted))
        elif workload.estimator != SEARCH and workload.group not in ("limit", "qp"):
            fitted = [each for each, answer in answers.items() if answer.keys() & {"coef", "w"}]
            self._take_turns("predict", "predict", dict.fromkeys(fitted))
            singly = [each for each in fitted if each in (OURS, BASELINE, "libsvm")]
            self._take_turns("predict_one", "predict", dict.fromkeys(singly, 1))

        for solver, answer in answers.items():
            self.results[solver] |= {key: answer[key] for key in FIGURES if key in answer}
        self._audit(answers)
        self._compare_objectives()
        if equal := self._equally_good():
            self.results[EQUAL] = equal
        return {"floor": floors(workload, self.split, answers.get(OURS)), "solvers": self.results}

    def _checkout(self, solver: str) -> Path:
        return self.baseline if self.baseline and solver == BASELINE else ROOT

    def _load(self, file: Path) -> None:
        if self.workload.memory:
            self.close(self.running)
        for solver in self.running:
            if solver not in self.workers:
                self.workers[solver] = Worker(solver, self._checkout(solver))
        for solver in list(self.running):
            self._ask(solver, "load", self.workload, file)

    def _ask(self, solver: str, method: str, *arguments: Any, figure: str = "") -> Any:
        """None if the solver is out of this workload. Only the calls for a `figure` are capped."""
        if solver not in self.running:
            return None
        cap = self._cap(solver)
        try:
            return self.workers[solver].call(method, *arguments, limit=cap if figure else None)
        except TimeoutError:
            self.results[solver] |= {figure: cap, "stopped": figure}
        except RuntimeError as error:
            self.results[solver]["failed"] = str(error)
        self.running.remove(solver)
        self.close([solver])
        return None

    def _cap(self, solver: str) -> float:
        if solver in (OURS, BASELINE):
            return max(self.workload.cap, OUR_CAP)
        caps = [self.workload.cap]
        if solver in LINEAR_PEERS[1:] and not self.thorough:  # only the fastest of them counts
            self._compare_objectives()
            rivals = [self.results.get(each, {}) for each in LINEAR_PEERS]
            solved = [each for each in rivals if "objective" in each and not each["missed"]]
            caps += [round(BEATEN * each["fit"] + 1, 1) for each in solved]
        return min(caps)

    def _take_turns(self, figure: str, method: str, arguments: dict[str, Any]) -> None:
        times: dict[str, list[float]] = {solver: [] for solver in arguments}
        for _ in range(self.turns):
            for solver, taken in times.items():
                if sum(taken) < self.turns * SECONDS_A_TURN and (
                    latest := self._ask(solver, method, arguments[solver], figure=figure)
                ):
                    taken.append(latest)
                    self.results[solver][figure] = median(taken)
                    if self.workload.is_primal and figure == "fit" and len(taken) == 1:
                        self.results[solver]["objective"] = self._objective(solver)

    def _objective(self, solver: str) -> float:
        if not (answer := self._ask(solver, "solution")):
            return np.inf
        return kkt_audit.linear_objective(self.workload, *self.split[:2], answer["weights"])

    def _equally_good(self) -> Result | None:
        """The fastest linear peer that reaches our objective, at a tighter tolerance if need be.
        One that was stopped might have, so its time counts as a bound."""
        if "objective" not in self.results[OURS]:
            return None
        goal, best = self.results[OURS]["objective"] * (1 + SAME_OBJECTIVE), {"fit": np.inf}
        ran = [each for each in LINEAR_PEERS if "fit" in self.results.get(each, {})]
        for solver in sorted(ran, key=lambda each: self.results[each]["fit"]):
            result, tighter = self.results[solver], 1
            taken, objective = result["fit"], result.get("objective", np.inf)
            while objective > goal and taken < best["fit"] and solver in self.running:
                if (tighter := 2 * tighter) > 2**HALVINGS:
                    break
                self._take_turns("tighter_fit", "fit", {solver: {"tighter": tighter}})
                taken, objective = result.get("tighter_fit", np.inf), self._objective(solver)
            if taken < best["fit"] and (objective <= goal or "stopped" in result):
                best = {"fit": taken, "peer": solver + f", tol/{tighter}" * (tighter > 1)}
                best |= {} if objective <= goal else {"stopped": "fit"}
        return best if "peer" in best else None

    def _compare_objectives(self) -> None:
        """We must be as good as the best. A peer counts even if it is a good deal worse."""
        found = {solver: each for solver, each in self.results.items() if "objective" in each}
        for solver, result in found.items():
            excess = result["objective"] / min(each["objective"] for each in found.values()) - 1
            allowed = SAME_OBJECTIVE if solver in (OURS, BASELINE) else UNSOLVED
            result |= {"excess": excess, "missed": not excess <= allowed}

    def _liblinear_options(self) -> dict[str, float]:
        """The loosest tolerance that reaches our objective."""

        def objective(solver: str, **options: float) -> float:
            if self._ask(solver, "fit", options, figure="fit") is None:
                return np.inf
            C = self.workload.parameters.get("C", 1)
            return kkt_audit.primal_objective(*self.split[:2], C, self._ask(solver, "solution"))

        goal = objective(OURS) * (1 + SAME_OBJECTIVE)
        for tol in (1, 0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4):
            if reached := objective("LIBLINEAR", tol=tol) <= goal:
                break
        self.results["LIBLINEAR"]["missed"] = not reached and "LIBLINEAR" in self.running
        return {"tol": tol}

    def _audit(self, answers: dict[str, Solution]) -> None:
        # A fit that its time limit ended claims no optimum, and the textbook call has no zeros.
        claims = {
            solver: answer
            for solver, answer in answers.items()
            if "coef" in answer and answer.get("status") != "time_limit" and solver != "textbook"
        }
        audits = [(self.workload, list(claims))] if claims else []
        if self.workload.estimator == SEARCH:  # each has refitted in a cell of its own choice
            audits = [(Workload("", answer["chosen"]), [each]) for each, answer in claims.items()]
        for workload, solvers in audits:
            found = kkt_audit.violations(workload, *self.split[:2], [claims[s] for s in solvers])
            for solver, violation in zip(solvers, found, strict=True):
                self.results[solver] |= {"violation": violation, "missed": not violation <= MISSED}

    def _first_fit(self, solver: str, file: Path) -> Result:
        """Seconds for a new process to import and fit, with Numba's cache empty and then full."""
        code = (
            f"import joblib; from {peers.MODULES[solver]} import {self.workload.estimator} as E; "
            f"E(**{self.workload.parameters}).fit(*joblib.load({str(file)!r})[:2])"
        )
        environment = os.environ | {"NUMBA_CACHE_DIR": str(file.with_name(solver))}
        command, checkout = [sys.executable, "-c", code], self._checkout(solver)
        run = partial(subprocess.run, command, cwd=checkout, env=environment, check=True)
        runs = ("first_process", "later_process") if solver != "libsvm" else ("later_process",)
        return {figure: seconds(run) for figure in runs}


def floors(workload: Workload, split: Split, ours: Solution | None) -> dict[str, float]:
    """Seconds for BLAS to form just the dot products that our answer needs, each of them once."""
    by_products = workload.kernel in ("linear", "poly", "rbf", "sigmoid")
    if workload.estimator == SEARCH or sparse.issparse(split.X) or not by_products:
        return {}
    if not ours or "coef" not in ours:
        return {}
    rows, features = split.X.shape
    vectors = len(ours["support"])
    a_product = features * _seconds_a_multiplication("float32" if ours["float32"] else "float64")
    products, machines = rows * vectors, 1
    if "SVC" in workload.estimator:
        # A support vector meets its own class, and each class against which it is one.
        labels = split.y.astype(int)
        sizes, used = np.bincount(labels), kkt_audit.multipliers(labels, ours) > 0
        products = (used @ sizes).sum() + sizes[labels[ours["support"]]].sum()
        machines = len(sizes) * (len(sizes) - 1) // 2
    if workload.kernel == "linear":  # w can stand in for the support vectors
        return {"predict": len(split.X_test) * min(machines, vectors) * a_product}
    return {"fit": float(products * a_product), "predict": len(split.X_test) * vectors * a_product}


@cache
def _seconds_a_multiplication(dtype: str, side: int = 1536) -> float:
    A, B = np.ones((2, side, side), dtype)
    return min(seconds(lambda: A @ B) for _ in range(5)) / side**3
