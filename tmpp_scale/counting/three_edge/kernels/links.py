"""Group edges by their pair of nodes, with two counting sorts and no hashing.

A *link* is a pair, oriented from its tail to its head: the end with more edges. No node is then
the tail of more than sqrt(2 * edges) links.
"""

from typing import Any, NamedTuple

import numpy as np

from tmpp_scale.counting.three_edge.kernels.bounds import TIMING
from tmpp_scale.runtime.compiled.cache_lines import Recycler, fetch
from tmpp_scale.runtime.compiled.jit import kernel, step
from tmpp_scale.runtime.compiled.search import WIDTH

ENDS = np.dtype([("source", np.uint32), ("target", np.uint32)])
# `active` has a bit for each 64th of the piece that lies within delta after one of the link's
# edges: a triangle whose sides share no bit has no instance. Its events begin at `start`.
LINK = np.dtype([("active", np.uint64), ("head", np.uint32), ("start", np.uint32)])
# An edge in its link's list. `pairs.py` counts its partners there: the edges within delta before
# and after it, that run with it and against it.
_PARTNERS = ("earlier_with", "earlier_against", "later_with", "later_against")
EVENT = np.dtype(
    [*TIMING.descr, ("padding", np.int32), *((field, np.int32) for field in _PARTNERS)]
)
# `key` is twice the head, and later twice the link, plus 1 if the edge runs against the link.
_ENTRY = np.dtype([("edge", np.uint32), ("key", np.uint32)])
_AHEAD = 16


class Links(NamedTuple):
    """Node n is the tail of the links from `first[n]` to `first[n + 1]`."""

    first: np.ndarray
    links: np.ndarray
    """With a spare one at the end, as a stop."""
    lists: tuple[np.ndarray, np.ndarray, np.ndarray]
    """The events; their `lo`s apart, to be searched; and the tally of the events before each."""
    place: np.ndarray
    """Each edge's event."""
    degree: np.ndarray
    """Each node's edges."""


def link_edges(ends: np.ndarray, timing: np.ndarray, nodes: int, space: Recycler) -> Links:
    count, (first, links, entries, degree) = len(ends), find_links(ends, nodes, space)
    events, place = space.empty("events", count, EVENT), space.empty("place", count, np.uint32)
    los = space.empty("los", count + WIDTH, np.uint32)
    lists = events, los, space.empty("passed", count + 1, np.uint64)
    _list_events(entries, timing, links, lists, place)
    return Links(first, links, lists, place, degree)


def find_links(ends: np.ndarray, nodes: int, space: Recycler) -> tuple[np.ndarray, ...]:
    """Return `first`, the links with only their heads, each edge with its link, and `degree`."""
    count, degree = len(ends), np.zeros(nodes, np.uint32)
    first, entries = np.zeros(nodes + 1, np.uint32), space.empty("entries", count, _ENTRY)
    _sort_by_tail(ends, degree, first, entries)
    links = space.empty("links", count + 1, LINK)
    found = _number_links(entries, first, np.zeros(nodes, np.uint32), links)
    return first, links[: found + 1], entries, degree


@step
def fetch_onward(first: np.ndarray, links: np.ndarray, link: int, by_node: np.ndarray) -> int:
    """Ask early for what a walk from the heads of the next links will read. Return a near head."""
    last = max(len(links) - 2, 0)
    later, soon = links[min(link + _AHEAD, last)].head, links[min(link + _AHEAD // 2, last)].head
    fetch(first[later:], 0)
    fetch(by_node[later:], 0)
    fetch(links[first[soon]], 0)
    return links[min(link + _AHEAD // 4, last)].head


@kernel
def _sort_by_tail(
    ends: np.ndarray, degree: np.ndarray, first: np.ndarray, entries: np.ndarray
) -> None:
    """Fill `entries`, in time order for each tail, and `first` with where each tail's begin."""
    for edge in range(len(ends)):
        degree[ends[edge].source] += 1
        degree[ends[edge].target] += 1
    for edge in range(len(ends)):
        first[_orient(ends[edge], degree)[0]] += 1
    for node in range(1, len(first)):
        first[node] += first[node - 1]
    for edge in range(len(ends) - 1, -1, -1):
        tail, key = _orient(ends[np.uint64(edge)], degree)
        first[tail] -= 1
        entry = entries[first[tail]]
        entry.edge, entry.key = edge, key


@step
def _orient(ends: Any, degree: np.ndarray) -> tuple[int, int]:
    """Return an edge's tail and its key."""
    u, v = ends.source, ends.target
    against = (np.int64(degree[u]) << 32 | u) > (np.int64(degree[v]) << 32 | v)
    tail = np.uint32(u ^ ((u ^ v) & -np.int64(against)))
    return tail, 2 * np.int64(u ^ v ^ tail) + against


@kernel
def _number_links(
    entries: np.ndarray, first: np.ndarray, link_after: np.ndarray, links: np.ndarray
) -> int:
    """Make `first` and the keys refer to links, and count each link's edges in its `start`.

    `link_after[head]` is one more than the latest link to that head. Returns the number of links.
    """
    found = 0
    links[0].start, links[0].active = 0, 0
    for tail in range(len(first) - 1):
        start, first[tail] = first[tail], found
        for index in range(start, first[tail + 1]):
            head, against = np.uint32(entries[index].key >> 1), entries[index].key & 1
            new = link_after[head] <= first[tail]
            found += new
            link_after[head] = found if new else link_after[head]
            number, spare = np.uint32(link_after[head] - 1), links[np.uint64(found)]
            spare.start, spare.active = 0, 0
            links[number].head = head
            links[number].start += 1
            entries[index].key = 2 * number + against
    first[-1] = found
    return found


@kernel
def _list_events(
    entries: np.ndarray,
    timing: np.ndarray,
    links: np.ndarray,
    lists: tuple[np.ndarray, np.ndarray, np.ndarray],
    place: np.ndarray,
) -> None:
    (events, los, passed), count = lists, len(entries)
    for index in range(1, len(links)):
        links[index].start += links[index - 1].start
    to_bit = (64 << 32) // count - 1
    for index in range(count - 1, -1, -1):
        fetch(timing[entries[np.uint64(max(index - _AHEAD, 0))].edge], 0)
        edge, key = entries[np.uint64(index)].edge, entries[np.uint64(index)].key
        link, when = links[np.uint32(key >> 1)], timing[edge]
        link.start -= 1
        event, los[link.start], place[edge] = events[link.start], when.lo, link.start
        event.first, event.lo, event.last = when.first, when.lo, when.last
        event.earlier_with = event.earlier_against = event.later_with = event.later_against = 0
        passed[link.start + np.uint64(1)] = 1 << 32 * (key & 1)
        low, high = np.uint64((edge * to_bit) >> 32), np.uint64(((when.last - 1) * to_bit) >> 32)
        link.active |= (np.uint64(2) << high) - (np.uint64(1) << low)
    tally = passed[0] = np.uint64(0)
    for index in range(count):
        tally += passed[index + 1]
        passed[index + 1] = tally
