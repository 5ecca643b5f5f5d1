"""Arrays that may be larger than memory, and are read a slice of rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np


class LazyArray(Protocol):
    """In memory, in scratch space or in a store. A task can carry it to a worker."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray:
        """Return consecutive rows, which must not be changed."""


class Concatenated:
    """Several arrays as one. If there may be none, `empty` gives a row's dtype and shape."""

    def __init__(self, parts: Sequence[LazyArray], empty: np.ndarray | None = None) -> None:
        empty = np.empty((0, *parts[-1].shape[1:]), parts[-1].dtype) if empty is None else empty
        self.parts, self._empty = parts, empty
        self._bounds = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = (int(self._bounds[-1]), *empty.shape[1:])
        self.dtype = empty.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        pieces = []
        while start < stop:
            part = int(np.searchsorted(self._bounds, start, "right")) - 1
            offset, end = int(self._bounds[part]), min(stop, int(self._bounds[part + 1]))
            pieces.append(self.parts[part][start - offset : end - offset])
            start = end
        return pieces[0] if len(pieces) == 1 else np.concatenate([self._empty, *pieces])


@dataclass(frozen=True)
class Mapped:
    """An array with a function applied to what is read, which keeps its shape and dtype."""

    array: LazyArray
    function: Callable[[np.ndarray], np.ndarray]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.function(self.array[rows])


@dataclass(frozen=True)
class Sliced:
    """The rows of an array from `start` up to `stop`."""

    array: LazyArray
    start: int
    stop: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stop - self.start, *self.array.shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        return self.array[self.start + start : self.start + stop]


def stable_order(keys: np.ndarray) -> np.ndarray | None:
    """Return the order that sorts int64 keys stably, or None if they are sorted."""
    if (keys[1:] >= keys[:-1]).all():
        return None
    least, bits = keys.min(), len(keys).bit_length()
    if (int(keys.max()) - int(least)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    # Sorting values is vectorised, and several times as fast as a stable argsort.
    packed = ((keys - least) << bits) | np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def sorting_order(keys: np.ndarray) -> np.ndarray:
    """Like `stable_order`, but an array in any case."""
    order = stable_order(keys)
    return np.arange(len(keys)) if order is None else order


def take_stretches(values: np.ndarray, stops: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join the stretches of the given lengths that end at `stops`."""
    places = np.repeat(stops - np.cumsum(lengths), lengths)
    places += np.arange(len(places))
    return values.take(places, axis=0)
