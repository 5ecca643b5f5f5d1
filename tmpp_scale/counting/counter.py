"""Count edges that are in memory, within a task's budget."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tmpp_scale.counting import colours
from tmpp_scale.counting.kernels.cells import ROW
from tmpp_scale.counting.kernels.entries import pack_rows
from tmpp_scale.counting.kernels.memory import aligned_zeros
from tmpp_scale.counting.kernels.piece import count_piece
from tmpp_scale.counting.kernels.pruning import accompanied
from tmpp_scale.counting.plan import choose_colours, memory_needed, trim_halo
from tmpp_scale.counting.windows import cut_windows
from tmpp_scale.edges.coding import code_keys
from tmpp_scale.motifs import COLUMNS
from tmpp_scale.runtime.budget import MB, Budget

_CACHED_EDGES = 1 << 16
_EDGES_PER_QUIET_NODE = 12
_AMPLE_MEMORY = 400 * MB
_STEP = 256


@dataclass(frozen=True)
class Tally:
    """Sparse counts: node `nodes[i]` has the next `lengths[i]` entries. Nodes are sorted."""

    nodes: np.ndarray
    lengths: np.ndarray
    entries: np.ndarray
    totals: np.ndarray
    """The sum of each column, modulo 2^64."""
    instances: float


@dataclass(frozen=True)
class Counter:
    delta: int
    strict: bool
    budget: Budget

    def count(
        self, ends: np.ndarray, time: np.ndarray, core: int, weight: int = 1, depth: int = 0
    ) -> Iterator[Tally]:
        """Yield tallies that sum to `weight` times the instances ending at `core` or later."""
        if core >= len(time):
            return
        start = trim_halo(time, core, self.delta)
        ends, time, core = ends[start:], time[start:], core - start
        if len(time) < 3:
            return
        time = np.require(time, np.int64, ["C", "W"])
        codes, firsts = code_keys(ends.reshape(-1))
        if len(firsts) * _EDGES_PER_QUIET_NODE > len(time):
            kept = accompanied(codes.reshape(-1, 2), time, self.delta, len(firsts))
            ends, time, core = (
                ends.take(kept, axis=0),
                time.take(kept),
                int(kept.searchsorted(core)),
            )
            if core == len(time):
                return
            codes, firsts = code_keys(ends.reshape(-1))
        needed = memory_needed(len(time), len(firsts))
        middle = (core + len(time)) // 2
        halo = max(core, middle - trim_halo(time, middle, self.delta))
        # Fresh memory costs more than a short halo does.
        if needed > min(self.budget.task, _AMPLE_MEMORY) and 2 * halo < len(time) - core:
            del codes, firsts
            yield from self.count(ends[:middle], time[:middle], core, weight, depth)
            yield from self.count(ends, time, middle, weight, depth)
        elif needed > self.budget.task:
            del codes, firsts
            yield from self._count_by_colours(ends, time, core, weight, depth + 1)
        else:
            nodes = ends.reshape(-1).take(firsts)
            yield self._count_coded(codes.reshape(-1, 2), time, core, nodes, weight)

    def _count_by_colours(
        self, ends: np.ndarray, time: np.ndarray, core: int, weight: int, depth: int
    ) -> Iterator[Tally]:
        count = choose_colours(colours.Census.take(ends, depth), self.budget)
        piles = colours.split_by_colours(ends, time, 0, count, depth)
        for chosen, factor in colours.colour_sets(count):
            piece = colours.merge_piles((piles[pile] for pile in colours.piles_of(chosen)), core)
            yield from self.count(*piece, weight * factor, depth)

    def _count_coded(
        self, ends: np.ndarray, time: np.ndarray, core: int, nodes: np.ndarray, weight: int
    ) -> Tally:
        rows = aligned_zeros(len(nodes), ROW)
        # Short windows keep the kernels' tables in the cache.
        usual, span = max(_CACHED_EDGES, len(nodes)), (core, len(time))
        instances = 0.0
        for _, cut, stop in cut_windows(time[::_STEP], _STEP, span, self.delta, usual, len(time)):
            start = trim_halo(time, cut, self.delta)
            for end, sign in ((stop, 1), (cut, -1)):
                instances += count_piece(
                    ends[start:end], time[start:end], self.delta, self.strict, sign, rows
                )
        order = np.argsort(nodes)
        totals = np.zeros(len(COLUMNS), np.uint64)
        lengths, entries = pack_rows(rows, order, weight, totals)
        active = lengths > 0
        return Tally(nodes[order[active]], lengths[active], entries, totals, weight * instances)
