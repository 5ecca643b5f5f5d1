"""What the three-edge kernel takes, and how many colours make a piece fit."""

from functools import partial

from tmpp_scale.counting.three_edge.colours import BucketCounts
from tmpp_scale.counting.three_edge.shapes import Shapes
from tmpp_scale.runtime.budget import Budget, out_of_memory

_MEMORY_PER_EDGE, _MEMORY_PER_NODE, _MEMORY_PER_HUB_EDGE = 125, 1400, 64
_FILTERED_PER_EDGE, _FILTERED_PER_NODE = 36, 16
HELD_PER_EDGE = 32
_MOST_EDGES = 1 << 28
"""The kernels keep positions, and products of counts of edges, in 32 bits."""
_MANY_COLOURS, _WORTH_THREADS = 32, 0.85
_ADVICE_MARGIN = 1.5
"""For the copies of its edges that a task holds while it splits them."""


def needed(shapes: Shapes, edges: int, nodes: int, degree: int = 0, idle: int = 0) -> int:
    """The most that counting so many edges at once takes, while `idle` others are only held.

    `degree` is how many of them the busiest node has, if that is known.
    """
    per_node = _MEMORY_PER_NODE // (4 if shapes is Shapes.TRIANGLES else 1)
    size = edges * _MEMORY_PER_EDGE + nodes * per_node + idle * HELD_PER_EDGE
    size += 0 if shapes is Shapes.TRIANGLES else degree * _MEMORY_PER_HUB_EDGE
    return size if edges <= _MOST_EDGES else size << 20


def to_filter(edges: int, nodes: int) -> int:
    """What `in_triangles` takes, with the ends that it is given."""
    size = edges * _FILTERED_PER_EDGE + nodes * _FILTERED_PER_NODE
    return size if edges <= _MOST_EDGES else size << 20


def spare_rows(edges: int, budget: Budget) -> int:
    """For how many nodes there is room beside a hub's edges, and the tally made before."""
    return (budget.task - needed(Shapes.STARS, edges, 0, edges)) // _MEMORY_PER_NODE * 2 // 3


def to_load(edges: int) -> int:
    """The least share in which `most_edges` is that many."""
    return edges * _MEMORY_PER_EDGE * 3 // 2


def most_edges(budget: Budget) -> int:
    """How many edges a task may load. It splits them further if they have too many nodes."""
    return min(_MOST_EDGES, budget.task // _MEMORY_PER_EDGE * 2 // 3)


def choose_colours(counts: BucketCounts, shapes: Shapes, budget: Budget) -> tuple[int, int]:
    """Return how many, and the memory that a piece then needs.

    Work and scratch space grow with the colours, so fewer threads beat many colours.
    """
    colours, size = counts.choose_colours(partial(needed, shapes), budget.task)
    # The rest is for sorting the piece's counts and sending them on.
    alone = counts.choose_colours(partial(needed, shapes), budget.alone().task * 3 // 4)
    most = min(_MANY_COLOURS, alone[0] * max(budget.threads * _WORTH_THREADS, 1))
    if size > budget.task or colours > most:
        colours, size = alone
    if size > budget.alone().task:
        reason = "a few nodes have too many edges within one `delta`"
        raise out_of_memory(size * _ADVICE_MARGIN, reason)
    return colours, size
