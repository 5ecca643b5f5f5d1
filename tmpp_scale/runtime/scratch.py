"""Scratch space, in which tasks leave arrays for later tasks.

Every object has a new name and is never changed, so a task can run twice, however late.
"""

import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from math import prod
from uuid import uuid4

import numpy as np

from tmpp_scale.runtime.storage.base import Storage

_ALIGNMENT = 64


class Scratch:
    """Holds arrays in memory up to `allowance` bytes, and in `storage` beyond that."""

    def __init__(self, storage: Storage, allowance: int = 0) -> None:
        self.storage = storage
        self._room = allowance
        self._held: dict[str, dict[int, np.ndarray]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __reduce__(self) -> tuple[type, tuple[Storage]]:
        # Jobs on a cluster have no allowance, so the storage is all there is to send.
        return Scratch, (self.storage,)

    def put(self, array: np.ndarray) -> ScratchArray:
        """Keep an array of numbers, which the caller must not change afterwards."""
        return self.put_all(array)[0]

    def put_all(self, *arrays: np.ndarray) -> tuple[ScratchArray, ...]:
        """Keep several arrays as one object. Releasing one of them releases all."""
        if self._closed:
            raise CancelledError
        key, size, placed = uuid4().hex, 0, {}
        for array in arrays:
            placed[size] = array
            size += array.nbytes + _padding(array)
        with self._lock:
            if fits := size <= self._room:
                self._room -= size
        if fits:
            self._held[key] = {at: a if a.base is None else a.copy() for at, a in placed.items()}
        else:
            self._write(key, arrays)
        return tuple(ScratchArray(self, key, at, a.shape, a.dtype) for at, a in placed.items())

    def read(self, array: ScratchArray, start: int, stop: int) -> np.ndarray:
        if (held := self._held.get(array.key)) is not None:
            return held[array.offset][start:stop]
        shape = max(stop - start, 0), *array.shape[1:]
        if not prod(shape):
            return np.empty(shape, array.dtype)
        row = array.dtype.itemsize * prod(shape[1:])
        data = self.storage.get(array.key, array.offset + start * row, array.offset + stop * row)
        return np.frombuffer(data, array.dtype).reshape(shape)

    def delete(self, keys: set[str]) -> None:
        self.storage.delete(keys - self._held.keys())
        with self._lock:
            for key in keys & self._held.keys():
                self._room += sum(a.nbytes + _padding(a) for a in self._held.pop(key).values())

    def spill(self) -> None:
        """Move all that is held to storage, and hold no more. No task may be putting anything."""
        self._room = 0
        for key in list(self._held):
            self._write(key, self._held[key].values())
            del self._held[key]

    def close(self) -> None:
        """Make tasks that outlive an interrupt end at their next `put`."""
        self._closed = True

    def _write(self, key: str, arrays: Iterable[np.ndarray]) -> None:
        padded = ((np.ravel(a).view(np.uint8).data, bytes(_padding(a))) for a in arrays)
        self.storage.put(key, *(part for parts in padded for part in parts))


@dataclass(frozen=True, slots=True)
class ScratchArray:
    """A handle that a task returns, and a later one reads by slices of rows: `array[:]`."""

    scratch: Scratch
    key: str
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.scratch.read(self, *rows.indices(len(self))[:2])


def _padding(array: np.ndarray) -> int:
    """At least one byte, so that an empty array has an offset of its own."""
    return _ALIGNMENT - array.nbytes % _ALIGNMENT
