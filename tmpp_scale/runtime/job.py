"""One run: stages of independent tasks, which pass arrays through scratch space."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import import_module
from typing import Any
from uuid import uuid4

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName, RunOptions
from tmpp_scale.runtime.arrays import Concatenated, LazyArray
from tmpp_scale.runtime.executors import Executor, connect
from tmpp_scale.runtime.journal import Journal
from tmpp_scale.runtime.progress import progress_bar
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.signals import Terminated, unwinding_on_signals
from tmpp_scale.runtime.storage.base import Storage, noting_writes
from tmpp_scale.runtime.storage.files import is_full_disk
from tmpp_scale.runtime.storage.workspace import TableOutput, Workspace
from tmpp_scale.version import __version__


class Job:
    """Runs stages within a budget. Get one from `start_job`.

    A task is a picklable function of one item, and may be run twice. It returns something small:
    numbers, short arrays, handles to what it put in `scratch`, and dataclasses or tuples of those.
    """

    def __init__(self, executor: Executor, workspace: Workspace, resumable: bool) -> None:
        self.executor, self.workspace = executor, workspace
        self.budget = executor.budget
        self.scratch = Scratch(workspace.scratch, self.budget.held)
        self.keeps_workspace = False
        self.interim_area: Storage | None = None
        self._stages = 0
        self._journal = None
        if resumable:
            areas = workspace.scratch, workspace.draft
            self._journal = Journal(workspace.journal, self.scratch, areas)

    def stage[Item, Result](
        self, label: str, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Run `task` on each item, and return the results in order.

        A repeat of a killed run skips the tasks that had finished. So the stages and their items
        may depend on the recipe, on `budget` and on earlier results, and on nothing else.
        """
        items, journal = list(items), self._journal
        self._stages += 1
        names = [(self._stages, label, number) for number in range(len(items))]
        done = journal.results if journal else {}
        todo = [name for name in names if name not in done]

        def record(index: int, outcome: tuple[Result, dict[str, int]]) -> None:
            done[todo[index]], written = outcome
            if journal:
                journal.record(todo[index], done[todo[index]], written)

        try:
            self._run(label, partial(_noting, task), [items[name[-1]] for name in todo], record)
        finally:
            if journal:
                journal.save()
        return [done.pop(name) for name in names]

    def release(self, *handles: object) -> None:
        """Delete the scratch arrays that are in these handles, or in lists or records of them.

        Only tasks may have read them, since a resumed run goes through all else again.
        """
        keys = {array.key for array in _scratch_arrays(handles)}
        if self._journal and keys:
            self._journal.release(keys)
        self.scratch.delete(keys)

    @contextmanager
    def interim(self) -> Iterator[None]:
        """A store that is made within this is a step on the way, and goes with the scratch."""
        outer, self.interim_area = (
            self.interim_area,
            self.workspace.scratch / f"store-{self._stages}",
        )
        try:
            yield
        finally:
            self.interim_area = outer

    def share(self, array: LazyArray) -> LazyArray:
        """Move an array of numbers that is in memory, so that it need not travel with tasks."""
        travels = isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
        return self.scratch.put(array[:]) if travels and self.executor.remote else array

    def _run(
        self, label: str, task: Callable, items: Sequence, record: Callable[[int, Any], None]
    ) -> None:
        if not items:
            return
        with progress_bar(label, len(items)) as advance:

            def finished(number: int, outcome: object) -> None:
                record(number, outcome)
                advance()

            try:
                self.executor.run(label, task, items, finished)
            except KeyboardInterrupt, Terminated:
                self.scratch.close()
                raise


@contextmanager
def start_job(
    output: PathName | None, options: RunOptions, *, recipe: object = None, scratch_bytes: int = 0
) -> Iterator[Job]:
    """Run a job that may write a store to `output`, and clean up after it.

    `recipe` is JSON that names the input and every setting; without one, a killed job starts
    afresh. `scratch_bytes` estimates the scratch arrays: small jobs keep them in memory.
    """
    with unwinding_on_signals(), connect(options, scratch_bytes) as executor:
        resumable = recipe is not None and output is not None and not executor.budget.held
        identity = [__version__, recipe, executor.budget.task] if resumable else uuid4().hex
        workspace = Workspace(output, options.get("scratch"), identity, bool(options.get("force")))
        keep = False
        if output is not None and not isinstance(output, TableOutput) and "zarr" not in sys.modules:
            # Loading it takes a tenth of a second, which can pass while the kernels run.
            threading.Thread(target=import_module, args=["zarr"]).start()
        try:
            for root in workspace.roots:
                executor.check_shared(root)
            job = Job(executor, workspace, resumable)
            yield job
            keep = job.keeps_workspace
        except TmppError:
            raise
        except BaseException as error:
            places = [str(root) for root in workspace.roots]
            if isinstance(error, FileNotFoundError) and any(at in str(error) for at in places):
                raise TmppError(f"a work file was lost ({error}); repeat the command") from None
            keep = resumable
            if is_full_disk(error):
                kept = "; finished work is kept there" if keep else ""
                raise TmppError(
                    f"the disk is full at {' or '.join(places)}{kept}."
                    " Free some space or choose another `scratch`, and repeat the command"
                ) from None
            raise
        finally:
            if not (keep and output is None):
                workspace.close(keep)


def _noting[Item, Result](
    task: Callable[[Item], Result], item: Item
) -> tuple[Result, dict[str, int]]:
    with noting_writes() as written:
        return task(item), written


def _scratch_arrays(handles: object) -> Iterator[ScratchArray]:
    waiting, seen = [handles], set()
    while waiting:
        if id(handle := waiting.pop()) in seen:
            continue
        seen.add(id(handle))
        if isinstance(handle, ScratchArray):
            yield handle
        elif isinstance(handle, list | tuple | Concatenated):
            waiting += handle.parts if isinstance(handle, Concatenated) else handle
        elif is_dataclass(handle):
            waiting += (getattr(handle, field.name) for field in fields(handle))
