"""How loops are compiled. Numba loads when the first one runs, so a prediction can do without."""

import ctypes
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from importlib import import_module
from types import FunctionType
from typing import Any

import numpy as np

from svmqp import __version__

# "import svmqp.a", or "from svmqp.a import b, c". To parse the files would slow every start.
_IMPORT = re.compile(r"\n(?:import|from) (svmqp[\w.]*)(?: import (\([^)]*|.*))?")

_REORDER = ("contract", "reassoc")
# A plain 0 has a type of its own, for which Numba would compile a subroutine a second time.
integer: Any = np.intp
COMPILING = os.environ.get("NUMBA_DISABLE_JIT", "0") in ("0", "")
INTERPRETED_MICROSECONDS = 150_000  # for each loop: less than Numba takes just to load

pauses: list[tuple[float, float]] = []
_machine_code = partial(import_module, "svmqp.runtime.machine_code")


class Deferred:
    """Stands for something of Numba's, which `make` gives when it is first needed."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make

    def __getattr__(self, name: str) -> Any:
        if name == "made":  # of two threads that come at once, both get the first's
            return vars(self).setdefault(name, timed(self.make))
        raise AttributeError(name)

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of a name that compiled code uses."""
        from numba.core.registry import cpu_target

        made = self.made
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(made)


class Loop(Deferred):
    """A function that is compiled on first use."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        # Now, not on first use: by then an upgrade may have replaced the files that we run.
        source = _source_digest(function.__module__)

        def make() -> Any:
            dispatcher = _machine_code().dispatcher(function, source, options)
            dispatcher.compile = partial(timed, dispatcher.compile)
            return dispatcher

        super().__init__(make)
        self.function, self.spent = function, 0

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.made(*arguments, **named)

    def interpreted(self) -> Callable[..., Any]:
        """As plain Python, and so are the loops that it calls."""
        code, names = self.function.__code__, self.function.__globals__
        called = {n: names[n].interpreted() for n in code.co_names if type(names.get(n)) is Loop}
        return FunctionType(code, names | called, closure=self.function.__closure__)

    def sized(self, microseconds: int) -> Callable[..., Any]:
        """For a job that would take Python so long: the interpreted loop, until such jobs add up
        to more than compiled code costs to load. Both must give the very same result."""
        self.spent += microseconds
        return self if self.spent > INTERPRETED_MICROSECONDS else _quiet(self.interpreted())


def seconds_compiling(since: float) -> float:
    """That this process has spent on loading Numba and compiling, from that `time.time` on."""
    total = 0.0
    for start, end in sorted(pauses) if pauses and pauses[-1][1] > since else ():
        total, since = total + max(0, end - max(start, since)), max(since, end)
    return total


def timed(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it, and note the pause."""
    start = time.time()
    try:
        return function(*arguments)
    finally:
        pauses.append((start, time.time()))


def _quiet(function: Callable[..., Any]) -> Any:
    """Machine code would not warn of an overflow."""
    return np.errstate(all="ignore")(function)


def compiled(
    function: Callable[..., Any], fastmath: tuple[str, ...] = ("contract",), **options: Any
) -> Any:
    """Compile on first use, to run without the interpreter lock and with IEEE division."""
    options |= {"nogil": True, "no_cfunc_wrapper": True}
    loop = Loop(function, options | {"error_model": "numpy", "fastmath": set(fastmath)})
    if not COMPILING:
        loop.make = partial(_quiet, function)
    return loop


def compiled_sum(function: Callable[..., Any]) -> Any:
    """Like `compiled`, and free to reorder additions, without which a sum cannot vectorise."""
    return compiled(function, _REORDER)


def in_place(function: Callable[..., Any]) -> Any:
    """Like `compiled`, for a loop that makes no new array. It need not count references to the
    others then, which halves the time of compiling it."""
    return compiled(function, _nrt=False)


def subroutine(function: Callable[..., Any]) -> Any:
    """Like `in_place`, for a loop that only compiled code calls. Its sums may be reordered."""
    return compiled(function, _REORDER, _nrt=False, no_cpython_wrapper=True)


def inlined(function: Callable[..., Any], reorder: bool = True) -> Any:
    """Like `subroutine`, for one so short that handing it its arrays would outlast its work."""
    fastmath = _REORDER if reorder else ("contract",)
    return compiled(function, fastmath, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def lapack_routine(name: str, arguments: int) -> Any:
    """One of SciPy's, for compiled code to call with the addresses of its arguments."""
    if not COMPILING:
        address = _machine_code().LAPACK[name]
        return ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * arguments)(address)
    return Deferred(lambda: _machine_code().lapack_function(name, arguments))


@cache
def _source_digest(module: str) -> bytes:
    """A digest of all the source that can reach the module's loops."""
    # Our own version is all there is to go by in a program that is shipped without source.
    sources = [_source(name) for name in _with_its_imports(module)]
    return sha256("\0".join([__version__, *sources]).encode()).digest()


def _with_its_imports(module: str) -> list[str]:
    """The module, and each one of ours that it imports, directly or through others."""
    found = [module]
    for importer in found:  # which grows as we go
        for origin, names in _IMPORT.findall("\n" + _source(importer)):
            for name in origin, *(f"{origin}.{word}" for word in re.findall(r"\w+", names)):
                if name in sys.modules and name not in found:
                    found.append(name)
    return found


@cache
def _source(module: str) -> str:
    with suppress(AttributeError, ImportError):  # a frozen program, or a prompt
        return sys.modules[module].__loader__.get_source(module) or ""  # type: ignore[union-attr]
    return ""
