"""Count the earliest edges of a pattern without binding their leaves, and credit the nodes."""

from typing import Any, NamedTuple

import numpy as np

from tmpp_scale.counting.patterns.kernels.chains import (
    Frontier,
    count_before,
    limit_of,
    ways_after,
)
from tmpp_scale.counting.patterns.kernels.fans import clear_leaf, sweep_fan
from tmpp_scale.counting.patterns.kernels.index import (
    NEVER,
    Index,
    between,
    earliest,
    of_node,
    of_pair,
)
from tmpp_scale.counting.patterns.kernels.listing import Listing
from tmpp_scale.counting.patterns.kernels.operations import LEAF
from tmpp_scale.runtime.compiled.jit import kernel, step
from tmpp_scale.runtime.compiled.search import seek

_FEW = 12
"""Up to this many events, crediting each leaf costs less than subtracting the bound nodes."""


class Credits(NamedTuple):
    """Where counts go. All sums wrap."""

    table: np.ndarray
    """[node, column]"""
    by_event: np.ndarray
    """[event, motif]: the instances that end with each event. Empty if it is not wanted."""
    first_event: int
    """The event of its first row."""
    steps: np.ndarray
    """[leaf operation, member of a node's list]: differences of what its neighbour is owed."""
    owing: np.ndarray
    """[leaf operation, node]: whether its list has any steps."""
    listing: Listing


class FanSpace(NamedTuple):
    spokes: np.ndarray
    leaves: np.ndarray
    leaf_of: np.ndarray
    """By node. It needs no clearing, as a leaf names its node."""


@step
def is_bound(bound: np.ndarray, count: int, node: int) -> bool:
    found = False
    for variable in range(np.uint64(count)):
        found |= bound[variable] == node
    return found


@step
def credit_bound(operation: Any, bound: np.ndarray, table: np.ndarray, count: np.uint64) -> None:
    for variable in range(np.uint64(operation.bound)):
        table[bound[variable], np.uint32(operation.columns[variable])] += count


@step
def count_leaf(
    index: Index, operation: Any, bound: np.ndarray, frontier: Frontier, low: int, credits: Credits
) -> tuple[np.uint64, float]:
    """Count a first edge from `low` on to any node that is not bound, and credit those nodes."""
    edge, column = operation.edge, np.uint32(operation.columns[np.uint32(operation.bound)])
    centre = bound[np.uint32(edge.near)]
    own, limit = of_node(index, centre, edge), limit_of(frontier)
    start, stop = between(index, own, low, limit)
    count, rough = np.uint64(0), 0.0
    if stop - start <= _FEW:
        gone, come, ways = frontier.start, frontier.start, np.uint64(0)
        for place in range(np.uint64(start), np.uint64(stop)):
            gone, come, ways = ways_after(frontier, index.members[place], gone, come, ways)
            node = index.neighbours[place].node
            gain = ways * np.uint64(not is_bound(bound, operation.bound, node))
            credits.table[node, column] += gain
            count, rough = count + gain, rough + np.float64(gain)
        return count, rough
    steps = credits.steps[np.uint32(operation.leaf)]
    credits.owing[np.uint32(operation.leaf), centre] = True
    count, rough = count_before(index, frontier, start, own[1], steps, True)
    for variable in range(np.uint64(operation.bound)):
        node = bound[variable]
        if node == centre:
            continue
        pair = of_pair(index, centre, node, edge)
        if earliest(index, pair) < limit:
            start = seek(index.members, pair[0], pair[1], low)
            taken, about = count_before(index, frontier, start, pair[1], steps, False)
            credits.table[node, column] -= taken
            count, rough = count - taken, rough - about
    return count, rough


@kernel
def settle_leaves(index: Index, operations: np.ndarray, credits: Credits) -> None:
    """Pay the leaves what the steps owe them, and clear the steps."""
    for operation in operations:
        if operation.kind != LEAF:
            continue
        steps, column = credits.steps[operation.leaf], operation.columns[operation.bound]
        for centre in range(index.nodes):
            if credits.owing[operation.leaf, centre]:
                credits.owing[operation.leaf, centre], owed = False, np.uint64(0)
                start, stop = of_node(index, centre, operation.edge)
                for place in range(np.uint64(start), np.uint64(stop)):
                    owed, steps[place] = owed + steps[place], 0
                    credits.table[index.neighbours[place].node, np.uint32(column)] += owed


