"""Coded edges in time order: what reading produces and every analysis consumes."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from tmpp_scale.io.times.clock import Clock

MARK_STEP = 1024
NODE_CHUNK = 1 << 16


@dataclass(frozen=True)
class Edges:
    """Edges without self-loops, sorted by time and then by row, on nodes numbered by sorted id.

    The arrays may lie in memory, on a shelf or in a store. They have a `shape` and take slices,
    and a task can carry them to a worker.
    """

    ends: Any
    """(edges, 2) uint32: the numbers of the source and the target."""
    time: Any
    """(edges,) int64 ticks."""
    marks: Any
    """The time of every `MARK_STEP`-th edge, by which plans are made without reading the edges."""
    labels: Any = None
    """(nodes,) the user's ids, as integers or text."""
    clock: Clock = field(default_factory=Clock)
    summary: dict[str, Any] = field(default_factory=dict)
    """What was read and understood, as JSON."""
    survey: Any = None
    """Where in time the instances probably lie, if the edges come from a prepared store."""

    def __len__(self) -> int:
        return self.time.shape[0]

    @property
    def nodes(self) -> int:
        return self.labels.shape[0]

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last tick, if there are edges."""
        return self.summary["first_tick"], self.summary["last_tick"]

    def attrs(self) -> dict[str, Any]:
        """What a store records of the edges that it was made from."""
        return {"input": self.summary, "clock": asdict(self.clock)}

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends and times of consecutive edges, which must not be changed."""
        return self.ends[start:stop], self.time[start:stop]

    def blocks(
        self, start: int = 0, stop: int | None = None, size: int = 1 << 19
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield a long range as (position, ends, times), a little at a time."""
        stop = len(self) if stop is None else stop
        for position in range(start, stop, size):
            yield position, *self.read(position, min(position + size, stop))

    def search(self, ticks: np.ndarray) -> np.ndarray:
        """Return the position of the first edge at or after each tick."""
        found = np.zeros(len(ticks), np.int64)
        starts = (np.searchsorted(self.marks[:], ticks) - 1) * MARK_STEP
        for index in np.flatnonzero(starts >= 0):
            times = self.time[starts[index] : starts[index] + MARK_STEP]
            found[index] = starts[index] + np.searchsorted(times, ticks[index])
        return found


class Joined:
    """Arrays of known lengths that are sliced as if they were one.

    `load(part, start, stop)` reads from one of them; `empty` gives the dtype and the row's shape.
    """

    def __init__(self, load: Any, lengths: list[int], empty: np.ndarray) -> None:
        self._load, self._empty = load, empty
        self._bounds = np.cumsum([0, *lengths])
        self.shape = (int(self._bounds[-1]), *empty.shape[1:])
        self.dtype = empty.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        pieces = []
        while start < stop:
            part = int(np.searchsorted(self._bounds, start, "right")) - 1
            offset, end = int(self._bounds[part]), min(stop, int(self._bounds[part + 1]))
            pieces.append(self._load(part, start - offset, end - offset))
            start = end
        return pieces[0] if len(pieces) == 1 else np.concatenate([self._empty, *pieces])
