"""Runs someone's solver on one problem, and reads whatever comes of it."""

import contextvars
import ctypes
import re
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svmqp.runtime.arrays import Array, dense

SAYS_INSEPARABLE = re.compile("separab|unbounded|infeasible", re.IGNORECASE)
SLIPS = NameError, AttributeError, ImportError, TypeError, LookupError  # these may quote any name
POLL_SECONDS = 0.05  # on Windows, Ctrl-C cannot end a wait for a thread
STOP_SECONDS = 1.0  # that a solver gets to leave a library call; then it is left behind
FORMS = "alpha, (alpha, b), (alpha, w, b), or a dict with those names"


class OutOfTime(BaseException):
    """Not an `Exception`, so that a solver's own `except Exception` lets it through."""


@dataclass
class Attempt:
    returned: Any = None
    raised: BaseException | None = None
    seconds: float = 0.0

    @property
    def says_inseparable(self) -> bool:
        """By an exception or a cvxopt status that says so, or by None in the place of alpha."""
        if self.raised is not None:
            meant = not isinstance(self.raised, SLIPS)
            return meant and bool(SAYS_INSEPARABLE.search(described(self.raised)))
        if isinstance(self.returned, Mapping) and "infeasible" in str(self.returned.get("status")):
            return True
        return _parts(self.returned)[0] is None


def attempt(solver: Callable[[Any], Any], problem: Any, time_limit: float | None) -> Attempt:
    """Under a time limit the solver gets a thread of its own. Only Ctrl-C gets out of here."""
    # Not `Thread.is_alive`: after Ctrl-C in a `join`, that is false for a thread that still runs.
    outcome, ended = Attempt(), threading.Event()

    def run() -> None:
        started = time.perf_counter()
        try:
            outcome.returned = solver(problem)
        except BaseException as error:  # sys.exit() too
            outcome.raised = error
        outcome.seconds = time.perf_counter() - started
        ended.set()

    if time_limit is None:
        run()
    else:
        thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
        try:
            thread.start()
            if not _wait(ended, time_limit):
                return Attempt(None, OutOfTime(), time_limit)
        finally:
            if _wait(ended, STOP_SECONDS, lambda: _interrupt(thread)):
                thread.join()
    if isinstance(outcome.raised, KeyboardInterrupt):
        raise outcome.raised
    return outcome


def _wait(
    ended: threading.Event, seconds: float, meanwhile: Callable[[], Any] = lambda: None
) -> bool:
    deadline = time.perf_counter() + seconds
    while not ended.is_set() and time.perf_counter() < deadline:
        meanwhile()
        ended.wait(POLL_SECONDS)
    return ended.is_set()


def _interrupt(thread: threading.Thread) -> None:
    """The one way that CPython has to raise in another thread."""
    target = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(target, ctypes.py_object(OutOfTime))


def described(error: BaseException) -> str:
    """Its type and text, even if its own `__str__` fails."""
    return " ".join(traceback.format_exception_only(error)).strip()


class Submitted(NamedTuple):
    alpha: Array
    w: Array | None
    b: float | None


def read(returned: Any, rows: int, features: int | None) -> Submitted:
    """`features` is None where the kernel has no w. A ValueError says what is wrong."""
    alpha, w, b = _parts(returned)
    return Submitted(
        _numbers("alpha", alpha, rows, f"{rows} numbers, one for each row, with 0 off the support"),
        None
        if w is None or features is None
        else _numbers("w", w, features, f"one number for each of the {features} features"),
        None if b is None else _numbers("b", b, 1, "one number").item(),
    )


def _parts(returned: Any) -> tuple[Any, Any, Any]:
    if hasattr(returned, "_asdict"):
        returned = returned._asdict()
    if isinstance(returned, Mapping):
        if "alpha" in returned:
            return returned["alpha"], returned.get("w"), returned.get("b")
        return returned.get("x", returned), None, None  # the results of cvxopt and SciPy
    if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
        return returned, None, None
    first = returned[0]  # one number, if this is a plain alpha of two or three rows
    if first is not None and not isinstance(first, Mapping) and np.array(first, object).size == 1:
        return returned, None, None
    return _parts(first)[0], returned[1] if len(returned) == 3 else None, returned[-1]


def _numbers(name: str, given: Any, count: int, wanted: str) -> Array:
    try:
        values = np.asarray(dense(given)).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} is a {type(given).__name__} that does not hold real numbers; return {FORMS}"
        ) from None
    if values.size != count or max(values.shape, default=1) != count:
        raise ValueError(f"{name} has shape {values.shape}, but must be {wanted}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds {'NaN' if np.isnan(values).any() else 'infinity'}")
    return values.ravel()
