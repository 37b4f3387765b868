"""A GPU, or another device of a library that follows the array API standard.

Within `with using(device):` kernel values are computed there. Everything else is NumPy on the host,
and the only ways across are `Device.put` and `fetch`.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any, NamedTuple, Self

import numpy as np

from svmqp import tuning
from svmqp.runtime.arrays import Array, slices
from svmqp.runtime.optional import require

_current: ContextVar["Device | None"] = ContextVar("device", default=None)
current_device = _current.get
_turn = threading.RLock()


class Device(NamedTuple):
    xp: Any  # the library's functions, under the standard's names
    place: Any  # its own name for the device
    wide: Any  # np.float64, or np.float32 if the device has nothing wider
    true_float32: bool = False  # whether its float32 products are known to keep all their digits

    @classmethod
    def of(cls, array: Any) -> Self:
        compat = require("array_api_compat", package='"svmqp[gpu]"', needed_by="A GPU")
        xp, place = compat.array_namespace(array), compat.device(array)
        floats = xp.__array_namespace_info__().dtypes(device=place, kind="real floating")
        return cls(xp, place, np.float64 if "float64" in floats else np.float32)

    def probed(self) -> Self:
        """A library can be set to multiply float32 with three digits (TF32), which our bounds on
        the error do not allow for. Whatever the setting is called, it shows as A·I ≠ A."""
        n = tuning.DEVICE_PROBE_ROWS
        with self.turn():
            A = self.put(np.full((n, n), 2 - 2**-23, np.float32))  # every bit set
            identity = self.xp.eye(n, dtype=A.dtype, device=self.place)
            return self._replace(true_float32=bool(self.xp.all(A @ identity == A)))

    def __hash__(self) -> int:
        return hash(str(self.place))  # the standard asks no hash of a device

    def computes_in(self, dtype: Any) -> bool:
        return self.true_float32 if dtype == np.float32 else self.wide == np.float64

    def put(self, array: Array) -> Any:
        """A copy on the device. Only numbers can go there: anything else is returned as it is."""
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiub":
            return array
        dtype = self.wide if array.dtype == np.float64 else array.dtype
        with self.turn():
            return self.xp.asarray(np.require(array, dtype, ["C", "W"]), device=self.place)

    def widened(self, array: Any) -> Any:
        return self.xp.astype(array, getattr(self.xp, self.wide.__name__), copy=False)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Threads take turns, so that the memory in use does not grow with their number."""
        # CuPy computes on the thread's current device, wherever the arrays are.
        with _turn, self.place if "cupy" in self.xp.__name__ else nullcontext():
            try:
                yield
            except (MemoryError, RuntimeError) as error:  # PyTorch's is the second
                if isinstance(error, RuntimeError) and "out of memory" not in str(error):
                    raise
                raise MemoryError(
                    f"{self.place} is out of memory. Free some of it, or compute on the CPU."
                ) from error


class using:
    """The context in which this thread, and any team that it starts, computes on `device`."""

    def __init__(self, device: Device | None) -> None:
        self.device = device or current_device()

    def __enter__(self) -> None:
        self.before = _current.set(self.device)

    def __exit__(self, *error: Any) -> None:
        _current.reset(self.before)


def is_on_a_device(value: Any) -> bool:
    """Whether it is an array that NumPy cannot read where it is."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return False
    try:
        np.asarray(value)
    except (TypeError, RuntimeError):
        return str(getattr(value, "device", "cpu")) != "cpu"
    return False


def device_of(value: Any) -> Device | None:
    return Device.of(value).probed() if is_on_a_device(value) else None


def fetch(array: Any) -> Array:
    """A device's array as NumPy's."""
    return np.from_dlpack(array, device="cpu")


def to_host(value: Any) -> Any:
    """A NumPy copy of the caller's array if that is on a device. Anything else stays as it is."""
    if not is_on_a_device(value):
        return value
    device = Device.of(value)
    value = value.detach() if hasattr(value, "detach") else value  # from PyTorch's gradients
    with device.turn():
        if not value.ndim or 0 in value.shape:
            return fetch(value)
        rows = slices(value.shape[0], tuning.DEVICE_COPIED_VALUES // int(np.prod(value.shape[1:])))
        parts = (value[some, ...] for some in rows)
        if "bfloat16" in str(value.dtype):  # which NumPy lacks
            parts = (device.xp.astype(part, device.xp.float32) for part in parts)
        return np.concatenate([fetch(part) for part in parts])


def call(function: Callable[..., Any], *arrays: Any) -> Any:
    """A user's function gets its arrays where the user's data are."""
    if (device := current_device()) is None:
        return function(*arrays)
    with device.turn():
        return to_host(function(*map(device.put, arrays)))


def device_named(name: str) -> Device | None:
    """From [LIBRARY:]DEVICE, such as cuda, cuda:1, mps or torch:cuda. None for the CPU."""
    if name == "cpu":
        return None
    library, _, place = name.partition(":")
    if library not in ("cupy", "torch", "array_api_strict"):
        library, place = "cupy" if library == "cuda" and find_spec("cupy") else "torch", name
    package = "cupy-cuda12x" if library == "cupy" else library
    module = require(library, package=package, needed_by=f"--device {name}")
    try:
        if library == "cupy":
            with module.cuda.Device(int(place.removeprefix("cuda").lstrip(":") or 0)):
                return Device.of(module.zeros(1)).probed()
        found = (module.device if library == "torch" else module.Device)(place or "cuda")
        return Device.of(module.zeros(1, device=found)).probed()
    except (RuntimeError, AssertionError, ValueError) as error:  # each library has its own
        reason = str(error).partition("\n")[0]
        raise ValueError(f"{library} cannot use --device {name}: {reason}") from error
