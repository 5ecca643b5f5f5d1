"""Walk the tree of operations from each last edge, trying each distinct neighbour once.

Nodes are bound, not events: however often a pair meets, it is one branch of the search. Only for
consecutive instances is each event a branch, as what may come before it depends on which it is.
"""

from typing import Any, NamedTuple

import numpy as np

from tmpp_scale.counting.patterns.kernels import operations as op
from tmpp_scale.counting.patterns.kernels.chains import (
    Frontier,
    Stack,
    count_before,
    limit_of,
    step_back,
)
from tmpp_scale.counting.patterns.kernels.index import (
    Index,
    Span,
    between,
    earliest,
    of_node,
    of_pair,
)
from tmpp_scale.counting.patterns.kernels.listing import list_instances
from tmpp_scale.counting.patterns.kernels.operations import NONE
from tmpp_scale.counting.patterns.kernels.tips import (
    Credits,
    FanSpace,
    count_fan,
    count_leaf,
    credit_bound,
    is_bound,
)
from tmpp_scale.runtime.compiled.jit import kernel, step
from tmpp_scale.runtime.compiled.search import seek

_LONG_LIST = 16
_TRIED = 3
"""How many of a list's members a rehearsal tries at least. Past as many levels, it tries one."""
_MOST_REHEARSED = 50_000
"""The steps after which the rehearsal of one anchor ends."""
_OPERATION_STEPS, _FAN_STEPS = 3, 3


class Rehearsal(NamedTuple):
    """Estimates of the steps of a search, from a few of its branches. Empty for a real search."""

    by_anchor: np.ndarray
    by_node: np.ndarray


@kernel
def search(
    index: Index,
    operations: np.ndarray,
    roots: np.ndarray,
    anchors: np.ndarray,
    stack: Stack,
    space: FanSpace,
    credits: Credits,
    rehearsal: Rehearsal,
) -> float:
    """Count the instances that end with the `anchors`, which are events in order.

    Returns about how many there are, or infinity on giving up, when they pass 64 bits or fill a
    listing. The starts of the lists are left moved on.
    """
    return _search(index, operations, roots, anchors, stack, space, credits, rehearsal)


@step
def _search(
    index: Index,
    operations: np.ndarray,
    roots: np.ndarray,
    anchors: np.ndarray,
    stack: Stack,
    space: FanSpace,
    credits: Credits,
    rehearsal: Rehearsal,
) -> float:
    expired, instances = np.uint64(0), 0.0
    base, choice = stack.levels[0], stack.choices[0]
    base.start, base.top, base.wrapped, base.scale = 0, 1, False, 1.0
    for turn in range(len(anchors)):
        anchor = index.events[anchors[turn]]
        while expired < anchor.first:
            event = index.events[expired]
            index.lists[event.sent].start += 1
            index.lists[event.received].start += 1
            index.lists[event.pair].start += 1
            expired += np.uint64(1)
        base.low = anchor.first
        choice.recent, choice.tied, choice.ways = anchor.recent, anchor.tied, 1
        choice.event = anchors[turn]
        for number in range(len(roots)):
            root = operations[np.uint64(roots[number])]
            if root.edge.layer != anchor.layer:
                continue
            stack.bound[0], stack.bound[1] = anchor.target, anchor.source
            for _ in range(1 + (root.kind == op.EITHER_WAY)):
                stack.bound[0], stack.bound[1] = stack.bound[1], stack.bound[0]
                instances += _descend(
                    index, operations, roots[number] + 1, stack, space, credits, rehearsal, turn
                )
                if instances == np.inf:
                    return instances
    return instances


