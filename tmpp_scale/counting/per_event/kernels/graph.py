"""Keep the window's graph: its pairs, each node's neighbours, and each pair's events."""

import numpy as np

from tmpp_scale.counting.per_event.kernels.tables import Record, Tables
from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import step

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_LEAST_ROOM = 4
_WORDS = 2 * _LEAST_ROOM
"""Blocks are addressed in units of the smallest."""


@step
def at(index: int) -> int:
    """An index that Numba need not test for being negative."""
    return np.uint64(index)


@step
def keys_of(owner: Record) -> int:
    return np.int64(owner.block) * _WORDS


@step
def values_of(owner: Record) -> int:
    return keys_of(owner) + np.int64(owner.room)


@step
def fetch_lists(tables: Tables, owner: Record) -> None:
    fetch(tables.arena[at(keys_of(owner)) :], 0)
    fetch(tables.arena[at(values_of(owner)) :], 0)


@step
def event_at(tables: Tables, number: int) -> Record:
    return tables.events[at(number & (len(tables.events) - 1))]


@step
def bucket_of(tables: Tables, u: int, v: int) -> int:
    mixed = (np.uint64(min(u, v)) << np.uint64(32) | np.uint64(max(u, v))) * _GOLDEN_RATIO
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _GOLDEN_RATIO
    return (mixed >> np.uint64(32)) & np.uint64(len(tables.buckets) - 1)


@step
def find_pair(tables: Tables, u: int, v: int) -> int:
    number = tables.buckets[bucket_of(tables, u, v)]
    while number:
        pair = tables.pairs[number]
        if (pair.ends[0] == min(u, v)) & (pair.ends[1] == max(u, v)):
            break
        number = pair.next
    return np.int64(number)


@step
def link(tables: Tables, u: int, v: int, time: int) -> int:
    """Add an event to the ring and to its pair's list, and return the pair."""
    state, arena = tables.state[0], tables.arena
    number = find_pair(tables, u, v)
    if not number:
        number = _new_pair(tables, u, v)
    pair, side = tables.pairs[at(number)], np.int64(u > v)
    rank, last = state.linked, event_at(tables, state.linked - 1)
    if state.strict and state.entered < state.linked and last.time == time:
        rank = np.int64(last.rank)
    event = event_at(tables, state.linked)
    event.time, event.arc, event.rank = time, 2 * number + side, rank
    state.linked += 1

    if pair.stop + 1 >= pair.room:
        length = np.int64(pair.stop) - np.int64(pair.left)
        _move_block(tables, pair, np.int64(pair.left), length + 1, length + length // 2 + 2)
        pair.left, pair.stop = 0, length
    slot = values_of(pair) + pair.stop
    arena[at(keys_of(pair) + pair.stop)], arena[at(slot + 1)] = rank, arena[at(slot)] + side
    pair.stop += 1
    return number


@step
def release(tables: Tables) -> None:
    """Forget the events that have left, and the pairs that have no others."""
    state = tables.state[0]
    for event in range(state.released, state.left):
        number = np.int64(event_at(tables, event).arc >> 1)
        pair = tables.pairs[at(number)]
        if pair.room and pair.left == pair.stop:
            _drop_pair(tables, number)
    state.released = state.left


@step
def set_tracked(tables: Tables, pair: Record, tracked: bool) -> None:
    """Move a pair into or out of the heads of its ends' lists."""
    for end in range(2):
        node = tables.nodes[pair.ends[end]]
        border = np.int64(node.tracked) - (not tracked)
        node.tracked = border + tracked
        _move_neighbour(tables, node, border, np.int64(pair.place[end]))
    pair.credit = pair.cost if tracked else 0


@step
def _new_pair(tables: Tables, u: int, v: int) -> int:
    state, arena = tables.state[0], tables.arena
    number = state.free_pair
    if number:
        state.free_pair = tables.pairs[at(number)].next
    else:
        number = state.pairs_used
        state.pairs_used += 1
    pair, bucket = tables.pairs[at(number)], bucket_of(tables, u, v)
    pair.ends[0], pair.ends[1] = min(u, v), max(u, v)
    pair.next, tables.buckets[bucket] = tables.buckets[bucket], number
    pair.block, pair.room = _take_block(tables, 0), _LEAST_ROOM
    pair.left = pair.stop = arena[at(values_of(pair))] = 0
    for end in range(2):
        node = tables.nodes[pair.ends[end]]
        degree = np.int64(node.degree)
        if degree == node.room:
            _move_block(tables, node, 0, degree, degree + 1)
        arena[at(keys_of(node) + degree)] = pair.ends[1 - end]
        arena[at(values_of(node) + degree)] = 2 * number + end
        pair.place[end], node.degree = degree, degree + 1
    return number


@step
def _drop_pair(tables: Tables, number: int) -> None:
    """Its sums are all back at zero, so the record can be used again as it is."""
    state, pair = tables.state[0], tables.pairs[at(number)]
    if pair.credit:
        set_tracked(tables, pair, False)
    for end in range(2):
        node = tables.nodes[pair.ends[end]]
        node.degree -= 1
        _move_neighbour(tables, node, np.int64(node.degree), np.int64(pair.place[end]))
        if not node.degree:
            _free_block(tables, node)
    bucket = bucket_of(tables, np.int64(pair.ends[0]), np.int64(pair.ends[1]))
    if tables.buckets[bucket] == number:
        tables.buckets[bucket] = pair.next
    else:
        before = tables.pairs[tables.buckets[bucket]]
        while before.next != number:
            before = tables.pairs[before.next]
        before.next = pair.next
    _free_block(tables, pair)
    pair.next, state.free_pair = state.free_pair, number


@step
def _move_neighbour(tables: Tables, node: Record, one: int, other: int) -> None:
    """Swap two places in a node's list."""
    arena, keys, values = tables.arena, keys_of(node), values_of(node)
    arena[at(keys + one)], arena[at(keys + other)] = arena[at(keys + other)], arena[at(keys + one)]
    first, second = arena[at(values + other)], arena[at(values + one)]
    arena[at(values + one)], arena[at(values + other)] = first, second
    tables.pairs[at(first >> 1)].place[at(first & 1)] = one
    tables.pairs[at(second >> 1)].place[at(second & 1)] = other


@step
def _move_block(tables: Tables, owner: Record, start: int, length: int, needed: int) -> None:
    """Copy `length` entries from `start` to the head of a block with the room that is `needed`."""
    arena, size = tables.arena, _size_class(needed)
    block, room = _take_block(tables, size), _LEAST_ROOM << size
    keys, values = keys_of(owner) + start, values_of(owner) + start
    for index in range(length):
        arena[at(block * _WORDS + index)] = arena[at(keys + index)]
        arena[at(block * _WORDS + room + index)] = arena[at(values + index)]
    if owner.room:
        _free_block(tables, owner)
    owner.block, owner.room = block, room


@step
def _take_block(tables: Tables, size: int) -> int:
    state = tables.state[0]
    block = np.int64(state.free_blocks[at(size)])
    if block:
        state.free_blocks[at(size)] = tables.arena[at(block * _WORDS)]
        return block
    block = state.words_used // _WORDS
    state.words_used += _WORDS << size
    return block


@step
def _free_block(tables: Tables, owner: Record) -> None:
    free, size = tables.state[0].free_blocks, at(_size_class(np.int64(owner.room)))
    tables.arena[at(keys_of(owner))], free[size] = free[size], owner.block
    owner.room = 0


@step
def _size_class(needed: int) -> int:
    size = 0
    while _LEAST_ROOM << size < needed:
        size += 1
    return size
