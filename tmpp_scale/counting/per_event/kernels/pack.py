"""Pack rows of values for the shuffle. Most values are zero, and most of the rest are small.

An entry is a uint16: how many columns it moves on, and ten bits of the value there. One that does
not move holds the next ten bits.
"""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel

_BITS = 10
_MASK, _FURTHEST = (1 << _BITS) - 1, (1 << 16 - _BITS) - 1
MOST_ENTRIES = 7
"""To a value."""


@kernel
def pack_values(values: np.ndarray, lengths: np.ndarray, entries: np.ndarray) -> int:
    """Fill in each row's number of entries, and return their sum."""
    used = np.uint64(0)
    for row in range(len(values)):
        start, move = used, 0
        for column in range(values.shape[1]):
            value, move = values[row, column], move + 1
            # Zeros are too many and too scattered for a branch.
            entries[used] = move << _BITS | value & _MASK
            written = np.int64((value != 0) | (move == _FURTHEST))
            used, move = used + np.uint64(written), move & (written - 1)
            while value > _MASK:
                value >>= _BITS
                entries[used] = value & _MASK
                used += np.uint64(1)
        lengths[row] = used - start
    return used


@kernel
def unpack_values(
    starts: np.ndarray, lengths: np.ndarray, entries: np.ndarray, table: np.ndarray
) -> None:
    """Write each row's stretch of entries to `table[column, row]`, which must hold zeros."""
    for row in range(len(starts)):
        column, value, shift = -1, 0, 0
        for at in range(starts[row], starts[row] + lengths[row]):
            entry = np.int64(entries[np.uint64(at)])
            column += entry >> _BITS
            same = -np.int64(entry <= _MASK)
            shift = (shift + _BITS) & same
            value = value & same | (entry & _MASK) << shift
            table[np.uint64(column), row] = value
