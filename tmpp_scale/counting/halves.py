"""Count two interleaved halves of a stream, to see what replicates.

Blocks of consecutive edges go to the halves in turn. Each half has its own copy of every node, so
one count serves both, and no instance has edges of both.
"""

from dataclasses import dataclass, replace

import numpy as np

from tmpp_scale.counting.engine import Counting, Settings, partials_of
from tmpp_scale.counting.sums import Block
from tmpp_scale.counting.watched.plan import Watched
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.lookup import take_rows
from tmpp_scale.runtime.arrays import Concatenated, LazyArray
from tmpp_scale.runtime.job import Job

_DELTAS_PER_BLOCK, _FEWEST_BLOCKS, _MOST_BLOCKS, _SMALLEST_BLOCK = 4, 16, 4096, 8
_PROBES = 33


def count_halves(
    job: Job, edges: Edges, settings: Settings, nodes: np.ndarray, snapshots: np.ndarray
) -> np.ndarray:
    """Return the counts [half, row, column] of a few nodes and snapshots, at one delta."""
    size = _block_size(edges, edges.clock.whole_ticks(settings.deltas[0]))
    labels = Concatenated([edges.labels] * 2, edges.labels[:0])
    halved = replace(edges, ends=_Halved(edges.ends, size), labels=labels, store=None)
    distinct, places = np.unique(nodes, return_inverse=True)
    copies = (2 * distinct[:, None] + np.arange(2)).reshape(-1)
    counting = Counting(job, halved, settings, Watched(settings.kernel(halved), job.share(copies)))
    (counted,) = counting.count_by_delta(counting.plan())
    wanted = (2 * places + np.arange(2)[:, None]) * counting.groups + snapshots
    keys = np.sort(wanted, axis=None)

    def row_of(found: np.ndarray) -> np.ndarray:
        """A node's other snapshots go to a spare row."""
        return np.where(np.isin(found, keys), keys.searchsorted(found), len(keys))

    block = Block(0, slice(0, len(keys) + 1), 0, int(keys[-1]) + 1, row_of)
    return block.sum(partials_of(counted[0]), counting.motif_set)[keys.searchsorted(wanted)]


def _block_size(edges: Edges, delta: int) -> int:
    """Blocks are longer than delta if they can be, so that a burst seldom shows in both halves."""
    places = np.linspace(0, len(edges) - 1, _PROBES).astype(np.int64)
    earlier = [max(tick - delta, edges.span[0]) for tick in take_rows(edges.time, places).tolist()]
    within = np.median(places - edges.search(np.array(earlier)))
    size = min(_DELTAS_PER_BLOCK * within, len(edges) / _FEWEST_BLOCKS)
    return int(max(size, len(edges) / _MOST_BLOCKS, _SMALLEST_BLOCK))


@dataclass(frozen=True)
class _Halved:
    """The ends of edges, where node v is 2v in one half and 2v + 1 in the other."""

    ends: LazyArray
    size: int
    dtype = np.dtype(np.uint32)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ends.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        ends = self.ends[rows] << 1
        for first in range(self.size + start - start % (2 * self.size), stop, 2 * self.size):
            ends[max(first - start, 0) : first + self.size - start] += 1
        return ends
