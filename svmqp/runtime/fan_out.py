"""Runs the independent parts of a job on threads, or on a Dask cluster if joblib points at one."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from svmqp.runtime.machine import thread_count
from svmqp.runtime.progress import Progress
from svmqp.runtime.team import Team

Item = TypeVar("Item")
Result = TypeVar("Result")


def _cluster() -> Any:
    """The Dask client of `joblib.parallel_config(backend="dask")`, unless we are on its worker."""
    if "distributed" not in sys.modules:
        return None
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    return None if backend.nesting_level else getattr(backend, "client", None)


def slots(team: Team) -> int:
    """How many parts can run at once."""
    client = _cluster()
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
    client = _cluster() if len(items) > 1 else None
    if client is None:

        def run(index: int) -> None:
            finished(index, job(items[index], team, progress))

        for indices in [range(len(items))] if threads else [[k] for k in range(len(items))]:
            team.map(run, indices)
        return

    from joblib import Parallel, delayed

    # One copy on every worker: the data travels once, and survives the loss of a worker.
    (shared,) = client.scatter([job], broadcast=True, hash=False)
    calls = (delayed(_on_worker)(shared, index, item) for index, item in enumerate(items))
    parallel = Parallel(n_jobs=-1, batch_size=1, return_as="generator_unordered")
    for index, result, steps in parallel(calls):
        progress.advance(lambda: "on the cluster", steps)
        finished(index, result)


def _on_worker(job: Callable[..., Any], index: int, item: Any) -> tuple[int, Any, int]:
    silent = Progress(verbose=False)
    with Team(thread_count(None)) as team:
        return index, job(item, team, silent), silent.done
