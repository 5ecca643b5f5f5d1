"""Shuffle edges in place, several times as fast as NumPy and without the GIL."""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel, step

_TRIES = 64


@kernel
def shuffle(values: np.ndarray, seed: np.uint64) -> None:
    """Put values in a uniformly random order."""
    for last in range(len(values) - 1, 0, -1):
        other = _below(last + 1, seed, last)
        values[last], values[other] = values[other], values[last]


@kernel
def shuffle_within(
    values: np.ndarray, elapsed: np.ndarray, block: np.uint64, seed: np.uint64
) -> None:
    """Shuffle each run of values whose sorted times lie in one block."""
    first, start = 0, np.uint64(0)
    for last in range(len(values)):
        if last == 0 or elapsed[last] - start >= block:
            first, start = last, elapsed[last] - elapsed[last] % block
        other = first + np.int64(_below(last + 1 - first, seed, last))
        values[last], values[other] = values[other], values[last]


@kernel
def undo_loops(sources: np.ndarray, targets: np.ndarray, seed: np.uint64) -> bool:
    """Swap targets until no edge is a self-loop, and say whether that could be done.

    Dropping the loops instead would leave fewer edges than were observed, and fewer motifs.
    """
    count, turn = len(sources), 0
    stuck, search = np.int64(-1), 0
    for edge in range(count):
        node = sources[edge]
        if targets[edge] != node:
            continue
        tries = 0
        while True:
            other = _below(count, seed, turn)
            turn, tries = turn + 1, tries + 1
            if tries > _TRIES:
                # Nearly every edge touches this node, so those that do not are sought in order.
                stuck, search = np.int64(node), search if stuck == node else 0
                if search == count:
                    return False
                other, search = np.uint64(search), search + 1
            if sources[other] != node and targets[other] != node:
                break
        targets[edge], targets[other] = targets[other], node
    # Swaps among all edges wear away the slight bias of that repair.
    for edge in range(count):
        other = _below(count, seed, turn + edge)
        if sources[edge] != targets[other] and sources[other] != targets[edge]:
            targets[edge], targets[other] = targets[other], targets[edge]
    return True


@step
def _below(limit: int, seed: np.uint64, turn: int) -> np.uint64:
    """A random number below `limit`, from the `turn`-th output of SplitMix64."""
    x = seed + np.uint64(turn) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint64(np.float64(np.int64(x >> np.uint64(11))) * 2.0**-53 * limit)
