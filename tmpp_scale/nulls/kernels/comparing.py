"""Fold a replicate's counts into running sums, so that it need not be kept."""

import numpy as np

from tmpp_scale.runtime.jit import kernel

SUMS = np.dtype(
    [
        ("excess", np.float64),  # of the replicates over the first, whose counts are `origin`
        ("squares", np.float64),
        ("origin", np.float64),
        ("above", np.uint32),  # the replicates with more than was observed
        ("below", np.uint32),
    ]
)


@kernel
def compare(counts: np.ndarray, observed: np.ndarray, first: bool, sums: np.ndarray) -> None:
    """Add one replicate's `counts`, and zero them for the next. The arrays are flat."""
    for cell in range(len(counts)):
        own, count = sums[cell], counts[cell]
        if first:
            own.origin = count
        # Squares about a typical count keep their precision, where those about 0 would not.
        excess = count - own.origin
        own.excess += excess
        own.squares += excess * excess
        own.above += count > observed[cell]
        own.below += count < observed[cell]
        counts[cell] = 0
