"""Count stars, one centre at a time, in time linear in the edges.

A star has a centre, a couple of edges with its double leaf a, and one edge with its single leaf b.
The double leaf earns the terms of `couples.py`, with the centre's edges as the third. Over those
edges, let A count couples at their earlier edge and B at their later one, as prefix sums. For its
edge j the single leaf then earns, and the centre with it,

    aab   B[lo j] - A[first j]
    aba   A[lo j] - B[hi j]
    baa   B[last j] - A[hi j]

These also count the triples on one pair, which `pack.py` takes off again. Going by centre keeps the
sums in the cache, and a leaf's row is fetched once for all its edges with that centre.
"""

import numpy as np

from tmpp_scale.counting.three_edge.kernels.cells import CENTRE, DOUBLE, SINGLE, STAR_LINES
from tmpp_scale.counting.three_edge.kernels.couples import (
    SAFE_SUM,
    Positions,
    beginning_terms,
    ending_terms,
    find_own,
    own_couples,
)
from tmpp_scale.counting.three_edge.kernels.links import Links
from tmpp_scale.counting.three_edge.kernels.simd import (
    LANES,
    Vector,
    add_to,
    both,
    filled,
    load,
    minus,
    mixer,
    plus,
    store,
    total,
)
from tmpp_scale.runtime.compiled.cache_lines import Recycler, fetch
from tmpp_scale.runtime.compiled.jit import kernel, step
from tmpp_scale.runtime.compiled.search import WIDTH

# An edge in its centre's list. `key` is twice its event, plus 1 if the centre receives it.
_SPOKE = np.dtype([("key", np.uint32), ("leaf", np.uint32)])
_EVENTS_AHEAD, _ROWS_AHEAD = 24, 8

