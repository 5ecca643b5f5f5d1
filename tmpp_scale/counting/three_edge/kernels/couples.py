"""The sums that pairs, stars and triangles share.

A *couple* is two edges, the second after the first and within delta. A third edge, from some list,
joins the couple (i, k) if it lies within delta of both. Let P count that list's edges as a prefix
sum, read at the positions of `bounds.py`. There are then

    P[lo i] - P[first k]    third edges before the couple,
    P[lo k] - P[hi i]       within it, and
    P[last i] - P[hi k]     after it.

Each term rests on one edge of the couple. So an edge adds its terms once, times the number of
couples that it begins or ends, and no couple is ever listed. Counters may wrap on the way; the sums
are exact if they fit.

Counts by direction are *tallies*: a uint64 with the edges that run forwards in its low half.
"""

from typing import Any

import numpy as np

from tmpp_scale.counting.three_edge.kernels.simd import (
    LANES,
    Vector,
    both,
    filled,
    load,
    minus,
    mixer,
    shifted,
    times,
    widened,
)
from tmpp_scale.runtime.compiled.jit import step
from tmpp_scale.runtime.compiled.search import seek

Positions = tuple[int, int, int, int]
"""An edge's first, lo, hi and last in a list of edges."""
Terms = tuple[Vector, Vector, Vector]
"""For a third edge before, within and after, by the directions of the couple and then its own."""

SAFE_SUM = 32
"""The terms of so many edges add up in 64 bits, so they can be carried over to a float."""
_HALF_BY_AXIS = np.array([32 * (np.arange(LANES) >> bit & 1) for bit in (2, 1, 0)])
_SIDE_BY_AXIS = -(_HALF_BY_AXIS[:2, None] == [[0], [32]]).astype(np.int64)
"""[axis, way]: all ones in the lanes where that edge of a couple runs that way."""
_earlier, _later = mixer(4, 4, 5, 5, 5, 5, 4, 4), mixer(6, 6, 7, 7, 7, 7, 6, 6)


@step
def find_reach(event: Any, previous: Positions, stop: int, los: np.ndarray) -> Positions:
    """Move `first` and `last` on to those of an event, in a list whose edges have these `los`."""
    first, lo, hi, last = previous
    first = seek(los, first, stop, np.int64(event.first))
    return first, lo, hi, seek(los, last, stop, np.int64(event.last))


@step
def find_ties(event: Any, previous: Positions, los: np.ndarray) -> Positions:
    """Move `lo` and `hi` on to those of an event."""
    first, lo, hi, last = previous
    lo = seek(los, max(first, lo), last, np.int64(event.lo))
    return first, lo, seek(los, max(first, hi), last, np.int64(event.lo) + 1), last


@step
def find_own(index: int, event: Any, previous: Positions, stop: int, los: np.ndarray) -> Positions:
    """Find all four for the list's own event at `index`, given those of the one before."""
    first, lo, hi, last = find_reach(event, previous, stop, los)
    if index < hi:
        return first, lo, hi, last
    hi = index + 1
    if los[np.uint64(hi)] == event.lo:
        hi = seek(los, hi, last, np.int64(event.lo) + 1)
    return first, index, hi, last


@step
def between(passed: np.ndarray, start: int, stop: int) -> np.uint64:
    """Tally a stretch of a list, given the tally of the edges before each place."""
    return passed[np.uint64(stop)] - passed[np.uint64(start)]


@step
def turned(tally: np.uint64, turn: int) -> np.uint64:
    """Exchange the directions if `turn` is 1."""
    bits = np.uint64(32 * turn)
    return (tally << bits) | (tally >> bits)


@step
def couples(earlier: np.uint64, own: np.uint64, later: np.uint64) -> tuple[Vector, Vector]:
    """The couples that one edge ends and begins, given the tallies of its partners."""
    return times(_along(earlier, 0), _along(own, 1)), times(_along(own, 0), _along(later, 1))


@step
def ending_terms(ended: Vector, passed: np.ndarray, at: Positions) -> Terms:
    before, after = _third(ended, passed, at[0]), _third(ended, passed, at[2])
    return minus(filled(0), before), _third(ended, passed, at[1]), minus(filled(0), after)


@step
def beginning_terms(begun: Vector, passed: np.ndarray, at: Positions) -> Terms:
    within = minus(filled(0), _third(begun, passed, at[2]))
    return _third(begun, passed, at[1]), within, _third(begun, passed, at[3])


@step
def own_couples(events: np.ndarray, event: int, way: int) -> tuple[Vector, Vector]:
    """Those of an event with others of its link, from a side that sees it run this `way`."""
    fields = widened(events, event)
    ended = both(_earlier(fields, fields), load(_SIDE_BY_AXIS, 2 + way))
    return ended, both(_later(fields, fields), load(_SIDE_BY_AXIS, way))


@step
def _third(counts: Vector, passed: np.ndarray, position: int) -> Vector:
    return times(counts, _along(passed[np.uint64(position)], 2))


@step
def _along(tally: np.uint64, axis: int) -> Vector:
    """Lay a tally out along one axis, in the low halves of the lanes."""
    return shifted(filled(tally), load(_HALF_BY_AXIS, axis))
