"""A solver in a process of its own: the peers clash over threads and libraries."""

import multiprocessing
import re
import signal
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import joblib
import numpy as np
import psutil
from sklearn.metrics import log_loss

from benchmarks import peers
from benchmarks.workloads import BASELINE, OURS, SEARCH, Workload

TURN_SECONDS = 0.03  # a quicker call is repeated until this is up


class Worker:
    """Calls the methods of a `Contestant`, whose process lasts from one workload to the next."""

    def __init__(self, solver: str, checkout: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.child = context.Process(target=_serve, args=(theirs, solver, checkout))
        self.child.start()
        theirs.close()
        self.process = psutil.Process(self.child.pid)

    def call(self, method: str, *arguments: Any, limit: float | None = None) -> Any:
        """Raises TimeoutError after `limit` seconds, and RuntimeError if the solver fails."""
        try:
            self.process.resume()
            self.pipe.send((method, arguments))
            if not self.pipe.poll(limit):
                raise TimeoutError
            answer = self.pipe.recv()
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            raise RuntimeError("its process died") from None
        # Idle OpenMP threads spin for 0.2 s, which would take a core from the next solver.
        self.process.suspend()
        if isinstance(answer, RuntimeError):
            raise answer
        return answer

    def close(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for child in self.process.children(recursive=True):  # joblib's
                child.kill()
        self.child.kill()
        self.child.join()


def _serve(pipe: Any, solver: str, checkout: Path) -> None:
    sys.path.insert(0, str(checkout))  # nothing has imported svmqp yet
    warnings.simplefilter("ignore")
    # A suspended process is hung up on when the shell that started the run exits.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    contestant = Contestant(solver)
    while True:
        method, arguments = pipe.recv()
        try:
            answer = getattr(contestant, method)(*arguments)
        except Exception as error:  # a solver may raise anything
            answer = RuntimeError(f"{type(error).__name__}: {error}")
        pipe.send(answer)


class Contestant:
    """Lives in the worker. Every fit is of a new estimator."""

    def __init__(self, solver: str) -> None:
        self.solver, self.ours = solver, solver in (OURS, BASELINE)
        self.model: Any = None

    def load(self, workload: Workload, file: Path) -> None:
        """Read the data, and load the solver's libraries by a tiny fit."""
        self.workload, self.model = workload, None
        X, self.y, X_test, self.y_test = joblib.load(file)
        self.X, self.X_test = (peers.as_input(self.solver, part) for part in (X, X_test))
        if workload.estimator == SEARCH:  # which also starts joblib's processes
            tiny = peers.estimator(self.solver, workload, grid={"C": [1], "gamma": [0.1, 1]})
        elif workload.is_primal:
            tiny = peers.estimator(self.solver, workload)
        else:
            tiny = peers.estimator(self.solver, Workload(""))
        points = np.random.default_rng(0).normal(size=(40, 3))
        tiny.fit(peers.as_input(self.solver, points), np.arange(40.0) % 2)
        self.megabytes_before = _megabytes("VmRSS")

    def fit(self, more: dict[str, Any]) -> float:
        def action() -> None:
            self.model = None  # so that two models are never in memory together
            try:
                self.model = peers.estimator(self.solver, self.workload, **more).fit(self.X, self.y)
            except ValueError as error:
                # That no margin exists is an answer, and the time to reach it counts.
                if not (self.ours and self.workload.group == "degenerate"):
                    raise
                self.refusal = re.split("[.:;,]", str(error))[0]

        return self._seconds(action)

    def predict(self, rows: int | None) -> float:
        X = self.X_test if rows is None else peers.as_input(self.solver, self.X_test[:rows])
        method = "predict_proba" if self.workload.parameters.get("probability") else "predict"
        return self._seconds(lambda: getattr(self.model, method)(X))

    def solution(self) -> dict[str, Any]:
        if self.model is None:
            return {"status": self.refusal}
        found = {}
        if self.workload.memory:
            peak = _megabytes("VmHWM")
            found = {"peak_mb": peak, "added_mb": peak - self.megabytes_before}
        if self.y_test is not None:
            found["log_loss"] = log_loss(self.y_test, self.model.predict_proba(self.X_test))
        if self.workload.is_primal:
            return found | peers.weights(self.model)
        return found | peers.solution(self.solver, self.model)

    def _seconds(self, action: Callable[[], Any]) -> float:
        """A turn in which Numba compiled or loaded code does not count."""
        if self.ours:
            from numba.core.event import install_recorder

            with install_recorder("numba:compiler_lock") as compilations:
                taken = seconds(action)
            if not compilations.buffer:
                return taken
        return seconds(action)


def seconds(action: Callable[[], Any], at_least: float = TURN_SECONDS) -> float:
    """The median time of `action`, repeated until it has run for `at_least` seconds."""
    times: list[float] = []
    while sum(times) < at_least:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return median(times)


def _megabytes(field: str) -> float:
    """Of this process, the interpreter and the input included. Linux only, like the peers."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
