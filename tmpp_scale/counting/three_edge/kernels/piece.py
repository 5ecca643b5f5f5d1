"""The one counter: every plan is a weighted sum of `count_piece` over its pieces."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from tmpp_scale.counting.three_edge.kernels import pairs, stars, triangles
from tmpp_scale.counting.three_edge.kernels.bounds import TIMING, find_timing
from tmpp_scale.counting.three_edge.kernels.cells import Rows
from tmpp_scale.counting.three_edge.kernels.links import ENDS, link_edges
from tmpp_scale.runtime.compiled.cache_lines import Recycler

_SLICES_PER_THREAD = 16


def count_piece(
    ends: np.ndarray,
    time: np.ndarray,
    delta: int,
    strict: bool,
    sign: int,
    rows: Rows,
    centres: np.ndarray,
    row_of: np.ndarray,
    space: Recycler,
    threads: int,
) -> float:
    """Add `sign` times the counts of some edges to `rows`.

    `ends` is (edges, 2) node numbers without self-loops, and `time` is sorted. Stars count around
    the nodes that `centres` marks. A node's row is its number, or for stars `row_of` that. Returns
    about the signed number of instances, by which the caller notices overflow.
    """
    if len(time) < 3:
        return 0.0
    timing = space.empty("timing", len(time), TIMING)
    find_timing(time, np.uint64(delta), strict, timing)
    (star_rows, triangle_rows), records = rows, ends.view(ENDS)[:, 0]
    linked = link_edges(records, timing, len(row_of), space)
    del timing

    def count_stars() -> float:
        if not len(star_rows):
            return 0.0
        on_pairs = pairs.count_pairs(linked, sign, row_of, star_rows)
        found = stars.count_stars(records, linked, centres, row_of, star_rows, space)
        # Each centre counts a two-node motif in all three orders, and one of those is right.
        return found - (5 if centres.all() else 2.5) * on_pairs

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
