"""List a piece's events by node and by pair of nodes, in time order.

An *event* is an edge in a *layer*: the edges that meet one condition. Without conditions there is
one layer, and events are edges. Times become numbers of events here, so the search knows nothing
of delta or of tie rules.
"""

from typing import Any, NamedTuple

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel, step
from tmpp_scale.runtime.compiled.search import WIDTH, seek

type Span = tuple[int, int]
"""Places in `members`."""

NEVER = np.uint32(0xFFFFFFFF)
EVENT = np.dtype(
    [
        ("source", np.uint32),
        ("target", np.uint32),
        ("layer", np.uint32),
        ("first", np.uint32),  # the first event no more than delta before this one
        ("recent", np.uint32),  # the same for the greatest gap
        ("tied", np.uint32),  # the first event that is not before this one
        ("sent", np.uint32),  # its three lists
        ("received", np.uint32),
        ("pair", np.uint32),
    ]
)
# A stretch of `members`. The search moves `start` on as events leave its window.
LIST = np.dtype([("start", np.uint32), ("stop", np.uint32)])
# An event in a node's list: its other end, its place in its pair's list, and one more than the
# event before it there (or 0).
NEIGHBOUR = np.dtype([("node", np.uint32), ("twin", np.uint32), ("after", np.uint32)])
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Index(NamedTuple):
    events: np.ndarray
    lists: np.ndarray
    """Two for each node in each layer; then an empty one; then one for each pair."""
    members: np.ndarray
    """The events of all lists."""
    neighbours: np.ndarray
    """Beside the members of the nodes' lists."""
    slots: np.ndarray
    """A hash table of the pairs' numbers, which count from 1."""
    keys: np.ndarray
    floors: np.ndarray
    """For consecutive instances, as `find_floors` gives them; otherwise empty."""
    nodes: int
    empty: int
    """The number of the empty list."""
    directed: bool


@step
def node_list(index: Index, node: int, side: int, layer: int) -> np.uint64:
    return np.uint64(2 * (layer * index.nodes + node) + side)


@step
def of_node(index: Index, node: int, lookup: Any) -> Span:
    found = index.lists[node_list(index, node, lookup.side, lookup.layer)]
    return np.int64(found.start), np.int64(found.stop)


@step
def of_pair(index: Index, near: int, far: int, lookup: Any) -> Span:
    slot = _find_slot(index, _key(index, near, far, lookup.side, lookup.layer))
    found = index.lists[np.uint64(index.empty + index.slots[slot])]
    return np.int64(found.start), np.int64(found.stop)


@step
def earliest(index: Index, span: Span) -> int:
    event = index.members[np.uint64(span[0])]
    return np.int64(event if span[0] < span[1] else NEVER)


@step
def between(index: Index, span: Span, low: int, limit: int) -> Span:
    """Narrow a span to the events from `low` up to `limit`."""
    start = seek(index.members, span[0], span[1], low)
    return start, seek(index.members, start, span[1], limit)


@step
def _key(index: Index, near: int, far: int, side: int, layer: int) -> np.uint64:
    turned = side != 0 if index.directed else near > far
    source, target = (far, near) if turned else (near, far)
    return np.uint64((layer * index.nodes + source) << 32 | target)


@step
def _find_slot(index: Index, key: np.uint64) -> np.uint64:
    mask = np.uint64(len(index.slots) - 1)
    mixed = key * _GOLDEN_RATIO
    slot = (((mixed ^ (mixed >> np.uint64(32))) * _GOLDEN_RATIO) >> np.uint64(32)) & mask
    while (index.slots[slot] != 0) & (index.keys[index.slots[slot]] != key):
        slot = (slot + np.uint64(1)) & mask
    return slot


