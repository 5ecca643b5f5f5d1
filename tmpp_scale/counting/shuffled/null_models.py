"""Null models: streams that keep the observed times, and shuffle what happens at them.

A stream of any size is shuffled in blocks. Each block deals its rows to all blocks, in the numbers
that a uniform shuffle would, and each then shuffles what it was dealt.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.counting.shuffled.kernels.permute import shuffle, undo_loops
from tmpp_scale.edges.edge_list import Edges, Joined
from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

NULLS = ("times", "targets")
MOST_EDGES = 10**9 - 1
"""The limit of NumPy's hypergeometric draws."""
_BLOCK = 1 << 21
_NO_ENDS, _NO_TIMES = np.empty((0, 2), np.uint32), np.empty(0, np.int64)


@dataclass(frozen=True)
class Shuffler:
    edges: Edges
    shelf: Shelf
    null: str
    seed: int

    def make(self, job: Job, replicates: range) -> None:
        """Shelve some replicates, under names that start with `null.N.`."""
        blocks = range(len(self._sizes))
        items = [(replicate, block) for replicate in replicates for block in blocks]
        if len(blocks) > 1:
            job.stage("Planning the shuffle", self._plan, replicates)
            job.stage("Dealing", self._deal, items)
        job.stage("Shuffling", self._mix, items)
        for replicate in replicates if len(blocks) > 1 else ():
            self.shelf.drop(f"null.{replicate}.dealt.")

    def chain(self, replicates: int) -> Edges:
        """The observed edges, and then each replicate, as one stream to cut pieces from."""
        sizes = self._sizes
        ends = Joined(partial(self._read, len(sizes)), sizes * (replicates + 1), _NO_ENDS)
        time = Joined(self._read_time, [len(self.edges)] * (replicates + 1), _NO_TIMES)
        return replace(self.edges, ends=ends, time=time, survey=None)

    @property
    def _sizes(self) -> list[int]:
        """Blocks are of about one size, so that each has the edges to repair its self-loops."""
        blocks = -(-len(self.edges) // _BLOCK)
        return np.diff(np.arange(blocks + 1) * len(self.edges) // max(blocks, 1)).tolist()

    def _read(self, blocks: int, part: int, start: int, stop: int) -> np.ndarray:
        replicate, block = divmod(part, blocks)
        if replicate:
            return self.shelf.get(f"null.{replicate}.{block}")[start:stop]
        first = block * len(self.edges) // blocks
        return self.edges.ends[first + start : first + stop]

    def _read_time(self, replicate: int, start: int, stop: int) -> np.ndarray:
        return self.edges.time[start:stop]

    def _observed(self, block: int) -> np.ndarray:
        sizes = self._sizes
        return self._read(len(sizes), block, 0, sizes[block])

    def _moving(self, block: int) -> np.ndarray:
        """A copy of what the null moves: both ends of each edge as one number, or the target."""
        ends = self._observed(block)
        return ends.copy().view(np.uint64)[:, 0] if self.null == "times" else ends[:, 1].copy()

    def _seeds(self, *place: int) -> Any:
        return np.random.SeedSequence(self.seed, spawn_key=place)

    def _plan(self, replicate: int) -> None:
        random, room = np.random.default_rng(self._seeds(replicate)), np.array(self._sizes)
        shares = np.empty((len(room), len(room)), np.int64)
        for block, size in enumerate(self._sizes):
            shares[block] = random.multivariate_hypergeometric(room, size)
            room -= shares[block]
        self.shelf.put(f"null.{replicate}.dealt.shares", shares)

    def _deal(self, item: tuple[int, int]) -> None:
        replicate, block = item
        values = self._moving(block)
        shuffle(values, self._seeds(*item).generate_state(3, np.uint64)[2])
        shares = self.shelf.get(f"null.{replicate}.dealt.shares")[block]
        parts = np.split(values, np.cumsum(shares)[:-1])
        self.shelf.put_parts(f"null.{replicate}.dealt.{block}", parts)

    def _mix(self, item: tuple[int, int]) -> None:
        replicate, block = item
        names = [f"null.{replicate}.dealt.{source}" for source in range(len(self._sizes))]
        if len(names) > 1:
            values = np.concatenate([self.shelf.get_part(name, block) for name in names])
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
                    " making self-loops; use --null times"
                )
            ends = np.stack([sources, values], axis=1)
        self.shelf.put(f"null.{replicate}.{block}", ends)
