"""The one counter: every plan is a weighted sum of `count_piece` over its pieces."""

import numpy as np

from tmpp_scale.counting.three_edge.kernels import stars, triangles
from tmpp_scale.counting.three_edge.kernels.bounds import TIMING, find_timing
from tmpp_scale.counting.three_edge.kernels.cells import Rows
from tmpp_scale.counting.three_edge.kernels.links import link_edges
from tmpp_scale.runtime.cache_lines import aligned_zeros

ENDS = np.dtype([("source", np.uint32), ("target", np.uint32)])


def count_piece(
    ends: np.ndarray, time: np.ndarray, delta: int, strict: bool, sign: int, rows: Rows
) -> float:
    """Add `sign` times the counts of some edges to `rows`.

    `ends` is (edges, 2) row numbers without self-loops, and `time` is sorted. Returns the
    signed number of instances as a float, by which the caller notices overflow.
    """
    if len(time) < 3:
        return 0.0
    ends = ends.view(ENDS)[:, 0]
    timing = np.empty(len(time), TIMING)
    find_timing(time, np.uint64(delta), strict, timing)
    star_rows, triangle_rows = rows
    linked = link_edges(ends, timing, max(map(len, rows)))
    instances = 0.0
    if len(star_rows):
        arcs = aligned_zeros(2 * len(linked.links), stars.ARC)
        instances += stars.count_stars(timing, sign, (ends, linked.arc, arcs, star_rows))
    if len(triangle_rows):
        instances += triangles.count_triangles(linked, sign, triangle_rows)
    return instances
