"""Numba's side of a loop, and how its machine code is kept for the next run."""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps
from numba.extending import get_cython_function_address

from svmqp.runtime.progress import someone_is_watching

# Called by name, for machine code that holds an address cannot be kept for the next run.
LAPACK = {"dpotrf": get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")}
for _name, _address in LAPACK.items():
    llvmlite.binding.add_symbol(f"svmqp_{_name}", _address)


def dispatcher(function: Callable[..., Any], source: bytes, options: dict[str, Any]) -> Any:
    """`source` is a digest of all that the machine code is made from."""
    loop: Any = numba.njit(function, **options)
    if loop is not function and not options.get("no_cpython_wrapper"):
        loop._cache = _DiskCache(function, options["fastmath"], source)
        loop.compile = partial(_on_a_roomy_stack, loop.compile)
    return loop


def lapack_function(name: str, arguments: int) -> Any:
    return numba.types.ExternalFunction(f"svmqp_{name}", numba.void(*[numba.intp] * arguments))


def _on_a_roomy_stack(function: Callable[..., Any], *arguments: Any) -> Any:
    """CPython maps and unmaps memory whenever calls cross the end of a 16 kB piece of its stack.
    Numba's deep recursion can lose half its time to that, unless a huge frame brings a huge piece.
    """
    return function(*arguments)


_on_a_roomy_stack.__code__ = _on_a_roomy_stack.__code__.replace(co_stacksize=2**16)


class _DiskCache(NullCache):
    """One file for each signature of a loop, in the folder that Numba would choose.

    Numba's own cache watches only the loop's file, though the machine code also holds the loops
    and constants of other files. Here a file begins with a checksum of all that source and of the
    code. If it does not match, the file is out of date or damaged, and the loop is compiled again.
    """

    UNUSABLE = (OSError, RuntimeError)  # the second is Numba's word for "no writable folder"

    def __init__(self, function: Callable[..., Any], fastmath: set[str], source: bytes) -> None:
        self.function, self.fastmath = function, sorted(fastmath)
        self.source = numba.__version__.encode() + source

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


@cache  # so that it is said once
def _explain_the_pause() -> None:
    if someone_is_watching():
        print("svmqp: compiling for this machine; this takes a few seconds", file=sys.stderr)