@step
def _descend(
    index: Index,
    operations: np.ndarray,
    at: int,
    stack: Stack,
    space: FanSpace,
    credits: Credits,
    rehearsal: Rehearsal,
    turn: int,
) -> float:
    """Go through the tree below a root, depth first."""
    depth, entering, instances, rehearsed = 1, True, 0.0, 0
    rehearsing = len(rehearsal.by_anchor) > 0
    while depth > 0 and rehearsed < _MOST_REHEARSED:
        operation = operations[np.uint64(at)]
        above, level = stack.levels[np.uint64(depth - 1)], stack.levels[np.uint64(depth)]
        frontier = Frontier(stack.choices, above.start, above.top)
        is_tip = operation.kind >= op.COUNT
        if operation.kind == op.COUNT and not rehearsing:
            at, found = _count_pairs(index, operations, at, stack, frontier, credits)
            operation = operations[np.uint64(at)]
            instances += np.inf if found and above.wrapped else found
        elif operation.kind == op.LIST:
            if list_instances(operation, stack, depth, credits.listing):
                return np.inf
        elif entering:
            low = _lowest(index, operation, stack, frontier)
            if low >= limit_of(frontier):
                level.place = level.stop = 0
            elif is_tip and not rehearsing:
                found = _count(index, operation, stack, frontier, low, space, credits)
                instances += np.inf if found and above.wrapped else found
            else:
                _open(index, operation, stack, frontier, low, level)
            if rehearsing:
                rehearsed += _rehearse(operation, stack, above, level, rehearsal, turn)
        if not is_tip and _advance(index, operation, stack, frontier, above, level):
            if rehearsing:
                steps = above.top - above.start + level.top - level.start
                rehearsal.by_anchor[turn] += level.scale * steps
                rehearsed += steps
            at, depth, entering = at + 1, depth + 1, True
        elif operation.next != NONE:
            at, entering = np.int64(operation.next), True
        else:
            at, depth, entering = np.int64(operation.parent), depth - 1, False
    return instances


@step
def _lowest(index: Index, operation: Any, stack: Stack, frontier: Frontier) -> int:
    """The first event that an operation's edge may take."""
    low = stack.levels[0].low
    if operation.kind != op.REACH:
        low = max(low, np.int64(frontier.choices[np.uint64(frontier.start)].recent))
    if operation.guard.near != NONE:
        low = max(low, earliest(index, _find(index, operation.guard, stack.bound)) + 1)
    if len(index.floors):
        low = max(low, _floor(index, stack, operation.edge.near, operation.near_touch))
        low = max(low, _floor(index, stack, operation.edge.far, operation.far_touch))
    return min(low, len(index.events))


@step
def _floor(index: Index, stack: Stack, variable: int, touch: Any) -> int:
    if touch.level == NONE:
        return 0
    event = stack.choices[stack.levels[touch.level].start].event
    end = np.int64(index.events[event].target == stack.bound[variable])
    return np.int64(index.floors[event, end, touch.inner])


@step
def _find(index: Index, lookup: Any, bound: np.ndarray) -> Span:
    if lookup.far == NONE:
        return _whole(index, lookup, bound)
    return of_pair(index, bound[np.uint32(lookup.near)], bound[np.uint32(lookup.far)], lookup)


@step
def _whole(index: Index, lookup: Any, bound: np.ndarray) -> Span:
    return of_node(index, bound[np.uint32(lookup.near)], lookup)


@step
def _open(
    index: Index, operation: Any, stack: Stack, frontier: Frontier, low: int, level: Any
) -> None:
    """Find the members that an operation will try."""
    limit, partner = limit_of(frontier), operation.partner
    if operation.kind == op.CLOSE:
        found = _find(index, operation.edge, stack.bound)
    else:
        found = _whole(index, partner if operation.kind == op.FAN else operation.edge, stack.bound)
    level.place, level.stop = between(index, found, low, limit)
    level.low, level.swapped, level.stride = low, False, 1
    length = level.stop - level.place
    if length > _LONG_LIST and partner.far != NONE and not len(index.floors):
        # The new node is a neighbour of two bound ones, so the one with fewer can name it.
        found = _whole(index, partner, stack.bound)
        start, stop = between(index, found, stack.levels[0].low, limit)
        if stop - start < length:
            level.place, level.stop, level.swapped = start, stop, True


