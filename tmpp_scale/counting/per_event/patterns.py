"""Rows per event for any motifs: the pattern kernel's counts, then the usual activity."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tmpp_scale.counting.kernel import Span
from tmpp_scale.counting.patterns.kernel import PatternKernel
from tmpp_scale.counting.per_event.kernel import CHUNK, Events, ThreeEdgeEvents, TooCrowded
from tmpp_scale.motifs.families import choose_set

_MOST_CELLS = 1 << 21


@dataclass(frozen=True)
class PatternEvents:
    kernel: PatternKernel
    usual: ThreeEdgeEvents

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.kernel.motif_set.motifs, *self.usual.names[self._usual_motifs :])

    def memory(self, edges: int, held: int) -> int:
        return self.usual.memory(edges, held) + self._own_memory(edges)

    def values(self, events: Events, delta: int, memory: int) -> Iterator[np.ndarray]:
        if (left := memory - self._own_memory(len(events.time))) <= 0:
            raise TooCrowded
        activity = self.usual.values(events, delta, left)
        for counts, usual in zip(self._counts(events, delta), activity, strict=True):
            yield np.hstack([counts, usual[:, self._usual_motifs :]])

    @property
    def _usual_motifs(self) -> int:
        return len(choose_set(None, self.usual.undirected).motifs)

    def _own_memory(self, edges: int) -> int:
        return 2 * edges * self.kernel.memory_per_edge + 3 * 8 * _MOST_CELLS

    def _counts(self, events: Events, delta: int) -> Iterator[np.ndarray]:
        """Yield chunks of rows, with zeros for the self-loops."""
        places = np.flatnonzero(events.ends[:, 0] != events.ends[:, 1])
        span = Span(events.ends, events.time, events.core, events.flags).take(places)
        motifs = len(self.kernel.motif_set.motifs)
        size = CHUNK * max(_MOST_CELLS // (CHUNK * motifs), 1)
        bounds = [*range(events.core, len(events.time), size), len(events.time)]
        cuts = places.searchsorted(bounds).tolist()
        blocks = self.kernel.count_by_edge(span, events.nodes, delta, cuts)
        for number, counts in enumerate(blocks):
            rows = np.zeros((bounds[number + 1] - bounds[number], motifs), np.int64)
            rows[places[cuts[number] : cuts[number + 1]] - bounds[number]] = counts
            yield from np.split(rows, range(CHUNK, len(rows), CHUNK))
