"""Split a window that is too large for one task, by a shuffle on its nodes' colours."""

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple

from tmpp_scale.counting.kernel import Piece, Span
from tmpp_scale.counting.three_edge import colours, memory
from tmpp_scale.counting.three_edge.shapes import Shapes
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.windows import Window
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Segment, gather_partition, send_partitions

_BLOCK = 1 << 20


class _Split(NamedTuple):
    colours: int
    memory: int
    centres: list[tuple[tuple[int, ...], range, int]]
    """Groups of buckets of centres, with their partitions and edges, unless a hub is too large."""


@dataclass(frozen=True)
class ColourPart:
    segments: list[Segment]
    partitions: tuple[int, ...]
    shapes: Shapes
    centres: range = range(colours.BUCKETS)
    """The buckets of the centres, if the shapes are stars."""

    def load(self, window: Window) -> Span:
        found = [
            colours.touching(edges, self.centres) if self.shapes is Shapes.STARS else edges
            for partition in self.partitions
            for edges in gather_partition(self.segments, partition)
        ]
        return colours.merge_partitions(found, window.core)


def split_by_colours(job: Job, edges: Edges, crowded: list[Piece]) -> list[Piece]:
    windows = [piece.window for piece in crowded]
    splits = job.stage("Measuring", partial(_measure, edges, job.budget), windows)
    blocks = [
        (count, block)
        for window, (count, *_) in zip(windows, splits, strict=True)
        for block in _blocks(window)
    ]
    sent = iter(job.stage("Splitting by colours", partial(_send, edges, job.scratch), blocks))
    pieces = []
    for piece, (count, size, groups) in zip(crowded, splits, strict=True):
        segments = list(islice(sent, len(_blocks(piece.window))))
        shapes = Shapes.TRIANGLES if groups else Shapes.ALL
        for partitions, weight in colours.colour_sets(count):
            part = ColourPart(segments, partitions, shapes)
            pieces.append(replace(piece, weight=weight * piece.weight, part=part, memory=size))
        for partitions, centres, load in groups:
            part = ColourPart(segments, partitions, Shapes.STARS, centres)
            pieces.append(replace(piece, part=part, memory=memory.to_load(load)))
    return pieces


def _blocks(window: Window) -> list[slice]:
    starts = range(window.start, window.stop, _BLOCK)
    return [slice(start, min(start + _BLOCK, window.stop)) for start in starts]


def _measure(edges: Edges, budget: Budget, window: Window) -> _Split:
    blocks = (colours.BucketCounts.take(edges.ends[rows], salt=0) for rows in _blocks(window))
    counts = reduce(operator.add, blocks)
    if (loads := counts.loads()).max() > memory.most_edges(budget.alone()):
        return _Split(*memory.choose_colours(counts, Shapes.ALL, budget), [])
    count, size = memory.choose_colours(counts, Shapes.TRIANGLES, budget)
    groups = counts.group_centres(count, min(memory.most_edges(budget) // 4, _BLOCK))
    return _Split(count, size, [(*group, int(loads[group[1]].sum())) for group in groups])


def _send(edges: Edges, scratch: Scratch, item: tuple[int, slice]) -> Segment:
    count, rows = item
    partitioned = colours.partition(*edges.read(rows.start, rows.stop), rows.start, count, salt=0)
    return send_partitions(scratch, *partitioned)
