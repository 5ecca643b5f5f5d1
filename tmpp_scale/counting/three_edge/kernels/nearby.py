"""Find the edges that can share an instance with a watched node.

Such an edge has an end that is watched, or that meets a watched node within delta of the edge.
Nodes share slots by the low bits of their numbers, which at worst keeps some edges too many.
"""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel


@kernel
def mark_nearby(
    ends: np.ndarray,
    time: np.ndarray,
    delta: np.uint64,
    watched: np.ndarray,
    backwards: bool,
    kept: np.ndarray,
) -> None:
    """Sweep one way, and keep the edges that come within delta after a meeting at one end.

    `watched` has a flag for each slot, and its length is a power of two.
    """
    mask, count = np.uint64(len(watched) - 1), len(time)
    met, when = np.zeros(len(watched), np.bool_), np.empty(len(watched), np.int64)
    for turn in range(count):
        edge = np.uint64(count - 1 - turn if backwards else turn)
        u, v, now = ends[edge, 0] & mask, ends[edge, 1] & mask, time[edge]
        if watched[u] | watched[v]:
            met[u] = met[v] = kept[edge] = True
            when[u] = when[v] = now
        elif met[u] | met[v]:
            for end in (u, v):
                gap = np.uint64(when[end] - now if backwards else now - when[end])
                kept[edge] |= met[end] & (gap <= delta)
                met[end] &= gap <= delta
