"""The tables of a sliding window of events.

Events are numbered as they come and lie in a ring. Four cursors part them:

    released <= left <= entered <= linked

The sums cover the events from `left` to `entered`. Those after `entered` wait for a later time, as
ties must. Those before `left` are kept until an event is, so that a peek can be taken back.

A pair's `ends` are in order of their numbers, and an event's `side` is the index of its source
there. Seen from end k its direction is `side ^ k`: 0 for sent and 1 for received. Tables of 2 x 2
directions are flat, by the earlier event and then the later, so `^ 3` turns one to the other end.
"""

from typing import Any, NamedTuple

import numpy as np

type Record = Any

CELLS = 44
"""What is found for an event: 4 pairs, 2 x 12 stars, 8 triangles and 8 measures of activity."""
MOST_EVENTS = 1 << 27
"""In one window. Blocks are addressed by 32 bits."""
LAST_NUMBER = 2**31 - 1
"""Of an event. The tables are then built anew, so no counter wraps."""
SPARE_WORDS = 16
"""Per event in the window, more than linking one event can take from the arena."""
_ARENA_WORDS = 48

STATE = np.dtype(
    [
        *((cursor, np.int64) for cursor in ("released", "left", "entered", "linked")),
        ("delta", np.uint64),
        ("strict", np.int64),
        ("pairs_used", np.int64),
        ("free_pair", np.int64),
        ("words_used", np.int64),
        ("free_blocks", np.uint32, 32),  # by the logarithm of their size
        ("column", np.uint32, CELLS),  # to which each cell adds
    ]
)
EVENT = np.dtype(
    [
        ("time", np.int64),
        ("arc", np.uint32),  # 2 * pair + side
        ("rank", np.uint32),  # the number of the first event that it is tied with
    ]
)
NODE = np.dtype(
    [
        ("passed", np.int32, 4),  # events that have entered, by direction, and that have left
        ("couples", np.int64, 4),  # two events on one of its pairs
        ("distinct", np.int32, 2),
        ("tracked", np.uint32),  # how many neighbours, at the head of its list
        ("degree", np.uint32),
        ("block", np.uint32),  # keys are the neighbours, and values 2 * pair + its own end
        ("room", np.uint32),
    ]
)
PAIR = np.dtype(
    [
        ("ends", np.uint32, 2),
        ("next", np.uint32),  # in its bucket, or among the free pairs
        ("block", np.uint32),  # keys are its events' ranks, and values the sum of earlier sides
        ("room", np.uint32),
        ("left", np.uint32),
        ("stop", np.uint32),
        ("count", np.int32, 2),  # by side
        ("place", np.uint32, 2),  # in each end's list
        ("seen", np.uint32),  # how many events its ends had had at its last event
        ("cost", np.int64),  # of counting its wedges afresh
        ("credit", np.int64),  # positive while it is tracked
        ("couples", np.int64, 4),
        # Over its events, the sum of how many each end had had before the event, and up to it.
        ("positions", np.int64, 16),  # by end, before or up to, event's direction, end's direction
    ]
)


class Tables(NamedTuple):
    state: np.ndarray
    events: np.ndarray
    nodes: np.ndarray
    pairs: np.ndarray
    """Pair 0 stands for none, and stays empty."""
    buckets: np.ndarray
    """The first pair with each hash."""
    arena: np.ndarray
    """The blocks of nodes and pairs. Each has `room` keys, and then as many values."""
    wedges: np.ndarray
    """For a tracked pair: two events that join its ends through a third node, by the end that the
    earlier one touches and by their directions at the ends. Row 0 is for all other pairs."""
    arc_to: np.ndarray
    """Scratch: one node's list, spread out by neighbour."""
    common: np.ndarray
    """Scratch: the arcs from a pair's ends to their common neighbours."""


def empty_tables(events: int, nodes: int) -> Tables:
    """Make room for a power of two of `events`. Most of it takes no memory until it is used."""
    state = np.zeros(1, STATE)
    state["pairs_used"], state["words_used"] = 1, 8
    return Tables(
        state,
        np.zeros(events, EVENT),
        np.zeros(nodes, NODE),
        _aligned(events + 1, PAIR),
        np.zeros(2 * events, np.uint32),
        np.zeros(_ARENA_WORDS * events, np.uint32),
        np.zeros((events + 1, 8), np.int64),
        np.zeros(nodes, np.uint32),
        np.zeros((events + 1, 2), np.uint32),
    )


def _aligned(length: int, dtype: np.dtype) -> np.ndarray:
    """Unlike `aligned_zeros`, this touches no page."""
    raw = np.zeros(length * dtype.itemsize + 64, np.uint8)
    return np.ndarray(length, dtype, raw, -raw.ctypes.data % 64)
