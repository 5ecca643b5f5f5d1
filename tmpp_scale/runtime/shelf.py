"""Scratch space in which tasks leave arrays for later tasks."""

import io
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import numpy as np


class Shelf:
    """Named arrays: in memory up to `allowance` bytes, and as files in `folder` beyond that.

    Putting a name again replaces it whole, so a task can be run twice.
    """

    def __init__(self, storage: Any, allowance: int, journal: Any = None) -> None:
        self._storage, self._folder, self._journal = storage, storage.path, journal
        self._room = allowance
        self._held: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        # Jobs on a cluster have no allowance, so the folder is all there is to send.
        return Shelf, (self._storage, 0)

    def put(self, name: str, array: np.ndarray) -> None:
        """Keep `array`, which the caller must not change afterwards."""
        if self._closed:
            raise CancelledError
        with self._lock:
            self._release(name)
            if self._room > 0 and array.nbytes <= self._room:
                self._room -= array.nbytes
                self._held[name] = array if array.base is None else array.copy()
                return
        with io.BytesIO() as file:
            # np.save would hide a full disk behind an error without a number.
            np.lib.format.write_array_header_1_0(
                file, np.lib.format.header_data_from_array_1_0(np.require(array, None, "C"))
            )
            self._storage.put(f"{name}.npy", file.getvalue(), np.ravel(array).view(np.uint8).data)

    def get(self, name: str) -> np.ndarray:
        """Return an array that must not be changed. Only the parts that are used are read."""
        held = self._held.get(name)
        if held is not None:
            return held
        # Given a Path, NumPy would resolve it, which costs more than the rest.
        return np.asarray(np.load(str(self._path(name)), mmap_mode="c"))

    def put_parts(self, name: str, parts: Sequence[np.ndarray]) -> None:
        """Keep many arrays of one dtype as one, so that a shuffle makes few files."""
        self.put(f"{name}.bounds", np.cumsum([0, *map(len, parts)]))
        self.put(name, np.concatenate(parts) if parts else np.empty(0))

    def get_parts(self, name: str, numbers: Iterable[int]) -> list[np.ndarray]:
        bounds, parts = self.get(f"{name}.bounds"), self.get(name)
        return [parts[bounds[number] : bounds[number + 1]].copy() for number in numbers]

    def get_part(self, name: str, number: int) -> np.ndarray:
        return self.get_parts(name, [number])[0]

    def drop(self, prefix: str) -> None:
        """Forget every name that starts with `prefix`."""
        with self._lock:
            for name in [name for name in self._held if name.startswith(prefix)]:
                self._release(name)
        keys = {path.name for path in self._folder.glob(f"{prefix}*")}
        if self._journal:
            self._journal.release(keys)
        self._storage.delete(keys)

    def close(self) -> None:
        """Make tasks that outlive an interrupt end at their next `put`."""
        self._closed = True

    def _release(self, name: str) -> None:
        if name in self._held:
            self._room += self._held.pop(name).nbytes

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.npy"
