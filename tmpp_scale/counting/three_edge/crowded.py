"""Split a window that is too large for one task, by a shuffle on its nodes' colours."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.kernel import Piece, Span
from tmpp_scale.counting.three_edge import colours, memory
from tmpp_scale.counting.three_edge.kernels.prune import in_triangles
from tmpp_scale.counting.three_edge.shapes import Shapes
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.windows import Window
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.reserve import reserve
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Segment, gather_partition, send_partitions

_BLOCK = 1 << 19

type _Partitioner = Callable[[np.ndarray, np.ndarray, int], colours.Partitions]


@dataclass(frozen=True)
class ColourPart:
    segments: list[Segment]
    partitions: tuple[int, ...]
    shapes: Shapes
    centres: range = range(colours.BUCKETS)
    """The buckets of the centres, if the shapes are stars."""

    def load(self, window: Window) -> Span:
        found = [*gather_partition(self.segments, number) for number in self.partitions]
        return colours.merge_partitions(found, window.core)


class _Split(NamedTuple):
    """How a window is counted."""

    colours: int
    """For triangles, or without `centres` for all shapes. 0 where `sides` make them needless."""
    memory: int
    centres: dict[range, int]
    """Groups of buckets for stars, with their edges, unless a hub is too large."""
    sides: Segment | None = None
    """The edges that lie in triangles, as one partition."""

    def partitioners(self) -> Sequence[_Partitioner]:
        by_colours = [partial(colours.by_colours, self.colours, 0)] * (self.colours > 0)
        return by_colours + [partial(colours.by_centres, [*self.centres])] * bool(self.centres)

    def pieces(self, whole: Piece, sent: list[list[Segment]]) -> Iterator[Piece]:
        """`sent` has the segments of each of the partitioners."""
        if self.sides is not None:
            part = ColourPart([self.sides], (0,), Shapes.TRIANGLES)
            yield replace(whole, part=part, memory=memory.to_load(self.sides.rows))
        for partitions, weight in colours.colour_sets(self.colours) if self.colours else ():
            part = ColourPart(sent[0], partitions, Shapes.TRIANGLES if self.centres else Shapes.ALL)
            yield replace(whole, weight=weight * whole.weight, part=part, memory=self.memory)
        for number, (centres, load) in enumerate(self.centres.items()):
            part = ColourPart(sent[-1], (number,), Shapes.STARS, centres)
            yield replace(whole, part=part, memory=memory.to_load(load))


def split_by_colours(job: Job, edges: Edges, crowded: list[Piece]) -> list[Piece]:
    windows = [piece.window for piece in crowded]
    splits = job.stage("Measuring", partial(_measure, edges, job.scratch, job.budget), windows)
    blocks = [
        (partitioner, block)
        for window, split in zip(windows, splits, strict=True)
        for partitioner in split.partitioners()
        for block in _blocks(window)
    ]
    sent = iter(job.stage("Splitting by colours", partial(_send, edges, job.scratch), blocks))
    pieces: list[Piece] = []
    for piece, split in zip(crowded, splits, strict=True):
        own = [[next(sent) for _ in _blocks(piece.window)] for _ in split.partitioners()]
        pieces += split.pieces(piece, own)
    return pieces


def _blocks(window: Window) -> list[slice]:
    starts = range(window.start, window.stop, _BLOCK)
    return [slice(start, min(start + _BLOCK, window.stop)) for start in starts]


def _measure(edges: Edges, scratch: Scratch, budget: Budget, window: Window) -> _Split:
    blocks = (colours.BucketCounts.take(edges.ends[rows], salt=0) for rows in _blocks(window))
    counts = reduce(operator.add, blocks)
    if (loads := counts.loads()).max() > memory.most_edges(budget.alone()):
        return _Split(*memory.choose_colours(counts, Shapes.ALL, budget), {})
    groups = counts.group_centres(min(memory.most_edges(budget) // 4, _BLOCK))
    centres = {group: int(loads[group].sum()) for group in groups}
    if (sides := _find_sides(edges, scratch, budget, window)) is not None:
        return _Split(0, 0, centres, sides)
    return _Split(*memory.choose_colours(counts, Shapes.TRIANGLES, budget), centres)


def _find_sides(edges: Edges, scratch: Scratch, budget: Budget, window: Window) -> Segment | None:
    """In a sparse graph few edges are in any triangle. Finding them costs far less than colours."""
    # A watch list's edges have more nodes than labels.
    nodes = 1 + max(int(edges.ends[rows].max()) for rows in _blocks(window))
    needed = memory.to_filter(window.stop - window.start, nodes)
    if needed > budget.alone().task:
        return None
    with reserve(budget, scratch, needed):
        ends = np.require(edges.ends[window.start : window.stop], None, ["C", "W"])
        kept = np.flatnonzero(in_triangles(ends, nodes))
        if len(kept) > memory.most_edges(budget.alone()):
            return None
        rows = colours.as_rows(ends, edges.time[window.start : window.stop], window.start, kept)
        return send_partitions(scratch, rows, np.array([len(rows)]))


def _send(edges: Edges, scratch: Scratch, item: tuple[_Partitioner, slice]) -> Segment:
    partitioner, rows = item
    return send_partitions(scratch, *partitioner(*edges.read(rows.start, rows.stop), rows.start))
