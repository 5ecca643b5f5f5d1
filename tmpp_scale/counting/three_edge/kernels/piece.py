"""The one counter: every plan is a weighted sum of `count_piece` over its pieces."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from tmpp_scale.counting.three_edge.kernels import stars, triangles
from tmpp_scale.counting.three_edge.kernels.bounds import TIMING, find_timing
from tmpp_scale.counting.three_edge.kernels.cells import Rows
from tmpp_scale.counting.three_edge.kernels.links import link_edges
from tmpp_scale.runtime.compiled.cache_lines import aligned_zeros

ENDS = np.dtype([("source", np.uint32), ("target", np.uint32)])
_SLICES_PER_THREAD = 16


def count_piece(
    ends: np.ndarray,
    time: np.ndarray,
    delta: int,
    strict: bool,
    sign: int,
    rows: Rows,
    threads: int = 1,
    row_of: np.ndarray | None = None,
) -> float:
    """Add `sign` times the counts of some edges to `rows`.

    `ends` is (edges, 2) node numbers without self-loops, and `time` is sorted. A node's row is its
    number, or for stars `row_of` that. Returns the signed number of instances as a float, by which
    the caller notices overflow.
    """
    if len(time) < 3:
        return 0.0
    timing = np.empty(len(time), TIMING)
    find_timing(time, np.uint64(delta), strict, timing)
    star_rows, triangle_rows = rows
    nodes = max(map(len, rows)) if row_of is None else len(row_of)
    linked = link_edges(ends.view(ENDS)[:, 0], timing, nodes)

    def count_stars() -> float:
        if not len(star_rows):
            return 0.0
        own = (ends if row_of is None else row_of[ends]).view(ENDS)[:, 0]
        arcs = aligned_zeros(2 * len(linked.links), stars.ARC)
        return stars.count_stars(timing, sign, (own, linked.arc, arcs, star_rows))

    if not len(triangle_rows):
        return count_stars()
    if threads == 1:
        return count_stars() + triangles.count_triangles(linked, sign, triangle_rows, [slice(None)])
    # The threads draw on one iterator, and all but this one have rows of their own.
    slices = _SLICES_PER_THREAD * threads
    tails = iter([slice(first, None, slices) for first in range(slices)])
    count_triangles = partial(triangles.count_triangles, linked, sign, tails=tails)
    others = [np.zeros_like(triangle_rows) for _ in range(threads - 1)]
    with ThreadPoolExecutor(len(others)) as pool:
        helped = pool.map(count_triangles, others)
        instances = count_stars() + count_triangles(triangle_rows) + sum(helped)
    for other in others:
        triangle_rows += other
    return instances
