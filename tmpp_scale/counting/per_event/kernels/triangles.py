"""Count the wedges that an event closes into triangles.

They are counted afresh from the common neighbours of its ends, unless the pair is *tracked*: then
every event at either end keeps them up to date. A pair is tracked when that promises to be cheaper,
and dropped once its upkeep since its last event has cost as much as counting afresh. So tracking
never costs much more than it could save, and a busy pair takes constant time per event.
"""

import numpy as np

from tmpp_scale.counting.per_event.kernels.graph import (
    at,
    fetch_lists,
    find_pair,
    keys_of,
    set_tracked,
    values_of,
)
from tmpp_scale.counting.per_event.kernels.tables import Record, Tables
from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import step
from tmpp_scale.runtime.compiled.search import seek

# Rough costs, where looking at one neighbour is 1.
_LOOK_UP, _COMMON_NEIGHBOUR, _SEARCH = 12, 16, 6
_LEAST_SAVING = 128


@step
def find_wedges(tables: Tables, number: int, low: int, high: int) -> int:
    """Return the row of `tables.wedges` that has those of pair `number`, from `low` to `high`."""
    pair, wedges = tables.pairs[at(number)], tables.wedges
    a, b = tables.nodes[at(low)].passed, tables.nodes[at(high)].passed
    seen = np.uint32(np.int64(a[0]) + a[1] + b[0] + b[1])
    gap, pair.seen = np.int64(np.uint32(seen - pair.seen)), seen
    if pair.credit:
        pair.credit = pair.cost
        return number
    for cell in range(8):
        wedges[0, cell] = 0
    found, cost = _common_neighbours(tables, low, high, np.int64(number > 0))
    for index in range(found):
        for end in range(2):
            fetch(tables.pairs[at(tables.common[index, end] >> 1)], 0)
    for index in range(found):
        for end in range(2):
            fetch_lists(tables, tables.pairs[at(tables.common[index, end] >> 1)])
    for index in range(found):
        cost += _count_through(tables, tables.common[index, 0], tables.common[index, 1])
    # Each event at an end costs a look-up as it enters, and another as it leaves.
    if cost > 4 * _LOOK_UP * gap + _LEAST_SAVING and pair.count[0] + pair.count[1]:
        for cell in range(8):
            wedges[at(number), cell] = wedges[0, cell]
        pair.cost = cost
        set_tracked(tables, pair, True)
    return 0


@step
def update_tracked(
    tables: Tables, node: Record, other: int, direction: int, front: int, sign: int
) -> None:
    """Add or remove the wedges of an event between `node` and `other`, at an edge of the window."""
    for index in range(np.int64(node.tracked) - 1, -1, -1):
        partner = np.int64(tables.arena[at(keys_of(node) + index)])
        if partner == other:
            continue
        arc = np.int64(tables.arena[at(values_of(node) + index)])
        count = tables.pairs[at(find_pair(tables, partner, other))].count
        for second in range(2):
            cell = (arc & 1) * 4 + 2 * direction + second
            if not front:
                cell = (~arc & 1) * 4 + 2 * second + direction
            tables.wedges[at(arc >> 1)][at(cell)] += sign * count[at(second ^ (partner > other))]
        pair = tables.pairs[at(arc >> 1)]
        pair.credit -= _LOOK_UP
        if pair.credit <= 0:
            set_tracked(tables, pair, False)


@step
def _common_neighbours(tables: Tables, low: int, high: int, linked: int) -> tuple[int, int]:
    """Fill `tables.common`. Return how many there are, and the cost."""
    arena, arc_to, common = tables.arena, tables.arc_to, tables.common
    own = np.int64(tables.nodes[at(high)].degree < tables.nodes[at(low)].degree)
    small, large = (high, low) if own else (low, high)
    few, many = tables.nodes[at(small)], tables.nodes[at(large)]
    keys, values, degree = keys_of(few), values_of(few), np.int64(few.degree)
    found = 0
    if degree <= linked:
        return 0, 0
    if many.degree > _LOOK_UP * degree:
        for index in range(degree):
            neighbour = np.int64(arena[at(keys + index)])
            number = find_pair(tables, large, neighbour)
            common[at(found), at(own)] = arena[at(values + index)]
            common[at(found), at(1 - own)] = 2 * number + (large > neighbour)
            found += number > 0
        return found, _LOOK_UP * degree
    for index in range(degree):
        arc_to[arena[at(keys + index)]] = arena[at(values + index)]
    other_keys, other_values = keys_of(many), values_of(many)
    for index in range(np.int64(many.degree)):
        arc = arc_to[arena[at(other_keys + index)]]
        common[at(found), at(own)] = arc
        common[at(found), at(1 - own)] = arena[at(other_values + index)]
        found += arc > 0
    for index in range(degree):
        arc_to[arena[at(keys + index)]] = 0
    return found, 2 * degree + np.int64(many.degree)


@step
def _count_through(tables: Tables, low_arc: int, high_arc: int) -> int:
    """Walk the lighter of two arcs to one node, and search the heavier. Return the cost."""
    arena, wedges = tables.arena, tables.wedges[0]
    own = np.int64(
        _events(tables.pairs[at(high_arc >> 1)]) < _events(tables.pairs[at(low_arc >> 1)])
    )
    light_arc, heavy_arc = (high_arc, low_arc) if own else (low_arc, high_arc)
    light, heavy = tables.pairs[at(light_arc >> 1)], tables.pairs[at(heavy_arc >> 1)]
    start, room = keys_of(heavy) + np.int64(heavy.left), np.int64(heavy.room)
    stop, turn = start + _events(heavy), np.int64(heavy_arc & 1)
    first, last = arena[at(start + room)], arena[at(stop + room)]
    lo, begin = start, keys_of(light) + np.int64(light.left)
    for index in range(begin, begin + _events(light)):
        rank, sides = np.int64(arena[at(index)]), index + np.int64(light.room)
        direction = (np.int64(arena[at(sides + 1)] - arena[at(sides)]) ^ np.int64(light_arc)) & 1
        lo = hi = seek(arena, lo, stop, rank)
        if arena[at(lo)] == rank:
            hi = seek(arena, lo, stop, rank + 1)
        before = np.int64(np.uint32(arena[at(lo + room)] - first))
        after = np.int64(np.uint32(last - arena[at(hi + room)]))
        ended, begun = (1 - own) * 4 + direction, own * 4 + 2 * direction
        wedges[at(ended + 2 * turn)] += lo - start - before
        wedges[at(ended + 2 * (1 - turn))] += before
        wedges[at(begun + turn)] += stop - hi - after
        wedges[at(begun + 1 - turn)] += after
    return _COMMON_NEIGHBOUR + _SEARCH * _events(light)


@step
def _events(pair: Record) -> int:
    return np.int64(pair.count[0]) + np.int64(pair.count[1])
