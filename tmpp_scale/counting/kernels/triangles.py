"""Count triangles: list the static ones, then count the timed instances of each.

Pairs are oriented towards the end with more neighbours, so each static triangle is found once,
in O(pairs^1.5) overall. Only a triangle's two lighter sides are walked. The heaviest is searched
and read through prefix sums, exactly as a star's double leaf reads its centre in `stars.py`.
"""

from typing import Any

import numpy as np

from tmpp_scale.counting.kernels.cells import ORDER_OF_SIDES, TRIANGLE_CELL
from tmpp_scale.runtime.jit import kernel, step

# An edge in its pair's list. `against` counts the list entries before it that run head to tail.
EVENT = np.dtype([(field, np.uint32) for field in ("first", "lo", "last", "against")])
# An oriented pair. `active` has a bit for each 64th of the piece that lies within delta after one
# of its edges: a triangle whose sides share no bit has no instance.
LINK = np.dtype([("active", np.uint64), ("head", np.uint32), ("start", np.uint32)])

Span = tuple[int, int]
Positions = tuple[int, int, int, int]
"""An edge's first, lo, hi and last in the list of another pair."""


@kernel
def orient_pairs(
    pair_ends: np.ndarray,
    degree: np.ndarray,
    first_link: np.ndarray,
    link_of_pair: np.ndarray,
    links: np.ndarray,
) -> None:
    """Sort the pairs by tail: node n's links lie from `first_link[n]` to `first_link[n + 1]`."""
    for pair in range(len(pair_ends)):
        degree[pair_ends[pair].source] += 1
        degree[pair_ends[pair].target] += 1
    for pair in range(len(pair_ends)):
        first_link[_orient(pair_ends[pair], degree)[0]] += 1
    for node in range(1, len(first_link)):
        first_link[node] += first_link[node - 1]
    for pair in range(len(pair_ends)):
        tail, head = _orient(pair_ends[pair], degree)
        first_link[tail] -= 1
        link_of_pair[pair] = first_link[tail]
        links[first_link[tail]].head = head


@step
def _orient(ends: Any, degree: np.ndarray) -> tuple[int, int]:
    u, v = ends.source, ends.target
    rising = (degree[u] < degree[v]) | ((degree[u] == degree[v]) & (u < v))
    return (u if rising else v), (v if rising else u)


@kernel
def list_events(
    ends: np.ndarray,
    arc: np.ndarray,
    timing: np.ndarray,
    link_of_pair: np.ndarray,
    links: np.ndarray,
    events: np.ndarray,
) -> None:
    """Sort the edges by link. `links` and `events` both end in a spare entry, as a stop."""
    count = len(timing)
    for edge in range(count):
        links[link_of_pair[arc[edge] >> 1]].start += 1
    for index in range(1, len(links)):
        links[index].start += links[index - 1].start
    to_bit = (64 << 32) // count - 1
    for edge in range(count - 1, -1, -1):
        link, when = links[link_of_pair[arc[edge] >> 1]], timing[edge]
        link.start -= 1
        event = events[link.start]
        event.first, event.lo, event.last = when.first, when.lo, when.last
        event.against = ends[edge].source == link.head
        low, high = np.uint64((edge * to_bit) >> 32), np.uint64(((when.last - 1) * to_bit) >> 32)
        link.active |= (np.uint64(2) << high) - (np.uint64(1) << low)
    against = 0
    for index in range(count):
        events[index].against, against = against, against + events[index].against
    events[count].against = against


@kernel
def count_triangles(
    first_link: np.ndarray,
    links: np.ndarray,
    events: np.ndarray,
    weight: int,
    rows: np.ndarray,
) -> float:
    """Add `weight` times the counts to `rows`, and return about how many instances that adds."""
    nodes = len(first_link) - 1
    active_with_u, link_with_u = np.zeros(nodes, np.uint64), np.zeros(nodes, np.uint64)
    found = np.zeros(48, np.int64)
    instances = 0.0
    for u in range(nodes):
        for uw in range(first_link[u], first_link[u + 1]):
            active_with_u[links[uw].head], link_with_u[links[uw].head] = links[uw].active, uw
        for uv in range(first_link[u], first_link[u + 1]):
            v, active = links[uv].head, links[uv].active
            for vw in range(first_link[v], first_link[v + 1]):
                w = links[vw].head
                if active & links[vw].active & active_with_u[w]:
                    sides = _span(links, vw), _span(links, link_with_u[w]), _span(links, uv)
                    added = _count_instances(sides, events, found)
                    if added:
                        _credit_corners((rows[u], rows[v], rows[w]), weight, found)
                        instances += added
        for uw in range(first_link[u], first_link[u + 1]):
            active_with_u[links[uw].head] = 0
    return weight * instances


