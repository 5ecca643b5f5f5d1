"""Fold a replicate's counts into running sums, so that it need not be kept.

Most counts are 0. They are skipped here, and accounted for at the end.
"""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel

SUMS = np.dtype(
    [
        ("mean", np.float64),
        ("squares", np.float64),  # of the differences from the mean, by Welford's rule
        ("positive", np.uint32),
        ("above", np.uint32),  # the replicates with more than was observed
        ("equal", np.uint32),
    ],
    align=True,
)


@kernel
def compare(counts: np.ndarray, observed: np.ndarray, sums: np.ndarray, used: np.ndarray) -> None:
    """Add one replicate's `counts`, and zero them for the next. The arrays are flat.

    `used` flags the cells whose sums are no longer 0.
    """
    for cell in range(len(counts)):
        count = counts[cell]
        if count != 0:
            own = sums[cell]
            own.positive += 1
            excess = count - own.mean
            own.mean += excess / own.positive
            own.squares += excess * (count - own.mean)
            own.above += count > observed[cell]
            own.equal += count == observed[cell]
            counts[cell], used[cell] = 0, True
