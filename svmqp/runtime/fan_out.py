"""Runs the independent parts of a job on threads, or on a Dask cluster if joblib points at one."""

import pickle
import sys
import warnings
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, TypeVar

from svmqp.runtime.device import current_device
from svmqp.runtime.hardware import dask_worker, thread_count
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team

Item = TypeVar("Item")
Result = TypeVar("Result")


def cluster() -> Any:
    """The Dask client of `joblib.parallel_config(backend="dask")`, unless we are on its worker.

    Data on a GPU stay with it.
    """
    if "distributed" not in sys.modules or dask_worker() is not None or current_device():
        return None
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def slots(team: Team) -> int:
    """How many parts can run at once."""
    client = cluster()
    return team.threads if client is None else max(1, sum(client.nthreads().values()))


def fan_out(
    job: Callable[[Item, Team, Progress], Result],
    items: Sequence[Item],
    team: Team,
    progress: Progress,
    finished: Callable[[int, Result], None],
    threads: bool = True,
) -> None:
    """Call `finished(index, result)` as each item is done. `job` holds the data, and pickles."""
    client = cluster() if len(items) > 1 else None
    if client is None:

        def run(index: int) -> None:
            finished(index, job(items[index], team, progress))

        for indices in [range(len(items))] if threads else [[k] for k in range(len(items))]:
            team.map(run, indices)
        return

    import cloudpickle
    from distributed import as_completed

    # The data is a task's result, which workers fetch once each. Data that was merely scattered
    # would be gone with a lost worker; a task is run again.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)
    # Left alone, Dask would keep every part beside the data. It may still move them.
    homes = cycle(
        [{"workers": [w], "allow_other_workers": True} for w in client.nthreads()] or [{}]
    )
    futures = [
        client.submit(_on_worker, shared, index, item, pure=False, **next(homes))
        for index, item in enumerate(items)
    ]
    # Dask drops copies that no task waits for, and would send them again to share out the rest.
    keepers = [client.submit(len, [shared, *futures], pure=False) for _ in client.nthreads()]
    try:
        for future in as_completed(futures):
            index, result, steps = future.result()
            progress.advance(lambda: "on the cluster", steps)
            finished(index, result)
    finally:
        client.cancel([*keepers, *futures, shared])


def _on_worker(job: Callable[..., Any], index: int, item: Any) -> tuple[int, Any, int]:
    silent = Progress(verbose=False)
    with Team(thread_count(None)) as team:
        return index, job(item, team, silent), silent.done