@step
def _span(links: np.ndarray, link: int) -> Span:
    return np.int64(links[link].start), np.int64(links[np.int64(link) + 1].start)


@step
def _count_instances(
    sides: tuple[Span, Span, Span], events: np.ndarray, found: np.ndarray
) -> float:
    """Add one static triangle's instances to `found`, by order of sides and direction."""
    heavy = 0
    for side in range(1, 3):
        if sides[side][1] - sides[side][0] > sides[heavy][1] - sides[heavy][0]:
            heavy = side
    instances = 0.0
    for turn in range(1, 3):
        own = (heavy + turn) % 3
        instances += _walk_side(sides, own, 3 - heavy - own, heavy, events, found)
    return instances


@step
def _walk_side(
    sides: tuple[Span, Span, Span],
    own: int,
    other: int,
    heavy: int,
    events: np.ndarray,
    found: np.ndarray,
) -> float:
    """Credit each edge of one light side with its terms of the couples it forms with the other."""
    start, other_stop = sides[other]
    near = (start, start, start, start)
    start, heavy_stop = sides[heavy]
    far = (start, start, start, start)
    instances = 0.0
    for index in range(sides[own][0], sides[own][1]):
        event = events[np.uint64(index)]
        near = _locate(event, near, other_stop, events)
        if near[0] == near[3]:
            continue
        far = _locate(event, far, heavy_stop, events)
        way = np.int64(events[np.uint64(index + 1)].against) - event.against
        earlier, later = _between(near[0], near[1], events), _between(near[2], near[3], events)
        first, lo = _between(start, far[0], events), _between(start, far[1], events)
        hi, last = _between(start, far[2], events), _between(start, far[3], events)
        for x in range(2):
            for z in range(2):
                found[_slot(heavy, other, z, x, way)] -= earlier[x] * first[z]
                found[_slot(other, heavy, x, z, way)] += earlier[x] * lo[z]
                found[_slot(other, own, x, way, z)] -= earlier[x] * hi[z]
                found[_slot(heavy, own, z, way, x)] += later[x] * lo[z]
                found[_slot(own, heavy, way, z, x)] -= later[x] * hi[z]
                found[_slot(own, other, way, x, z)] += later[x] * last[z]
        instances += (near[1] - near[0]) * (far[1] - far[0] - far[2] + start)
        instances += (near[3] - near[2]) * (far[1] - far[2] + far[3] - start)
    return instances


@step
def _locate(event: Any, previous: Positions, stop: int, events: np.ndarray) -> Positions:
    first = _seek(previous[0], stop, event.first, events)
    lo = _seek(max(first, previous[1]), stop, event.lo, events)
    hi = _seek(max(lo, previous[2]), stop, np.uint32(event.lo + 1), events)
    return first, lo, hi, _seek(max(hi, previous[3]), stop, event.last, events)


@step
def _seek(index: int, stop: int, position: int, events: np.ndarray) -> int:
    """Find the first event at or after `position`, in steps logarithmic in the distance."""
    stride = 1
    while index < stop and events[np.uint64(index)].lo < position:
        ahead = index + stride
        if ahead < stop and events[np.uint64(ahead)].lo < position:
            index, stride = ahead + 1, stride * 2
        else:
            index, stride = index + 1, (stride + 3) // 4
    return index


@step
def _between(start: int, stop: int, events: np.ndarray) -> tuple[int, int]:
    """Count a stretch of one list by direction."""
    against = np.int64(events[np.uint64(stop)].against) - events[np.uint64(start)].against
    return stop - start - against, against


@step
def _slot(first_side: int, second_side: int, x: int, y: int, z: int) -> np.uint64:
    return np.uint64(8 * np.int64(ORDER_OF_SIDES[first_side, second_side]) + 4 * x + 2 * y + z)


@step
def _credit_corners(corners: tuple[Any, Any, Any], weight: int, found: np.ndarray) -> None:
    for slot in range(48):
        for corner in range(3):
            corners[corner].triangle[TRIANGLE_CELL[corner, slot]] += weight * found[slot]
        found[slot] = 0