def empty_index(events: int, nodes: int, layers: int, directed: bool, floors: np.ndarray) -> Index:
    empty = 2 * nodes * layers
    return Index(
        np.empty(events, EVENT),
        np.zeros(empty + 1 + events, LIST),
        np.empty(3 * events + WIDTH, np.uint32),
        np.empty(2 * events, NEIGHBOUR),
        np.zeros(2 << events.bit_length(), np.uint32),
        np.empty(events + 1, np.uint64),
        floors,
        nodes,
        empty,
        directed,
    )


@kernel
def time_events(
    time: np.ndarray, turn: np.ndarray, delta: np.uint64, gap: np.uint64, events: np.ndarray
) -> None:
    """Events are tied if they have the same `turn`. The loops avoid unpredictable branches."""
    count, one = np.uint64(len(time)), np.uint64(1)
    early = late = np.uint64(0)
    while late < count:
        events[late].first = early
        # Unsigned differences cannot overflow, whatever the range of the times.
        too_far = np.uint64(np.uint64(time[late] - time[early]) > delta)
        early, late = early + too_far, late + one - too_far
    early = tied = np.uint64(0)
    for late in range(count):
        while gap < delta and np.uint64(time[late] - time[early]) > gap:
            early += one
        tied = tied if turn[late] == turn[tied] else late
        events[late].recent, events[late].tied = early, tied


@kernel
def list_events(ends: np.ndarray, layer: np.ndarray, index: Index) -> tuple[int, int]:
    """Fill the index. Return how many lists there are, and the length of the longest."""
    events, lists, members = index.events, index.lists, index.members
    pairs = 0
    for number in range(len(events)):
        event, source, target = events[number], ends[number, 0], ends[number, 1]
        event.source, event.target, event.layer = source, target, layer[number]
        key = _key(index, source, target, 0, event.layer)
        slot = _find_slot(index, key)
        new = index.slots[slot] == 0
        pairs += new
        pair = np.uint32(pairs if new else index.slots[slot])
        index.slots[slot], index.keys[pair], event.pair = pair, key, index.empty + pair
        event.sent = node_list(index, source, 0, event.layer)
        event.received = node_list(index, target, np.int64(index.directed), event.layer)
        lists[event.sent].stop += 1
        lists[event.received].stop += 1
        lists[event.pair].stop += 1
    filled = longest = 0
    for number in range(index.empty + 1 + pairs):
        length = lists[number].stop
        lists[number].start = lists[number].stop = filled
        filled, longest = filled + length, max(longest, length)
    for number in range(len(events)):
        event = events[number]
        twin = lists[event.pair].stop
        after = (members[np.uint32(twin - 1)] + 1) * (twin > lists[event.pair].start)
        members[twin], lists[event.pair].stop = number, twin + 1
        for own, other in ((event.sent, event.target), (event.received, event.source)):
            place = lists[own].stop
            members[place], lists[own].stop = number, place + 1
            neighbour = index.neighbours[place]
            neighbour.node, neighbour.twin, neighbour.after = other, twin, after
    return index.empty + 1 + pairs, longest


@kernel
def find_floors(ends: np.ndarray, turn: np.ndarray, latest: np.ndarray, floors: np.ndarray) -> None:
    """Fill `floors[edge, end, inner]`: how early that end's edge before this one may be.

    It must be among the node's latest earlier edges. If this edge is `inner`, as the node also has
    a later one in the instance, none of the node's edges may be tied with it. `latest` starts at
    -1, and holds each node's first edge of its latest turn, and of the turn before.
    """
    for edge in range(len(turn)):
        for end in range(2):
            node = ends[edge, end]
            opener = latest[node, 0]
            tied = opener >= 0 and turn[opener] == turn[edge]
            if tied:
                floors[opener, np.int64(ends[opener, 1] == node), 1] = NEVER
            else:
                latest[node, 0], latest[node, 1] = edge, opener
            floors[edge, end, 0] = floor = latest[node, 1] if latest[node, 1] >= 0 else NEVER
            floors[edge, end, 1] = NEVER if tied else floor
