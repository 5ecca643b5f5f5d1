"""Run tasks on a dask.distributed cluster, as such clusters are deployed."""

import operator
import pkgutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

lazy import distributed
lazy from distributed import Client, Worker

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.budget import Budget, parse_size, shared_budget
from tmpp_scale.runtime.progress import notify
from tmpp_scale.runtime.storage.locations import locate
from tmpp_scale.version import __version__

_VERSION = pkgutil.resolve_name, "tmpp_scale:__version__"
"""A call that can be unpickled where the package is missing."""
_SECONDS_TO_END = 120
_MOST_FUTURES = 4096
"""Each costs the scheduler and the client milliseconds, so a larger stage goes in bundles."""
_slots: dict[int, threading.Semaphore] = {}


class Cluster:
    """The budget is that of one worker process, which runs at most `workers` tasks at once."""

    remote = True

    def __init__(self, client: Client, memory: str | int | None, workers: int | None) -> None:
        self._client = client
        try:
            _check_version("the scheduler", client.run_on_scheduler(*_VERSION))
        except ImportError:
            _check_version("the scheduler", None)
        # An adaptive cluster starts a worker only for a task, and keeps one that holds a result.
        self._probe = client.submit(int, pure=False)
        try:
            self._probe.result(timeout=5)
        except TimeoutError:
            notify("Waiting for the cluster's first worker.")
            self._probe.result()
        for worker, version in client.run(*_VERSION, on_error="return").items():
            _check_version(f"worker {worker}", version)
        found = client.scheduler_info(n_workers=-1)["workers"].values()
        if memory is None:
            # Dask pauses a worker at 80% of its limit.
            limits = [worker["memory_limit"] for worker in found if worker["memory_limit"]]
            memory = int(0.7 * min(limits)) if limits else "2GB"
        threads = max((worker["nthreads"] for worker in found), default=1)
        self.budget: Budget = shared_budget(parse_size(memory), min(workers or threads, threads))
        self.threads = self.budget.threads * max(len(found), 1)

    def run(
        self,
        label: str,
        task: Callable[[Any], Any],
        items: Sequence[Any],
        finished: Callable[[int, Any], None],
    ) -> None:
        # The task goes to each worker once, and not with every item. Binding keeps Dask from
        # searching either for keys and collections.
        shared = self._client.submit(operator.call, partial(_same, task), pure=False)
        size = len(items) // _MOST_FUTURES + 1
        bound = [partial(_same, bundle) for bundle in batched(items, size, strict=False)]
        terms: Any = {"task": shared, "slots": self.budget.threads, "version": __version__}
        futures = self._client.map(_apply, bound, key=label, pure=False, **terms)
        waiting = {future.key: number for number, future in enumerate(futures)}
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                if future.status == "error":
                    # As on threads, the earliest item's error is the one to show.
                    for earlier in futures[: waiting[future.key]]:
                        if earlier.key in waiting:
                            earlier.result()
                for number, result in enumerate(future.result(), waiting.pop(future.key) * size):
                    finished(number, result)
                # A result that the cluster still holds is computed again if its worker dies.
                future.release()
        except BaseException as error:
            self._client.cancel([future for future in futures if future.key in waiting])
            if isinstance(error, Exception):
                self._wait_for_the_end(set(waiting))
            if isinstance(error, ModuleNotFoundError) and error.name == "tmpp_scale":
                _check_version("a worker", None)
            if isinstance(error, distributed.KilledWorker):
                raise OSError(
                    "workers keep dying, probably for lack of memory; lower `memory`"
                ) from None
            raise

    def check_shared(self, place: PathName) -> None:
        path = locate(place)
        seen = self._client.run(Path.exists, path) if isinstance(path, Path) else {}
        if blind := [worker for worker, exists in seen.items() if not exists]:
            raise TmppError(
                f"worker {blind[0]} cannot see {path}; the input, the output and `scratch`"
                " must be in a bucket, or on a disk that all workers share"
            )

    def _wait_for_the_end(self, keys: set[Any]) -> None:
        """Dask cannot stop a running task, and none may write during the clean-up."""
        deadline = time.monotonic() + _SECONDS_TO_END
        with suppress(OSError):
            while time.monotonic() < deadline:
                running = self._client.run(_active_keys, on_error="ignore").values()
                if not any(keys & own for own in running):
                    return
                time.sleep(0.05)


def open_client(address: str) -> Client:
    try:
        return Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise TmppError("`scheduler` needs the extra: pip install 'tmpp-scale[cluster]'") from None
    except (OSError, ValueError) as error:
        raise TmppError(f"no Dask scheduler answers at {address}: {error}") from None


def _check_version(who: str, version: object, wanted: str = __version__) -> None:
    if version != wanted:
        has = f"has tmpp-scale {version}" if isinstance(version, str) else "lacks tmpp-scale"
        raise TmppError(
            f"{who} {has}; install version {wanted} for the client, the scheduler and every worker"
        )


def _same[Value](value: Value) -> Value:
    return value


def _apply(bundle: Callable[[], tuple], task: Callable, slots: int, version: str) -> list:
    _check_version("a worker", __version__, version)
    with _slots.setdefault(slots, threading.Semaphore(slots)):
        return [task(item) for item in bundle()]


def _active_keys(dask_worker: Worker) -> set[Any]:
    return set(dask_worker.active_keys)
