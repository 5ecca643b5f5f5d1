"""The task that counts a piece, and sends its partial counts on to the sum.

A partial is a segment of the shuffle. Its keys are `node * groups + group`, and its rows are
entries. A group is a snapshot, and without snapshots there is one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.kernel import Kernel, Piece, Span, Tally
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.reserve import run_growing
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Records, Segment, join, send

_PARTIALS_PER_BUDGET = 32


class Counted(NamedTuple):
    """What counting a piece gave."""

    partials: list[Segment]
    groups: np.ndarray
    totals: np.ndarray
    """[group, motif], for the groups that have any."""
    instances: float
    unit: int = 0


class _Unit:
    """Collects the tallies that may be added together."""

    def __init__(self) -> None:
        self.partials: list[Segment] = []
        self.totals: dict[int, np.ndarray] = {}
        self.instances = 0.0
        self._waiting: list[Records] = []

    def add(self, tally: Tally, group: int, groups: int) -> None:
        self.totals[group] = self.totals.get(group, 0) + tally.totals
        self.instances += tally.instances
        if len(tally.nodes):
            keys = tally.nodes.astype(np.int64) * groups + group
            self._waiting.append(Records(keys, (tally.entries,), tally.lengths.astype(np.int64)))

    def flush(self, scratch: Scratch) -> None:
        if self._waiting:
            self.partials.append(send(scratch, join(self._waiting)))
            self._waiting = []


@dataclass(frozen=True)
class PieceCounter:
    kernel: Kernel
    streams: Sequence[Edges]
    snapshots: Snapshots | None
    scratch: Scratch
    budget: Budget

    def __call__(self, piece: Piece) -> list[Counted]:
        """Return what each unit gave. Without a sample of edges, there is one."""
        return run_growing(self.budget, self.scratch, piece.memory, partial(self._count, piece))

    def _count(self, piece: Piece, budget: Budget) -> list[Counted]:
        groups = self.snapshots.count if self.snapshots else 1
        units: dict[int, _Unit] = defaultdict(_Unit, {0: _Unit()})
        size = 0
        for group, span in self._by_snapshot(piece.load(self.streams[piece.stream]), piece.delta):
            for tally in self.kernel.count(span, piece, budget):
                units[tally.unit].add(tally, group, groups)
                size += tally.entries.nbytes + tally.nodes.nbytes
                if size > self.budget.task // _PARTIALS_PER_BUDGET:
                    for unit in units.values():
                        unit.flush(self.scratch)
                    size = 0
        counted = []
        for number, unit in units.items():
            unit.flush(self.scratch)
            table = np.array([*unit.totals.values()], np.uint64).view(np.int64)
            table = table.reshape(-1, len(self.kernel.motif_set.motifs))
            filled = np.array([*unit.totals], np.int64)
            counted.append(Counted(unit.partials, filled, table, unit.instances, number))
        return counted

    def _by_snapshot(self, span: Span, delta: int) -> Iterator[tuple[int, Span]]:
        """Cut the core where snapshots begin: an instance belongs to that of its last edge."""
        if span.core == len(span):
            return
        first, cuts = 0, []
        if self.snapshots is not None:
            first, last = (self.snapshots.number(span.time[at]) for at in (span.core, -1))
            ticks = [self.snapshots.start(number) for number in range(first + 1, last + 1)]
            cuts = np.searchsorted(span.time, np.array(ticks, np.int64)).tolist()
        for group, (core, stop) in enumerate(pairwise([span.core, *cuts, len(span)]), first):
            if core < stop:
                yield group, span.window(core, stop, delta)
