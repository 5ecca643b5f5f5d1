"""The one counter: every plan is a weighted sum of `count_piece` over its pieces."""

import numpy as np

from tmpp_scale.counting.kernels import stars, triangles
from tmpp_scale.counting.kernels.memory import aligned_zeros
from tmpp_scale.counting.kernels.timing import TIMING, find_timing
from tmpp_scale.edges.coding import code_keys
from tmpp_scale.runtime.jit import kernel

ENDS = np.dtype([("source", np.uint32), ("target", np.uint32)])


def count_piece(
    ends: np.ndarray, time: np.ndarray, delta: int, strict: bool, sign: int, rows: np.ndarray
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
    keys = np.empty(len(time), np.uint64)
    _name_pairs(ends, keys)
    arc, first_of_pair = code_keys(keys)
    del keys
    _add_direction(ends, arc)

    sums, arcs = aligned_zeros(len(rows), stars.SUMS), np.zeros(2 * len(first_of_pair), stars.ARC)
    instances = stars.count_stars(timing, sign, (ends, arc, arcs, sums, rows))
    del sums, arcs

    degree, first_link = np.zeros(len(rows), np.uint32), np.zeros(len(rows) + 1, np.uint32)
    link_of_pair = np.empty(len(first_of_pair), np.uint32)
    links = np.zeros(len(first_of_pair) + 1, triangles.LINK)
    events = np.empty(len(time) + 1, triangles.EVENT)
    triangles.orient_pairs(ends.take(first_of_pair), degree, first_link, link_of_pair, links)
    triangles.list_events(ends, arc, timing, link_of_pair, links, events)
    return instances + triangles.count_triangles(first_link, links, events, sign, rows)


@kernel
def _name_pairs(ends: np.ndarray, keys: np.ndarray) -> None:
    for edge in range(len(ends)):
        u, v = np.uint64(ends[edge].source), np.uint64(ends[edge].target)
        keys[edge] = (min(u, v) << np.uint64(32)) | max(u, v)


@kernel
def _add_direction(ends: np.ndarray, pair: np.ndarray) -> None:
    """Turn pair numbers into arc numbers: two per pair, one for each direction."""
    for edge in range(len(ends)):
        pair[edge] = 2 * pair[edge] + (ends[edge].source > ends[edge].target)
