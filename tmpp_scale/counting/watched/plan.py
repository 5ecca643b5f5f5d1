"""Count a watch list: the exact plan, with each piece thinned to the edges that can matter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tmpp_scale.counting.engine import PLAIN, Counting, Settings
from tmpp_scale.counting.kernel import Kernel, Piece, Span, Tally
from tmpp_scale.counting.own_events import write_events
from tmpp_scale.counting.watched.watch_list import WatchList
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.tail import write_tail
from tmpp_scale.io.stores import TEXT, Store
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.arrays import LazyArray, take_stretches
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job

_ABSENT_SHOWN, ABSENT_KEPT = 5, 1000


def count_watched(job: Job, edges: Edges, settings: Settings, watch_list: WatchList) -> Store:
    """Return a finished store whose only nodes are those of the watch list."""
    numbers, labels, absent = watch_list.find(job, edges)
    kernel = Watched(settings.kernel(edges), job.share(numbers))
    counting = Counting(job, replace(edges, labels=labels), settings, kernel)
    store, _ = counting.count_exactly()
    write_events(job, store, edges, numbers)
    write_tail(job, store, edges, settings.earliest_needed(edges))
    write_absent(store, absent)
    summary = {}
    if absent:
        shown = ", ".join(repr(text[:40]) for text in absent[:_ABSENT_SHOWN])
        more = f" and {len(absent) - _ABSENT_SHOWN:,} more" if absent[_ABSENT_SHOWN:] else ""
        summary["not in the edges"] = shown + more
    watched = {"nodes": f"{len(numbers):,} watched, from {watch_list.place}"}
    return counting.finish(store, summary, PLAIN | watched, absent=absent[:ABSENT_KEPT])


def write_absent(store: Store, absent: list[str]) -> None:
    """The attribute lists only so many, and an update needs all."""
    if len(absent) >= ABSENT_KEPT:
        store.put("absent", ["absent"], np.array(absent, TEXT))


@dataclass(frozen=True)
class Watched:
    """Any kernel, for some sorted nodes alone. A node's number becomes its place among them."""

    kernel: Kernel
    nodes: LazyArray

    @property
    def motif_set(self) -> MotifSet:
        return self.kernel.motif_set

    def window_sizes(self, edges: int, budget: Budget) -> tuple[int, int]:
        return self.kernel.window_sizes(edges, budget)

    @property
    def sampled_motifs(self) -> None:
        return None

    def balance(
        self, job: Job, edges: Edges, pieces: list[Piece], effort: float, nodes: LazyArray | None
    ) -> list[Piece]:
        return self.kernel.balance(job, edges, pieces, effort, self.nodes)

    def split(self, job: Job, edges: Edges, crowded: list[Piece]) -> list[Piece]:
        return self.kernel.split(job, edges, crowded)

    def near(self, span: Span, nodes: np.ndarray, delta: int) -> Span:
        return self.kernel.near(span, nodes, delta)

    def count(self, span: Span, piece: Piece, budget: Budget) -> Iterator[Tally]:
        nodes = self.nodes[:]
        for tally in self.kernel.count(self.near(span, nodes, piece.delta), piece, budget):
            places = nodes.searchsorted(tally.nodes).clip(max=len(nodes) - 1)
            own, lengths = nodes[places] == tally.nodes, tally.lengths.astype(np.int64)
            entries = take_stretches(tally.entries, np.cumsum(lengths)[own], lengths[own])
            yield replace(tally, nodes=places[own], lengths=lengths[own], entries=entries)
