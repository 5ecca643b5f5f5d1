"""A plan is a list of weighted pieces. The counts are the weighted sum of one kernel over them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from tmpp_scale.counting import colours
from tmpp_scale.counting.shares import Share
from tmpp_scale.edges.edge_list import MARK_STEP, Edges
from tmpp_scale.edges.windows import Window, cut_windows, halo_starts
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

_MEMORY_PER_EDGE, _MEMORY_PER_NODE = 140, 1400
_MOST_EDGES = 1 << 28
"""The kernels keep positions, and products of counts of edges, in 32 bits."""
_SMALLEST_CORE, _LARGEST_CORE, _FEWEST_PIECES = 1 << 17, 1 << 20, 16
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Piece:
    """A share of the instances that end in a window's core, among all its edges or some piles."""

    window: Window
    delta: int
    axis: int = 0
    """Which of the result's deltas this is."""
    weight: int = 1
    piles: tuple[int, ...] | None = None
    share: Share = Share.ALL
    centres: range = range(colours.SHADES)
    """The shades of the centres, if the share is stars."""

    def load(self, edges: Edges, shelf: Shelf) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the ends, the times, and the number of edges in the halo."""
        start, core, stop = self.window
        if self.piles is None:
            return *edges.read(start, stop), core - start
        piles = [
            colours.touching(pile, self.centres) if self.share is Share.STARS else pile
            for block in range(start, stop, _BLOCK)
            for pile in shelf.get_parts(_pile_name(self.window, self.axis, block), self.piles)
        ]
        return colours.merge_piles(piles, core)


def memory_needed(share: Share, edges: int, nodes: int) -> int:
    """The most that counting one piece takes."""
    per_node = _MEMORY_PER_NODE // (4 if share is Share.TRIANGLES else 1)
    needed = edges * _MEMORY_PER_EDGE + nodes * per_node
    return needed if edges <= _MOST_EDGES else needed << 20


def choose_colours(census: colours.Census, share: Share, budget: Budget) -> int:
    count, needed = census.choose_colours(partial(memory_needed, share), budget.task)
    if needed > budget.task:
        raise budget.too_small(needed, "a few nodes have too many edges within one --delta")
    return count


def plan_exact(job: Job, edges: Edges, deltas: Sequence[int]) -> list[Piece]:
    """Cover every instance once, for each delta in ticks."""
    cuts = job.stage("Planning", partial(_cut, edges, job.budget), deltas)
    return [
        piece
        for axis, windows in enumerate(cuts)
        for piece in split_windows(job, edges, [Window(*w) for w in windows], deltas[axis], axis)
    ]


def split_windows(
    job: Job, edges: Edges, windows: list[Window], delta: int, axis: int
) -> list[Piece]:
    """Make one piece of each window that fits in a task, and split the others by colours."""
    most = most_edges(job.budget)
    crowded = [window for window in windows if window.stop - window.start > most]
    splits = job.stage("Measuring", partial(_measure, edges, job.budget), crowded)
    pieces = [Piece(w, delta, axis) for w in windows if w.stop - w.start <= most]
    blocks = []
    for window, (count, groups) in zip(crowded, splits, strict=True):
        blocks += [(window, count, block) for block in range(window.start, window.stop, _BLOCK)]
        share = Share.TRIANGLES if groups else Share.ALL
        for piles, weight in colours.colour_sets(count):
            pieces.append(Piece(window, delta, axis, weight, piles, share))
        for piles, *shades in groups:
            pieces.append(Piece(window, delta, axis, 1, tuple(piles), Share.STARS, range(*shades)))
    job.stage("Splitting by colours", partial(_deal, edges, job.shelf, axis), blocks)
    return pieces


def most_edges(budget: Budget) -> int:
    """How many edges a task may load. It splits them further if they have too many nodes."""
    return min(_MOST_EDGES, budget.task // _MEMORY_PER_EDGE * 3 // 4)


def trim_halo(time: np.ndarray, core: int, delta: int) -> int:
    """Where the halo of the edge at `core` really begins."""
    return int(halo_starts(time, np.array([core]), delta)[0])


def _cut(edges: Edges, budget: Budget, delta: int) -> list[Window]:
    usual = min(max(len(edges) // _FEWEST_PIECES, _SMALLEST_CORE), _LARGEST_CORE)
    return cut_windows(edges.marks[:], MARK_STEP, (0, len(edges)), delta, usual, most_edges(budget))


def _measure(edges: Edges, budget: Budget, window: Window) -> tuple[int, list[Any]]:
    """Return the number of colours, and the groups of centres unless a hub is too large for one."""
    starts = range(window.start, window.stop, _BLOCK)
    blocks = (edges.ends[start : min(start + _BLOCK, window.stop)] for start in starts)
    census = reduce(operator.add, (colours.Census.take(ends, salt=0) for ends in blocks))
    most = most_edges(budget)
    if census.loads().max() > most:
        return choose_colours(census, Share.ALL, budget), []
    count = choose_colours(census, Share.TRIANGLES, budget)
    groups = census.group_centres(count, min(most // 4, _LARGEST_CORE))
    return count, [(piles, shades.start, shades.stop) for piles, shades in groups]


def _deal(edges: Edges, shelf: Shelf, axis: int, item: tuple[Window, int, int]) -> None:
    window, count, block = item
    ends, time = edges.read(block, min(block + _BLOCK, window.stop))
    piles = colours.split_by_colours(ends, time, block, count, salt=0)
    shelf.put_parts(_pile_name(window, axis, block), piles)


def _pile_name(window: Window, axis: int, block: int) -> str:
    return f"piles.{axis}.{window.core}.{block}"
