"""The journal of finished tasks, by which a killed job resumes.

It is a numbered series of pages. A task counts as done only while all that it wrote is there, or
was released on purpose. So the journal is cut back to its last page for which that holds.
"""

import io
import pickle
import threading
import time
from collections.abc import Iterable
from dataclasses import is_dataclass
from enum import Enum
from typing import Any, NamedTuple

from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.storage.base import Storage

_SECONDS_PER_PAGE = 1
_PLAIN_TYPES = {
    "builtins": {"range", "slice"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core._internal": {"_convert_to_stringdtype_kwargs"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
}

type TaskName = tuple[int, str, int]
"""The number and the label of a stage, and the number of an item."""


class _Page(NamedTuple):
    results: dict[TaskName, Any]
    written: dict[str, int]
    released: set[str]


class Journal:
    """`areas` are the places in which tasks write."""

    def __init__(self, storage: Storage, scratch: Scratch, areas: Iterable[Storage]) -> None:
        self._storage, self._scratch = storage, scratch
        self._lock = threading.RLock()
        self._open, self._saved_at = _Page({}, {}, set()), time.monotonic()
        present = {f"{area}/{key}": size for area in areas for key, size in area.list().items()}
        pages = self._read()
        lost: set[str] = set()
        self._pages = 0
        for count, page in enumerate(pages, 1):
            lost |= {name for name, size in page.written.items() if present.get(name) != size}
            lost -= page.released
            self._pages = self._pages if lost else count
        storage.delete(storage.list().keys() - map(str, range(self._pages)))
        self.results = {**page.results for page in pages[: self._pages]}

    def record(self, task: TaskName, result: Any, written: dict[str, int]) -> None:
        with self._lock:
            self._open.results[task] = result
            self._open.written.update(written)
            if time.monotonic() - self._saved_at > _SECONDS_PER_PAGE:
                self.save()

    def release(self, keys: set[str]) -> None:
        """Note that scratch objects are about to be deleted."""
        self._open.released.update(f"{self._scratch.storage}/{key}" for key in keys)
        self.save()

    def save(self) -> None:
        with self._lock:
            if any(self._open):
                pickler = pickle.Pickler(data := io.BytesIO())
                pickler.persistent_id = lambda x: "scratch" if isinstance(x, Scratch) else None  # type: ignore[method-assign]
                pickler.dump(self._open)
                self._storage.put(str(self._pages), data.getbuffer())
                self._pages += 1
            self._open, self._saved_at = _Page({}, {}, set()), time.monotonic()

    def _read(self) -> list[_Page]:
        pages: list[_Page] = []
        while True:
            try:
                unpickler = _DataUnpickler(io.BytesIO(self._storage.get(str(len(pages)))))
                unpickler.persistent_load = lambda _: self._scratch  # type: ignore[method-assign]
                pages.append(unpickler.load())
            except FileNotFoundError, EOFError, pickle.UnpicklingError:
                return pages


class _DataUnpickler(pickle.Unpickler):
    """Loads plain data and our own records alone, so that a journal can run no code."""

    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN_TYPES.get(module, ()):
            return super().find_class(module, name)
        if module.startswith("tmpp_scale.") and "__main__" not in module and "." not in name:
            found = super().find_class(module, name)
            record = isinstance(found, type) and (
                is_dataclass(found) or issubclass(found, tuple | Enum)
            )
            if record and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
