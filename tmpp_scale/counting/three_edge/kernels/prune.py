"""Find the edges that can be in an instance. Where nodes are many and quiet, those are few."""

import numpy as np

from tmpp_scale.counting.three_edge.kernels.links import ENDS, fetch_onward, find_links
from tmpp_scale.runtime.compiled.cache_lines import Recycler, aligned_zeros, fetch
from tmpp_scale.runtime.compiled.jit import kernel

_LATEST = np.dtype([("time", np.int64, (2,)), ("edge", np.uint32, (2,))])
_AHEAD = 8


def accompanied(ends: np.ndarray, time: np.ndarray, delta: int, nodes: int) -> np.ndarray:
    """Return the positions of the edges that share a node with two others within delta."""
    company = np.zeros(len(time) + 1, np.uint8)
    _count_company(ends, time, np.uint64(delta), aligned_zeros(nodes, _LATEST), company)
    return np.flatnonzero(company[1:] >= 2)


@kernel
def _count_company(
    ends: np.ndarray, time: np.ndarray, delta: np.uint64, latest: np.ndarray, company: np.ndarray
) -> None:
    """`latest` holds each node's last two edges. They count from 1 there, and 0 is none."""
    for edge in range(len(time)):
        found = 0
        for end in range(2):
            fetch(latest[ends[np.uint64(min(edge + _AHEAD, len(time) - 1)), end]], 0)
            node = latest[ends[edge, end]]
            for back in range(2):
                near = (node.edge[back] > 0) & (np.uint64(time[edge] - node.time[back]) <= delta)
                company[node.edge[back]] += near
                found += near
            node.time[1], node.edge[1] = node.time[0], node.edge[0]
            node.time[0], node.edge[0] = time[edge], edge + 1
        company[edge + 1] = found


def in_triangles(ends: np.ndarray, nodes: int) -> np.ndarray:
    """Mark the edges whose pair is a side of a triangle, at whatever times."""
    first, links, entries, _ = find_links(ends.view(ENDS)[:, 0], nodes, Recycler())
    marked = np.zeros(len(ends), bool)
    _mark_sides(first, links, entries, np.zeros(nodes, np.uint32), marked)
    return marked


@kernel
def _mark_sides(
    first: np.ndarray, links: np.ndarray, entries: np.ndarray, after: np.ndarray, marked: np.ndarray
) -> None:
    """`after[w]` is one more than the latest link to w, which may be from the tail in hand."""
    for u in range(len(first) - 1):
        for uw in range(first[u], first[u + 1]):
            after[links[uw].head] = uw + 1
        for uv in range(first[u], first[u + 1]):
            # The graph is far larger than the cache, and each step needs the one before it.
            soon = fetch_onward(first, links, np.int64(uv), after)
            for vw in range(first[soon], min(first[soon + 1], first[soon] + _AHEAD)):
                fetch(after[links[vw].head :], 0)
            v = links[uv].head
            for vw in range(first[v], first[v + 1]):
                closing = np.int64(after[links[vw].head]) - 1
                if closing >= first[u]:
                    links[uv].active = links[vw].active = links[closing].active = 1
    for entry in entries:
        if links[entry.key >> 1].active:
            marked[entry.edge] = True
