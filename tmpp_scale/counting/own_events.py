"""Count each node's own events. Instances are no measure of those: one event inside another node's
burst is in thousands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, pairwise, product

import numpy as np

from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.lookup import take_rows
from tmpp_scale.io.stores import Store
from tmpp_scale.runtime.arrays import Concatenated, LazyArray
from tmpp_scale.runtime.compiled.jit import kernel, read_only
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray

_BLOCK, _MOST_SENDERS, _MOST_EDGES = 1 << 19, 16, 1 << 30


def write_events(job: Job, store: Store, edges: Edges, nodes: np.ndarray | None = None) -> None:
    """Add the array `events`, for all nodes or for those of some numbers."""
    # Each sender writes a number for every node, so it takes more edges than there are nodes.
    first, count = edges.halo, len(edges)
    senders = max(
        1, min(count // max(2 * _BLOCK, 2 * edges.nodes), _MOST_SENDERS), -(-count // _MOST_EDGES)
    )
    places = pairwise(np.linspace(first, count, senders + 1).astype(int).tolist())
    size = job.budget.task // 16
    ranges = [
        range(start, min(start + size, edges.nodes))
        for start in range(0, max(edges.nodes, 1), size)
    ]
    found = job.stage(
        "Counting events", partial(_count, job.scratch, edges.ends), product(places, ranges)
    )
    parts = [
        Concatenated(own, np.empty(0, np.uint32))
        for own in batched(found, len(ranges), strict=True)
    ]
    events = _Sum(parts) if nodes is None else take_rows(_Sum(parts), nodes)
    store.copy(job, "events", ["node"], events, NODE_CHUNK)


@dataclass(frozen=True)
class _Sum:
    parts: Sequence[LazyArray]
    dtype = np.dtype(np.int64)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.parts[0].shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.add.reduce([part[rows] for part in self.parts], dtype=np.int64)


def _count(scratch: Scratch, ends: LazyArray, item: tuple[tuple[int, int], range]) -> ScratchArray:
    (first, stop), nodes = item
    events = np.zeros(len(nodes), np.uint32)
    for start in range(first, stop, _BLOCK):
        block = read_only(ends[start : min(start + _BLOCK, stop)])
        _add_ends(block.reshape(-1), np.uint64(nodes.start), events)
    return scratch.put(events)


@kernel
def _add_ends(ends: np.ndarray, first: np.uint64, events: np.ndarray) -> None:
    for end in ends:
        place = np.uint64(end) - first
        if place < np.uint64(len(events)):
            events[place] += 1
