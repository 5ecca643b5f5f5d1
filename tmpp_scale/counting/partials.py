"""The task that counts a piece, and sends its partial counts on to the sum.

A partial is a segment of the shuffle. Its keys are `node * groups + group`, and its rows are
entries. A group is a snapshot, and without snapshots there is one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from tmpp_scale.counting.by_snapshot import Stack, by_snapshot
from tmpp_scale.counting.kernel import Kernel, Piece, Stackable, Tally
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


class _Grouped(NamedTuple):
    tally: Tally
    group: int | np.ndarray
    """That of all its nodes, or of each."""
    totals: dict[int, np.ndarray]


class _Unit:
    """Collects the tallies that may be added together."""

    def __init__(self) -> None:
        self.partials: list[Segment] = []
        self.totals: dict[int, np.ndarray] = {}
        self.instances = 0.0
        self._waiting: list[Records] = []

    def add(self, grouped: _Grouped, groups: int) -> None:
        tally, group, totals = grouped
        for number, own in totals.items():
            self.totals[number] = self.totals[number] + own if number in self.totals else own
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
        for grouped in self._tallies(piece, budget):
            tally = grouped.tally
            units[tally.unit].add(grouped, groups)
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

    def _tallies(self, piece: Piece, budget: Budget) -> Iterator[_Grouped]:
        kernel, span = self.kernel, piece.load(self.streams[piece.stream])
        stack = isinstance(kernel, Stackable) and piece.part is None
        for part in by_snapshot(span, piece.delta, self.snapshots, stack):
            if isinstance(part, Stack):
                for tally in kernel.count(part.span, piece, budget):
                    yield _unstack(cast(Stackable, kernel), tally, part)
            else:
                for tally in kernel.count(part[1], piece, budget):
                    yield _Grouped(tally, part[0], {part[0]: tally.totals})


def _unstack(kernel: Stackable, tally: Tally, stack: Stack) -> _Grouped:
    groups = stack.groups[tally.nodes]
    distinct, rows = np.unique(groups, return_inverse=True)
    totals = kernel.totals(rows, len(distinct), tally)
    real = replace(tally, nodes=stack.nodes[tally.nodes])
    return _Grouped(real, groups, dict(zip(distinct.tolist(), totals, strict=True)))