@step
def _advance(
    index: Index, operation: Any, stack: Stack, frontier: Frontier, above: Any, level: Any
) -> bool:
    """Move to an operation's next branch that has a frontier, if there is one."""
    place, stop, bound = level.place, level.stop, stack.bound
    by_event = len(index.floors) > 0 and operation.kind != op.REACH
    since = stack.levels[0].low if level.swapped else level.low
    while place < stop:
        start, place = place, place + level.stride
        end = start + 1
        if operation.kind == op.CLOSE:
            if not by_event:
                place = end = stop
        else:
            neighbour = index.neighbours[np.uint64(start)]
            if neighbour.after > since and not by_event:
                continue
            if is_bound(bound, operation.bound, neighbour.node):
                continue
            bound[np.uint32(operation.bound)] = neighbour.node
            if operation.kind == op.REACH:
                level.place, level.wrapped = place, above.wrapped
                level.start, level.top = above.start, above.top
                return True
            number, low = index.members[np.uint64(start)], level.low
            if level.swapped:
                start, end = _find(index, operation.edge, bound)
                low = max(low, np.int64(number) + 1)
            else:
                if operation.partner.near != NONE:
                    low = earliest(index, _find(index, operation.partner, bound)) + 1
                    if low >= limit_of(frontier):
                        continue
                start = np.int64(neighbour.twin)
                end = np.int64(index.lists[index.events[number].pair].stop)
            end = start + 1 if by_event else end
            start = seek(index.members, start, end, low)
        top, ways = step_back(index, frontier, start, end)
        if top > frontier.stop:
            level.place, level.start, level.top = place, frontier.stop, top
            level.wrapped = above.wrapped | (ways >= 2.0**63)
            return True
    return False


@step
def _count(
    index: Index,
    operation: Any,
    stack: Stack,
    frontier: Frontier,
    low: int,
    space: FanSpace,
    credits: Credits,
) -> float:
    """Credit the instances at a tip with leaves, and return about how many there are."""
    if operation.kind == op.LEAF:
        count, rough = count_leaf(index, operation, stack.bound, frontier, low, credits)
    else:
        count, rough = count_fan(index, operation, stack.bound, frontier, low, space, credits.table)
    _credit(operation, stack, credits, count)
    return rough


@step
def _count_pairs(
    index: Index,
    operations: np.ndarray,
    at: int,
    stack: Stack,
    frontier: Frontier,
    credits: Credits,
) -> tuple[int, float]:
    """Do a run of siblings of the kind COUNT. Return the last, and about how many instances."""
    limit, instances, bound = limit_of(frontier), 0.0, stack.bound
    while True:
        operation = operations[np.uint64(at)]
        edge = operation.edge
        start, stop = of_pair(index, bound[np.uint32(edge.near)], bound[np.uint32(edge.far)], edge)
        if earliest(index, (start, stop)) < limit:
            if len(index.floors):
                start = seek(index.members, start, stop, _lowest(index, operation, stack, frontier))
            count, rough = count_before(index, frontier, start, stop, credits.table[0], False)
            _credit(operation, stack, credits, count)
            instances += rough
        if operation.next == NONE or operations[np.uint64(at + 1)].kind != op.COUNT:
            return at, instances
        at += 1


@step
def _credit(operation: Any, stack: Stack, credits: Credits, count: np.uint64) -> None:
    if count:
        credit_bound(operation, stack.bound, credits.table, count)
        if len(credits.by_event):
            credits.by_event[stack.choices[0].event - credits.first_event, operation.motif] += count


@step
def _rehearse(
    operation: Any, stack: Stack, above: Any, level: Any, rehearsal: Rehearsal, turn: int
) -> int:
    """Add the cost of an opened operation, thin its branches, and return the steps taken."""
    length, choices = level.stop - level.place, above.top - above.start
    steps = _OPERATION_STEPS
    level.scale = above.scale
    if operation.kind == op.FAN:
        steps += _FAN_STEPS * length
    elif operation.kind >= op.COUNT:
        steps += choices * (operation.bound if operation.kind == op.LEAF else 1)
    elif operation.kind != op.CLOSE:
        steps += length
        tried = _TRIED if operation.bound < 2 + _TRIED else 1
        if length > tried:
            level.stride = length // tried
            mixed = (turn * 40_503 + level.stop * 977 + level.place) * 2_654_435_761
            level.place += (mixed >> 16) % level.stride
            level.scale *= level.stride
    rehearsal.by_anchor[turn] += above.scale * steps
    rehearsal.by_node[stack.bound[operation.edge.near]] += above.scale * steps
    return _OPERATION_STEPS
