"""Pack rows of counters into the sparse entries of `counting/entries.py`."""

import numpy as np

from tmpp_scale.counting.entries import limb_bits
from tmpp_scale.counting.three_edge.kernels.cells import (
    CENTRE,
    COLUMN_OF_CELL,
    PAIR,
    PAIR_LANES,
    STAR_LINES,
    TRIANGLE_LINES,
    Rows,
)
from tmpp_scale.counting.three_edge.kernels.simd import (
    LANES,
    filled,
    load,
    lowest_bit,
    minus,
    nonzero,
    spreader,
    store,
)
from tmpp_scale.motifs.grid import COLUMNS
from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import kernel, step

_AHEAD = 4
_HALF = STAR_LINES // 2
_LIMB_BITS = limb_bits(len(COLUMNS))
_TAGS = COLUMN_OF_CELL.ravel() << (_LIMB_BITS + 2)
_USUAL_PER_ROW, _MOST_PER_ROW = 64, 3 * len(COLUMNS)
_to_star_lines = spreader((0, PAIR_LANES[line], line) for line in range(CENTRE, STAR_LINES))


def pack_rows(
    rows: Rows, order: np.ndarray, nodes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the number of entries of each row in `order`, the entries, and each column's sum.

    `weights` has a factor for each column, for even `nodes` and for odd ones. The rows are spoilt.
    """
    lengths, sums = np.empty(len(order), np.uint16), np.zeros(len(COLUMNS), np.uint64)
    by_cell = weights.take(COLUMN_OF_CELL.ravel(), axis=1).astype(np.uint64).ravel()
    stars, triangles = (own.view(np.uint64).ravel() for own in rows)
    packed, done, spare = [], 0, np.empty(LANES, np.int64)
    while done < len(order):
        entries = np.empty(_USUAL_PER_ROW * len(order) + _MOST_PER_ROW, np.uint32)
        results = by_cell, entries, sums
        done, used = _pack(stars, triangles, (order, nodes, lengths), done, spare, results)
        packed.append(entries[:used])
    entries = packed[0] if len(packed) == 1 else np.concatenate(packed)
    return lengths, entries, sums[np.argsort(COLUMN_OF_CELL, axis=None)]


@kernel
def _pack(
    stars: np.ndarray,
    triangles: np.ndarray,
    by_row: tuple[np.ndarray, np.ndarray, np.ndarray],
    done: int,
    spare: np.ndarray,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[int, int]:
    """Go on until the entries may be full; return the rows done and the entries used."""
    (order, nodes, lengths), used = by_row, 0
    while done < len(order) and used + _MOST_PER_ROW <= len(results[1]):
        row, ahead, start = order[done], order[min(done + _AHEAD, len(order) - 1)], used
        odd = np.int64(nodes[done] & 1)
        if len(stars):
            for line in range(STAR_LINES):
                fetch(stars, STAR_LINES * ahead + line)
            store(spare, 0, minus(filled(0), load(stars, STAR_LINES * row + PAIR)))
            _to_star_lines(stars, STAR_LINES * row, spare)
            for line in (0, _HALF):
                used = _pack_lines(
                    stars, (STAR_LINES * row + line, line, _HALF), odd, used, results
                )
        if len(triangles):
            for line in range(TRIANGLE_LINES):
                fetch(triangles, TRIANGLE_LINES * ahead + line)
            lines = TRIANGLE_LINES * row, STAR_LINES, TRIANGLE_LINES
            used = _pack_lines(triangles, lines, odd, used, results)
        lengths[done] = used - start
        done += 1
    return done, used


@step
def _pack_lines(
    counters: np.ndarray,
    lines: tuple[int, int, int],
    odd: int,
    used: int,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """`lines` are the first in `counters`, its place among a node's lines, and how many."""
    (start, place, count), (weights, entries, sums), cells = lines, results, 0
    for line in range(count):
        cells |= nonzero(load(counters, start + line)) << LANES * line
    while cells:
        lane, cells = lowest_bit(cells), cells & (cells - 1)
        cell = np.uint64(LANES * place + lane)
        weight = weights[cell + np.uint64(odd * len(_TAGS))]
        value, tag = counters[np.uint64(LANES * start + lane)] * weight, _TAGS[cell]
        sums[cell] += value
        while value:
            entries[np.uint64(used)] = tag | np.int64(value) & ((1 << _LIMB_BITS) - 1)
            used, value, tag = used + 1, value >> np.uint64(_LIMB_BITS), tag + (1 << _LIMB_BITS)
    return used
