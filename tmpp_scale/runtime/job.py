"""One run: stages of independent tasks that pass arrays through a shelf and fill a store."""

import errno
import json
import os
import shutil
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from uuid import uuid4

from tmpp_scale import __version__
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.options import PathName, RunOptions
from tmpp_scale.runtime.executors import Scheduler, connect
from tmpp_scale.runtime.files import replacing
from tmpp_scale.runtime.progress import progress_bar
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.runtime.workspace import Workspace


class Job:
    """Runs stages within a budget. Get one from `start_job`.

    A task is a picklable function of one item. It may be run twice, so it overwrites what it
    writes. It returns something small; arrays go to the shelf or the store.
    """

    def __init__(self, scheduler: Scheduler, workspace: Workspace, resumable: bool) -> None:
        self.scheduler = scheduler
        self.budget = scheduler.budget
        self.workers = scheduler.workers
        self.shelf = Shelf(workspace.scratch / "shelf", self.budget.shelf)
        self._workspace = workspace
        self._journal = workspace.scratch / "done" if resumable else None
        self._stages = 0
        self.keeps_folder = False

    def map[Item, Result](
        self, label: str, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Run `task` on each item, and return the results in order."""
        items = list(items)
        results: list[Any] = [None] * len(items)
        self._run(label, task, items, results.__setitem__)
        return results

    def stage[Item](
        self, label: str, task: Callable[[Item], Any], items: Iterable[Item]
    ) -> list[Any]:
        """Like `map`, but a repeat of a killed run skips the tasks that had finished.

        Results come back as JSON gives them, so tuples become lists. The stages and their items
        may depend on the recipe, on `budget` and on earlier results, but not on `workers`.
        """
        items = list(items)
        self._stages += 1
        folder = self._journal and self._journal / f"{self._stages} {label}"
        done: dict[int, str] = {}
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            done = {int(path.name): path.read_text() for path in folder.glob("[0-9]*")}
        todo = [number for number in range(len(items)) if number not in done]

        def record(index: int, result: Any) -> None:
            done[todo[index]] = json.dumps(result)
            if folder:
                with replacing(folder / str(todo[index])) as draft:
                    draft.write_text(done[todo[index]])

        self._run(label, task, [items[number] for number in todo], record)
        return [json.loads(done[number]) for number in range(len(items))]

    def new_store(self, kind: str, size: int) -> Store:
        """Begin the result. Without an output it stays in memory, if `size` bytes fit there."""
        fits = self._workspace.output is None and size <= self.budget.shelf and self.budget.shelf
        return Store.new(kind, None if fits else self._workspace.draft)

    def finish(self, store: Store, attrs: Mapping[str, Any]) -> Store:
        """Mark the store complete, and move it to the output."""
        store.seal(attrs)
        if (output := self._workspace.output) is not None:
            self._workspace.publish(output)
            store.moved_to(output)
        elif store.path is not None:
            # A result too large for memory lives in the scratch folder for as long as it is used.
            self.keeps_folder = True
            shutil.rmtree(self._workspace.scratch, ignore_errors=True)
            weakref.finalize(store, shutil.rmtree, self._workspace.roots[0], ignore_errors=True)
        return store

    def _run(self, label: str, task: Any, items: list, record: Callable[[int, Any], None]) -> None:
        if not items:
            return
        with progress_bar(label, len(items)) as advance:

            def finished(number: int, result: Any) -> None:
                record(number, result)
                advance()

            try:
                self.scheduler.run(label, task, items, finished)
            except KeyboardInterrupt:
                self.shelf.close()
                raise


@contextmanager
def start_job(
    output: PathName | None, options: RunOptions, *, recipe: Any = None, scratch_bytes: int = 0
) -> Iterator[Job]:
    """Run a job that may write a store to `output`, and clean up after it.

    `recipe` is JSON that names the input and every setting; without one, a killed job starts
    afresh. `scratch_bytes` estimates what will be shelved: small jobs keep it in memory.
    """
    with connect(options, scratch_bytes) as scheduler:
        resumable = recipe is not None and output is not None and not scheduler.budget.shelf
        identity = [__version__, recipe, scheduler.budget.task] if resumable else uuid4().hex
        workspace = Workspace(output, options.get("scratch"), identity, options.get("force", False))
        keep = False
        if output is not None and "zarr" not in sys.modules:
            # Loading it takes a tenth of a second, which can pass while the kernels run.
            threading.Thread(target=import_module, args=["zarr"]).start()
        try:
            for folder in {workspace.draft.parent, workspace.scratch.parent}:
                scheduler.check_shared(folder)
            if not (workspace.scratch / "done").exists():
                workspace.forget_progress()
            job = Job(scheduler, workspace, resumable)
            yield job
            keep = job.keeps_folder
        except TmppError:
            raise
        except BaseException as error:
            keep = resumable
            if isinstance(error, OSError) and _is_full_disk(error):
                kept = "; finished work is kept there" if keep else ""
                raise TmppError(
                    f"the disk is full at {' or '.join(map(str, workspace.roots))}{kept}."
                    " Free some space or choose another --scratch, and repeat the command"
                ) from None
            raise
        finally:
            workspace.close(keep)


def _is_full_disk(error: OSError) -> bool:
    # Polars reports the system's message without its number.
    return any(
        os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    )
