"""What the batch plan needs of a kernel, and the kernel of the three-edge motifs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from tmpp_scale.counting.per_event.columns import value_names
from tmpp_scale.counting.per_event.history import History
from tmpp_scale.counting.per_event.kernels.sweep import KEEP, SCORE

CHUNK = 1 << 11
"""How many events a kernel scores at a time, so that their values stay in the cache."""
_MEMORY_PER_NODE, _MEMORY_PER_HELD_EVENT = 68, 420


class Events(NamedTuple):
    """A window's events in time order, self-loops included, on nodes numbered from 0."""

    ends: np.ndarray
    time: np.ndarray
    core: int
    """How many are halo."""
    nodes: int
    held: int
    """No more than this lie within one delta."""
    flags: np.ndarray | None = None
    """Which conditions of the motifs each meets."""


class EventKernel(Protocol):
    @property
    def names(self) -> tuple[str, ...]:
        """The values of an event at one delta."""

    def memory(self, edges: int, held: int) -> int:
        """The most that a window can take, if no more than `held` of its edges are in one delta."""

    def values(self, events: Events, delta: int, memory: int) -> Iterator[np.ndarray]:
        """Yield the core's int64 values, `CHUNK` rows at a time, or raise `TooCrowded`.

        A chunk need last only until the next is asked for.
        """


class TooCrowded(Exception):
    """The events within one delta need more memory than there is."""


@dataclass(frozen=True)
class ThreeEdgeEvents:
    strict: bool
    undirected: bool

    @property
    def names(self) -> tuple[str, ...]:
        return value_names(self.undirected)

    def memory(self, edges: int, held: int) -> int:
        return 2 * edges * _MEMORY_PER_NODE + held * _MEMORY_PER_HELD_EVENT

    def values(self, events: Events, delta: int, memory: int) -> Iterator[np.ndarray]:
        ends, time, core, nodes, held, _ = events
        history, width = History(delta, self.strict, self.undirected, nodes, held), len(self.names)
        buffer = np.empty((CHUNK, width), np.int64)
        for first, last, mode in ((0, core, KEEP), (core, len(time), KEEP | SCORE)):
            for start in range(first, last, CHUNK):
                stop = min(start + CHUNK, last)
                out = buffer[: stop - start if mode & SCORE else 0]
                out.fill(0)
                history.run(ends[start:stop], time[start:stop], mode, out)
                if history.memory > memory:
                    raise TooCrowded
                if mode & SCORE:
                    yield out
