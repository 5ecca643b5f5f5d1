"""Count a watch list: the exact plan, with each piece thinned to the edges that can matter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tmpp_scale.counting.counter import Tally
from tmpp_scale.counting.engine import PLAIN, Counting, Settings
from tmpp_scale.counting.partials import PieceCounter, gather_entries
from tmpp_scale.counting.plan import Piece
from tmpp_scale.counting.watched.kernels.nearby import mark_nearby
from tmpp_scale.counting.watched.watch_list import WatchList
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.io.stores import Store
from tmpp_scale.runtime.job import Job

_MOST_SLOT_BITS = 22
_ABSENT_SHOWN, _ABSENT_KEPT = 5, 1000


def count_watched(job: Job, edges: Edges, settings: Settings, watch_list: WatchList) -> Store:
    """Return a finished store whose only nodes are those of the watch list."""
    numbers, labels, absent = watch_list.find(job, edges)
    job.shelf.put("watch.numbers", numbers)
    counting = Counting(job, replace(edges, labels=labels), settings, WatchCounter)
    store, _ = counting.count_exactly()
    summary = {}
    if absent:
        shown = ", ".join(repr(text[:40]) for text in absent[:_ABSENT_SHOWN])
        more = f" and {len(absent) - _ABSENT_SHOWN:,} more" if absent[_ABSENT_SHOWN:] else ""
        summary["not in the edges"] = shown + more
    watched = {"nodes": f"{len(numbers):,} watched, from {watch_list.place}"}
    return counting.finish(store, summary, PLAIN | watched, absent=absent[:_ABSENT_KEPT])


@dataclass(frozen=True)
class WatchCounter(PieceCounter):
    """Leaves partials in which a node's number is its place among the watched."""

    def _load(self, piece: Piece) -> tuple[np.ndarray, np.ndarray, int]:
        ends, time, core = super()._load(piece)
        ends, time = np.require(ends, None, ["C", "W"]), np.require(time, None, ["C", "W"])
        numbers, greatest = self.shelf.get("watch.numbers"), int(ends.max(initial=0))
        watched = np.zeros(1 << min(greatest.bit_length(), _MOST_SLOT_BITS), bool)
        watched[numbers[numbers <= greatest] % len(watched)] = True
        kept = np.zeros(len(time), bool)
        for backwards in (False, True):
            mark_nearby(ends, time, np.uint64(piece.delta), watched, backwards, kept)
        places = np.flatnonzero(kept)
        return ends.take(places, axis=0), time.take(places), int(places.searchsorted(core))

    def _tallies(self, piece: Piece) -> Iterator[tuple[int, Tally]]:
        numbers = self.shelf.get("watch.numbers")
        for group, tally in super()._tallies(piece):
            places = numbers.searchsorted(tally.nodes).clip(max=len(numbers) - 1)
            own = numbers[places] == tally.nodes
            lengths = tally.lengths.astype(np.int64)
            entries = gather_entries(tally.entries, np.cumsum(lengths)[own], lengths[own])
            yield group, replace(tally, nodes=places[own], lengths=lengths[own], entries=entries)
