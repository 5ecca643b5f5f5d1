"""Pack rows of counters into sparse entries, and add entries to a table.

An entry is a uint32: a column (7 bits), which third of the count it holds (2 bits), and those 22
bits of the count. Most counts take one entry. Sums wrap, so negative weights need no care.
"""

import numpy as np

from tmpp_scale.counting.kernels.cells import (
    COLUMN_OF_CELL,
    PAIR_COLUMN_IN,
    STAR_CELLS,
    TRIANGLE_CELLS,
    Rows,
)
from tmpp_scale.counting.kernels.memory import fetch
from tmpp_scale.motifs import COLUMNS
from tmpp_scale.runtime.jit import kernel

_COLUMNS = len(COLUMNS)
_LIMB_BITS = 22
_LIMB = np.uint64((1 << _LIMB_BITS) - 1)
_MOST_PER_ROW = 3 * _COLUMNS


def pack_rows(
    rows: Rows, order: np.ndarray, nodes: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of entries of each row in `order`, and the entries.

    `weights` has a factor for each column, for even `nodes` and for odd ones. The weighted counts
    are also added to `totals`, by column.
    """
    stars, triangles = rows
    cells = stars.view(np.uint64).reshape(-1, stars.itemsize // 8), triangles.view(np.uint64)
    lengths = np.empty(len(order), np.uint16)
    packed, done = [], 0
    while done < len(order):
        entries = np.empty(24 * len(order) + _MOST_PER_ROW + 1, np.uint32)
        done, used = _pack(stars, cells, order, nodes, done, weights, lengths, entries, totals)
        packed.append(entries[:used])
    return lengths, np.concatenate(packed)


@kernel
def _pack(
    star_rows: np.ndarray,
    cells: tuple[np.ndarray, np.ndarray],
    order: np.ndarray,
    nodes: np.ndarray,
    done: int,
    weights: np.ndarray,
    lengths: np.ndarray,
    entries: np.ndarray,
    totals: np.ndarray,
) -> tuple[int, int]:
    """Go on until `entries` may be full; return the rows done and the entries used."""
    sums, used = np.zeros(_COLUMNS + 1, np.uint64), np.uint64(0)
    stars, triangles = cells
    while done < len(order) and used + np.uint64(_MOST_PER_ROW) < len(entries):
        row, start, parity = np.uint64(order[done]), used, np.uint64(nodes[done] & 1)
        if len(stars):
            for line in range(STAR_CELLS // 8):
                fetch(star_rows[order[min(done + 2, len(order) - 1)]], line)
            for cell in range(STAR_CELLS):
                sums[COLUMN_OF_CELL[cell]] += stars[row, cell]
        if len(triangles):
            for cell in range(TRIANGLE_CELLS):
                sums[COLUMN_OF_CELL[STAR_CELLS + cell]] = triangles[row, cell]
        for column in range(_COLUMNS):
            count = (sums[column] - sums[PAIR_COLUMN_IN[column]]) * np.uint64(
                weights[parity, column]
            )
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
