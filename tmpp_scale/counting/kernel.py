"""The kernel seam. A plan is a list of weighted pieces, and a kernel turns each into counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.windows import Window, halo_starts
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job


@dataclass(frozen=True)
class Span:
    """Edges in memory, in time order. The first `core` of them are the halo."""

    ends: np.ndarray
    time: np.ndarray
    core: int
    flags: np.ndarray | None = None
    """A bit for each condition that an edge's row meets, if the motifs have any."""
    start: int = 0
    """The first edge's position in the stream, unless some edges were left out."""

    def __len__(self) -> int:
        return len(self.time)

    def take(self, kept: np.ndarray) -> Self:
        """Keep the edges at some sorted positions."""
        ends, time = self.ends.take(kept, axis=0), self.time.take(kept)
        flags = None if self.flags is None else self.flags.take(kept)
        core = int(kept.searchsorted(self.core))
        return replace(self, ends=ends, time=time, core=core, flags=flags)

    def window(self, core: int, stop: int, delta: int) -> Self:
        """The edges from `core` up to `stop`, after no more halo than they need."""
        start = int(halo_starts(self.time, np.array([core]), delta)[0])
        time = np.require(self.time[start:stop], None, ["C", "W"])
        flags = None if self.flags is None else self.flags[start:stop]
        kept = replace(self, ends=self.ends[start:stop], time=time, flags=flags)
        return replace(kept, core=core - start, start=self.start + start)


class Part(Protocol):
    """Some of the edges of a window that is too large for one task."""

    def load(self, window: Window) -> Span: ...


@dataclass(frozen=True)
class EdgeSample:
    """Some classes of edges. Each block of `period` consecutive edges has one of every class."""

    period: int
    seed: int
    classes: tuple[int, ...]
    """Numbered from 1."""
    sweeps: bool
    """Whether to count, exactly and as unit 0, the motifs that take linear time anyway."""

    def members(self, start: int, stop: int) -> dict[int, np.ndarray]:
        """The positions of each class from `start` up to `stop`, however the stream is cut."""
        blocks = np.arange(start // self.period, -(-stop // self.period))
        mixed = blocks.view(np.uint64) + np.uint64(self.seed)
        for _ in range(3):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        turns = (mixed >> np.uint64(32)).view(np.int64)
        found = {unit: blocks * self.period + (turns + unit) % self.period for unit in self.classes}
        return {unit: at[(at >= start) & (at < stop)] for unit, at in found.items()}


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
    sample: EdgeSample | None = None
    """If given, it stands only for the instances that end with these edges, class by class."""
    memory: int = 0
    """What its task reserves, if that is more than one thread's share."""
    crowded: bool = False
    """Whether its kernel would split it even if a task could load it."""

    @property
    def size(self) -> int:
        """The edges in its window."""
        return self.window.stop - self.window.start

    def load(self, edges: Edges) -> Span:
        start, core, stop = self.window
        if self.part is not None:
            return self.part.load(self.window)
        flags = None if edges.flags is None else edges.flags[start:stop]
        return Span(*edges.read(start, stop), core - start, flags, start)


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
    unit: int = 0
    """Its class of a sample's edges."""


class Kernel(Protocol):
    """Counts one set of motifs. An instance belongs to its last edge."""

    @property
    def motif_set(self) -> MotifSet:
        """Its columns."""

    def window_sizes(self, edges: int, budget: Budget) -> tuple[int, int]:
        """The edges in a usual core of a stream of this size, and the most that a task loads."""

    @property
    def sampled_motifs(self) -> tuple[int, ...] | None:
        """The motifs that it estimates from an `EdgeSample`, or None if it takes none."""

    def balance(
        self, job: Job, edges: Edges, pieces: list[Piece], effort: float, nodes: LazyArray | None
    ) -> list[Piece]:
        """Cut cores further where they are costly, or refuse work that would take too long.

        The plan will do `effort` times the work of an exact count, of all nodes or of `nodes`.
        """

    def split(self, job: Job, edges: Edges, crowded: list[Piece]) -> list[Piece]:
        """Replace pieces with more edges than that by parts, or refuse them."""

    def near(self, span: Span, nodes: np.ndarray, delta: int) -> Span:
        """Keep at least the edges that can share an instance with one of the sorted nodes."""

    def count(self, span: Span, piece: Piece, budget: Budget) -> Iterator[Tally]:
        """Yield tallies that add up to the piece's weight times what ends in the span's core."""


@runtime_checkable
class Stackable(Protocol):
    """A kernel that heeds neither the nodes' numbers nor the edges' places or flags."""

    def totals(self, rows: np.ndarray, count: int, tally: Tally) -> np.ndarray:
        """The totals [row, motif] of `count` sets of nodes that share no instance."""
