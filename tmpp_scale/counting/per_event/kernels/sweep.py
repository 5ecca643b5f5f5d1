"""Slide the window over events, and read from its sums what each event completes.

A *couple* is two events on one pair, one after the other. For a new event and one of its ends, the
centre, let a be the pair's own earlier events and b the centre's others. Then it completes

    a pair     the pair's couples
    b b a      the centre's couples, less the pair's
    a b a      for each a, the centre's events after it, less the pair's couples
    b a a      for each a, the centre's events before it, less the pair's couples

The last two follow from the sum of the centre's running counts at the a's. Events leave in the
order that they entered, so the count of those that have left gives the same term to take away.
"""

import numpy as np

from tmpp_scale.counting.per_event.kernels.graph import (
    at,
    bucket_of,
    event_at,
    fetch_lists,
    find_pair,
    link,
    release,
)
from tmpp_scale.counting.per_event.kernels.tables import LAST_NUMBER, SPARE_WORDS, Tables
from tmpp_scale.counting.per_event.kernels.triangles import find_wedges, update_tracked
from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import kernel, step

KEEP, SCORE = 1, 2
_AHEAD = 3
"""How many events early a record is fetched, and as many again for the one that points to it."""


@kernel
def sweep(
    tables: Tables, ends: np.ndarray, time: np.ndarray, start: int, mode: int, out: np.ndarray
) -> int:
    """Keep or score the events from `start` on, or both. Scores are added to `out[event]`.

    Returns where it stopped, which is early if the tables are full.
    """
    state = tables.state[0]
    for index in range(start, len(time)):
        u, v = np.int64(ends[at(index), 0]), np.int64(ends[at(index), 1])
        _fetch_entering(tables, ends, index)
        _slide(tables, time[at(index)])
        pair = 0
        if mode & KEEP:
            release(tables)
            held = state.linked - state.released + 1
            spare = len(tables.arena) - state.words_used - SPARE_WORDS * (held + 4)
            if held > len(tables.events) or spare < 0 or state.linked == LAST_NUMBER:
                return index
            if u != v:
                pair = link(tables, u, v, time[at(index)])
        else:
            pair = find_pair(tables, u, v)
        if mode & SCORE:
            _score(tables, pair, u, v, out[at(index)])
    return len(time)


@step
def _slide(tables: Tables, now: int) -> None:
    """Make the sums cover what an event at `now` sees. They move back only after a peek."""
    state = tables.state[0]
    while True:
        left, entered = state.left, state.entered
        if left > state.released and _within(tables, left - 1, now):
            front, move = 1, -1
        elif entered < state.linked and (event_at(tables, entered).time < now or not state.strict):
            front, move = 0, 1
        elif left < entered and not _within(tables, left, now):
            front, move = 1, 1
        elif state.strict and left < entered and event_at(tables, entered - 1).time == now:
            front, move = 0, -1
        else:
            return
        start = stop = left if front else entered
        if move < 0:
            start = np.int64(event_at(tables, stop - 1).rank)
        else:
            stop += 1
            while stop < state.linked and event_at(tables, stop).rank == start:
                stop += 1
        if front:
            _fetch_leaving(tables, start)
        _pass_ties(tables, start, stop, front, move)
        state.left += front * move * (stop - start)
        state.entered += (1 - front) * move * (stop - start)


@step
def _fetch_entering(tables: Tables, ends: np.ndarray, index: int) -> None:
    far, near = at(min(index + 2 * _AHEAD, len(ends) - 1)), at(min(index + _AHEAD, len(ends) - 1))
    fetch(tables.buckets[bucket_of(tables, ends[far, 0], ends[far, 1]) :], 0)
    pair = tables.pairs[tables.buckets[bucket_of(tables, ends[near, 0], ends[near, 1])]]
    for line in range(4):
        fetch(pair, line)
    for end in range(2):
        fetch(tables.nodes[ends[far, end]], 0)
        fetch(tables.nodes[ends[far, end]], 1)
        fetch_lists(tables, tables.nodes[ends[near, end]])


@step
def _fetch_leaving(tables: Tables, event: int) -> None:
    for line in range(4):
        fetch(tables.pairs[at(event_at(tables, event + 2 * _AHEAD).arc >> 1)], line)
    ends = tables.pairs[at(event_at(tables, event + _AHEAD).arc >> 1)].ends
    fetch(tables.buckets[bucket_of(tables, ends[0], ends[1]) :], 0)
    for end in range(2):
        fetch(tables.nodes[ends[end]], 0)
        fetch(tables.nodes[ends[end]], 1)


