"""One line of progress on standard error."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

QUIET_SECONDS = 2.0
TOO_EARLY = 0.05  # of a unit: with less done, the time that is left cannot be told


def someone_is_watching() -> bool:
    """True on a terminal or in a notebook, false when standard error is piped."""
    notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return _is_open() and (notebook or getattr(sys.stderr, "isatty", lambda: False)())


def _is_open() -> bool:
    """Services close standard error, or replace it by a logger that can only write."""
    return sys.stderr is not None and not getattr(sys.stderr, "closed", False)


class Progress:
    """Shown at once if `verbose`, never if it is false, and if None once a watched job is slow."""

    def __init__(self, verbose: bool | int | None, total: int = 1, unit: str = "pairs") -> None:
        self.verbose, self.total, self.unit = verbose, total, unit
        self.done = 0
        self._start = time.monotonic()
        self._due = self._start + (0 if verbose else QUIET_SECONDS)
        self._width = 0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        if self._width:
            print(file=sys.stderr)

    def show(self, detail: Callable[[], str], underway: Callable[[], float] = lambda: 0.0) -> None:
        """Redraw the line if it is due. Only then are the two called: for a few words, and for the
        share of its unit that the caller has done."""
        now = time.monotonic()
        if now < self._due or not (someone_is_watching() if self.verbose is None else self.verbose):
            return
        line = f"svmqp: {now - self._start:.0f} s, {detail()}"
        if self.total > 1:
            line += f", {self.done}/{self.total} {self.unit} done"
        if TOO_EARLY < (done := self.done + underway()) < self.total:
            line += f", about {(now - self._start) * (self.total / done - 1):.0f} s left"
        with self._lock:
            if someone_is_watching():
                print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)
                self._width, self._due = len(line), now + 0.2
            elif _is_open():
                print(line, file=sys.stderr, flush=True)
                self._due = now + QUIET_SECONDS

    def advance(self, detail: Callable[[], str], units: int = 1) -> None:
        """Count more units as done. The last one is drawn if any was."""
        with self._lock:
            self.done += units
            if self.done == self.total and (self._width or self.verbose):
                self._due = 0.0
        self.show(detail)
