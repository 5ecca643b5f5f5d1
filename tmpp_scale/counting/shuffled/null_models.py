"""Null models: streams that keep the observed times, and shuffle what happens at them.

A stream of any size is shuffled in chunks. Chunks whose edges may change places form a group. Each
sends its rows to all of the group, in the numbers that a uniform shuffle would, and each then
shuffles what it was sent. The local null keeps edges within their block of time, so a chunk of
whole blocks is a group of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, batched, pairwise, product

import numpy as np

from tmpp_scale.counting.shuffled.kernels.permute import shuffle, shuffle_within, undo_loops
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.arrays import Concatenated, LazyArray
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.shuffle import Segment, gather_partition, send_partitions

NULLS = ("local", "times", "targets")
MOST_EDGES = 10**9 - 1
"""The limit of NumPy's hypergeometric draws."""
_CHUNK = 1 << 21
_NO_ENDS = np.empty((0, 2), np.uint32)


@dataclass(frozen=True)
class Shuffler:
    edges: Edges
    scratch: Scratch
    null: str
    seed: int
    block: int = 0
    """The ticks in a block of the local null."""
    flags: LazyArray | None = None
    """If given, these are moved in place of the ends. The same seeds move them in the same way."""

    def streams(self, job: Job, replicates: range) -> tuple[list[Edges], list[Concatenated]]:
        """Return some replicates, and what they hold in scratch. Flags go with their edges."""
        moved = self.make(job, replicates)
        streams = [replace(self.edges, ends=ends) for ends in moved]
        if self.edges.flags is None or self.null == "targets":
            return streams, moved
        flags = replace(self, flags=self.edges.flags).make(job, replicates)
        streams = [replace(stream, flags=own) for stream, own in zip(streams, flags, strict=True)]
        return streams, moved + flags

    def make(self, job: Job, replicates: range) -> list[Concatenated]:
        """Return the ends of some replicates, which lie in scratch."""
        chunks = range(len(self._bounds) - 1)
        sent: dict[int, list[Segment]] = {}
        if shared := self._shared:
            planned = job.stage("Planning the shuffle", self._plan, replicates)
            task = partial(self._send, dict(zip(replicates, planned, strict=True)))
            segments = job.stage("Partitioning", task, product(replicates, shared))
            sent = dict(
                zip(replicates, map(list, batched(segments, len(shared), strict=True)), strict=True)
            )
            job.release(planned)
        mix = partial(self._mix, sent)
        mixed = iter(job.stage("Shuffling", mix, product(replicates, chunks)))
        job.release(*sent.values())
        empty = _NO_ENDS if self.flags is None else np.empty(0, np.uint8)
        return [Concatenated([next(mixed) for _ in chunks], empty) for _ in replicates]

    @cached_property
    def _stretches(self) -> list[tuple[int, int, bool]]:
        """Ranges of edges that no edge leaves, and whether each is too long for one chunk."""
        count = len(self.edges)
        if self.null != "local":
            return [(0, count, True)] if count else []
        cuts, long = {0, count}, set()
        for place in range(_CHUNK // 2, count, _CHUNK // 2):
            first = self.edges.span[0]
            tick = int(self.edges.time[place : place + 1][0])
            tick -= (tick - first) % self.block
            end = min(tick + self.block, self.edges.span[1] + 1)
            start, stop = self.edges.search(np.array([tick, end])).tolist()
            cuts.add(start)
            if stop - start >= _CHUNK // 2:
                cuts.add(stop)
                long.add(start)
        return [(start, stop, start in long) for start, stop in pairwise(sorted(cuts))]

    @cached_property
    def _groups(self) -> list[range]:
        sizes = [
            -(-(stop - start) // _CHUNK) if long else 1 for start, stop, long in self._stretches
        ]
        return [range(*bounds) for bounds in pairwise(accumulate(sizes, initial=0))]

    @cached_property
    def _shared(self) -> list[int]:
        return [chunk for group in self._groups if len(group) > 1 for chunk in group]

    @cached_property
    def _bounds(self) -> np.ndarray:
        """A group's chunks are of about one size, so that each can repair its self-loops."""
        starts = [
            start + number * (stop - start) // len(group)
            for (start, stop, _), group in zip(self._stretches, self._groups, strict=True)
            for number in range(len(group))
        ]
        return np.array([*starts, len(self.edges)])

    def _rows(self, chunk: int) -> slice:
        return slice(*self._bounds[chunk : chunk + 2].tolist())

    def _moving(self, chunk: int) -> np.ndarray:
        """A copy of what the null moves: both ends of each edge as one number, or the target."""
        if self.flags is not None:
            return self.flags[self._rows(chunk)].astype(np.uint64)
        ends = self.edges.ends[self._rows(chunk)]
        return ends[:, 1].copy() if self.null == "targets" else ends.copy().view(np.uint64)[:, 0]

    def _seeds(self, *place: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=place)

    def _plan(self, replicate: int) -> ScratchArray:
        """How many rows each chunk sends to each."""
        random, room = np.random.default_rng(self._seeds(replicate)), np.diff(self._bounds)
        sizes = np.zeros((len(room), len(room)), np.int64)
        for group in self._groups:
            left = room[group].copy()
            for chunk in group:
                sizes[chunk, group] = random.multivariate_hypergeometric(left, room[chunk])
                left -= sizes[chunk, group]
        return self.scratch.put(sizes)

    def _send(self, planned: dict[int, ScratchArray], item: tuple[int, int]) -> Segment:
        replicate, chunk = item
        values = self._moving(chunk)
        shuffle(values, self._seeds(*item).generate_state(3, np.uint64)[2])
        return send_partitions(self.scratch, values, planned[replicate][chunk : chunk + 1][0])

    def _mix(self, sent: dict[int, list[Segment]], item: tuple[int, int]) -> ScratchArray:
        replicate, chunk = item
        if chunk in self._shared:
            values = np.concatenate(gather_partition(sent[replicate], chunk))
        else:
            values = self._moving(chunk)
        seeds = self._seeds(*item).generate_state(2, np.uint64)
        if self.null == "local":
            elapsed = (self.edges.time[self._rows(chunk)] - self.edges.span[0]).view(np.uint64)
            shuffle_within(values, elapsed, np.uint64(self.block), seeds[0])
        else:
            shuffle(values, seeds[0])
        if self.flags is not None:
            return self.scratch.put(values.astype(np.uint8))
        if self.null != "targets":
            ends = values.view(np.uint32).reshape(-1, 2)
        else:
            sources = self.edges.ends[self._rows(chunk)][:, 0].copy()
            if not undo_loops(sources, values, seeds[1]):
                raise TmppError(
                    "one node is in nearly all edges, so targets cannot be shuffled without"
                    " making self-loops; use `null='times'`"
                )
            ends = np.stack([sources, values], axis=1)
        return self.scratch.put(ends)
