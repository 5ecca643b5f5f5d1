"""Coded edges in time order: what reading produces and every analysis consumes."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.runtime.arrays import LazyArray
lazy from tmpp_scale.edges.input_rows import InputRows

INDEX_STEP = 1024
NODE_CHUNK = 1 << 16

# An alias is resolved late, so reading a result does not load Numba.
type _InputRows = InputRows


@dataclass(frozen=True)
class Edges:
    """Edges without self-loops, sorted by time and then by row, on nodes numbered by sorted id."""

    ends: LazyArray
    """(edges, 2) uint32: the numbers of the source and the target."""
    time: LazyArray
    """(edges,) int64 ticks."""
    time_index: LazyArray
    """The time of every `INDEX_STEP`-th edge, by which plans are made without reading the edges."""
    labels: LazyArray
    """(nodes,) the user's ids, as integers or text."""
    clock: Clock = field(default_factory=Clock)
    summary: dict[str, Any] = field(default_factory=dict)
    """What was read and understood, as JSON."""
    store: Store | None = None
    """The prepared store that they lie in, if they do."""
    row: LazyArray | None = None
    """(edges,) int64: each one's place among the input's data rows. See `EdgeInput`."""
    flags: LazyArray | None = None
    """(edges,) uint8: bit n is set if its row meets the nth condition."""
    input_rows: _InputRows | None = None
    halo: int = 0
    """How many of the first are only history: what ends among them has been counted."""
    keeps_tail: bool = False
    """Whether a store that is made from them keeps the last ones, for updates."""

    def __len__(self) -> int:
        return self.time.shape[0]

    @property
    def nodes(self) -> int:
        return self.labels.shape[0]

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last tick, if there are edges."""
        return self.summary["first_tick"], self.summary["last_tick"]

    @property
    def carried(self) -> dict[str, LazyArray]:
        """The optional arrays that have an entry for each edge."""
        arrays = {"row": self.row, "flags": self.flags}
        return {name: array for name, array in arrays.items() if array is not None}

    def carrying(self, names: Iterable[str], arrays: Iterable[LazyArray]) -> Edges:
        given = dict(zip(names, arrays, strict=True))
        return replace(self, row=given.get("row"), flags=given.get("flags"))

    def attrs(self) -> dict[str, Any]:
        """What a store records of the edges that it was made from."""
        return {"input": self.summary, "clock": asdict(self.clock)}

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends and times of consecutive edges, which must not be changed."""
        return self.ends[start:stop], self.time[start:stop]

    def search(self, ticks: np.ndarray) -> np.ndarray:
        """Return the position of the first edge at or after each tick."""
        found = np.zeros(len(ticks), np.int64)
        starts = (np.searchsorted(self.time_index[:], ticks) - 1) * INDEX_STEP
        # Many ticks may fall into one gap in time, whose edges are read once.
        order = np.argsort(starts)
        for own in np.split(order, np.flatnonzero(np.diff(starts[order])) + 1):
            if len(own) and (start := starts[own[0]]) >= 0:
                found[own] = start + self.time[start : start + INDEX_STEP].searchsorted(ticks[own])
        return found
