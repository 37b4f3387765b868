"""A solver in a process of its own: the peers clash over threads and libraries."""

import multiprocessing
import re
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil


class Worker:
    """Calls the methods of `make(*arguments)`, which lives in a new process."""

    def __init__(self, make: Callable[..., Any], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,))
        self.process.start()
        theirs.close()
        self.pipe.send((make, arguments))
        self.pipe.recv()

    def call(self, method: str, *arguments: Any, limit: float | None = None) -> Any:
        """Raises TimeoutError after `limit` seconds, and RuntimeError if the solver fails."""
        self.pipe.send((method, arguments))
        if not self.pipe.poll(limit):
            self.close()
            raise TimeoutError
        try:
            return self.pipe.recv()
        except EOFError:
            raise RuntimeError("the solver's process died") from None

    def close(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children(recursive=True):  # joblib's
                child.kill()
        self.process.kill()
        self.process.join()


def _serve(pipe: Any) -> None:
    warnings.simplefilter("ignore")
    make, arguments = pipe.recv()
    served = make(*arguments)
    del arguments
    pipe.send(None)
    while True:
        method, arguments = pipe.recv()
        answer = getattr(served, method)(*arguments)
        _wait_until_idle()
        pipe.send(answer)


def _wait_until_idle() -> None:
    """Idle OpenMP threads spin for 0.2 s, which would take a core from the next solver."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            break


def seconds(action: Callable[[], Any], at_least: float = 0.05) -> float:
    """The median time of `action`, repeated until it has run for `at_least` seconds."""
    times: list[float] = []
    while sum(times) < at_least:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def peak_megabytes() -> float:
    """Of this process, the interpreter and the input included. Linux only, like the peers."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
