"""Count triangles: list the static ones, then count the timed instances of each.

Following oriented links finds each static triangle once, in O(edges^1.5) overall. Only its two
lighter sides are walked. They meet at its *apex*. The heaviest side is searched and read through
prefix sums, exactly as a star's double leaf reads its centre in `stars.py`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tmpp_scale.counting.three_edge.kernels.cells import TRIANGLE_CELLS, TRIANGLE_SLOTS
from tmpp_scale.counting.three_edge.kernels.links import Links
from tmpp_scale.counting.three_edge.kernels.simd import Vector, add_to, times, vector
from tmpp_scale.runtime.compiled.jit import kernel, step
from tmpp_scale.runtime.compiled.search import seek

Side = tuple[int, int, bool]
"""Where a link's events start and stop, and whether its directions are to be reversed."""
Positions = tuple[int, int, int, int]
"""An edge's first, lo, hi and last in the list of another link."""


def count_triangles(linked: Links, sign: int, rows: np.ndarray, tails: Iterable[slice]) -> float:
    """Add or subtract the counts in `rows`, and return about how many instances that adds.

    Each triangle is found from one of its nodes. Only those from the nodes in `tails` count.
    """
    with_u, found = np.zeros((2, len(rows)), np.uint64), np.zeros(48, np.int64)
    graph = linked.first, linked.links, (linked.events, linked.lo)
    return sign * sum(
        _count(*graph, own.indices(len(linked.first) - 1), sign, with_u[0], with_u[1], found, rows)
        for own in tails
    )


@kernel
def _count(
    first: np.ndarray,
    links: np.ndarray,
    lists: tuple[np.ndarray, np.ndarray],
    tails: tuple[int, int, int],
    sign: int,
    active_with_u: np.ndarray,
    link_with_u: np.ndarray,
    found: np.ndarray,
    rows: np.ndarray,
) -> float:
    instances = 0.0
    for u in range(tails[0], tails[1], tails[2]):
        for uw in range(first[u], first[u + 1]):
            active_with_u[links[uw].head], link_with_u[links[uw].head] = links[uw].active, uw
        for uv in range(first[u], first[u + 1]):
            v, active = links[uv].head, links[uv].active
            for vw in range(first[v], first[v + 1]):
                w = links[vw].head
                if active & links[vw].active & active_with_u[w]:
                    corners, sides = _arrange(links, (np.uint32(u), v, w), uv, link_with_u[w], vw)
                    added = 0.0
                    for own in range(2):
                        added += _walk_side(sides, own, lists, sign, found)
                    if added:
                        _credit_corners(corners, found, rows)
                        instances += added
        for uw in range(first[u], first[u + 1]):
            active_with_u[links[uw].head] = 0
    return instances


@step
def _arrange(links: np.ndarray, corners: Any, uv: int, uw: int, vw: int) -> tuple[Any, Any]:
    """Put the apex first. The sides lead from it to the other two, and from the second to third."""
    u, v, w = corners
    (a, b), (c, d), (e, f) = _span(links, uv), _span(links, uw), _span(links, vw)
    if f - e >= max(b - a, d - c):
        return (u, v, w), ((a, b, False), (c, d, False), (e, f, False))
    if d - c >= b - a:
        return (v, u, w), ((a, b, True), (e, f, False), (c, d, False))
    return (w, u, v), ((c, d, True), (e, f, True), (a, b, False))


@step
def _span(links: np.ndarray, link: int) -> tuple[int, int]:
    return np.int64(links[link].start), np.int64(links[np.uint64(link + np.uint64(1))].start)


@step
def _walk_side(
    sides: tuple[Side, Side, Side], own: int, lists: Any, sign: int, found: np.ndarray
) -> float:
    """Credit each edge of one light side with its terms of the couples it forms with the other."""
    events, heavy = lists[0], sides[2]
    side, other = (sides[1], sides[0]) if own else (sides[0], sides[1])
    near, far = (other[0], other[0], other[0], other[0]), (heavy[0], heavy[0], heavy[0], heavy[0])
    instances = 0.0
    for index in range(side[0], side[1]):
        near = _find_reach(np.uint64(index), near, other[1], lists)
        if near[0] == near[3]:
            continue
        far = _find_reach(np.uint64(index), far, heavy[1], lists)
        near, far = (
            _find_ties(np.uint64(index), near, lists),
            _find_ties(np.uint64(index), far, lists),
        )
        x, y = _between(index, index + 1, side[2], events)
        x, y = sign * x, sign * y
        a, b = _between(near[0], near[1], other[2], events)
        c, d = _between(near[2], near[3], other[2], events)
        # The couples that this edge ends and begins, by their first and second direction.
        ended, begun = vector((a * x, a * y, b * x, b * y)), vector((x * c, x * d, y * c, y * d))
        first, lo, hi, last = far
        _add_term(found, 1 - own, 0, ended, _between(first, heavy[0], False, events))
        _add_term(found, 1 - own, 1, ended, _between(heavy[0], lo, False, events))
        _add_term(found, 1 - own, 2, ended, _between(hi, heavy[0], False, events))
        _add_term(found, own, 0, begun, _between(heavy[0], lo, False, events))
        _add_term(found, own, 1, begun, _between(hi, heavy[0], False, events))
        _add_term(found, own, 2, begun, _between(heavy[0], last, False, events))
        instances += (a + b) * (lo - first - hi + heavy[0]) + (c + d) * (lo - hi + last - heavy[0])
    return instances


@step
def _find_reach(index: int, previous: Positions, stop: int, lists: Any) -> Positions:
    """Move `first` and `last` on to those of an event."""
    (events, los), (first, lo, hi, last) = lists, previous
    first = seek(los, first, stop, np.int64(events[index].first))
    return first, lo, hi, seek(los, last, stop, np.int64(events[index].last))


@step
def _find_ties(index: int, previous: Positions, lists: Any) -> Positions:
    """Move `lo` and `hi` on to those of an event."""
    (_, los), (first, lo, hi, last) = lists, previous
    lo = seek(los, max(first, lo), last, np.int64(los[index]))
    return first, lo, seek(los, max(first, hi), last, np.int64(los[index]) + 1), last


@step
def _between(start: int, stop: int, reverse: bool, events: np.ndarray) -> tuple[int, int]:
    """Count a stretch of one list by direction. Backwards, the counts are negative."""
    against = np.int64(events[np.uint64(stop)].against) - events[np.uint64(start)].against
    against = stop - start - against if reverse else against
    return stop - start - against, against


@step
def _add_term(
    found: np.ndarray, leading: int, place: int, couples: Vector, heavy: tuple[int, int]
) -> None:
    """`leading` is the light side that comes first, and `place` is the heavy edge's in time."""
    for way in range(2):
        slot, edges = np.uint64(24 * leading + 8 * place + 4 * way), heavy[way]
        add_to(found[slot:], times(couples, vector((edges, edges, edges, edges))))


@step
def _credit_corners(corners: tuple[int, int, int], found: np.ndarray, rows: np.ndarray) -> None:
    for corner in range(3):
        cells = rows[corners[corner]]
        for cell in range(TRIANGLE_CELLS):
            one, other = TRIANGLE_SLOTS[corner, cell, 0], TRIANGLE_SLOTS[corner, cell, 1]
            cells[cell] += found[one] + found[other]
    for slot in range(48):
        found[slot] = 0
