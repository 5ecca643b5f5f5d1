"""Find the edges that are a few steps, in the network and in time, from some chosen ones."""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel


@kernel
def add_adjacent(
    ends: np.ndarray, time: np.ndarray, delta: np.uint64, nodes: int, kept: np.ndarray
) -> np.ndarray:
    """Return `kept` with every edge that shares a node with one of them, within delta."""
    wider, when = kept.copy(), np.empty(nodes, np.int64)
    for backwards in (False, True):
        met = np.zeros(nodes, np.bool_)
        for turn in range(len(time)):
            edge = np.uint64(len(time) - 1 - turn if backwards else turn)
            for node in (ends[edge, 0], ends[edge, 1]):
                if kept[edge]:
                    met[node], when[node] = True, time[edge]
                elif met[node]:
                    gap = when[node] - time[edge] if backwards else time[edge] - when[node]
                    met[node] = np.uint64(gap) <= delta
                    wider[edge] |= met[node]
    return wider
