"""Count the ways to pick one event from each of several lists, in time order.

The *frontier* is the events that the earliest edge so far may take, each with the number of ways
to pick the later edges. Frontiers are stacked in one array, a level of the search above another.
"""

from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.patterns.kernels.index import Index
from tmpp_scale.runtime.compiled.jit import step
from tmpp_scale.runtime.compiled.search import seek

# For a choice, the event before it in an instance must be from `recent` up to `tied`.
CHOICE = np.dtype(
    [("ways", np.uint64), *((field, np.uint32) for field in ("event", "recent", "tied"))],
    align=True,
)
LEVEL = np.dtype(
    [
        ("place", np.int64),  # the members that are still to be tried
        ("stop", np.int64),
        ("stride", np.int64),
        ("low", np.int64),  # the first event that the edge may take
        ("swapped", np.int64),  # whether the candidates come from the partner's list
        ("start", np.int64),  # its frontier
        ("top", np.int64),
        ("wrapped", np.int64),  # whether the ways here or above have passed 64 bits
        ("scale", np.float64),  # how many branches this one stands for in a rehearsal
        ("choice", np.int64),  # in a listing, its present choice
        ("earlier", np.int64),  # and the event chosen before that
    ]
)
MOST_LEVELS = 16


class Stack(NamedTuple):
    levels: np.ndarray
    choices: np.ndarray
    bound: np.ndarray
    """The node of each variable."""


class Frontier(NamedTuple):
    choices: np.ndarray
    start: int
    stop: int


@step
def ways_after(
    frontier: Frontier, event: int, gone: int, come: int, ways: np.uint64
) -> tuple[int, int, np.uint64]:
    """Move on to a later event, which is before the frontier's last.

    The choices that may follow it are those from `gone` up to `come`, and have `ways` in all.
    """
    choices = frontier.choices
    while come < frontier.stop and choices[np.uint64(come)].recent <= event:
        ways, come = ways + choices[np.uint64(come)].ways, come + 1
    while choices[np.uint64(gone)].tied <= event:
        ways, gone = ways - choices[np.uint64(gone)].ways, gone + 1
    return gone, come, ways


@step
def limit_of(frontier: Frontier) -> int:
    """The first event that no choice can follow."""
    return np.int64(frontier.choices[np.uint64(frontier.stop - 1)].tied)


@step
def step_back(index: Index, frontier: Frontier, place: int, stop: int) -> tuple[int, float]:
    """Stack a frontier of the members from `place` on. Return its end, and about its ways."""
    top, limit, total = frontier.stop, limit_of(frontier), 0.0
    gone, come, ways = frontier.start, frontier.start, np.uint64(0)
    while place < stop and index.members[np.uint64(place)] < limit:
        number = index.members[np.uint64(place)]
        gone, come, ways = ways_after(frontier, number, gone, come, ways)
        choice, event = frontier.choices[np.uint64(top)], index.events[number]
        choice.recent, choice.tied, choice.ways = event.recent, event.tied, ways
        choice.event = number
        top, place, total = top + (gone < come), place + 1, total + np.float64(ways)
    return top, total


@step
def count_before(
    index: Index, frontier: Frontier, low: int, stop: int, steps: np.ndarray, record: bool
) -> tuple[np.uint64, float]:
    """Count the chains that start with a member from `low` on, exactly and as a float.

    With `record`, running sums of `steps` gain the number that start with each member.
    """
    count, rough, high = np.uint64(0), 0.0, low
    for place in range(np.uint64(frontier.start), np.uint64(frontier.stop)):
        choice = frontier.choices[place]
        if choice.recent:
            low = seek(index.members, low, stop, choice.recent)
        high = seek(index.members, max(low, high), stop, choice.tied)
        count += choice.ways * np.uint64(high - low)
        rough += np.float64(choice.ways) * (high - low)
        if record and low < high:
            steps[np.uint64(low)] += choice.ways
            if high < stop:
                steps[np.uint64(high)] -= choice.ways
    return count, rough
