"""Find the edges that can be in an instance. Where nodes are many and quiet, those are few."""

import numpy as np

from tmpp_scale.runtime.compiled.cache_lines import aligned_zeros, fetch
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
