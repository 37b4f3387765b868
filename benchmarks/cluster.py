"""Times one large fit here, on one Dask worker and on two, each with a single thread.

python -m benchmarks.cluster
"""

import argparse
import time
from typing import Any, NamedTuple
from unittest import mock

import joblib
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.device import noisy
from svmqp import SVM
from svmqp.runtime.tasks import Tasks

WARMING_ROWS = 40_000  # enough to reach the workers, which then load our compiled loops
EMPTY_ROUNDS = 30


class Round(NamedTuple):
    seconds: float
    rows: int  # that moved
    sent: int  # bytes to each worker
    received: int  # bytes from all of them


def timed_fit(name: str, X: np.ndarray, y: np.ndarray) -> float:
    SVM(n_jobs=1).fit(X[:WARMING_ROWS], y[:WARMING_ROWS])
    rounds, real = [], Tasks.ask

    def timed_round(tasks: Tasks, held: Any, function: Any, *message: Any) -> Any:
        start = time.perf_counter()
        answers = real(tasks, held, function, *message)
        seconds = time.perf_counter() - start
        received = sum(array.nbytes for answer in answers for array in answer)
        rounds.append(Round(seconds, len(message[0]), sum(a.nbytes for a in message), received))
        return answers

    with mock.patch.object(Tasks, "ask", timed_round):
        start = time.perf_counter()
        found = SVM(n_jobs=1).fit(X, y).certificate_
        seconds = time.perf_counter() - start
    print(f"{name}: {seconds:.1f} s, {found.status}, dual objective {found.dual_objective:.8g}")
    if rounds:
        mean = Round(*np.mean(rounds, axis=0))
        outside = seconds - len(rounds) * mean.seconds
        print(
            f"  {len(rounds)} rounds on the workers, and {outside:.1f} s outside them\n"
            f"  the mean round: {1e3 * mean.seconds:.0f} ms, {mean.rows:.0f} rows, "
            f"{mean.sent / 1e3:.0f} kB to each worker, {mean.received / 1e3:.0f} kB back from all"
        )
    return seconds


def empty_round(client: Client) -> float:
    """The median seconds of a round in which the workers have nothing to do."""
    seconds = []
    for _ in range(EMPTY_ROUNDS):
        start = time.perf_counter()
        client.run(lambda: None)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2], help="0: no cluster")
    options = parser.parse_args(arguments)
    (X, y), seconds = noisy(options.rows), {}
    for count in options.workers:
        if not count:
            timed_fit("no cluster", X, y)
            continue
        with (
            LocalCluster(
                n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            Client(cluster) as client,
            joblib.parallel_config(backend="dask"),
        ):
            seconds[count] = timed_fit(f"{count} worker{'s' * (count > 1)}", X, y)
            print(f"  an empty round: {1e3 * empty_round(client):.0f} ms", flush=True)
        if count > 1 and 1 in seconds:
            print(f"  {seconds[1] / seconds[count]:.2f}x one worker")


if __name__ == "__main__":
    main()
