"""Find the edges that can be in an instance. Where nodes are many and quiet, those are few."""

import numpy as np

from tmpp_scale.runtime.jit import kernel


def accompanied(ends: np.ndarray, time: np.ndarray, delta: int, nodes: int) -> np.ndarray:
    """Return the positions of the edges that share a node with two others within delta."""
    company = np.zeros(len(time) + 1, np.uint8)
    _count_company(ends, time, np.uint64(delta), np.zeros((nodes, 2), np.uint32), company)
    return np.flatnonzero(company[1:] >= 2)


@kernel
def _count_company(
    ends: np.ndarray, time: np.ndarray, delta: np.uint64, latest: np.ndarray, company: np.ndarray
) -> None:
    """`latest` holds each node's last two edges. Edges count from 1 here, and 0 is none."""
    for edge in range(1, len(time) + 1):
        for end in range(2):
            node = ends[edge - 1, end]
            for earlier in (np.int64(latest[node, 0]), np.int64(latest[node, 1])):
                near = (earlier > 0) & (np.uint64(time[edge - 1] - time[earlier - 1]) <= delta)
                company[edge] += near
                company[earlier] += near
            latest[node, 0], latest[node, 1] = edge, latest[node, 0]
