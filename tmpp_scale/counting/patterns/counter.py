"""Count patterns among edges that are in memory, within a task's budget."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.entries import pack_table
from tmpp_scale.counting.kernel import EdgeSample, Span, Tally
from tmpp_scale.counting.patterns.matcher import Layer, Matcher, Rules
from tmpp_scale.counting.patterns.program import Program, search_order
from tmpp_scale.edges.windows import cut_windows
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.families import conditions_of
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.compiled.factorize import code_keys

MEMORY_PER_EVENT = 190
_MEMORY_PER_NODE, _MEMORY_PER_CELL = 60, 20
_MEMORY_PER_HUB_EDGE, _MEMORY_PER_LEAF, _MEMORY_PER_STEP = 210, 104, 16
_CACHED_EDGES, _STEP = 1 << 16, 256

type Check = Callable[[Matcher, Program, Span, np.ndarray, np.ndarray | None], None]
"""Is shown each search before it starts, with its last edges and its nodes' numbers if known."""


class Batch(NamedTuple):
    """Some of the motifs, which share one program and one table."""

    program: Program
    motifs: np.ndarray
    columns: np.ndarray
    """The column of the result that each of the table's is."""


@dataclass(frozen=True)
class Counter:
    motif_set: MotifSet
    motifs: tuple[int, ...]
    """Those that it counts."""
    rules: Rules

    @cached_property
    def conditions(self) -> tuple[str | None, ...]:
        """The condition of each layer."""
        patterns = self.motif_set.patterns
        return tuple(dict.fromkeys(c for motif in self.motifs for c in patterns[motif].conditions))

    @cached_property
    def layers(self) -> list[Layer]:
        bits = conditions_of(self.motif_set.patterns)
        return [None if text is None else bits.index(text) for text in self.conditions]

    def batches(self, size: int | None = None) -> list[Batch]:
        return _batches(self, size or len(self.motifs))

    def count(
        self, span: Span, budget: Budget, check: Check, sample: EdgeSample | None = None
    ) -> Iterator[Tally]:
        """Yield tallies of what ends in the span's core, or in each class of its sampled edges."""
        coded, nodes = code_nodes(span)
        needed, per_motif = self._memory(coded, len(nodes))
        if needed + per_motif > budget.task:
            middle = (span.core + len(span)) // 2
            if middle - span.core < max(span.core // 16, 1):
                reason = f"the {len(span):,} edges within one `delta` do not fit in a task"
                raise budget.too_small(needed + per_motif, reason)
            del coded, nodes
            for core, stop in ((span.core, middle), (middle, len(span))):
                half = span.window(core, stop, self.rules.delta)
                yield from self.count(half, budget, check, sample)
            return
        # Powers of two keep the programs few.
        fit = 1 << ((budget.task - needed) // per_motif).bit_length() - 1
        order = np.argsort(nodes)
        for batch in self.batches(min(fit, len(self.motifs))):
            table = np.zeros((len(nodes), len(batch.columns)), np.uint64)
            for unit, instances in self._fill(table, batch.program, coded, nodes, check, sample):
                tally = tally_of(table, order, nodes, batch.columns, self.motif_set, instances)
                yield replace(tally, unit=unit)

    def count_by_edge(
        self, coded: Span, nodes: int, cuts: list[int], check: Check
    ) -> Iterator[np.ndarray]:
        """Between each two cuts, yield [edge, motif]: the instances that end with each edge."""
        (batch,), matcher = self.batches(), self.matcher(coded, nodes)
        check(matcher, batch.program, coded, _core(coded), None)
        for start, stop in pairwise(cuts):
            counts, instances = matcher.count_by_edge(batch.program, start, stop)
            if instances >= 2.0**63:
                raise TmppError(
                    "some events end more motif instances than a 64-bit count holds (9.22e+18);"
                    " use a shorter `delta`"
                )
            yield counts.take(np.argsort(batch.motifs), axis=1)

    def matcher(self, coded: Span, nodes: int) -> Matcher:
        return Matcher(coded, nodes, self.layers, self.rules)

    def _fill(
        self,
        table: np.ndarray,
        program: Program,
        coded: Span,
        nodes: np.ndarray,
        check: Check,
        sample: EdgeSample | None,
    ) -> Iterator[tuple[int, float]]:
        """Yield each unit, with about how many instances it has, once it is in the table."""
        if sample is not None:
            matcher = self.matcher(coded, len(nodes))
            drawn = sample.members(coded.start + coded.core, coded.start + len(coded))
            drawn = {unit: positions - coded.start for unit, positions in drawn.items()}
            check(matcher, program, coded, np.sort(np.concatenate([*drawn.values()])), nodes)
            for unit, last_edges in drawn.items():
                if instances := matcher.count(program, last_edges, table):
                    yield unit, instances
            return
        instances = 0.0
        for window in self._windows(coded, len(nodes)):
            matcher = self.matcher(window, len(nodes))
            check(matcher, program, window, _core(window), nodes)
            instances += matcher.count(program, _core(window), table)
        yield 0, instances

    def _windows(self, coded: Span, nodes: int) -> Iterator[Span]:
        """Short windows keep the index in the cache."""
        usual, core, delta = max(_CACHED_EDGES, nodes), (coded.core, len(coded)), self.rules.delta
        for _, cut, stop in cut_windows(coded.time[::_STEP], _STEP, core, delta, usual, len(coded)):
            yield coded.window(cut, stop, delta)

    def _memory(self, coded: Span, nodes: int) -> tuple[int, int]:
        """The most that the search takes, and what each motif of a batch adds."""
        hub, layers = int(np.bincount(coded.ends.reshape(-1)).max()), len(self.layers)
        events = len(coded) * layers
        needed = events * MEMORY_PER_EVENT + nodes * layers * _MEMORY_PER_NODE
        needed += hub * _MEMORY_PER_HUB_EDGE + min(hub, nodes) * _MEMORY_PER_LEAF
        cells = nodes * max(self.motif_set.patterns[motif].nodes for motif in self.motifs)
        return needed, cells * _MEMORY_PER_CELL + events * _MEMORY_PER_STEP


def code_nodes(span: Span) -> tuple[Span, np.ndarray]:
    """Number a span's nodes from 0. Also return their numbers in the stream."""
    codes, firsts = code_keys(span.ends.reshape(-1))
    return replace(span, ends=codes.reshape(-1, 2)), span.ends.reshape(-1).take(firsts)


def tally_of(
    table: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    columns: np.ndarray,
    motif_set: MotifSet,
    instances: float,
) -> Tally:
    """Empty a table, whose rows are `nodes` and are sorted by `order`, into a tally."""
    lengths, entries, sums = pack_table(table, order, columns, len(motif_set.columns))
    # Both ends of a lone pair without direction are in its one column.
    holders = np.array([pattern.positions.count(1) for pattern in motif_set.patterns], np.uint64)
    totals = sums.take(motif_set.motif_starts) // holders
    filled = np.flatnonzero(lengths)
    return Tally(nodes.take(order.take(filled)), lengths.take(filled), entries, totals, instances)


def _core(span: Span) -> np.ndarray:
    return np.arange(span.core, len(span), dtype=np.uint32)


@lru_cache(maxsize=16)
def _batches(counter: Counter, size: int) -> list[Batch]:
    patterns, starts = counter.motif_set.patterns, counter.motif_set.motif_starts
    ordered = sorted(counter.motifs, key=lambda motif: search_order(patterns[motif]))
    found = []
    for motifs in batched(ordered, size, strict=False):
        chosen = [patterns[motif] for motif in motifs]
        program = Program.counting(chosen, counter.conditions, counter.rules.only_delta)
        columns = [starts[m] + place for m in motifs for place in range(len(patterns[m].columns))]
        found.append(Batch(program, np.array(motifs), np.array(columns)))
    return found
