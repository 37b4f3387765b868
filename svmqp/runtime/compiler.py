"""How loops are compiled.

Numba's disk cache notices a change only in the file of the function that Python calls. After
editing a loop that another file's loop calls, delete the `__pycache__` folders.
"""

import sys
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event

from svmqp.runtime.progress import someone_is_watching


def compiled(function: Callable[..., Any], fastmath: tuple[str, ...] = ("contract",)) -> Any:
    """Compile on first use, to run without the interpreter lock and with IEEE division."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": set(fastmath)}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # no writable folder for the cache
        return njit(**options)(function)


def compiled_sum(function: Callable[..., Any]) -> Any:
    """Like `compiled`, and free to reorder additions, without which a sum cannot vectorise."""
    return compiled(function, ("contract", "reassoc"))


class _Notice(event.Listener):
    """Explains the pause of the first fit after installing."""

    given = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("svmqp")
        if ours and not self.given and someone_is_watching():
            self.given = True
            print("svmqp: compiling for this machine; this takes a few seconds", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