# A line of sums is B and then A, each by the couple's two directions.
_as_sums = mixer(0, 2, 4, 6, 8, 10, 12, 14)
_a_then_b, _b_twice, _a_twice = (
    mixer(4, 5, 6, 7, 8, 9, 10, 11),
    mixer(0, 1, 2, 3, 0, 1, 2, 3),
    mixer(4, 5, 6, 7, 4, 5, 6, 7),
)
_HALF_BY_WAY = -np.eye(2, dtype=np.int64).repeat(LANES // 2, axis=1)


def count_stars(
    ends: np.ndarray,
    linked: Links,
    centres: np.ndarray,
    row_of: np.ndarray,
    rows: np.ndarray,
    space: Recycler,
) -> float:
    """Add the counts around the marked `centres`, with the sign that the pairs were counted with.

    Returns about how many instances that adds, with each triple on one pair in all three orders.
    """
    chosen = np.flatnonzero(centres & (linked.degree >= 3))
    if not len(chosen):
        return 0.0
    stops = np.cumsum(linked.degree, dtype=np.uint32)
    # Memory that linking used is taken again under its old names.
    starts, spokes = (
        stops - linked.degree,
        space.empty("timing", 2 * len(ends) + _EVENTS_AHEAD, _SPOKE),
    )
    spokes[-_EVENTS_AHEAD:] = 0
    _sort_by_centre(ends, linked.place, row_of, starts.copy(), spokes)
    longest = int(linked.degree.max()) + WIDTH
    sums = space.empty("sums", longest, (np.int64, LANES))
    own = space.empty("place", longest, np.uint32), space.empty("entries", longest, np.uint64), sums
    return _count(chosen, starts, stops, spokes, linked.lists[0], own, row_of, rows)


@kernel
def _sort_by_centre(
    ends: np.ndarray, place: np.ndarray, row_of: np.ndarray, free: np.ndarray, spokes: np.ndarray
) -> None:
    for edge in range(len(ends)):
        u, v, key = ends[edge].source, ends[edge].target, 2 * place[edge]
        sent, got = spokes[free[u]], spokes[free[v]]
        sent.key, sent.leaf, got.key, got.leaf = key, row_of[v], key + 1, row_of[u]
        free[u] += 1
        free[v] += 1


@kernel
def _count(
    centres: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    spokes: np.ndarray,
    events: np.ndarray,
    own: tuple[np.ndarray, np.ndarray, np.ndarray],
    row_of: np.ndarray,
    rows: np.ndarray,
) -> float:
    (los, passed, sums), instances = own, 0.0
    for centre in centres:
        start, row = np.uint64(starts[centre]), STAR_LINES * np.int64(row_of[centre])
        count, at = np.int64(stops[centre] - starts[centre]), (0, 0, 0, 0)
        for line in range(3):
            fetch(rows, row + CENTRE + line)
        _sum_up(spokes, start, count, events, own)
        sent = got = last = filled(0)
        for block in range(0, count, SAFE_SUM):
            found, before = filled(0), last
            for index in range(block, min(block + SAFE_SUM, count)):
                spoke = spokes[start + np.uint64(index)]
                _fetch_leaf(spokes[start + np.uint64(index + _ROWS_AHEAD)], rows)
                event, way = np.uint32(spoke.key >> 1), np.int64(spoke.key & 1)
                at = find_own(index, events[event], at, count, los)
                leaf = STAR_LINES * np.int64(spoke.leaf)
                ended, begun = own_couples(events, event, way)
                ending, beginning = (
                    ending_terms(ended, passed, at),
                    beginning_terms(begun, passed, at),
                )
                for place in range(3):
                    add_to(rows, leaf + DOUBLE + place, plus(ending[place], beginning[place]))
                aab_aba, baa = _single_terms(sums, at, way)
                add_to(rows, leaf + SINGLE + way, aab_aba)
                add_to(rows, leaf + SINGLE + 2, baa)
                found, last, got = (
                    plus(found, aab_aba),
                    plus(last, baa),
                    plus(got, both(aab_aba, filled(-way))),
                )
            instances += total(plus(found, minus(last, before)))
            sent = plus(sent, found)
        add_to(rows, row + CENTRE, minus(sent, got))
        add_to(rows, row + CENTRE + 1, got)
        add_to(rows, row + CENTRE + 2, last)
    return instances


@step
def _sum_up(
    spokes: np.ndarray,
    start: np.uint64,
    count: int,
    events: np.ndarray,
    own: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """List one centre's `lo`s, and the prefix sums of its edges and couples."""
    (los, passed, sums), edges, found = own, np.uint64(0), filled(0)
    for index in range(np.uint64(count)):
        fetch(events[np.uint32(spokes[start + index + np.uint64(_EVENTS_AHEAD)].key >> 1)], 0)
        key = spokes[start + index].key
        event, way = events[np.uint32(key >> 1)], np.int64(key & 1)
        los[index], passed[index] = event.lo, edges
        store(sums, index, found)
        edges += np.uint64(1) << np.uint64(32 * way)
        ended, begun = own_couples(events, np.uint32(key >> 1), way)
        found = plus(found, _as_sums(ended, begun))
    passed[np.uint64(count)] = edges
    store(sums, count, found)


@step
def _single_terms(sums: np.ndarray, at: Positions, way: int) -> tuple[Vector, Vector]:
    first, lo, hi, last = load(sums, at[0]), load(sums, at[1]), load(sums, at[2]), load(sums, at[3])
    baa = minus(_b_twice(last, last), _a_twice(hi, hi))
    return minus(lo, _a_then_b(first, hi)), both(baa, load(_HALF_BY_WAY, way))


@step
def _fetch_leaf(spoke: np.void, rows: np.ndarray) -> None:
    leaf = STAR_LINES * np.int64(spoke["leaf"])
    fetch(rows, leaf + SINGLE + np.int64(spoke["key"] & 1))
    for line in range(SINGLE + 2, STAR_LINES):
        fetch(rows, leaf + line)
