"""What the three-edge kernel takes, and how many colours make a piece fit."""

from functools import partial

from tmpp_scale.counting.three_edge.colours import BucketCounts
from tmpp_scale.counting.three_edge.shapes import Shapes
from tmpp_scale.runtime.budget import Budget

_MEMORY_PER_EDGE, _MEMORY_PER_NODE = 140, 1400
_MOST_EDGES = 1 << 28
"""The kernels keep positions, and products of counts of edges, in 32 bits."""


def needed(shapes: Shapes, edges: int, nodes: int) -> int:
    """The most that counting one piece takes."""
    per_node = _MEMORY_PER_NODE // (4 if shapes is Shapes.TRIANGLES else 1)
    size = edges * _MEMORY_PER_EDGE + nodes * per_node
    return size if edges <= _MOST_EDGES else size << 20


def most_edges(budget: Budget) -> int:
    """How many edges a task may load. It splits them further if they have too many nodes."""
    return min(_MOST_EDGES, budget.task // _MEMORY_PER_EDGE * 3 // 4)


def choose_colours(counts: BucketCounts, shapes: Shapes, budget: Budget) -> int:
    colours, size = counts.choose_colours(partial(needed, shapes), budget.task)
    if size > budget.task:
        raise budget.too_small(size, "a few nodes have too many edges within one `delta`")
    return colours
