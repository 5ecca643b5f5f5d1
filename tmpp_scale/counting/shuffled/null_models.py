"""Null models: streams that keep the observed times, and shuffle what happens at them.

A stream of any size is shuffled in blocks. Each block sends its rows to all blocks, in the numbers
that a uniform shuffle would, and each then shuffles what it was sent.
"""

from dataclasses import dataclass
from functools import partial
from itertools import batched, product

import numpy as np

from tmpp_scale.counting.shuffled.kernels.permute import shuffle, undo_loops
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.arrays import Concatenated
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.shuffle import Segment, gather_partition, send_partitions

NULLS = ("times", "targets")
MOST_EDGES = 10**9 - 1
"""The limit of NumPy's hypergeometric draws."""
_BLOCK = 1 << 21
_NO_ENDS = np.empty((0, 2), np.uint32)


@dataclass(frozen=True)
class Shuffler:
    edges: Edges
    scratch: Scratch
    null: str
    seed: int

    def make(self, job: Job, replicates: range) -> list[Concatenated]:
        """Return the ends of some replicates, which lie in scratch."""
        blocks = range(len(self._bounds) - 1)
        items = list(product(replicates, blocks))
        sent: dict[int, list[Segment]] = {}
        if len(blocks) > 1:
            planned = job.stage("Planning the shuffle", self._plan, replicates)
            task = partial(self._send, dict(zip(replicates, planned, strict=True)))
            segments = batched(job.stage("Partitioning", task, items), len(blocks), strict=True)
            sent = dict(zip(replicates, map(list, segments), strict=True))
            job.release(planned)
        mixed = iter(job.stage("Shuffling", partial(self._mix, sent), items))
        job.release(*sent.values())
        return [Concatenated([next(mixed) for _ in blocks], _NO_ENDS) for _ in replicates]

    @property
    def _bounds(self) -> np.ndarray:
        """Blocks are of about one size, so that each has the edges to repair its self-loops."""
        blocks = -(-len(self.edges) // _BLOCK)
        return np.arange(blocks + 1) * len(self.edges) // max(blocks, 1)

    def _observed(self, block: int) -> np.ndarray:
        return self.edges.ends[slice(*self._bounds[block : block + 2].tolist())]

    def _moving(self, block: int) -> np.ndarray:
        """A copy of what the null moves: both ends of each edge as one number, or the target."""
        ends = self._observed(block)
        return ends.copy().view(np.uint64)[:, 0] if self.null == "times" else ends[:, 1].copy()

    def _seeds(self, *place: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=place)

    def _plan(self, replicate: int) -> ScratchArray:
        """How many rows each block sends to each."""
        random, room = np.random.default_rng(self._seeds(replicate)), np.diff(self._bounds)
        sizes = np.empty((len(room), len(room)), np.int64)
        for block, size in enumerate(room.tolist()):
            sizes[block] = random.multivariate_hypergeometric(room, size)
            room -= sizes[block]
        return self.scratch.put(sizes)

    def _send(self, planned: dict[int, ScratchArray], item: tuple[int, int]) -> Segment:
        replicate, block = item
        values = self._moving(block)
        shuffle(values, self._seeds(*item).generate_state(3, np.uint64)[2])
        return send_partitions(self.scratch, values, planned[replicate][block : block + 1][0])

    def _mix(self, sent: dict[int, list[Segment]], item: tuple[int, int]) -> ScratchArray:
        replicate, block = item
        if sent:
            values = np.concatenate(gather_partition(sent[replicate], block))
        else:
            values = self._moving(block)
        seeds = self._seeds(*item).generate_state(2, np.uint64)
        shuffle(values, seeds[0])
        if self.null == "times":
            ends = values.view(np.uint32).reshape(-1, 2)
        else:
            sources = self._observed(block)[:, 0].copy()
            if not undo_loops(sources, values, seeds[1]):
                raise TmppError(
                    "one node is in nearly all edges, so targets cannot be shuffled without"
                    " making self-loops; use `null='times'`"
                )
            ends = np.stack([sources, values], axis=1)
        return self.scratch.put(ends)
