"""Count edges that are in memory, within a task's budget."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from tmpp_scale.counting.kernel import Span, Tally
from tmpp_scale.counting.three_edge import colours, memory
from tmpp_scale.counting.three_edge.kernels.cells import empty_rows
from tmpp_scale.counting.three_edge.kernels.pack import pack_rows
from tmpp_scale.counting.three_edge.kernels.piece import count_piece
from tmpp_scale.counting.three_edge.kernels.prune import accompanied
from tmpp_scale.counting.three_edge.shapes import Shapes, around_centres, centre_of
from tmpp_scale.edges.windows import cut_windows
from tmpp_scale.motifs.grid import COLUMNS, DIRECTED, MotifSet
from tmpp_scale.runtime.budget import MB, Budget
from tmpp_scale.runtime.cache_lines import Recycler
from tmpp_scale.runtime.factorize import code_keys

_CACHED_EDGES = 1 << 16
_EDGES_PER_QUIET_NODE = 6
_AMPLE_MEMORY = 400 * MB
"""Past this, a piece is split if that is cheap, because fresh memory is not."""
_HELD_PER_EDGE = 32
_STEP = 256

type Parts = Iterator[tuple[Shapes, Span, int]]
"""Spans, each with what to count in it and its weight."""


@dataclass(frozen=True)
class Counter:
    motif_set: MotifSet
    delta: int
    strict: bool
    budget: Budget
    recycler: Recycler
    shapes: Shapes

    def count(self, span: Span, weight: int, depth: int = 0) -> Iterator[Tally]:
        """Yield tallies that sum to `weight` times the instances that end in the core."""
        if span.core >= len(span):
            return
        span = span.window(span.core, len(span), self.delta)
        codes, firsts = code_keys(span.ends.reshape(-1))
        if len(firsts) * _EDGES_PER_QUIET_NODE > len(span):
            kept = accompanied(codes.reshape(-1, 2), span.time, self.delta, len(firsts))
            span = span.take(kept)
            codes, firsts = code_keys(codes.reshape(-1, 2).take(kept, axis=0).reshape(-1))
        if len(span) < max(3, span.core + 1):
            return
        needed = memory.needed(self.shapes, len(span), len(firsts))
        parts = self._split(span, needed, depth + 1)
        if parts is None:
            nodes = span.ends.reshape(-1).take(firsts)
            yield self._count_coded(replace(span, ends=codes.reshape(-1, 2)), nodes, weight, needed)
            return
        del codes, firsts
        budget = self.budget.holding(_HELD_PER_EDGE * len(span))
        for shapes, part, factor in parts:
            counter = replace(self, shapes=shapes, budget=budget)
            yield from counter.count(part, weight * factor, depth + 1)

    def _split(self, span: Span, needed: int, salt: int) -> Parts | None:
        """Return weighted parts that sum to the span, or None if it is best counted whole."""
        ample = min(self.budget.task, _AMPLE_MEMORY)
        if needed <= ample:
            return None
        middle = (span.core + len(span)) // 2
        halves = [
            span.window(*core, self.delta) for core in pairwise([span.core, middle, len(span)])
        ]
        if 2 * max(half.core for half in halves) < len(span) - span.core:
            return ((self.shapes, half, 1) for half in halves)
        if self.shapes is Shapes.STARS and np.ptp(centres := centre_of(span.ends)):
            count = min(needed // ample + 1, colours.BUCKETS)
            groups = colours.colour_of(centres, count, salt)
            chosen = (np.flatnonzero(groups == group) for group in range(count))
            return ((self.shapes, span.take(kept), 1) for kept in chosen)
        if needed <= self.budget.task:
            return None
        return self._by_shapes(span) if self.shapes is Shapes.ALL else self._by_colours(span, salt)

    def _by_shapes(self, span: Span) -> Parts:
        yield Shapes.TRIANGLES, span, 1
        # Half of the centres at a time, as each edge has two.
        for parity in range(2):
            yield Shapes.STARS, around_centres(span, span.ends % 2 == parity), 1

    def _by_colours(self, span: Span, salt: int) -> Parts:
        counts = colours.BucketCounts.take(span.ends, salt)
        count = memory.choose_colours(counts, self.shapes, self.budget)
        edges, sizes = colours.partition(span.ends, span.time, 0, count, salt)
        partitions = np.split(edges, np.cumsum(sizes)[:-1])
        for chosen, factor in colours.colour_sets(count):
            part = colours.merge_partitions([partitions[number] for number in chosen], span.core)
            yield self.shapes, part, factor

    def _count_coded(self, coded: Span, nodes: np.ndarray, weight: int, needed: int) -> Tally:
        rows = empty_rows(
            0 if self.shapes is Shapes.TRIANGLES else len(nodes),
            0 if self.shapes is Shapes.STARS else len(nodes),
            # What is kept would add to what a later piece needs, so it must be a small share.
            self.recycler if needed < self.budget.task // 2 else Recycler(),
        )
        # Short windows keep the kernels' tables in the cache.
        usual, core = max(_CACHED_EDGES, len(nodes)), (coded.core, len(coded))
        instances = 0.0
        for _, cut, stop in cut_windows(
            coded.time[::_STEP], _STEP, core, self.delta, usual, len(coded)
        ):
            window = coded.window(cut, stop, self.delta)
            for end, sign in ((len(window), 1), (window.core, -1)):
                instances += count_piece(
                    window.ends[:end], window.time[:end], self.delta, self.strict, sign, rows
                )
        totals = np.zeros(len(COLUMNS), np.uint64)
        order = np.argsort(nodes)
        nodes = nodes.take(order)
        lengths, entries = pack_rows(rows, order, nodes, weight * self.shapes.columns(), totals)
        active = lengths > 0
        nodes = nodes[active] >> (self.shapes is Shapes.STARS)
        by_motif = np.zeros(len(self.motif_set.motifs), np.uint64)
        np.add.at(by_motif, _motif_numbers(self.motif_set), totals.take(DIRECTED.motif_starts))
        return Tally(nodes, lengths[active], entries, by_motif, weight * instances)


@cache
def _motif_numbers(motif_set: MotifSet) -> np.ndarray:
    """The motif that each of the 36 counts as."""
    first_columns = np.take(motif_set.folding, DIRECTED.motif_starts)
    return np.searchsorted(motif_set.motif_starts, first_columns, "right") - 1
