"""Pack rows of counters into the sparse entries of `counting/entries.py`."""

import numpy as np

from tmpp_scale.counting.entries import limb_bits
from tmpp_scale.counting.three_edge.kernels.cells import (
    COLUMN_OF_CELL,
    PAIR_COLUMN_IN,
    STAR_CELLS,
    TRIANGLE_CELLS,
    Rows,
)
from tmpp_scale.motifs.grid import COLUMNS
from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import kernel, step

_COLUMNS = len(COLUMNS)
_AHEAD = 4
_LIMB_BITS = limb_bits(_COLUMNS)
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
    spare = np.zeros(_COLUMNS + 1, np.uint64), np.zeros(_COLUMNS + 1, np.uint8)
    packed, done = [], 0
    while done < len(order):
        entries = np.empty(24 * len(order) + _MOST_PER_ROW + 1, np.uint32)
        done, used = _pack(cells, order, nodes, done, weights, spare, (lengths, entries, totals))
        packed.append(entries[:used])
    return lengths, np.concatenate(packed)


@kernel
def _pack(
    cells: Rows,
    order: np.ndarray,
    nodes: np.ndarray,
    done: int,
    weights: np.ndarray,
    spare: tuple[np.ndarray, np.ndarray],
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[int, int]:
    """Go on until the entries may be full; return the rows done and the entries used."""
    (counts, filled), (lengths, entries, totals) = spare, results
    used = np.uint64(0)
    while done < len(order) and used + np.uint64(_MOST_PER_ROW) < len(entries):
        _fetch_row(cells, np.uint64(order[min(done + _AHEAD, len(order) - 1)]))
        start, parity = used, np.uint64(nodes[done] & 1)
        for index in range(_read_row(cells, np.uint64(order[done]), counts, filled)):
            column = filled[index]
            count = counts[column] * np.uint64(weights[parity, column])
            totals[column] += count
            place = np.uint64(column) << np.uint64(24)
            while count:
                entries[used] = place | (count & _LIMB)
                used, count = used + np.uint64(1), count >> np.uint64(_LIMB_BITS)
                place += np.uint64(1 << _LIMB_BITS)
        lengths[done] = used - start
        done += 1
    return done, np.int64(used)


@step
def _read_row(cells: Rows, row: int, counts: np.ndarray, filled: np.ndarray) -> int:
    """Turn a row's cells into counts, list the columns that have any, and return how many."""
    stars, triangles = cells
    for column in range(_COLUMNS):
        counts[column] = 0
    if len(stars):
        for cell in range(STAR_CELLS):
            counts[COLUMN_OF_CELL[cell]] += stars[row, cell]
    if len(triangles):
        for cell in range(TRIANGLE_CELLS):
            counts[COLUMN_OF_CELL[STAR_CELLS + cell]] = triangles[row, cell]
    found = np.uint64(0)
    for column in range(_COLUMNS):
        counts[column] -= counts[PAIR_COLUMN_IN[column]]
        # Writing always, and keeping the column only if it counts, avoids a branch.
        filled[found] = column
        found += np.uint64(counts[column] != 0)
    return np.int64(found)


@step
def _fetch_row(cells: Rows, row: int) -> None:
    stars, triangles = cells
    for line in range(STAR_CELLS // 8 if len(stars) else 0):
        fetch(stars[row], line)
    for line in range(TRIANGLE_CELLS // 8 if len(triangles) else 0):
        fetch(triangles[row], line)