@step
def gather_fan(
    index: Index, operation: Any, bound: np.ndarray, low: int, limit: int, space: FanSpace
) -> tuple[int, int]:
    """Merge a centre's lists of late and of early events. Return how many spokes and leaves."""
    centre, members = bound[np.uint32(operation.edge.near)], index.members
    late, late_stop = between(index, of_node(index, centre, operation.edge), low, limit)
    early, early_stop = between(index, of_node(index, centre, operation.partner), low, limit)
    spokes = leaves = 0
    if early_stop - early < 2 or late == late_stop:
        return spokes, leaves
    while late < late_stop:
        late_event = members[np.uint64(late)]
        early_event = members[np.uint64(early)] if early < early_stop else NEVER
        is_late, is_early = late_event <= early_event, early_event <= late_event
        node = index.neighbours[np.uint64(late if is_late else early)].node
        late, early = late + is_late, early + is_early
        if is_bound(bound, operation.bound, node):
            continue
        leaf = space.leaf_of[node]
        if leaf >= leaves or space.leaves[leaf].node != node:
            space.leaf_of[node] = leaf = np.uint32(leaves)
            clear_leaf(space.leaves[leaf], node)
            leaves += 1
        spoke, number = space.spokes[np.uint64(spokes)], min(late_event, early_event)
        spoke.event, spoke.leaf, spoke.early, spoke.weight = number, leaf, is_early, is_late
        spoke.first, spoke.tied = index.events[number].first, index.events[number].tied
        spokes += 1
    return spokes, leaves


@step
def credit_fan(operation: Any, space: FanSpace, leaves: int, table: np.ndarray) -> np.uint64:
    count, last = np.uint64(0), np.int64(operation.bound)
    for place in range(np.uint64(leaves)):
        leaf = space.leaves[place]
        row = table[np.uint64(leaf.node)]
        for turn, gain in enumerate((leaf.as_last, leaf.as_middle, leaf.as_first)):
            row[np.uint32(operation.columns[np.uint64(last + turn)])] += np.uint64(gain)
        count += np.uint64(leaf.as_last)
    return count


@step
def count_fan(
    index: Index,
    operation: Any,
    bound: np.ndarray,
    frontier: Frontier,
    low: int,
    space: FanSpace,
    table: np.ndarray,
) -> tuple[np.uint64, float]:
    """Count three first edges to distinct nodes that are not bound, and credit those nodes."""
    spokes, leaves = gather_fan(index, operation, bound, low, limit_of(frontier), space)
    if leaves < 3:
        return np.uint64(0), 0.0
    gone, come, ways = frontier.start, frontier.start, np.uint64(0)
    for place in range(np.uint64(spokes)):
        spoke = space.spokes[place]
        gone, come, ways = ways_after(frontier, spoke.event, gone, come, ways)
        spoke.weight *= np.int64(ways)
    rough = sweep_fan(space.spokes, spokes, space.leaves)
    return credit_fan(operation, space, leaves, table), rough


@kernel
def count_whole_fans(
    index: Index,
    operation: Any,
    is_anchor: np.ndarray,
    bound: np.ndarray,
    space: FanSpace,
    credits: Credits,
) -> float:
    """Count a fan that is a whole pattern and ends in an anchor. Return about how many."""
    rough = 0.0
    for centre in range(index.nodes):
        bound[0] = centre
        spokes, leaves = gather_fan(index, operation, bound, 0, len(index.events), space)
        if leaves < 3:
            continue
        for spoke in space.spokes[:spokes]:
            spoke.weight *= is_anchor[spoke.event]
        rough += sweep_fan(space.spokes, spokes, space.leaves)
        count = credit_fan(operation, space, leaves, credits.table)
        credit_bound(operation, bound, credits.table, count)
        for spoke in space.spokes[: spokes if len(credits.by_event) else 0]:
            if spoke.completed:
                row = spoke.event - credits.first_event
                credits.by_event[row, operation.motif] += np.uint64(spoke.completed)
    return rough
