"""The batch plan: score windows in time order, and shuffle the values to the input's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.per_event.kernel import CHUNK, EventKernel, Events, TooCrowded
from tmpp_scale.counting.per_event.kernels.pack import MOST_ENTRIES, pack_values
from tmpp_scale.counting.per_event.kernels.tables import MOST_EVENTS
from tmpp_scale.edges.edge_list import INDEX_STEP, Edges
from tmpp_scale.edges.windows import Window, halo_starts
from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.budget import MB, Budget, out_of_memory
from tmpp_scale.runtime.compiled.factorize import code_keys
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.reserve import reserve
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Records, Segment, send

_SMALLEST_CORE, _LARGEST_CORE, _FEWEST_PIECES = 1 << 16, 1 << 20, 16
_MEMORY_PER_EDGE = 64
_SEGMENT_MEMORY, _SEGMENT_COPIES = 6 * MB, 11
"""Sorting a segment by row takes several times its size."""


class Piece(NamedTuple):
    window: Window
    held: tuple[int, ...]
    """For each delta, no more than this many of its events lie within one."""


@dataclass(frozen=True)
class _WindowScorer:
    kernel: EventKernel
    edges: Edges
    row: LazyArray
    deltas: list[int]
    scratch: Scratch
    budget: Budget

    def __call__(self, piece: Piece) -> list[Segment]:
        with reserve(self.budget, self.scratch, self.memory(piece)) as granted:
            if (memory := granted.task - self._own_memory(piece)) <= 0:
                raise TooCrowded
            return self._score(piece, memory)

    def memory(self, piece: Piece) -> int:
        """The most that it can take. Repeated pairs and nodes take far less."""
        edges = piece.window.stop - piece.window.start
        return self._own_memory(piece) + sum(self.kernel.memory(edges, n) for n in piece.held)

    def _own_memory(self, piece: Piece) -> int:
        edges = piece.window.stop - piece.window.start
        return edges * _MEMORY_PER_EDGE + _SEGMENT_MEMORY * _SEGMENT_COPIES

    def _score(self, piece: Piece, memory: int) -> list[Segment]:
        start, core, stop = piece.window
        ends, time = self.edges.read(start, stop)
        codes, firsts = code_keys(ends.reshape(-1))
        coded = codes.reshape(-1, 2), np.require(time, None, ["C", "W"]), core - start, len(firsts)
        del ends, time, firsts
        flags = None if self.edges.flags is None else self.edges.flags[start:stop]
        needs = [self.kernel.memory(stop - start, held) for held in piece.held]
        by_delta = [
            self.kernel.values(Events(*coded, held, flags), delta, memory * need // sum(needs))
            for delta, held, need in zip(self.deltas, piece.held, needs, strict=True)
        ]
        chunks = (
            np.hstack(parts) if len(parts) > 1 else parts[0]
            for parts in zip(*by_delta, strict=True)
        )
        return list(self._send(self.row[core:stop], chunks))

    def _send(self, rows: np.ndarray, chunks: Iterator[np.ndarray]) -> Iterator[Segment]:
        width, most = len(self.deltas) * len(self.kernel.names), _SEGMENT_MEMORY // 2
        entries = np.empty(most + MOST_ENTRIES * CHUNK * width, np.uint16)
        lengths = np.empty_like(rows)
        first = done = used = 0
        for values in chunks:
            used += pack_values(values, lengths[done:], entries[used:])
            done += len(values)
            if used >= most or done == len(rows):
                yield send(
                    self.scratch, Records(rows[first:done], (entries[:used],), lengths[first:done])
                )
                first, used = done, 0


def score_events(job: Job, kernel: EventKernel, edges: Edges, deltas: list[int]) -> list[Segment]:
    """Return the packed values of the edges after their halo, keyed by their rows."""
    assert edges.row is not None
    task = _WindowScorer(kernel, edges, edges.row, deltas, job.scratch, job.budget)
    usual = min(max(len(edges) // _FEWEST_PIECES, _SMALLEST_CORE), _LARGEST_CORE)
    while usual > _SMALLEST_CORE and task.memory(_quiet_piece(usual, deltas)) > job.budget.task / 2:
        usual //= 2
    (pieces,) = job.stage("Planning", partial(_cut, edges, deltas), [usual])
    if any(max(piece.held) > MOST_EVENTS for piece in pieces):
        raise TmppError(f"more than {MOST_EVENTS:,} events lie within one `delta`; shorten it")
    # The largest go first, so that one that cannot fit is soon found, and threads end together.
    order = sorted(range(len(pieces)), key=lambda number: -task.memory(pieces[number]))
    try:
        found = job.stage("Scoring", task, [pieces[number] for number in order])
    except TooCrowded:
        largest = pieces[order[0]]
        reason = f"about {max(largest.held):,} events lie within one `delta`"
        raise out_of_memory(task.memory(largest), reason) from None
    # In time order again, since that is the order of a row's several targets.
    return [segment for at in np.argsort(order) for segment in found[at]]


def _quiet_piece(edges: int, deltas: list[int]) -> Piece:
    return Piece(Window(0, 0, edges), (0,) * len(deltas))


def _cut(edges: Edges, deltas: list[int], usual: int) -> list[Piece]:
    """A core is at least as long as its halo, so no event is passed over more than twice or so."""
    index = edges.time_index[:]
    steps = np.arange(len(index))
    if edges.halo == len(edges):
        return []
    # For each delta and each step of the index, a step before its halo.
    reach = np.array([np.maximum(halo_starts(index, steps, delta) - 1, 0) for delta in deltas])
    pieces, core = [], edges.halo
    while core < len(edges):
        start = int(reach[:, core // INDEX_STEP].min()) * INDEX_STEP
        stop = core + max(usual, core - start)
        stop = len(edges) if stop + usual // 2 > len(edges) else stop
        within = slice(start // INDEX_STEP, -(-stop // INDEX_STEP))
        held = (steps[within] + 1 - reach[:, within]).max(axis=1) * INDEX_STEP
        pieces.append(
            Piece(Window(start, core, stop), tuple(np.minimum(held, stop - start).tolist()))
        )
        core = stop
    return pieces
