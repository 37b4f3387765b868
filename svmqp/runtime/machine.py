"""The cores and memory that this process may use."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def _cores() -> int:
    from joblib import cpu_count  # knows about affinity masks and container quotas

    return cpu_count()


@cache
def memory_bytes() -> int:
    """The memory of the machine, or of the container if that is less."""
    import psutil

    total = psutil.virtual_memory().total
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or the word "max"
            total = min(total, int(Path(path).read_text()))
    return total


def _allowed_cores() -> int:
    # joblib and Dask tell each worker its share through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(_cores(), int(share)) if share.isdigit() and int(share) else _cores()


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every allowed core, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _allowed_cores() + 1 + (n_jobs or -1))


def cache_bytes(cache_size: float | str) -> int:
    """Megabytes as bytes. "auto" is a quarter of the memory, times our share of the cores."""
    if isinstance(cache_size, str):
        return memory_bytes() // 4 * _allowed_cores() // _cores()
    return int(min(cache_size * 2**20, memory_bytes()))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_cores.cache_clear)
