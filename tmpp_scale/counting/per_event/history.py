"""The last delta of events on numbered nodes, against which new ones are scored."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tmpp_scale.counting.per_event.columns import cell_columns
from tmpp_scale.counting.per_event.kernels.sweep import KEEP, sweep
from tmpp_scale.counting.per_event.kernels.tables import MOST_EVENTS, Tables, empty_tables
from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.compiled.jit import unchecked

_FEWEST_EVENTS = 1 << 8
_NO_SCORES = np.empty((0, 0), np.int64)


class History:
    """Owns the kernel's tables. When they are full, it makes larger ones from the events held."""

    _tables: Tables

    def __init__(self, delta: int, strict: bool, undirected: bool, nodes: int, events: int) -> None:
        self._settings = {"delta": delta, "strict": strict, "column": cell_columns(undirected)}
        self._allocate(events, nodes)

    def __len__(self) -> int:
        state = self._tables.state[0]
        return int(state["linked"] - state["released"])

    @property
    def memory(self) -> int:
        """About how many bytes of the tables have been touched."""
        tables, state = self._tables, self._tables.state[0]
        events = min(state["linked"], len(tables.events)) * tables.events.itemsize
        pairs = state["pairs_used"] * (tables.pairs.itemsize + tables.wedges.strides[0])
        whole = tables.nodes.nbytes + tables.arc_to.nbytes + tables.buckets.nbytes
        return int(events + pairs + state["words_used"] * tables.arena.itemsize + whole)

    def run(
        self, ends: np.ndarray, time: np.ndarray, mode: int, out: np.ndarray, start: int = 0
    ) -> None:
        """Take events in time order: (n, 2) uint32 ends and int64 ticks. See `sweep`."""
        done = sweep(self._tables, ends, time, start, mode, out)
        while done < len(time):
            held = self.held()
            self._allocate(len(self) * 3 // 2, len(self._tables.nodes))
            self.keep(*held)
            done = sweep(self._tables, ends, time, done, mode, out)

    def run_one(self, ends: np.ndarray, time: np.ndarray, mode: int, out: np.ndarray) -> None:
        """Like `run`, for one event in contiguous arrays. Checking types would take most of it."""
        if not self._sweep(self._tables, ends, time, 0, mode, out):
            self.run(ends, time, mode, out)

    @cached_property
    def _sweep(self) -> Callable[..., int]:
        like = np.empty((1, 2), np.uint32), np.empty(1, np.int64), 0, KEEP, _NO_SCORES
        return unchecked(sweep, self._tables, *like)

    def keep(self, ends: np.ndarray, time: np.ndarray) -> None:
        self.run(ends, time, KEEP, _NO_SCORES)

    def held(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends and times of the events within delta of the last that was kept."""
        state, ring = self._tables.state[0], self._tables.events
        events = ring[np.arange(state["released"], state["linked"]) % len(ring)]
        ends = self._tables.pairs["ends"][events["arc"] >> 1]
        return np.where(events["arc"][:, None] & 1, ends[:, ::-1], ends), events["time"].copy()

    def active(self) -> np.ndarray:
        """Which nodes have events. The number of any other may be given to a new node."""
        return self._tables.nodes["degree"] > 0

    def add_nodes(self, count: int) -> None:
        nodes, arc_to = self._tables.nodes, self._tables.arc_to
        self._tables = self._tables._replace(
            nodes=np.concatenate([nodes, np.zeros(count, nodes.dtype)]),
            arc_to=np.zeros(len(arc_to) + count, arc_to.dtype),
        )

    def _allocate(self, events: int, nodes: int) -> None:
        if events > 2 * MOST_EVENTS:
            raise TmppError(f"more than {MOST_EVENTS:,} events lie within one `delta`")
        self._tables = empty_tables(1 << (max(events, _FEWEST_EVENTS) - 1).bit_length(), nodes)
        for name, value in self._settings.items():
            self._tables.state[name] = value
