"""The cores and memory that this process may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

if sys.platform != "win32":
    from resource import RLIM_INFINITY, RLIMIT_AS, RLIMIT_DATA, getrlimit

UNLIMITED = sys.maxsize
# Version 2 of Linux's control groups has the first two; past "high" a process all but stops.
_CGROUP_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every allowed core, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _allowed_cores() + 1 + (n_jobs or -1))


def memory_bytes() -> int:
    """The memory of the machine, or what a container, a job or this process is held to."""
    return min(_shared_memory(), _own_memory())


def cache_bytes(cache_size: float | str) -> int:
    """Megabytes as bytes. "auto" is a quarter of the memory that falls to this fit."""
    if isinstance(cache_size, str):
        # Others on the machine are taken to need as much for each core as we do.
        return min(_shared_memory() * _allowed_cores() // _cores(), _own_memory()) // 4
    # A process is stopped the moment that it passes a limit of its own, so leave half of that.
    return int(min(cache_size * 2**20, _shared_memory(), _own_memory() // 2))


def dask_worker() -> Any:
    """The Dask worker whose task is calling, or None."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].get_worker()
    except (ValueError, AttributeError):  # no worker, or another package of that name
        return None


@cache
def _cores() -> int:
    from joblib import cpu_count  # knows about affinity masks and container quotas

    return cpu_count()


def _allowed_cores() -> int:
    # joblib and Dask tell each worker its share through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(_cores(), int(share)) if share.isdecimal() and int(share) else _cores()


@cache
def _shared_memory(proc: Path = Path("/proc/self")) -> int:
    """The machine's memory, or the least limit of the control groups that we are in."""
    import psutil

    least = psutil.virtual_memory().total
    for group in _control_groups(proc):
        for name in _CGROUP_LIMITS:
            with suppress(OSError, ValueError):  # no such file, or the word "max"
                least = min(least, int((group / name).read_bytes()))
    return least


def _control_groups(proc: Path) -> Iterator[Path]:
    """The folder of our group and of each one around it: Slurm limits the job, not its steps."""
    try:
        groups, mounts = (
            os.fsdecode((proc / name).read_bytes()) for name in ("cgroup", "mountinfo")
        )
    except OSError:  # not Linux
        return
    for line in groups.splitlines():
        _, controllers, path = line.split(":", 2)  # version 2 names no controllers
        if controllers and "memory" not in controllers.split(","):
            continue
        for mount in mounts.splitlines():
            if (" - cgroup " if controllers else " - cgroup2 ") in mount:
                # A container may be shown only the part of the tree below `root`.
                root, folder = mount.split()[3:5]
                group = PurePosixPath(path)
                below = group.relative_to(root).parts if group.is_relative_to(root) else ()
                yield from (Path(folder, *below[:depth]) for depth in range(len(below) + 1))


def _own_memory() -> int:
    """What the limits on this one process leave us. They can change, so they are read each time."""
    left, worker = _address_space_left(), dask_worker()
    if worker is None:
        return left
    # Each of a worker's threads may be running a fit.
    return min(left, worker.memory_manager.memory_limit or UNLIMITED) // worker.state.nthreads


def _address_space_left() -> int:
    """Under `ulimit -v` or `ulimit -d`, where memory counts as soon as it is reserved."""
    if sys.platform == "win32":
        return UNLIMITED
    whole, data = getrlimit(RLIMIT_AS)[0], getrlimit(RLIMIT_DATA)[0]
    if whole == data == RLIM_INFINITY:
        return UNLIMITED
    import psutil

    used = psutil.Process().memory_info()
    limits = (whole, used.vms), (data, getattr(used, "data", 0))  # macOS does not count data
    return max(0, min(limit - taken for limit, taken in limits if limit != RLIM_INFINITY))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_cores.cache_clear)
