"""Sparse counts as entries.

An entry is a uint32: a column, which limb of the count it holds (2 bits), and that limb. Most
counts take one entry. Sums wrap, so negative weights need no care.
"""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel

MOST_COLUMNS = 1 << 14
_FEWEST_PACKED = 1 << 16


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


def pack_table(
    table: np.ndarray, order: np.ndarray, columns: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Empty a uint64 table, whose columns are `columns` of `width`, taking its rows in `order`.

    Returns the number of entries of each row, the entries, and the sums of all `width` columns.
    """
    bits, lengths = np.uint64(limb_bits(width)), np.empty(len(order), np.int64)
    sums, packed, done = np.zeros(width, np.uint64), [np.empty(0, np.uint32)], 0
    while done < len(order):
        entries = np.empty(4 * (len(order) + len(columns)) + _FEWEST_PACKED, np.uint32)
        done, used = _pack(table, order, done, columns, bits, (lengths, entries, sums))
        packed.append(entries[:used])
    return lengths, np.concatenate(packed), sums


@kernel
def _pack(
    table: np.ndarray,
    order: np.ndarray,
    done: int,
    columns: np.ndarray,
    bits: np.uint64,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[int, int]:
    """Go on until the entries may be full; return the rows done and the entries used."""
    (lengths, entries, sums), used, limb = results, 0, np.uint64(1) << bits
    while done < len(order) and used + 4 * len(columns) <= len(entries):
        start, row, filled = used, table[order[done]], np.uint64(0)
        for cell in range(len(columns)):
            filled |= row[cell]
        for cell in range(len(columns) if filled else 0):
            count = row[cell]
            if count:
                place, row[cell] = np.uint64(columns[cell]) << (bits + np.uint64(2)), 0
                sums[columns[cell]] += count
                while count:
                    entries[used] = place | (count & (limb - np.uint64(1)))
                    used, count, place = used + 1, count >> bits, place + limb
        lengths[done], done = used - start, done + 1
    return done, used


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
