"""The threads of one fit or prediction.

BLAS is held to one thread and the work is cut into tasks here instead. That puts every core
on the exponentials too, and makes each number independent of which thread computed it.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from itertools import repeat
from typing import Any, Self, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that it is limited too)
from threadpoolctl import ThreadpoolController

from svmqp import tuning
from svmqp.runtime.arrays import Array, aligned

Item = TypeVar("Item")
Result = TypeVar("Result")


class _BlasLimit:
    """The limit is process-wide: the first team sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.before: list[int] = []

    def hold(self) -> None:
        with self.lock:
            self.holders += 1
            if self.holders == 1:
                self.before = [library.get_num_threads() for library in self.libraries]
                self.limit()

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                self.limit(self.before)

    def limit(self, counts: Sequence[int] = ()) -> None:
        """Give the libraries these numbers of threads; by default one each."""
        for library, threads in zip(self.libraries, counts or repeat(1), strict=False):
            library.set_num_threads(threads)
            # From threadpoolctl 3.8, the thread that sets a limit locks all others out of it.
            getattr(library, "clear_controlling_thread", lambda: None)()


_blas = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.reset)

_spare_workspaces: list[dict[str, Array]] = []  # of threads that have ended


class Team:
    """A context in which `map` runs on several threads. No thread outlives it.

    NumPy does not warn of overflow within it: that shows in the certificate, or as an error.
    """

    def __init__(self, threads: int = 1, cost: float = np.inf) -> None:
        """`cost` is that of the largest product to come. BLAS keeps a small one on one thread by
        itself, and telling it to would take longer than the product."""
        self.threads, self._limits_blas = threads, cost > tuning.UNTHREADED_COST
        self._pool: ThreadPoolExecutor | None = None
        self._failure: BaseException | None = None
        self._workspaces: dict[int, dict[str, Array]] = {}

    def __enter__(self) -> Self:
        if self._limits_blas:
            _blas.hold()
        self._quiet = np.errstate(all="ignore")
        self._quiet.__enter__()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self._failure = self._failure or error
        self._quiet.__exit__(None, None, None)
        try:
            if self._pool is not None:
                self._pool.shutdown(cancel_futures=True)
        finally:
            self._leave_workspaces()
            if self._limits_blas:
                _blas.release()

    def _begin(self) -> None:
        with _blas.lock:
            if _blas.holders:
                _blas.limit()

    @property
    def _least_cost(self) -> float:
        """Threads take less time to wake than to start."""
        return tuning.TASK_COST[0] if self._pool else tuning.FIRST_TASK_COST

    def check(self) -> None:
        """Leave a long computation if another thread has failed or seen Ctrl-C."""
        if self._failure is not None:
            raise CancelledError

    def share(self, items: int, cost: float) -> int:
        """How many items make a task, if each has that cost."""
        even = -(-items // (2 * self.threads - 2 or 1))
        return max(1, int(min(max(even, self._least_cost / cost), tuning.TASK_COST[1] / cost)))

    def workspace(self, purpose: str, size: int, dtype: Any) -> Array:
        """Memory that is this thread's until it asks again for that purpose.

        Using it again and again saves the page faults of new memory, which outcost the kernel.
        """
        thread, needed = threading.get_ident(), size * np.dtype(dtype).itemsize
        if thread not in self._workspaces:
            self._workspaces[thread] = {}
            with suppress(IndexError):
                self._workspaces[thread] = _spare_workspaces.pop()
        mine = self._workspaces[thread]
        if len(mine.get(purpose, ())) < max(1, needed):
            # It only takes up room as it is written, so leave some to grow into.
            room = min(tuning.CACHE_GROWTH * needed, tuning.WORKSPACE_BYTES)
            mine[purpose] = aligned(np.empty, max(needed, room, 1), np.uint8)
        return mine[purpose][:needed].view(dtype)

    def _leave_workspaces(self) -> None:
        """A few small ones wait for the next fit, which page faults could make twice as slow."""
        while self._workspaces:
            _, spaces = self._workspaces.popitem()
            if len(_spare_workspaces) < tuning.SPARE_WORKSPACES:
                small = {k: a for k, a in spaces.items() if len(a) <= tuning.WORKSPACE_BYTES}
                _spare_workspaces.append(small)

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], cost: float = np.inf
    ) -> list[Result]:
        """Run `task` on each item, and on several threads if their `cost` in all repays that.

        A task may call `map` again: idle threads then help it.
        """
        if len(items) == 1 or cost < self._least_cost:
            return [task(item) for item in items]
        results: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))

        def work() -> None:
            try:
                for index in waiting:
                    self.check()
                    results[index] = task(items[index])
            except BaseException as error:
                self._failure = self._failure or error

        helpers = []
        for _ in range(min(self.threads, len(items)) - 1):
            # MKL keeps a limit for each thread, so new threads set it again.
            self._pool = self._pool or ThreadPoolExecutor(self.threads - 1, "svmqp", self._begin)
            # The context holds the device, and NumPy's silence.
            helpers.append(self._pool.submit(copy_context().run, work))
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        if self._failure is not None:
            raise self._failure
        return results
