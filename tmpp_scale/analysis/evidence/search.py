"""Search edges of any size for the instances in which one node holds some positions."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tmpp_scale.analysis.evidence.instances import Finder
from tmpp_scale.counting.engine import Settings
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.grid import MOTIF_EDGES, split_column
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job
from tmpp_scale.tables.scan import reserve

MOST_INSTANCES = 10_000_000
_BLOCK, _FEWEST_SEARCHED = 1 << 19, 1 << 17
_BYTES_PER_EDGE, _BYTES_PER_LISTED_EDGE = 320, 134

Piece = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Some edges in time order: their places among all, their ends and their times."""


class Search:
    """Reads only the edges that can share an instance with the node, a stretch at a time."""

    def __init__(self, job: Job, edges: Edges, node: int, settings: Settings) -> None:
        self._job, self._edges, self._node = job, edges, node
        self._delta = edges.clock.whole_ticks(settings.deltas[0])
        self._strict = settings.ties == "strict"
        self._starts = range(0, len(edges), _BLOCK)

    def instances(self, columns: list[str], last: range, most: int) -> list[np.ndarray]:
        """Return each instance's column, and the places, ends and times of its three edges."""
        found = Found(self._job.budget, 3, most)
        wide = any(
            own not in edge
            for motif, own in map(split_column, columns)
            for edge in MOTIF_EDGES[motif]
        )
        for piece, core in self._stretches(wide, last, found):
            finder = Finder(*piece[1:], self._delta, self._strict)
            within = range(*piece[0].searchsorted([max(core, last.start), last.stop]))
            for number, column in enumerate(columns):
                for triples in finder.find(self._node, column, within):
                    found.add(number, triples, piece)
                    if not found.room:
                        return found.arrays()
        return found.arrays()

    def _stretches(self, wide: bool, last: range, found: Found) -> Iterator[tuple[Piece, int]]:
        """Yield pieces, each with the place from which on it holds all that an instance needs."""
        own = self._job.stage(
            "Finding the node", partial(_own_edges, self._edges, self._node), self._starts
        )
        _, own_ends, own_time = _join(own)
        held: list[Piece] = []
        core = halo = 0
        for start, piece in zip(self._starts, own, strict=True):
            stop = min(start + _BLOCK, len(self._edges))
            if wide:
                earliest = self._shifted(self._edges.time[start : start + 1][0], -1)
                latest = self._shifted(self._edges.time[stop - 1 : stop][0], 1)
                near = own_ends[
                    own_time.searchsorted(earliest) : own_time.searchsorted(latest, "right")
                ]
                if len(near):
                    block = self._read(start, stop)
                    piece = _take(block, np.isin(block[1], near).any(axis=1))
            held.append(piece)
            size = sum(len(places) for places, _, _ in held)
            fits = found.may_hold(size, _BYTES_PER_EDGE)
            if size > halo and (size - halo >= max(halo, _FEWEST_SEARCHED) or stop >= last.stop):
                places, ends, time = _join(held)
                if fits:
                    yield (places, ends, time), core
                held = [_take((places, ends, time), time >= self._shifted(time[-1], -1))]
                core, halo = stop, len(held[0][0])
            if stop >= last.stop:
                return

    def _read(self, start: int, stop: int) -> Piece:
        return np.arange(start, stop), *self._edges.read(start, stop)

    def _shifted(self, tick: int, sign: int) -> int:
        return min(max(int(tick) + sign * self._delta, -(2**63)), 2**63 - 1)


class Found:
    """Collects instances. Past the memory a search only goes on to find all that it needs."""

    def __init__(self, budget: Budget, edges: int, most: int) -> None:
        self._budget, self._size, self._count = budget, edges * _BYTES_PER_LISTED_EDGE, 0
        self._need = 0, ""
        self.room = most
        empty = np.empty((0, edges), np.int64)
        self._parts = [(empty[:, 0], empty, np.empty((0, edges, 2), np.uint32), empty)]

    def may_hold(self, edges: int, bytes_each: int) -> bool:
        """Whether so many edges can be searched at once. If not, `arrays` will refuse."""
        return self._fits(edges * bytes_each, f"explaining this count holds {edges:,} edges")

    def add(self, column: int, rows: np.ndarray, piece: Piece) -> None:
        """Take as many as there is `room` for. `rows` are [instance, edge] places in the piece."""
        rows, (places, ends, time) = rows[: self.room], piece
        self._count, self.room = self._count + len(rows), self.room - len(rows)
        if self._count > MOST_INSTANCES:
            raise TmppError(f"there are over {MOST_INSTANCES:,} instances; set a `limit`")
        if self._fits(self._count * self._size, f"there are {self._count:,} instances to list"):
            self._parts.append((np.full(len(rows), column), places[rows], ends[rows], time[rows]))

    def arrays(self) -> list[np.ndarray]:
        """Each instance's column, and the places, ends and times of its edges."""
        reserve(self._budget, *self._need)
        return _join(self._parts)

    def _fits(self, size: int, reason: str) -> bool:
        self._need = max(self._need, (size, reason))
        return size <= self._budget.task * self._budget.threads


def _own_edges(edges: Edges, node: int, start: int) -> Piece:
    ends, time = edges.read(start, min(start + _BLOCK, len(edges)))
    places = np.flatnonzero(ends.reshape(-1) == node) // 2
    return start + places, ends[places], time[places]


def _take(piece: Piece, kept: np.ndarray) -> Piece:
    return piece[0][kept], piece[1][kept], piece[2][kept]


def _join(parts: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(field) for field in zip(*parts, strict=True)]
