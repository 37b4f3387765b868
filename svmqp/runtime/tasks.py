"""Work on a Dask cluster that survives a lost worker, and stops at Ctrl-C."""

import pickle
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, Self

from svmqp.runtime.hardware import dask_worker
from svmqp.runtime.team import Team


class Tasks:
    """A context for work on a cluster. However it ends, nothing of that is left there."""

    def __init__(self, client: Any) -> None:
        self.client, self.workers = client, client.nthreads()  # the threads at each address
        self._sent: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.client.cancel(self._sent)  # and with them every task that uses one

    def send(self, value: Any, home: str | None = None) -> Any:
        """As a task's result. What is merely scattered is gone with its worker; a task is rerun."""
        import cloudpickle

        self._sent.append(self.submit(home, pickle.loads, cloudpickle.dumps(value)))
        return self._sent[-1]

    def start(self, home: str | None, function: Any, value: Any, *arguments: Any) -> Any:
        """function(value, team, *arguments), where `value` is another task's."""
        return self.submit(home, _with_team, function, value, *arguments)

    def submit(self, home: str | None, function: Callable[..., Any], *arguments: Any) -> Any:
        """On the worker at `home` or, if that is lost or busy, on another."""
        where = {"workers": [home], "allow_other_workers": True} if home else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *arguments, pure=False, **where)

    def ask(self, held: list[Any], function: Callable[..., Any], *message: Any) -> list[Any]:
        """function(value, team, *message) for each of these tasks' values, where that lies.

        A broadcast is answered sooner than a task. What it leaves unanswered, because a value
        is not ready or its worker is lost, is asked again as a task, which waits until it is.
        """
        keys = [future.key for future in held]
        replies = self.client.run(_ask_here, keys, function, message, on_error="ignore")
        answers = {key: answer for reply in replies.values() for key, answer in reply.items()}
        late = {
            future.key: self.start(None, function, future, *message)
            for future in held
            if future.key not in answers
        }
        return [late[key].result() if key in late else answers[key] for key in keys]


async def _ask_here(keys: list[str], function: Any, message: Any, dask_worker: Any) -> Any:
    from asyncio import to_thread

    def answer(key: str) -> Any:
        with WorkerTeam(dask_worker, key) as team:
            return function(dask_worker.data[key], team, *message)

    return {key: await to_thread(answer, key) for key in keys if key in dask_worker.data}


def _with_team(function: Callable[..., Any], value: Any, *arguments: Any) -> Any:
    worker = dask_worker()
    with WorkerTeam(worker, worker.get_current_task()) as team:
        return function(value, team, *arguments)


class WorkerTeam(Team):
    """Dask cannot stop what is running, so this looks whether its task is still wanted."""

    def __init__(self, worker: Any, key: str) -> None:
        super().__init__(worker.state.nthreads)
        self._task = worker.state.tasks[key]

    def check(self) -> None:
        if self._task.state in ("cancelled", "released", "forgotten"):
            raise CancelledError
        super().check()
