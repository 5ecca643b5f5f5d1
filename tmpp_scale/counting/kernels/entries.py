"""Pack rows of counters into sparse entries, and add entries to a table.

An entry is a uint32: a column (7 bits), which third of the count it holds (2 bits), and those 22
bits of the count. Most counts take one entry. Sums wrap, so negative weights need no care.
"""

import numpy as np

from tmpp_scale.counting.kernels.cells import CELLS, COLUMN_OF_CELL, PAIR_COLUMN_IN
from tmpp_scale.counting.kernels.memory import fetch
from tmpp_scale.motifs import COLUMNS
from tmpp_scale.runtime.jit import kernel

_COLUMNS = len(COLUMNS)
_LIMB_BITS = 22
_LIMB = np.uint64((1 << _LIMB_BITS) - 1)
_MOST_PER_ROW = 3 * _COLUMNS


def pack_rows(
    rows: np.ndarray, order: np.ndarray, weight: int, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of entries of each row in `order`, and the entries.

    The weighted counts are also added to `totals`, by column.
    """
    cells = rows.view(np.uint64).reshape(len(rows), -1)
    lengths = np.empty(len(order), np.uint16)
    packed, done = [], 0
    while done < len(order):
        entries = np.empty(24 * len(order) + _MOST_PER_ROW + 1, np.uint32)
        done, used = _pack(rows, cells, order, done, weight, lengths, entries, totals)
        packed.append(entries[:used])
    return lengths, np.concatenate(packed)


@kernel
def _pack(
    rows: np.ndarray,
    cells: np.ndarray,
    order: np.ndarray,
    done: int,
    weight: int,
    lengths: np.ndarray,
    entries: np.ndarray,
    totals: np.ndarray,
) -> tuple[int, int]:
    """Go on until `entries` may be full; return the rows done and the entries used."""
    sums, used = np.zeros(_COLUMNS + 1, np.uint64), np.uint64(0)
    while done < len(order) and used + np.uint64(_MOST_PER_ROW) < len(entries):
        row, start = cells[order[done]], used
        for line in range(CELLS // 8):
            fetch(rows[order[min(done + 2, len(order) - 1)]], line)
        for cell in range(CELLS):
            sums[COLUMN_OF_CELL[cell]] += row[cell]
        for column in range(_COLUMNS):
            count = (sums[column] - sums[PAIR_COLUMN_IN[column]]) * np.uint64(weight)
            totals[column] += count
            # Writing always, and keeping the entry only if it counts, avoids a branch.
            entries[used] = np.uint64(column << 24) | (count & _LIMB)
            used += np.uint64(count != 0)
            if count > _LIMB:
                for limb in range(1, 3):
                    count >>= np.uint64(_LIMB_BITS)
                    entries[used] = np.uint64(column << 24 | limb << _LIMB_BITS) | (count & _LIMB)
                    used += np.uint64(count != 0)
        for column in range(_COLUMNS):
            sums[column] = 0
        lengths[done] = used - start
        done += 1
    return done, np.int64(used)


@kernel
def add_entries(
    row_numbers: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    folding: np.ndarray,
    table: np.ndarray,
) -> None:
    """Add the entries from `starts[i]` to `starts[i + 1]` to the row `row_numbers[i]`."""
    for index in range(len(row_numbers)):
        row = table[row_numbers[index]]
        for at in range(np.uint64(starts[index]), np.uint64(starts[index + 1])):
            entry = np.uint64(entries[at])
            limb = (entry >> np.uint64(_LIMB_BITS)) & np.uint64(3)
            row[folding[entry >> np.uint64(24)]] += (entry & _LIMB) << (
                limb * np.uint64(_LIMB_BITS)
            )
