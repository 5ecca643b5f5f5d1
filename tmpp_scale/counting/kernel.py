"""The kernel seam. A plan is a list of weighted pieces, and a kernel turns each into counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.windows import Window, halo_starts
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job


@dataclass(frozen=True)
class Span:
    """Edges in memory, in time order. The first `core` of them are the halo."""

    ends: np.ndarray
    time: np.ndarray
    core: int

    def __len__(self) -> int:
        return len(self.time)

    def take(self, kept: np.ndarray) -> Self:
        """Keep the edges at some sorted positions."""
        ends, time = self.ends.take(kept, axis=0), self.time.take(kept)
        return replace(self, ends=ends, time=time, core=int(kept.searchsorted(self.core)))

    def window(self, core: int, stop: int, delta: int) -> Self:
        """The edges from `core` up to `stop`, after no more halo than they need."""
        start = int(halo_starts(self.time, np.array([core]), delta)[0])
        time = np.require(self.time[start:stop], None, ["C", "W"])
        return replace(self, ends=self.ends[start:stop], time=time, core=core - start)


class Part(Protocol):
    """Some of the edges of a window that is too large for one task."""

    def load(self, window: Window) -> Span: ...


@dataclass(frozen=True)
class Piece:
    """Stands for `weight` times the instances that end in a window's core, or in a part of it."""

    window: Window
    delta: int
    axis: int = 0
    """Which of the result's deltas this is."""
    weight: int = 1
    part: Part | None = None
    stream: int = 0
    """Which edges it is cut from, where a plan counts several."""

    def load(self, edges: Edges) -> Span:
        start, core, stop = self.window
        if self.part is not None:
            return self.part.load(self.window)
        return Span(*edges.read(start, stop), core - start)


@dataclass(frozen=True)
class Tally:
    """Sparse counts: node `nodes[i]` has the next `lengths[i]` entries. See `entries.py`."""

    nodes: np.ndarray
    lengths: np.ndarray
    entries: np.ndarray
    totals: np.ndarray
    """The instances of each motif, as uint64 that may wrap."""
    instances: float
    """At least about how many there are, which shows whether the counts can have overflowed."""


class Kernel(Protocol):
    """Counts one set of motifs. An instance belongs to its last edge."""

    @property
    def motif_set(self) -> MotifSet:
        """Its columns."""

    def window_sizes(self, edges: int, budget: Budget) -> tuple[int, int]:
        """The edges in a usual core of a stream of this size, and the most that a task loads."""

    def split(self, job: Job, edges: Edges, crowded: list[Piece]) -> list[Piece]:
        """Replace pieces with more edges than that by parts, or refuse them."""

    def near(self, span: Span, nodes: np.ndarray, delta: int) -> Span:
        """Keep at least the edges that can share an instance with one of the sorted nodes."""

    def count(self, span: Span, piece: Piece, budget: Budget) -> Iterator[Tally]:
        """Yield tallies that add up to the piece's weight times what ends in the span's core."""
