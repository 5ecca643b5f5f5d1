"""Turn times into positions in the piece, so that no other kernel knows of delta or tie rules."""

import numpy as np

from tmpp_scale.runtime.jit import kernel

TIMING = np.dtype(
    [
        ("first", np.uint32),  # the first edge no more than delta before this one
        ("lo", np.uint32),  # the first edge that is not before this one
        ("hi", np.uint32),  # the first edge after this one
        ("last", np.uint32),  # the first edge more than delta after this one
    ]
)


@kernel
def find_timing(time: np.ndarray, delta: np.uint64, strict: bool, timing: np.ndarray) -> None:
    """Fill `timing` for sorted times. Unless `strict`, equal times follow their order.

    The loops avoid branches, which would be mispredicted about once per edge.
    """
    count = len(time)
    early = late = 0
    while late < count:
        timing[late].first, timing[early].last = early, late
        # Unsigned differences cannot overflow, whatever the range of the times.
        too_far = np.uint64(time[late] - time[early]) > delta
        early, late = early + too_far, late + 1 - too_far
    for edge in range(early, count):
        timing[edge].last = count

    lo, hi = 0, count
    for edge in range(count):
        lo = lo if strict & (time[edge] == time[lo]) else edge
        timing[edge].lo = lo
    for edge in range(count - 1, -1, -1):
        hi = hi if strict & (time[edge] == time[hi - 1]) else edge + 1
        timing[edge].hi = hi
