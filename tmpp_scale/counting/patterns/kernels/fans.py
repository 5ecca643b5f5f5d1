"""Count triples of a node's events with three distinct leaves, in one linear sweep.

The sweep stands at one turn of tied events, between a window of delta behind it and one ahead. It
keeps the pairs of events with different leaves in each window, and those that straddle it. Less
the pairs that hold an event's own leaf, those are the triples in which the event is last, first
and in the middle. An event has a `weight` as the last of a triple, and is `early` (1, else 0) if it
may be one of the other two. All sums wrap, and the results are right if they fit.
"""

from typing import Any

import numpy as np

from tmpp_scale.runtime.compiled.jit import step

SPOKE = np.dtype(
    [(field, np.uint32) for field in ("event", "first", "tied", "leaf")]
    + [
        ("early", np.int64),
        ("weight", np.int64),
        # These five count only the events with other leaves.
        ("before", np.int64),  # the early events before it
        ("expired", np.int64),  # those of them more than delta before it
        ("beside", np.int64),  # the early events tied with it
        ("through", np.int64),  # the weight up to its turn
        ("reached", np.int64),  # the weight up to delta after it
        ("completed", np.int64),  # the result: the weighted triples that end with it
    ]
)
LEAF = np.dtype(
    [
        ("node", np.int64),
        ("entered", np.int64),  # its early events that have entered the window ahead
        ("entered_weight", np.int64),
        ("passed", np.int64),  # those that have left it
        ("ahead_weight", np.int64),
        ("ahead_pairs", np.int64),  # the sum of weight * before - early * through, ahead
        ("ahead_expired", np.int64),  # the sum of weight * expired, ahead
        ("behind", np.int64),  # its early events in the window behind
        ("behind_beside", np.int64),
        ("behind_reached", np.int64),
        ("as_last", np.int64),  # the results
        ("as_middle", np.int64),
        ("as_first", np.int64),
    ]
)


@step
def sweep_fan(spokes: np.ndarray, count: int, leaves: np.ndarray) -> float:
    """Fill in the results for `count` spokes in time order. Return about how many triples."""
    entered = entered_weight = passed = pairs_ahead = pairs_behind = straddling = 0
    start = ahead = behind = np.uint64(0)
    end, one, rough = np.uint64(count), np.uint64(1), 0.0
    while start < end:
        while ahead < end and spokes[ahead].first <= spokes[start].event:
            stop = _turn_end(spokes, ahead, end)
            for place in range(ahead, stop):
                spoke, leaf = spokes[place], leaves[spokes[place].leaf]
                spoke.before, spoke.expired = entered - leaf.entered, passed - leaf.passed
                pairs_ahead += spoke.weight * (spoke.before - spoke.expired)
            for place in range(ahead, stop):
                spoke, leaf = spokes[place], leaves[spokes[place].leaf]
                entered, entered_weight = entered + spoke.early, entered_weight + spoke.weight
                leaf.entered += spoke.early
                leaf.entered_weight += spoke.weight
            for place in range(ahead, stop):
                spoke, leaf = spokes[place], leaves[spokes[place].leaf]
                spoke.beside = entered - leaf.entered - spoke.before
                spoke.through = entered_weight - leaf.entered_weight
                _count_ahead(spoke, leaf, 1)
            ahead = stop
        while spokes[behind].event < spokes[start].first:
            spoke, leaf = spokes[behind], leaves[spokes[behind].leaf]
            pairs_behind -= spoke.early * (passed - leaf.passed - spoke.before - spoke.beside)
            _count_behind(spoke, leaf, -1)
            behind += one

        stop = _turn_end(spokes, start, end)
        for place in range(start, stop):
            spoke, leaf = spokes[place], leaves[spokes[place].leaf]
            others = spoke.before - spoke.expired
            pairs = pairs_behind - (leaf.behind * others - leaf.behind_beside)
            spoke.completed = spoke.weight * pairs
            leaf.as_last += spoke.completed
            rough += np.float64(np.uint64(spoke.weight)) * pairs
            spoke.reached = entered_weight - leaf.entered_weight
            straddling -= spoke.weight * others
            pairs_ahead -= spoke.early * (spoke.reached - spoke.through)
            passed += spoke.early
            leaf.passed += spoke.early
            _count_ahead(spoke, leaf, -1)
        for place in range(start, stop):
            spoke, leaf = spokes[place], leaves[spokes[place].leaf]
            own = leaf.ahead_pairs - leaf.ahead_weight * (spoke.before + spoke.beside)
            own += (leaf.entered - leaf.passed) * spoke.reached
            leaf.as_first += spoke.early * (pairs_ahead - own)
            own = leaf.behind_reached - leaf.behind * spoke.through
            own += leaf.ahead_weight * spoke.before - leaf.ahead_expired
            leaf.as_middle += spoke.early * (straddling - own)
        for place in range(start, stop):
            spoke, leaf = spokes[place], leaves[spokes[place].leaf]
            straddling += spoke.early * (spoke.reached - spoke.through)
            pairs_behind += spoke.early * (spoke.before - spoke.expired)
            _count_behind(spoke, leaf, 1)
        start = stop
    return rough


@step
def clear_leaf(leaf: Any, node: int) -> None:
    leaf.node = node
    leaf.entered = leaf.entered_weight = leaf.passed = 0
    leaf.ahead_weight = leaf.ahead_pairs = leaf.ahead_expired = 0
    leaf.behind = leaf.behind_beside = leaf.behind_reached = 0
    leaf.as_last = leaf.as_middle = leaf.as_first = 0


@step
def _turn_end(spokes: np.ndarray, start: np.uint64, end: np.uint64) -> np.uint64:
    stop = start + np.uint64(1)
    while stop < end and spokes[stop].tied == spokes[start].tied:
        stop += np.uint64(1)
    return stop


@step
def _count_ahead(spoke: Any, leaf: Any, sign: int) -> None:
    leaf.ahead_weight += sign * spoke.weight
    leaf.ahead_pairs += sign * (spoke.weight * spoke.before - spoke.early * spoke.through)
    leaf.ahead_expired += sign * spoke.weight * spoke.expired


@step
def _count_behind(spoke: Any, leaf: Any, sign: int) -> None:
    leaf.behind += sign * spoke.early
    leaf.behind_beside += sign * spoke.early * spoke.beside
    leaf.behind_reached += sign * spoke.early * spoke.reached
