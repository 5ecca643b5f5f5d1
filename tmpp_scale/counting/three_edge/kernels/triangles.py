"""Count triangles: list the static ones, then count the timed instances of each.

Following oriented links finds each static triangle once, in O(edges^1.5) overall. Only its two
lighter sides are walked. They meet at its *apex*, and make the couples of `couples.py`. The
heaviest side has the third edges, and is only searched.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tmpp_scale.counting.three_edge.kernels.cells import CORNER_LANES, CORNER_LINE, TRIANGLE_LINES
from tmpp_scale.counting.three_edge.kernels.couples import (
    Terms,
    beginning_terms,
    between,
    couples,
    ending_terms,
    find_reach,
    find_ties,
    turned,
)
from tmpp_scale.counting.three_edge.kernels.links import Links, fetch_onward
from tmpp_scale.counting.three_edge.kernels.simd import (
    LANES,
    add_to,
    filled,
    load,
    minus,
    spreader,
    store,
)
from tmpp_scale.runtime.compiled.cache_lines import aligned_zeros, fetch
from tmpp_scale.runtime.compiled.jit import kernel, step

Side = tuple[int, int, bool]
"""Where a link's events start and stop, and whether its directions are to be reversed."""
_ORDERS = 6
_to_apex, _to_second, _to_third = (
    spreader(zip(range(_ORDERS), lanes, lines, strict=True))
    for lanes, lines in zip(CORNER_LANES, CORNER_LINE, strict=True)
)


def count_triangles(linked: Links, sign: int, rows: np.ndarray, tails: Iterable[slice]) -> float:
    """Add or subtract the counts in `rows`, and return about how many instances that adds.

    Each triangle is found from one of its nodes. Only those from the nodes in `tails` count.
    """
    with_u = np.zeros((2, len(rows)), np.uint64)
    found = aligned_zeros(_ORDERS, np.dtype((np.int64, LANES)))
    graph = linked.first, linked.links, linked.lists
    return sign * sum(
        _count(*graph, own.indices(len(linked.first) - 1), sign, with_u[0], with_u[1], found, rows)
        for own in tails
    )


@kernel
def _count(
    first: np.ndarray,
    links: np.ndarray,
    lists: tuple[np.ndarray, np.ndarray, np.ndarray],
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
            fetch_onward(first, links, np.int64(uv), active_with_u)
            for vw in range(first[v], first[v + 1]):
                w = links[vw].head
                if active & links[vw].active & active_with_u[w]:
                    corners, sides = _arrange(links, (np.uint32(u), v, w), uv, link_with_u[w], vw)
                    added, far = 0.0, links[vw].start
                    fetch(lists[0][far], 0)
                    fetch(lists[1][far:], 0)
                    fetch(lists[2][far:], 0)
                    for line in range(TRIANGLE_LINES):
                        fetch(rows, TRIANGLE_LINES * v + line)
                        fetch(rows, TRIANGLE_LINES * w + line)
                    for own in range(2):
                        added += _walk_side(sides, own, lists, found)
                    if added:
                        _credit_corners(corners, found, sign, rows)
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
def _walk_side(sides: tuple[Side, Side, Side], own: int, lists: Any, found: np.ndarray) -> float:
    """Credit each edge of one light side with its terms of the couples it forms with the other."""
    (events, los, passed), heavy = lists, sides[2]
    side, other = (sides[1], sides[0]) if own else (sides[0], sides[1])
    near, far = (other[0], other[0], other[0], other[0]), (heavy[0], heavy[0], heavy[0], heavy[0])
    instances = 0.0
    for index in range(side[0], side[1]):
        event = events[np.uint64(index)]
        near = find_reach(event, near, other[1], los)
        if near[0] == near[3]:
            continue
        far = find_reach(event, far, heavy[1], los)
        near, far = find_ties(event, near, los), find_ties(event, far, los)
        ended, begun = couples(
            turned(between(passed, near[0], near[1]), other[2]),
            turned(between(passed, index, index + 1), side[2]),
            turned(between(passed, near[2], near[3]), other[2]),
        )
        _add_terms(found, 1 - own, ending_terms(ended, passed, far))
        _add_terms(found, own, beginning_terms(begun, passed, far))
        first, lo, hi, last = far
        ending, beginning = lo - first - hi + heavy[0], lo - hi + last - heavy[0]
        instances += (near[1] - near[0]) * ending + (near[3] - near[2]) * beginning
    return instances


@step
def _add_terms(found: np.ndarray, leading: int, terms: Terms) -> None:
    """`leading` is the light side that comes first."""
    for place in range(3):
        add_to(found, 3 * leading + place, terms[place])


@step
def _credit_corners(
    corners: tuple[int, int, int], found: np.ndarray, sign: int, rows: np.ndarray
) -> None:
    for order in range(_ORDERS if sign < 0 else 0):
        store(found, order, minus(filled(0), load(found, order)))
    _to_apex(rows, TRIANGLE_LINES * corners[0], found)
    _to_second(rows, TRIANGLE_LINES * corners[1], found)
    _to_third(rows, TRIANGLE_LINES * corners[2], found)
    for order in range(_ORDERS):
        store(found, order, filled(0))
