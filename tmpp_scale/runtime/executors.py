"""Run independent tasks with Dask, on threads or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import dask.threaded

from tmpp_scale.options import PathName, RunOptions, whole
from tmpp_scale.runtime.budget import Budget, local_budget
lazy from tmpp_scale.runtime.cluster import Cluster, open_client

Task = Callable[[Any], Any]
Finished = Callable[[int, Any], None]
"""Called with an item's number and its result, as each task ends."""


class Executor(Protocol):
    budget: Budget
    remote: bool
    threads: int
    """How many tasks it could run at once when the job began."""

    def run(self, label: str, task: Task, items: Sequence[Any], finished: Finished) -> None: ...

    def check_shared(self, place: PathName) -> None: ...


@contextmanager
def connect(options: RunOptions, scratch_bytes: int) -> Iterator[Executor]:
    """Yield the executor that the options ask for."""
    memory, workers, address = (
        options.get("memory"),
        options.get("workers"),
        options.get("scheduler"),
    )
    if workers is not None:
        workers = whole("`workers`", workers, 1)
    if (client := options.get("client")) is not None:
        yield Cluster(client, memory, workers)
    elif address is not None:
        with open_client(address) as client:
            yield Cluster(client, memory, workers)
    else:
        yield Threads(local_budget(memory, workers, scratch_bytes))


class Threads:
    """Dask's threaded scheduler. Kernels and Polars release the GIL, so threads suffice."""

    remote = False

    def __init__(self, budget: Budget) -> None:
        self.budget, self.threads = budget, budget.threads

    def run(self, label: str, task: Task, items: Sequence[Any], finished: Finished) -> None:
        failures: dict[int, Exception] = {}

        def run_one(number: int) -> None:
            try:
                finished(number, task(items[number]))
            except Exception as error:
                failures[number] = error
                raise

        if len(items) == 1:
            finished(0, task(items[0]))
            return
        # Dask starts the greatest key first, and rows should be read from the top.
        graph = {f"{len(items) - n:012}": (partial(run_one, n),) for n in range(len(items))}
        pool = ThreadPoolExecutor(self.budget.threads)
        try:
            dask.threaded.get(graph, list(graph), pool=pool)
        except Exception:
            # Let running tasks end, so that none writes during the clean-up.
            pool.shutdown(cancel_futures=True)
            if not failures:
                raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if failures:
            raise failures[min(failures)]

    def check_shared(self, place: PathName) -> None:
        pass
