"""Turn times into positions in the piece, so that no other kernel knows of delta or tie rules."""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel

# An edge's `hi` is the first edge after it, which is the first whose `lo` is greater.
TIMING = np.dtype(
    [
        ("first", np.uint32),  # the first edge no more than delta before this one
        ("lo", np.uint32),  # the first edge that is not before this one
        ("last", np.uint32),  # the first edge more than delta after this one
    ]
)


@kernel
def find_timing(time: np.ndarray, delta: np.uint64, strict: bool, timing: np.ndarray) -> None:
    """Fill `timing` for sorted times. Unless `strict`, equal times follow their order.

    The loops avoid branches, which would be mispredicted about once per edge.
    """
    count, one = np.uint64(len(time)), np.uint64(1)
    early = late = np.uint64(0)
    while late < count:
        timing[late].first, timing[early].last = early, late
        # Unsigned differences cannot overflow, whatever the range of the times.
        too_far = np.uint64(np.uint64(time[late] - time[early]) > delta)
        early, late = early + too_far, late + one - too_far
    for edge in range(early, count):
        timing[edge].last = count

    lo = timing[0].lo = np.uint64(0)
    for edge in range(one, count):
        lo = max(lo, edge * np.uint64((time[edge] != time[edge - one]) | (not strict)))
        timing[edge].lo = lo
