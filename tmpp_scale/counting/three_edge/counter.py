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
from tmpp_scale.edges.windows import Window, cut_windows
from tmpp_scale.motifs.grid import DIRECTED, MotifSet
from tmpp_scale.runtime.arrays import sorting_order
from tmpp_scale.runtime.budget import MB, Budget, give_back_memory
from tmpp_scale.runtime.compiled.cache_lines import Recycler
from tmpp_scale.runtime.compiled.factorize import code_keys

_CACHED_EDGES, _CORE_PER_HALO = 1 << 16, 16
_EDGES_PER_QUIET_NODE, _MOSTLY = 6, 0.95
_AMPLE_MEMORY = 400 * MB
"""Past this, centres are split into groups, as that is cheap and fresh memory is not."""
_STEP, _DEGREE_STEP = 256, 251
_KEPT_SHARE = 2 / 3
_FEWEST_SHARED, _MEMORY_PER_SHARED_NODE = 1 << 17, 220
"""The edges that are worth several threads, and what each further thread takes."""
_CENTRES_SEEN = 1 << 12
_FEW_SWEEPS, _MOST_SWEEPS = 3, 64
_SINKS = 256
"""Leaves that share a row make stars there, which must add little to the estimate of instances."""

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
        span, codes, firsts = self._coded(span)
        if len(span) < max(3, span.core + 1):
            return
        sizes = self._measure(span, codes, len(firsts))
        needed = memory.needed(self.shapes, *sizes)
        # What is kept adds to what other pieces need, so it must be a small share.
        self.recycler.largest = np.maximum(self.recycler.largest, sizes)
        share = self.budget.task // self.budget.shares
        keeps = memory.needed(Shapes.ALL, *self.recycler.largest) <= share * _KEPT_SHARE
        if not keeps:
            self.recycler.clear()
        parts = self._split(span, needed, len(firsts), depth + 1)
        if parts is None:
            nodes = span.ends.reshape(-1).take(firsts)
            coded = replace(span, ends=codes.reshape(-1, 2))
            if needed > self.budget.task:
                yield from self._by_leaves(coded, nodes, weight)
            else:
                factors = weight * self.shapes.columns()
                yield self._count_coded(
                    coded, nodes, factors, weight, needed, self.recycler if keeps else Recycler()
                )
            return
        del codes, firsts
        budget = self.budget.holding(memory.HELD_PER_EDGE * len(span))
        for shapes, part, factor in parts:
            counter = replace(self, shapes=shapes, budget=budget)
            yield from counter.count(part, weight * factor, depth + 1)

    def _coded(self, span: Span) -> tuple[Span, np.ndarray, np.ndarray]:
        """Code the ends, after leaving out edges that can be in no instance if those are many."""
        codes, firsts = code_keys(span.ends.reshape(-1))
        if len(firsts) * _EDGES_PER_QUIET_NODE > len(span):
            kept = accompanied(codes.reshape(-1, 2), span.time, self.delta, len(firsts))
            if len(kept) < _MOSTLY * len(span):
                return span.take(kept), *code_keys(codes.reshape(-1, 2).take(kept, axis=0).ravel())
        return span, codes, firsts

    def _measure(self, span: Span, codes: np.ndarray, nodes: int) -> tuple[int, int, int, int]:
        """Return the sizes that `memory.needed` takes."""
        longest = max(stop - start for start, _, stop in self._windows(span, nodes))
        _, seen = np.unique(codes[::_DEGREE_STEP], return_counts=True)
        return longest, nodes, min(longest, int(seen.max()) * _DEGREE_STEP), len(span) - longest

    def _windows(self, span: Span, nodes: int) -> list[Window]:
        """Short windows keep the kernels' tables in the cache."""
        core, sizes = (span.core, len(span)), (max(_CACHED_EDGES, nodes), len(span))
        return cut_windows(span.time[::_STEP], _STEP, core, self.delta, *sizes, _CORE_PER_HALO)

    def _split(self, span: Span, needed: int, nodes: int, salt: int) -> Parts | None:
        """Return weighted parts that sum to the span, or None if it is best counted as one."""
        ample = min(self.budget.task, _AMPLE_MEMORY)
        if needed <= ample:
            return None
        middle = (span.core + len(span)) // 2
        halves = [
            span.window(*core, self.delta) for core in pairwise([span.core, middle, len(span)])
        ]
        short_halos = 2 * max(half.core for half in halves) < len(span) - span.core
        if short_halos and needed > self.budget.task:
            return ((self.shapes, half, 1) for half in halves)
        if self.shapes is Shapes.STARS and np.ptp(centres := centre_of(span.ends)):
            return self._by_centres(span, centres, needed // ample + 1, salt)
        if needed <= self.budget.task:
            return None
        if self.shapes is Shapes.ALL:
            return self._by_shapes(span)
        if self.shapes is Shapes.STARS:
            self.budget.ask_for(
                memory.needed(self.shapes, len(span), nodes // _FEW_SWEEPS, len(span))
            )
            if memory.spare_rows(len(span), self.budget) > max(nodes // _MOST_SWEEPS, _SINKS):
                return None
        self.budget.ask_for(needed)
        return self._by_colours(span, salt)

    def _by_centres(self, span: Span, centres: np.ndarray, count: int, salt: int) -> Parts:
        count = min(count, colours.BUCKETS)
        groups = colours.colour_of(centres, count, salt)
        # A hub goes alone at once, as hashing would take many rounds to rid it of the others.
        common, times = np.unique(centres[:: len(centres) // _CENTRES_SEEN + 1], return_counts=True)
        if times.max() * count > times.sum():
            groups[centres == common[times.argmax()]] = count
        for group in range(count + 1):
            yield self.shapes, span.take(np.flatnonzero(groups == group)), 1

    def _by_leaves(self, coded: Span, nodes: np.ndarray, weight: int) -> Iterator[Tally]:
        """Sweep all of one centre's edges again, for as many of its leaves as there is room for.

        A leaf earns only from the centre's sums, so the other leaves can share a few rows.
        """
        space = Recycler()
        room, centre = memory.spare_rows(len(coded), self.budget), np.flatnonzero(nodes % 2 == 0)
        factors, leaves = weight * self.shapes.columns(), np.flatnonzero(nodes % 2)
        for group in np.array_split(leaves, -(-len(leaves) // room)):
            own = np.concatenate([centre, group])
            row_of = np.arange(len(nodes), dtype=np.uint32) % _SINKS + len(own)
            row_of[own] = np.arange(len(own))
            yield self._count_coded(
                coded, nodes[own], factors, weight, self.budget.task, space, row_of
            )
            # The centre has had its counts, and the instances are known.
            factors[0], weight = 0, 0

    def _by_shapes(self, span: Span) -> Parts:
        yield Shapes.TRIANGLES, span, 1
        # Half of the centres at a time, as each edge has two.
        for parity in range(2):
            yield Shapes.STARS, around_centres(span, span.ends % 2 == parity), 1

    def _by_colours(self, span: Span, salt: int) -> Parts:
        counts = colours.BucketCounts.take(span.ends, salt)
        count, _ = memory.choose_colours(counts, self.shapes, self.budget)
        edges, sizes = colours.by_colours(count, salt, span.ends, span.time, 0)
        partitions = np.split(edges, np.cumsum(sizes)[:-1])
        for chosen, factor in colours.colour_sets(count):
            part = colours.merge_partitions([partitions[number] for number in chosen], span.core)
            yield self.shapes, part, factor

    def _count_coded(
        self,
        coded: Span,
        nodes: np.ndarray,
        factors: np.ndarray,
        weight: int,
        needed: int,
        space: Recycler,
        row_of: np.ndarray | None = None,
    ) -> Tally:
        if needed > self.budget.task * _KEPT_SHARE:
            give_back_memory()
        rows = empty_rows(
            0 if self.shapes is Shapes.TRIANGLES else len(nodes) + _SINKS * (row_of is not None),
            0 if self.shapes is Shapes.STARS else len(nodes),
            space,
        )
        row_of = np.arange(len(nodes), dtype=np.uint32) if row_of is None else row_of
        centres = np.ones(len(row_of), bool)
        if self.shapes is Shapes.STARS:
            centres = np.append(nodes % 2 == 0, np.zeros(_SINKS, bool)).take(row_of)
        spare = (self.budget.task - needed) // (len(nodes) * _MEMORY_PER_SHARED_NODE)
        instances, threads = 0.0, min(self.budget.shares, 1 + spare)
        for _, cut, stop in self._windows(coded, len(row_of)):
            window = coded.window(cut, stop, self.delta)
            for end, sign in ((len(window), 1), (window.core, -1)):
                edges, shared = (window.ends[:end], window.time[:end]), end > _FEWEST_SHARED
                instances += count_piece(
                    *edges,
                    self.delta,
                    self.strict,
                    sign,
                    rows,
                    centres,
                    row_of,
                    space,
                    threads if shared else 1,
                )
        order = sorting_order(nodes.astype(np.int64))
        nodes = nodes.take(order)
        lengths, entries, totals = pack_rows(rows, order, nodes, factors)
        active = lengths > 0
        nodes = nodes[active] >> (self.shapes is Shapes.STARS)
        return Tally(
            nodes,
            lengths[active],
            entries,
            motif_totals(self.motif_set, totals),
            weight * instances,
        )


def motif_totals(motif_set: MotifSet, sums: np.ndarray) -> np.ndarray:
    """Turn the sums of the 104 columns, on the last axis, into the instances of each motif."""
    totals = np.zeros((*sums.shape[:-1], len(motif_set.motifs)), np.uint64)
    np.add.at(totals.T, _motif_numbers(motif_set), sums.T[list(DIRECTED.motif_starts)])
    return totals


@cache
def _motif_numbers(motif_set: MotifSet) -> np.ndarray:
    """The motif that each of the 36 counts as."""
    first_columns = np.take(motif_set.folding, DIRECTED.motif_starts)
    return np.searchsorted(motif_set.motif_starts, first_columns, "right") - 1
