"""The three-edge kernel, as plans see it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tmpp_scale.counting.entries import add_entries
from tmpp_scale.counting.kernel import Piece, Span, Tally
from tmpp_scale.counting.three_edge import colours, memory
from tmpp_scale.counting.three_edge.counter import Counter, motif_totals
from tmpp_scale.counting.three_edge.crowded import ColourPart, split_by_colours
from tmpp_scale.counting.three_edge.shapes import Shapes, around_centres
from tmpp_scale.edges.edge_list import INDEX_STEP, Edges
from tmpp_scale.edges.windows import halo_starts
from tmpp_scale.motifs.grid import COLUMNS, MotifSet
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.compiled.cache_lines import Recycler
from tmpp_scale.runtime.job import Job
lazy from tmpp_scale.counting.three_edge.kernels.nearby import mark_nearby

_SMALLEST_CORE, _LARGE_CORE, _LARGEST_CORE = 1 << 17, 1 << 20, 1 << 22
_FEW_PIECES, _MANY_PIECES = 16, 48
_MOST_SLOT_BITS = 22
_MANY_NODES, _LONG_HALO = 1 << 20, 1 << 23


@dataclass(frozen=True)
class ThreeEdgeKernel:
    motif_set: MotifSet
    strict: bool
    _recycler: Recycler = field(default_factory=Recycler)

    def window_sizes(self, edges: int, budget: Budget) -> tuple[int, int]:
        # Each piece sends a row for every node in it, so cores grow once there are enough to share.
        usual = max(_SMALLEST_CORE, min(edges // _FEW_PIECES, _LARGE_CORE), edges // _MANY_PIECES)
        return min(usual, _LARGEST_CORE), memory.most_edges(budget)

    @property
    def sampled_motifs(self) -> None:
        return None

    def balance(
        self, job: Job, edges: Edges, pieces: list[Piece], effort: float, nodes: LazyArray | None
    ) -> list[Piece]:
        # However much memory there is, rows for millions of nodes are best filled a few at a time.
        if edges.nodes <= _MANY_NODES:
            return pieces
        return [replace(piece, crowded=_has_long_halos(edges, piece)) for piece in pieces]

    def split(self, job: Job, edges: Edges, crowded: list[Piece]) -> list[Piece]:
        return split_by_colours(job, edges, crowded)

    def near(self, span: Span, nodes: np.ndarray, delta: int) -> Span:
        ends, greatest = np.require(span.ends, None, ["C", "W"]), int(span.ends.max(initial=0))
        watched = np.zeros(1 << min(greatest.bit_length(), _MOST_SLOT_BITS), bool)
        watched[nodes[nodes <= greatest] % len(watched)] = True
        kept = np.zeros(len(span), bool)
        for backwards in (False, True):
            mark_nearby(ends, span.time, np.uint64(delta), watched, backwards, kept)
        return span.take(np.flatnonzero(kept))

    def totals(self, rows: np.ndarray, count: int, tally: Tally) -> np.ndarray:
        sums, lengths = np.zeros((count, len(COLUMNS)), np.uint64), tally.lengths.astype(np.int64)
        add_entries(rows, lengths, tally.entries, np.arange(len(COLUMNS)), sums)
        return motif_totals(self.motif_set, sums)

    def count(self, span: Span, piece: Piece, budget: Budget) -> Iterator[Tally]:
        shapes = Shapes.ALL
        if isinstance(piece.part, ColourPart) and (shapes := piece.part.shapes) is Shapes.STARS:
            span = around_centres(span, colours.among(span.ends, piece.part.centres))
        counter = Counter(self.motif_set, piece.delta, self.strict, budget, self._recycler, shapes)
        return counter.count(span, piece.weight)


def _has_long_halos(edges: Edges, piece: Piece) -> bool:
    if piece.size <= _LONG_HALO:
        return False
    times = edges.time_index[piece.window.start // INDEX_STEP : -(-piece.window.stop // INDEX_STEP)]
    places = np.arange(len(times))
    return bool((places - halo_starts(times, places, piece.delta)).max() * INDEX_STEP > _LONG_HALO)
