"""Sparse counts as entries.

An entry is a uint32: a column, which limb of the count it holds (2 bits), and that limb. Most
counts take one entry. Sums wrap, so negative weights need no care.
"""

import numpy as np

from tmpp_scale.runtime.jit import kernel

MOST_COLUMNS = 1 << 14


def limb_bits(columns: int) -> int:
    return 22 if columns <= 1 << 8 else 16


def add_entries(
    rows: np.ndarray,
    lengths: np.ndarray,
    entries: np.ndarray,
    folding: np.ndarray,
    table: np.ndarray,
) -> None:
    """Add the next `lengths[i]` entries to the row `rows[i]`, and column c to `folding[c]`."""
    _add(rows, lengths, entries, np.uint64(limb_bits(len(folding))), folding, table.view(np.uint64))


@kernel
def _add(
    rows: np.ndarray,
    lengths: np.ndarray,
    entries: np.ndarray,
    bits: np.uint64,
    folding: np.ndarray,
    table: np.ndarray,
) -> None:
    start, mask = np.uint64(0), (np.uint64(1) << bits) - np.uint64(1)
    for index in range(len(rows)):
        row, stop = table[rows[index]], start + np.uint64(lengths[index])
        for at in range(start, stop):
            entry = np.uint64(entries[at])
            limb = (entry >> bits) & np.uint64(3)
            row[folding[entry >> (bits + np.uint64(2))]] += (entry & mask) << (limb * bits)
        start = stop