@step
def _within(tables: Tables, event: int, now: int) -> bool:
    return np.uint64(now) - np.uint64(event_at(tables, event).time) <= tables.state[0].delta


@step
def _pass_ties(tables: Tables, start: int, stop: int, front: int, move: int) -> None:
    """Move the front or the back of the window over a group of tied events, on or back.

    Each loop must finish before the next starts, so that no event meets one of its own group.
    """
    sign, backward = -move if front else move, np.int64(move < 0)
    for event in range(start, stop):
        _add_positions(tables, np.int64(event_at(tables, event).arc), front, backward, sign)
    if sign > 0:
        for event in range(start, stop):
            _add_couples(tables, np.int64(event_at(tables, event).arc), front, sign)
    for event in range(start, stop):
        _add_event(tables, np.int64(event_at(tables, event).arc), front, move, sign)
    for event in range(start, stop):
        _add_positions(tables, np.int64(event_at(tables, event).arc), front, 1 - backward, sign)
    if sign < 0:
        for event in range(start, stop):
            _add_couples(tables, np.int64(event_at(tables, event).arc), front, sign)


@step
def _add_positions(tables: Tables, arc: int, front: int, inclusive: int, sign: int) -> None:
    pair = tables.pairs[at(arc >> 1)]
    for end in range(2):
        passed = tables.nodes[pair.ends[end]].passed
        first = 8 * end + 4 * inclusive + 2 * (arc & 1 ^ end)
        for direction in range(2):
            pair.positions[at(first + direction)] += sign * passed[at(2 * front + direction)]


@step
def _add_event(tables: Tables, arc: int, front: int, move: int, sign: int) -> None:
    pair, side = tables.pairs[at(arc >> 1)], arc & 1
    before = pair.count[at(side)]
    pair.count[at(side)] = before + sign
    pair.left += front * move
    for end in range(2):
        node = tables.nodes[pair.ends[end]]
        node.passed[at(2 * front + (side ^ end))] += move
        node.distinct[at(side ^ end)] += sign * (min(before, before + sign) == 0)


@step
def _add_couples(tables: Tables, arc: int, front: int, sign: int) -> None:
    """Pair an event with those in the window, which are all later if it is at the front."""
    pair, side = tables.pairs[at(arc >> 1)], arc & 1
    low, high = tables.nodes[pair.ends[0]], tables.nodes[pair.ends[1]]
    for other in range(2):
        cell, couples = 2 * side + other if front else 2 * other + side, sign * pair.count[other]
        pair.couples[at(cell)] += couples
        low.couples[at(cell)] += couples
        high.couples[at(cell ^ 3)] += couples
    if low.tracked | high.tracked:
        for end in range(2):
            node, other = tables.nodes[pair.ends[end]], np.int64(pair.ends[1 - end])
            update_tracked(tables, node, other, side ^ end, front, sign)


@step
def _score(tables: Tables, number: int, u: int, v: int, out: np.ndarray) -> None:
    """Fill the cells in the order of `columns.py`."""
    column, pair, side = tables.state[0].column, tables.pairs[at(number)], np.int64(u > v)
    for role in range(2):
        node = tables.nodes[at(v if role else u)]
        for direction in range(2):
            events = node.passed[direction] - node.passed[2 + direction]
            out[column[36 + 2 * role + direction]] = events
            out[column[40 + 2 * role + direction]] = node.distinct[direction]
    if u == v:
        return
    for cell in range(4):
        out[column[cell]] += pair.couples[at(cell ^ 3 * side)]
    for role in range(2):
        node, end, stars = tables.nodes[at(v if role else u)], side ^ role, 4 + 12 * role
        for first in range(2):
            for second in range(2):
                cell = 2 * first + second
                own = pair.couples[at(cell ^ 3 * end)]
                after = np.int64(pair.count[at(first ^ end)]) * node.passed[second]
                after -= pair.positions[at(8 * end + 4 + cell)]
                before = pair.positions[at(8 * end + 2 * second + first)]
                before -= np.int64(pair.count[at(second ^ end)]) * node.passed[2 + first]
                out[column[stars + cell]] += node.couples[cell] - own
                out[column[stars + 4 + cell]] += after - own
                out[column[stars + 8 + cell]] += before - own
    wedges = tables.wedges[at(find_wedges(tables, number, min(u, v), max(u, v)))]
    for cell in range(8):
        out[column[28 + cell]] += wedges[at(cell ^ 4 * side)]
