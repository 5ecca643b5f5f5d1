"""The kernel for any patterns and definitions, as plans see it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tmpp_scale.counting.entries import add_entries
from tmpp_scale.counting.kernel import EdgeSample, Piece, Span, Tally
from tmpp_scale.counting.patterns import work
from tmpp_scale.counting.patterns.counter import MEMORY_PER_EVENT, Counter, code_nodes, tally_of
from tmpp_scale.counting.patterns.matcher import Matcher, Rules
from tmpp_scale.counting.patterns.nearby import near_nodes
from tmpp_scale.counting.patterns.program import Program, is_swept
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.windows import Window
from tmpp_scale.motifs.families import conditions_of
from tmpp_scale.motifs.grid import DIRECTED, UNDIRECTED, MotifSet
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.progress import notify
lazy from tmpp_scale.counting.three_edge.kernel import ThreeEdgeKernel

_SMALLEST_CORE, _LARGEST_CORE, _FEWEST_PIECES = 1 << 17, 1 << 20, 16
_MOST_EVENTS = 1 << 28
"""The index keeps places in 32 bits, and fans multiply three counts of events."""
_SPARE_MEMORY = 1.3
_WORTH_TELLING = 5


@dataclass(frozen=True)
class PatternKernel:
    motif_set: MotifSet
    rules: Rules
    """With any delta, as each piece has its own."""
    edges: Edges
    """Those whose nodes and times a refusal names."""
    allow_slow: bool = False

    def window_sizes(self, edges: int, budget: Budget) -> tuple[int, int]:
        usual = min(max(edges // _FEWEST_PIECES, _SMALLEST_CORE), _LARGEST_CORE)
        return usual, min(budget.task // self.memory_per_edge, _MOST_EVENTS // self._layers)

    def balance(
        self, job: Job, edges: Edges, pieces: list[Piece], effort: float, nodes: LazyArray | None
    ) -> list[Piece]:
        _, most = self.window_sizes(len(edges), job.budget)
        balanced: list[Piece] = []
        costs: list[work.Cost] = []
        seconds = 0.0
        for delta in dict.fromkeys(piece.delta for piece in pieces):
            density = work.Density.of(edges, delta)
            probes = density.probes()
            task = partial(self._probe, edges, delta, most, nodes)
            found = job.stage("Estimating the work", task, probes)
            elapsed = density.spread(probes, found)
            costs += found
            for piece in (piece for piece in pieces if piece.delta == delta):
                seconds += effort * density.seconds(piece.window, elapsed)
                balanced += density.divide(piece, min(effort, 1) * elapsed, most)
        seconds /= job.executor.threads
        if seconds > work.MOST_SECONDS and not self.allow_slow:
            raise work.too_slow(self.edges, seconds, max(costs, key=lambda cost: cost.seconds))
        if seconds > _WORTH_TELLING:
            notify(f"The search for the motifs will take about {work.duration(seconds)}.")
        return balanced

    def split(self, job: Job, edges: Edges, crowded: list[Piece]) -> list[Piece]:
        halo = 0
        for piece in crowded:
            density = work.Density.of(edges, piece.delta)
            halo = max(halo, density.longest_halo(piece.window))
        reason = f"other motifs than the 36 need the {halo:,} edges of one `delta` in one task"
        # Nodes take room too, and a larger budget may hold scratch arrays in a part of it.
        raise job.budget.too_small(2.5 * halo * self.memory_per_edge, reason)

    def near(self, span: Span, nodes: np.ndarray, delta: int) -> Span:
        rules = replace(self.rules, delta=delta)
        return span.take(near_nodes(span, nodes, self.motif_set.patterns, rules))

    def count(self, span: Span, piece: Piece, budget: Budget) -> Iterator[Tally]:
        if span.core == len(span):
            return
        sample = piece.sample
        if self._three_edge and (sample is None or sample.sweeps):
            yield from self._count_three_edge(span, piece, budget)
        shares: list[tuple[tuple[int, ...], EdgeSample | None]] = [(self._others, None)]
        if sample is not None:
            shares = [(self._swept * sample.sweeps, None), (self._searched, sample)]
        for motifs, drawn in shares:
            if motifs and (drawn is None or drawn.classes):
                counter = self._counter(motifs, piece.delta)
                yield from counter.count(span, budget, self._check, drawn)

    def count_by_edge(
        self, coded: Span, nodes: int, delta: int, cuts: list[int]
    ) -> Iterator[np.ndarray]:
        """Between each two cuts, yield [edge, motif]: the instances that end with each edge."""
        motifs = tuple(range(len(self.motif_set.motifs)))
        return self._counter(motifs, delta).count_by_edge(coded, nodes, cuts, self._check)

    @property
    def sampled_motifs(self) -> tuple[int, ...]:
        return self._searched

    @cached_property
    def _three_edge(self) -> tuple[int, ...]:
        """Where the motifs of the three-edge kernel are, if it can count them all."""
        family = (DIRECTED if self.rules.directed else UNDIRECTED).patterns
        places = {pattern: place for place, pattern in enumerate(self.motif_set.patterns)}
        whole = self.rules.only_delta and all(pattern in places for pattern in family)
        return tuple(places[pattern] for pattern in family) if whole else ()

    @cached_property
    def _others(self) -> tuple[int, ...]:
        return tuple(m for m in range(len(self.motif_set.motifs)) if m not in self._three_edge)

    @cached_property
    def _swept(self) -> tuple[int, ...]:
        patterns = self.motif_set.patterns
        return tuple(m for m in self._others if self.rules.only_delta and is_swept(patterns[m]))

    @cached_property
    def _searched(self) -> tuple[int, ...]:
        return tuple(motif for motif in self._others if motif not in self._swept)

    @cached_property
    def _layers(self) -> int:
        return 1 + len(conditions_of(self.motif_set.patterns))

    @property
    def memory_per_edge(self) -> int:
        return int(_SPARE_MEMORY * MEMORY_PER_EVENT) * self._layers

    def _counter(self, motifs: tuple[int, ...], delta: int) -> Counter:
        return Counter(self.motif_set, motifs, replace(self.rules, delta=delta))

    def _probe(
        self, edges: Edges, delta: int, most: int, nodes: LazyArray | None, window: Window
    ) -> work.Cost:
        start, core, stop = window
        if not self._others or core - start >= most:
            return work.Cost()
        read = Window(start, core, min(stop, start + most))
        span = Piece(read, delta).load(edges)
        span = span.take(np.flatnonzero(span.ends[:, 0] != span.ends[:, 1]))
        span = span if nodes is None else self.near(span, nodes[:], delta)
        if span.core == len(span):
            return work.Cost()
        coded, numbers = code_nodes(span)
        counter = self._counter(self._others, delta)
        matcher, (batch,) = counter.matcher(coded, len(numbers)), counter.batches()
        last_edges = np.arange(span.core, len(span))
        cost = work.rehearse(matcher, batch.program, span, last_edges, numbers, thorough=True)
        return cost._replace(seconds=cost.seconds * (stop - core) / (read.stop - core))

    def _check(
        self,
        matcher: Matcher,
        program: Program,
        span: Span,
        last_edges: np.ndarray,
        nodes: np.ndarray | None,
    ) -> None:
        """Refuse a stretch that the probes missed, if it alone is past the limit."""
        if not self.allow_slow:
            cost = work.rehearse(matcher, program, span, last_edges, nodes)
            if cost.seconds > work.MOST_SECONDS:
                raise work.too_slow(self.edges, cost.seconds, cost)

    def _count_three_edge(self, span: Span, piece: Piece, budget: Budget) -> Iterator[Tally]:
        family = DIRECTED if self.rules.directed else UNDIRECTED
        columns = np.array([self.motif_set.columns.index(column) for column in family.columns])
        folding = np.array(family.folding, np.uint16)
        halved = budget.holding(budget.task // 2)
        for tally in ThreeEdgeKernel(family, self.rules.strict).count(span, piece, halved):
            rows = np.arange(len(tally.nodes))
            table = np.zeros((len(rows), len(columns)), np.uint64)
            add_entries(rows, tally.lengths.astype(np.int64), tally.entries, folding, table)
            moved = tally_of(table, rows, tally.nodes, columns, self.motif_set, tally.instances)
            # Parts by colours have negative weights, so their sums cannot be halved for pairs.
            moved.totals[list(self._three_edge)] = tally.totals
            yield moved
