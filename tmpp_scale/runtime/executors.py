"""Run independent tasks on threads or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol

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
    """Kernels and Polars release the GIL, so threads suffice."""

    remote = False

    def __init__(self, budget: Budget) -> None:
        self.budget, self.threads = budget, budget.threads

    def run(self, label: str, task: Task, items: Sequence[Any], finished: Finished) -> None:
        def run_one(number: int) -> None:
            finished(number, task(items[number]))

        if len(items) == 1:
            return run_one(0)
        pool = ThreadPoolExecutor(self.threads)
        try:
            # Results are taken in order, so of several errors it is the first that is raised.
            for _ in pool.map(run_one, range(len(items))):
                pass
        except BaseException as error:
            # Unless interrupted, let running tasks end, so that none writes during the clean-up.
            pool.shutdown(wait=isinstance(error, Exception), cancel_futures=True)
            raise
        # The next stage's threads take over the heaps of these only if these have ended.
        pool.shutdown()

    def check_shared(self, place: PathName) -> None:
        pass
