"""Runs the independent parts of a job on threads, or on a Dask cluster if joblib points at one."""

import sys
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, TypeVar

import numpy as np

from svmqp import tuning
from svmqp.runtime.arrays import Array, Rows, slices
from svmqp.runtime.device import current_device
from svmqp.runtime.hardware import dask_worker, thread_count
from svmqp.runtime.progress import Progress
from svmqp.runtime.tasks import Tasks
from svmqp.runtime.team import Team

Item = TypeVar("Item")
Result = TypeVar("Result")


def cluster(cost: float = np.inf) -> Any:
    """The Dask client of `joblib.parallel_config(backend="dask")`, for a job of this cost.

    None if the job is small, or is on a worker or a GPU already.
    """
    if "distributed" not in sys.modules or cost < tuning.CLUSTER_COST:
        return None
    if dask_worker() or current_device():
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
    cost: float = np.inf,
) -> None:
    """Call `finished(index, result)` as each item is done. `job` holds the data, and pickles."""
    client = cluster(cost) if len(items) > 1 else None
    if client is None:

        def run(index: int) -> None:
            finished(index, job(items[index], team, progress))

        for indices in [range(len(items))] if threads else [[k] for k in range(len(items))]:
            team.map(run, indices)
        return

    from distributed import as_completed

    with Tasks(client) as tasks:
        shared, homes = tasks.send(job), cycle(tasks.workers or [None])
        futures = [
            tasks.start(next(homes), _on_worker, shared, index, item)
            for index, item in enumerate(items)
        ]
        # Dask drops copies that no task waits for, and would send them again to share out the rest.
        _keepers = [tasks.submit(None, len, [shared, *futures]) for _ in tasks.workers]
        for future in as_completed(futures):
            index, result, steps = future.result()
            progress.advance(lambda: "on the cluster", steps)
            finished(index, result)


def _on_worker(job: Callable[..., Any], team: Team, index: int, item: Any) -> tuple[int, Any, int]:
    team.threads = thread_count(None)  # the worker's others have parts of their own
    silent = Progress(verbose=False)
    return index, job(item, team, silent), silent.done


def repays_spreading(X: Rows, cost: float) -> bool:
    """Whether a cluster is at hand, and work of this cost on X outweighs sending X to it."""
    return cluster(cost) is not None and cost > X.size * tuning.SENDING_COST


def spread(function: Callable[[Rows, Team], Array], X: Rows, team: Team) -> Array:
    """function(X), for one that answers each row alone, with a part of X for each task."""
    n, at_once = X.shape[0], max(2, slots(team))
    turns = -(-n // (at_once * rows_per_message(X)))  # so that each slot gets as many parts
    answers: dict[int, Array] = {}
    parts = slices(n, -(-n // (turns * at_once)))

    def job(part: Rows, team: Team, progress: Progress) -> Array:
        return function(part, team)

    fan_out(job, [X[rows] for rows in parts], team, Progress(False), answers.__setitem__)
    return np.concatenate([answers[k] for k in range(len(parts))])


def rows_per_message(X: Rows) -> int:
    return max(1, tuning.MESSAGE_VALUES * X.shape[0] // max(1, X.size))
