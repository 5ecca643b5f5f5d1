"""List one node's instances among edges in memory, in time that follows the number listed.

An anchor edge is chosen so that, with the node, it fixes both ends of a second edge and at least
one end of the third. Each of those then lies in one range of a sorted list, and the ranges are
narrowed until every choice leads to an instance.
"""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np

from tmpp_scale.motifs.grid import MOTIF_EDGES, split_column

_BATCH = 1 << 15


class Finder:
    """Edges are in time order, and named by their place."""

    def __init__(self, ends: np.ndarray, time: np.ndarray, delta: int, strict: bool) -> None:
        self.ends = ends
        since = time.view(np.uint64) - time[:1].view(np.uint64)
        reach = since - np.minimum(since, np.uint64(delta))
        places = np.arange(len(time))
        self._earlier = since.searchsorted(reach), since.searchsorted(since) if strict else places
        self._later = (
            since.searchsorted(since, "right") if strict else places + 1,
            reach.searchsorted(since, "right"),
        )

    def find(self, node: int, column: str, last: range) -> Iterator[np.ndarray]:
        """Yield batches of [instance, 3] places, for instances whose last edge is within `last`."""
        motif, own = split_column(column)
        pattern = MOTIF_EDGES[motif]
        anchor_slot, fixed_slot, loose_slot = _choose_slots(pattern, own)
        known = dict(zip(pattern[anchor_slot], self.ends.T, strict=True))
        fits = known[own] == node if own in known else (self.ends != node).all(axis=1)
        anchors = np.flatnonzero(fits)
        if anchor_slot == 2:
            anchors = anchors[(anchors >= last.start) & (anchors < last.stop)]
        known = {position: nodes[anchors] for position, nodes in known.items()}
        known[own] = np.full(len(anchors), node, np.uint32)

        def search(slot: int) -> _Ranges:
            ends = [known[position] for position in pattern[slot] if position in known]
            if len(ends) == 2:
                ranges = _Ranges(self._by_pair, _pair_keys(*ends))
            else:
                ranges = _Ranges(self._by_end[pattern[slot][1] in known], ends[0])
            ranges.clip(*(self._later if slot > anchor_slot else self._earlier), anchors, anchors)
            return ranges.within(last.start, last.stop) if slot == 2 else ranges

        fixed, loose = search(fixed_slot), search(loose_slot)
        # A free end must be a third node, so not the anchor's other end.
        barred = None
        if set(pattern[loose_slot]) - set(known):
            (other,) = set(pattern[anchor_slot]) - set(pattern[loose_slot])
            barred = known[other]
            loose.trim(barred)
        after, before = (self._later, self._earlier)[:: 1 if loose_slot > fixed_slot else -1]
        live = np.flatnonzero(loose.start < loose.stop)
        fixed, loose = fixed.take(live), loose.take(live)
        fixed.clip(*before, loose.list.places[loose.start], loose.list.places[loose.stop - 1])
        for owners, entries in _expand(fixed.start, fixed.stop):
            seconds, thirds = fixed.list.places[entries], loose.take(owners)
            thirds.clip(*after, seconds, seconds)
            for pairs, places in thirds.edges(None if barred is None else barred[live[owners]]):
                found = np.empty((len(pairs), 3), np.int64)
                found[:, anchor_slot] = anchors[live[owners[pairs]]]
                found[:, fixed_slot], found[:, loose_slot] = seconds[pairs], places
                yield found

    @cached_property
    def _by_pair(self) -> _List:
        return _List(_pair_keys(*self.ends.T), self.ends[:, 0])

    @cached_property
    def _by_end(self) -> tuple[_List, _List]:
        return _List(*self.ends.T), _List(*self.ends.T[::-1])


class _List:
    """Edges sorted by a key and then by place, in runs that have the same other end."""

    def __init__(self, keys: np.ndarray, others: np.ndarray) -> None:
        self.places = np.argsort(keys, kind="stable")
        keys, self.others = keys[self.places], others[self.places]
        new_key = np.r_[True, keys[1:] != keys[:-1]]
        self.keys = keys[new_key]
        self.codes = (new_key.cumsum() - 1) * (len(keys) + 1) + self.places
        new_run = np.r_[True, self.others[1:] != self.others[:-1]]
        self.run, self.run_starts = new_run.cumsum() - 1, np.flatnonzero(np.r_[new_run, True])


class _Ranges:
    """For each of some keys, the entries of a list from `start` up to `stop`."""

    def __init__(self, edges: _List, keys: np.ndarray) -> None:
        self.list = edges
        key = np.minimum(edges.keys.searchsorted(keys), len(edges.keys) - 1)
        self._base = key * (len(edges.places) + 1)
        self.start = np.zeros(len(keys), np.intp)
        self.stop = np.where(edges.keys[key] == keys, len(edges.places), 0)

    def take(self, chosen: np.ndarray) -> _Ranges:
        part = copy(self)
        part._base = self._base[chosen]
        part.start, part.stop = self.start[chosen], self.stop[chosen]
        return part

    def within(self, first: np.ndarray | int, stop: np.ndarray | int) -> _Ranges:
        self.start = np.maximum(self.start, self.list.codes.searchsorted(self._base + first))
        self.stop = np.minimum(self.stop, self.list.codes.searchsorted(self._base + stop))
        return self

    def clip(
        self, firsts: np.ndarray, stops: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> None:
        """Keep what can go with some edge from `low` to `high`, given every edge's bounds."""
        self.within(firsts[low], stops[high])

    def trim(self, barred: np.ndarray) -> None:
        """Drop barred edges from both ends of each range."""
        edges = self.list
        for bound, step in ((self.start, 0), (self.stop, 1)):
            live = np.flatnonzero(self.start < self.stop)
            live = live[edges.others[bound[live] - step] == barred[live]]
            bound[live] = edges.run_starts[edges.run[bound[live] - step] + 1 - step]

    def edges(self, barred: np.ndarray | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield batches of (range, place). A barred run is passed over in one step."""
        edges, live = self.list, np.flatnonzero(self.start < self.stop)
        for owners, runs in _expand(
            edges.run[self.start[live]], edges.run[self.stop[live] - 1] + 1
        ):
            owners = live[owners]
            start = np.maximum(edges.run_starts[runs], self.start[owners])
            stop = np.minimum(edges.run_starts[runs + 1], self.stop[owners])
            if barred is not None:
                stop[edges.others[start] == barred[owners]] = 0
            for pieces, entries in _expand(start, stop):
                yield owners[pieces], edges.places[entries]


def _choose_slots(pattern: tuple[tuple[int, int], ...], own: int) -> tuple[int, ...]:
    """Return the anchor, an edge that it and the node fix, and the edge that is left."""
    sides = [frozenset(edge) for edge in pattern]
    if len(set(sides)) == 3:
        return tuple(sorted(range(3), key=lambda slot: own in sides[slot]))
    return tuple(sorted(range(3), key=lambda slot: -sides.count(sides[slot])))


def _pair_keys(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return source.astype(np.uint64) << 32 | target


def _expand(start: np.ndarray, stop: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield every (range, number in it), a batch at a time."""
    ends = np.maximum(stop - start, 0).cumsum()
    total = int(ends[-1]) if len(ends) else 0
    for first in range(0, total, _BATCH):
        flat = np.arange(first, min(first + _BATCH, total))
        owners = ends.searchsorted(flat, "right")
        yield owners, stop[owners] - (ends[owners] - flat)
