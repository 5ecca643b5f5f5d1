"""Count edges that are in memory, within a task's budget."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tmpp_scale.counting import colours
from tmpp_scale.counting.kernels.cells import empty_rows
from tmpp_scale.counting.kernels.entries import pack_rows
from tmpp_scale.counting.kernels.piece import count_piece
from tmpp_scale.counting.kernels.prune import accompanied
from tmpp_scale.counting.plan import choose_colours, memory_needed, trim_halo
from tmpp_scale.counting.shares import Share, around_centres, centre_of
from tmpp_scale.edges.windows import cut_windows
from tmpp_scale.motifs.grid import COLUMNS
from tmpp_scale.runtime.budget import MB, Budget
from tmpp_scale.runtime.cache_lines import Recycler
from tmpp_scale.runtime.factorize import code_keys

_CACHED_EDGES = 1 << 16
_EDGES_PER_QUIET_NODE = 6
_AMPLE_MEMORY = 400 * MB
"""Past this, a piece is split if that is cheap, because fresh memory is not."""
_HELD_PER_EDGE = 32
_STEP = 256

Stream = tuple[np.ndarray, np.ndarray, int]
"""Ends, times, and how many edges are halo."""


@dataclass(frozen=True)
class Tally:
    """Sparse counts: node `nodes[i]` has the next `lengths[i]` entries. Nodes are sorted."""

    nodes: np.ndarray
    lengths: np.ndarray
    entries: np.ndarray
    totals: np.ndarray
    """The sum of each column, modulo 2^64."""
    instances: float
    """At least about how many there are, which shows whether the counts can have overflowed."""


@dataclass(frozen=True)
class Counter:
    delta: int
    strict: bool
    budget: Budget
    recycler: Recycler
    share: Share = Share.ALL
    centres: range = range(colours.SHADES)
    """The shades of the centres, if the share is stars."""

    def count(
        self, ends: np.ndarray, time: np.ndarray, core: int, weight: int = 1
    ) -> Iterator[Tally]:
        """Yield tallies that sum to `weight` times the instances ending at `core` or later."""
        if self.share is Share.STARS:
            ends, time, core = around_centres(ends, time, core, colours.among(ends, self.centres))
        return self._count((ends, time, core), weight, 0)

    def _count(self, stream: Stream, weight: int, depth: int) -> Iterator[Tally]:
        ends, time, core = stream
        if core >= len(time):
            return
        start = trim_halo(time, core, self.delta)
        ends, time, core = ends[start:], np.require(time[start:], None, ["C", "W"]), core - start
        codes, firsts = code_keys(ends.reshape(-1))
        if len(firsts) * _EDGES_PER_QUIET_NODE > len(time):
            kept = accompanied(codes.reshape(-1, 2), time, self.delta, len(firsts))
            ends, time, core = _take((ends, time, core), kept)
            codes, firsts = code_keys(codes.reshape(-1, 2).take(kept, axis=0).reshape(-1))
        if len(time) < max(3, core + 1):
            return
        needed = memory_needed(self.share, len(time), len(firsts))
        parts = self._split((ends, time, core), needed, depth + 1)
        if parts is None:
            nodes = ends.reshape(-1).take(firsts)
            yield self._count_coded((codes.reshape(-1, 2), time, core), nodes, weight, needed)
            return
        del codes, firsts
        budget = self.budget.holding(_HELD_PER_EDGE * len(time))
        for share, part, factor in parts:
            counter = replace(self, share=share, budget=budget)
            yield from counter._count(part, weight * factor, depth + 1)

    def _split(
        self, stream: Stream, needed: int, salt: int
    ) -> Iterator[tuple[Share, Stream, int]] | None:
        """Return weighted parts that sum to the stream, or None if it is best counted whole."""
        ends, time, core = stream
        ample = min(self.budget.task, _AMPLE_MEMORY)
        if needed <= ample:
            return None
        middle = (core + len(time)) // 2
        if 2 * max(core, middle - trim_halo(time, middle, self.delta)) < len(time) - core:
            halves = (ends[:middle], time[:middle], core), (ends, time, middle)
            return ((self.share, half, 1) for half in halves)
        if self.share is Share.STARS and np.ptp(centres := centre_of(ends)):
            count = min(needed // ample + 1, colours.SHADES)
            groups = colours.colour_of(centres, count, salt)
            chosen = (np.flatnonzero(groups == group) for group in range(count))
            return ((self.share, _take(stream, kept), 1) for kept in chosen)
        if needed <= self.budget.task:
            return None
        return self._by_share(stream) if self.share is Share.ALL else self._by_colours(stream, salt)

    def _by_share(self, stream: Stream) -> Iterator[tuple[Share, Stream, int]]:
        yield Share.TRIANGLES, stream, 1
        # Half of the centres at a time, as each edge has two.
        for parity in range(2):
            yield Share.STARS, around_centres(*stream, stream[0] % 2 == parity), 1

    def _by_colours(self, stream: Stream, salt: int) -> Iterator[tuple[Share, Stream, int]]:
        ends, time, core = stream
        count = choose_colours(colours.Census.take(ends, salt), self.share, self.budget)
        piles = colours.split_by_colours(ends, time, 0, count, salt)
        for chosen, factor in colours.colour_sets(count):
            yield self.share, colours.merge_piles([piles[pile] for pile in chosen], core), factor

    def _count_coded(self, coded: Stream, nodes: np.ndarray, weight: int, needed: int) -> Tally:
        ends, time, core = coded
        rows = empty_rows(
            0 if self.share is Share.TRIANGLES else len(nodes),
            0 if self.share is Share.STARS else len(nodes),
            # What is kept would add to what a later piece needs, so it must be a small share.
            self.recycler if needed < self.budget.task // 2 else Recycler(),
        )
        # Short windows keep the kernels' tables in the cache.
        usual, span = max(_CACHED_EDGES, len(nodes)), (core, len(time))
        instances = 0.0
        for _, cut, stop in cut_windows(time[::_STEP], _STEP, span, self.delta, usual, len(time)):
            start = trim_halo(time, cut, self.delta)
            for end, sign in ((stop, 1), (cut, -1)):
                instances += count_piece(
                    ends[start:end], time[start:end], self.delta, self.strict, sign, rows
                )
        totals = np.zeros(len(COLUMNS), np.uint64)
        order = np.argsort(nodes)
        nodes = nodes.take(order)
        lengths, entries = pack_rows(rows, order, nodes, weight * self.share.columns(), totals)
        active = lengths > 0
        nodes = nodes[active] >> (self.share is Share.STARS)
        return Tally(nodes, lengths[active], entries, totals, weight * instances)


def _take(stream: Stream, kept: np.ndarray) -> Stream:
    ends, time, core = stream
    return ends.take(kept, axis=0), time.take(kept), int(kept.searchsorted(core))
