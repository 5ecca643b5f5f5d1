"""A node's fading memory of its own role weights."""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel


@kernel
def remember(fading: np.ndarray, memory: np.ndarray) -> None:
    """Add to each row of `memory` the finished row before it, times the row's `fading`."""
    for row in range(1, len(memory)):
        for role in range(memory.shape[1]):
            memory[row, role] += fading[row] * memory[row - 1, role]
