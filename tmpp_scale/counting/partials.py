"""The task that counts a piece, and sends its partial counts on to the sum.

A partial is a segment of the shuffle. Its keys are `node * groups + group`, and its rows are
entries. A group is a snapshot, and without snapshots there is one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.kernel import Kernel, Piece, Span
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.runtime.budget import Budget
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


@dataclass(frozen=True)
class PieceCounter:
    kernel: Kernel
    streams: Sequence[Edges]
    snapshots: Snapshots | None
    scratch: Scratch
    budget: Budget

    def __call__(self, piece: Piece) -> Counted:
        groups = self.snapshots.count if self.snapshots else 1
        partials: list[Segment] = []
        totals: dict[int, np.ndarray] = {}
        instances, waiting, size = 0.0, [], 0
        for group, span in self._by_snapshot(piece.load(self.streams[piece.stream]), piece.delta):
            for tally in self.kernel.count(span, piece, self.budget):
                totals[group] = totals.get(group, 0) + tally.totals
                instances += tally.instances
                keys = tally.nodes.astype(np.int64) * groups + group
                waiting.append(Records(keys, (tally.entries,), tally.lengths.astype(np.int64)))
                size += tally.entries.nbytes + tally.nodes.nbytes
                if size > self.budget.task // _PARTIALS_PER_BUDGET:
                    partials.append(send(self.scratch, join(waiting)))
                    waiting, size = [], 0
        if size:
            partials.append(send(self.scratch, join(waiting)))
        table = np.array([*totals.values()], np.uint64).view(np.int64)
        table = table.reshape(-1, len(self.kernel.motif_set.motifs))
        return Counted(partials, np.array([*totals], np.int64), table, instances)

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
