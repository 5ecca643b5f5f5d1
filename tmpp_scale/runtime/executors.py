"""Run independent tasks with Dask, on threads or on a cluster."""

import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import dask.threaded
lazy from distributed import Client, KilledWorker, as_completed

from tmpp_scale.errors import TmppError
from tmpp_scale.options import RunOptions
from tmpp_scale.runtime.budget import Budget, check_budget, local_budget, parse_size

Task = Callable[[Any], Any]
Finished = Callable[[int, Any], None]
"""Called with an item's number and its result, as each task ends."""


class Executor(Protocol):
    budget: Budget
    workers: int
    remote: bool

    def run(self, label: str, task: Task, items: Sequence[Any], finished: Finished) -> None: ...

    def check_shared(self, path: Path) -> None: ...


@contextmanager
def connect(options: RunOptions, scratch_bytes: int) -> Iterator[Executor]:
    """Yield the executor that the options ask for."""
    memory, address = options.get("memory"), options.get("scheduler")
    if options.get("client") is not None:
        yield Cluster(options["client"], memory)
    elif address is not None:
        with _open_client(address) as client:
            yield Cluster(client, memory)
    else:
        yield Threads(local_budget(memory, options.get("workers"), scratch_bytes))


class Threads:
    """Dask's threaded scheduler. Kernels and Polars release the GIL, so threads suffice."""

    remote = False

    def __init__(self, budget: Budget) -> None:
        self.budget, self.workers = budget, budget.threads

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
        pool = ThreadPoolExecutor(self.workers)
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

    def check_shared(self, path: Path) -> None:
        pass


class Cluster:
    """A dask.distributed cluster. The budget is that of one worker process."""

    remote = True

    def __init__(self, client: Client, memory: str | int | None) -> None:
        self._client = client
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT)
        except TimeoutError:
            raise TmppError(f"no worker joined the cluster in {_WORKER_WAIT} s") from None
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        threads = [worker["nthreads"] for worker in workers]
        if memory is None:
            # Dask pauses a worker at 80% of its limit.
            limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
            memory = int(0.7 * min(limits)) if limits else "2GB"
        self.budget = check_budget(Budget(parse_size(memory), max(threads)))
        self.workers = sum(threads)

    def run(self, label: str, task: Task, items: Sequence[Any], finished: Finished) -> None:
        # The task goes to each worker once, and not with every item. Binding keeps Dask from
        # searching either for keys and collections.
        shared = self._client.submit(operator.call, partial(_same, task), pure=False)
        bound = [partial(_same, item) for item in items]
        futures = self._client.map(_apply, bound, task=shared, key=label, pure=False)
        waiting = {future.key: number for number, future in enumerate(futures)}
        try:
            for future in as_completed(futures, loop=self._client.loop):
                if future.status == "error":
                    # As on threads, the earliest item's error is the one to show.
                    for earlier in futures[: waiting[future.key]]:
                        if earlier.key in waiting:
                            earlier.result()
                result = future.result()
                finished(waiting.pop(future.key), result)
                # A result that the cluster still holds is computed again if its worker dies.
                future.release()
        except KilledWorker:
            raise OSError(
                "workers keep dying, probably for lack of memory; lower `memory`"
            ) from None
        finally:
            self._client.cancel([future for future in futures if future.key in waiting])

    def check_shared(self, path: Path) -> None:
        seen = self._client.run(Path.exists, path)
        if blind := [worker for worker, exists in seen.items() if not exists]:
            raise TmppError(
                f"worker {blind[0]} cannot see {path}; the input, the output and `scratch`"
                " must be on storage that all workers share"
            )


_WORKER_WAIT = 600


def _same(value: Any) -> Any:
    return value


def _apply(bound_item: Callable[[], Any], task: Task) -> Any:
    return task(bound_item())


def _open_client(address: str) -> Client:
    try:
        client_class = Client
    except ImportError:
        raise TmppError(
            "`scheduler` needs Dask's cluster package: pip install distributed"
        ) from None
    try:
        return client_class(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TmppError(f"no Dask scheduler answers at {address}: {error}") from None
