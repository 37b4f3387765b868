"""How loops are compiled, and how their machine code is kept for the next run."""

import ctypes
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps
from numba.extending import get_cython_function_address

from svmqp import __version__
from svmqp.runtime.progress import someone_is_watching

# "import svmqp.a", or "from svmqp.a import b, c". To parse the files would slow every start.
_IMPORT = re.compile(r"\n(?:import|from) (svmqp[\w.]*)(?: import (\([^)]*|.*))?")

_REORDER = ("contract", "reassoc")
# A plain 0 has a type of its own, for which Numba would compile a subroutine a second time.
integer: Any = np.intp
COMPILING = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def compiled(
    function: Callable[..., Any], fastmath: tuple[str, ...] = ("contract",), **options: Any
) -> Any:
    """Compile on first use, to run without the interpreter lock and with IEEE division."""
    options |= {"nogil": True, "no_cfunc_wrapper": True}
    loop: Any = numba.njit(function, error_model="numpy", fastmath=set(fastmath), **options)
    if loop is function:  # NUMBA_DISABLE_JIT=1; machine code would not warn of an overflow
        return np.errstate(all="ignore")(function)
    if not options.get("no_cpython_wrapper"):
        loop._cache = _DiskCache(function, fastmath)
        loop.compile = partial(_on_a_roomy_stack, loop.compile)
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


def _on_a_roomy_stack(function: Callable[..., Any], *arguments: Any) -> Any:
    """CPython maps and unmaps memory whenever calls cross the end of a 16 kB piece of its stack.
    Numba's deep recursion can lose half its time to that, unless a huge frame brings a huge piece.
    """
    return function(*arguments)


_on_a_roomy_stack.__code__ = _on_a_roomy_stack.__code__.replace(co_stacksize=2**16)


def lapack_routine(name: str, arguments: int) -> Any:
    """One of SciPy's, for compiled code to call with the addresses of its arguments."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    if not COMPILING:
        return ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * arguments)(address)
    # Called by name, for machine code that holds an address cannot be kept for the next run.
    llvmlite.binding.add_symbol(f"svmqp_{name}", address)
    return numba.types.ExternalFunction(f"svmqp_{name}", numba.void(*[numba.intp] * arguments))


class _DiskCache(NullCache):
    """One file for each signature of a loop, in the folder that Numba would choose.

    Numba's own cache watches only the loop's file, though the machine code also holds the loops
    and constants of other files. Here a file begins with a checksum of all that source and of the
    code. If it does not match, the file is out of date or damaged, and the loop is compiled again.
    """

    UNUSABLE = (OSError, RuntimeError)  # the second is Numba's word for "no writable folder"

    def __init__(self, function: Callable[..., Any], fastmath: tuple[str, ...]) -> None:
        self.function, self.fastmath = function, fastmath
        # Now, not on first use: by then an upgrade may have replaced the files that we run.
        self.source = _source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(*self.UNUSABLE):
            saved = self._file(signature, context.codegen()).read_bytes()
            checksum, _, code = saved.partition(b" ")
            if checksum == self._checksum(code):
                return self._format.rebuild(context, pickle.loads(code))
        _explain_the_pause()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(*self.UNUSABLE):
            if self._format.check_cachable(result):
                code = dumps(self._format.reduce(result))
                file = self._file(signature, result.codegen)
                file.unlink(missing_ok=True)  # it may be another user's, and closed to us
                file.write_bytes(self._checksum(code) + b" " + code)

    @cached_property
    def _format(self) -> Any:
        return CompileResultCacheImpl(self.function)

    def _file(self, signature: Any, processor: Any) -> Path:
        enclosed = [dumps(cell.cell_contents) for cell in self.function.__closure__ or ()]
        variant = repr((signature, processor.magic_tuple(), self.fastmath, enclosed))
        name = f"{self._format.filename_base}.{sha256(variant.encode()).hexdigest()[:16]}.nbc"
        return Path(self._format.locator.get_cache_path(), name)

    def _checksum(self, code: bytes) -> bytes:
        return sha256(self.source + code).hexdigest().encode()


@cache
def _source_digest(module: str) -> bytes:
    """A digest of Numba's version and of all the source that can reach the module's loops."""
    # Our own version is all there is to go by in a program that is shipped without source.
    sources = [_source(name) for name in _with_its_imports(module)]
    return sha256("\0".join([numba.__version__, __version__, *sources]).encode()).digest()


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


@cache  # so that it is said once
def _explain_the_pause() -> None:
    if someone_is_watching():
        print("svmqp: compiling for this machine; this takes a few seconds", file=sys.stderr)
