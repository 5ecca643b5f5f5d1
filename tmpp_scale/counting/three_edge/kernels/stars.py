"""Count stars and two-node motifs in one sweep, in time linear in the edges.

A star has a centre, two edges with its double leaf a, and one with its single leaf b. A *couple*
is two edges on one pair of nodes, the second after the first and within delta. Over one centre's
edges, by direction, let P count edges, A couples at their earlier edge, and B couples at their
later edge, each as a prefix sum read at the positions of `bounds.py`:

    order   single leaf, per edge j      double leaf, per couple (i, k)
    aab     B[lo j] - A[first j]         P[last i] - P[hi k]
    aba     A[lo j] - B[hi j]            P[lo k] - P[hi i]
    baa     B[last j] - A[hi j]          P[lo i] - P[first k]

The centre gets what its single leaves get. A window of length delta slides over the edges. As an
edge enters, the running sums stand at its `lo` and `first`; as it leaves, at its `last` and `lo`.
Adding the edge and its ties moves them from `lo` to `hi`. So each term is credited when it is at
hand, and no prefix sum is ever stored.

Every term is linear in the pair's own count, which therefore carries the piece's sign.
Only differences of the sums count, so the next sweep can go on from where this one leaves them.
Counters may wrap on the way; the sums are exact if they fit.
"""

from typing import Any

import numpy as np

from tmpp_scale.counting.three_edge.kernels.simd import (
    Vector,
    add_to,
    load,
    minus,
    plus,
    take_from,
    times,
    total,
    vector,
)
from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import kernel, step

# What the window holds of one direction of a pair; the other direction is at index ^ 1. Couples
# are kept by their later edge, and by whether the earlier one runs the same way.
ARC = np.dtype([("edges", np.int64), ("repeats", np.int64), ("replies", np.int64)])

Record = Any
Sweep = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Per edge, its ends and its arc; per arc, its `ARC`; per node, its row."""


_AHEAD = 6
"""How many edges early their counters are fetched."""
_CACHED_TIES = 256
"""The counters of a larger group of tied edges leave the cache between its loops."""


@kernel
def count_stars(timing: np.ndarray, sign: int, sweep: Sweep) -> float:
    """Add or subtract the counts in the rows, and return about how many instances that adds."""
    count, one = np.uint64(len(timing)), np.uint64(1)
    front = back = np.uint64(0)
    instances = 0.0
    while back < count:
        # An untied edge has its own calls, in which the compiler drops the loops.
        if front < timing[back].last:
            start, front = front, np.uint64(timing[front].hi)
            if front == start + one:
                instances += _enter(start, one, sign, sweep)
            else:
                instances += _enter(start, front - start, sign, sweep)
        else:
            start, back = back, np.uint64(timing[back].hi)
            if back == start + one:
                instances += _leave(start, one, sign, sweep)
            else:
                instances += _leave(start, back - start, sign, sweep)
    return instances


@step
def _enter(start: int, tied: int, sign: int, sweep: Sweep) -> float:
    """Let a group of tied edges into the window. Each loop must finish before the next starts."""
    _, arc, arcs, rows = sweep
    instances = 0.0
    for edge in range(tied):
        _fetch_ahead(start + edge, 0, sweep)
        u, v, own, same, opposite = _look_up(start + edge, sweep)
        source, target = rows[u].sent, rows[v].got
        pairs = _credit_pairs(source, target, arcs[own], arcs[own ^ 1])
        at_source = _credit_entering(rows[u].sums, source, target, same, opposite)
        at_target = _credit_entering(rows[v].sums, target, source, opposite, same)
        # Both centres count a two-node motif in all three orders; one of those six is right.
        instances += total(plus(at_source, at_target)) - 5 * total(pairs)
    for edge in range(tied):
        u, v, own, same, opposite = _look_up(start + edge, sweep)
        arcs[own].repeats += same
        arcs[own].replies += opposite
        add_to(rows[u].sums.entered, vector((1, 0, 1, 0)))
        add_to(rows[v].sums.entered, vector((0, 1, 0, 1)))
        add_to(rows[u].sums.closed, vector((same, 0, opposite, 0)))
        add_to(rows[v].sums.closed, vector((0, opposite, 0, same)))
    for edge in range(tied):
        if tied > _CACHED_TIES:
            _fetch_ahead(start + edge, 0, sweep)
        u, v, own, same, opposite = _look_up(start + edge, sweep)
        source, target = rows[u].sent, rows[v].got
        at_source = _credit_entered(rows[u].sums, source, target, same, opposite)
        at_target = _credit_entered(rows[v].sums, target, source, opposite, same)
        instances -= total(plus(at_source, at_target))
    for edge in range(tied):
        arcs[arc[start + edge]].edges += sign
    return instances


@step
def _leave(start: int, tied: int, sign: int, sweep: Sweep) -> float:
    """Let a group of tied edges out of the window: the mirror image of `_enter`."""
    _, arc, arcs, rows = sweep
    instances = 0.0
    for edge in range(tied):
        arcs[arc[start + edge]].edges -= sign
    for edge in range(tied):
        _fetch_ahead(start + edge, 3, sweep)
        u, v, own, same, opposite = _look_up(start + edge, sweep)
        source, target = rows[u].sent, rows[v].got
        at_source = _credit_leaving(rows[u].sums, source, target, same, opposite)
        at_target = _credit_leaving(rows[v].sums, target, source, opposite, same)
        instances += total(plus(at_source, at_target))
    for edge in range(tied):
        u, v, own, same, opposite = _look_up(start + edge, sweep)
        arcs[own].repeats -= same
        arcs[own ^ 1].replies -= opposite
        add_to(rows[u].sums.left, vector((1, 0, 1, 0)))
        add_to(rows[v].sums.left, vector((0, 1, 0, 1)))
        add_to(rows[u].sums.opened, vector((same, opposite, 0, 0)))
        add_to(rows[v].sums.opened, vector((0, 0, opposite, same)))
    for edge in range(tied):
        if tied > _CACHED_TIES:
            _fetch_ahead(start + edge, 3, sweep)
        u, v, own, same, opposite = _look_up(start + edge, sweep)
        source, target = rows[u].sent, rows[v].got
        at_source = _credit_left(rows[u].sums, source, target, same, opposite)
        at_target = _credit_left(rows[v].sums, target, source, opposite, same)
        instances += total(plus(at_source, at_target))
    return instances


@step
def _look_up(edge: int, sweep: Sweep) -> tuple[int, int, int, int, int]:
    """Return an edge's ends, its arc, and how many edges in the window run with and against it."""
    ends, arc, arcs, _ = sweep
    own = arc[edge]
    return ends[edge].source, ends[edge].target, own, arcs[own].edges, arcs[own ^ 1].edges


@step
def _fetch_ahead(edge: int, first_line: int, sweep: Sweep) -> None:
    """Start loading what a later edge will touch, as the rows are too many for the cache."""
    ends, arc, arcs, rows = sweep
    edge = min(edge + np.uint64(_AHEAD), np.uint64(len(ends) - 1))
    u, v = ends[edge].source, ends[edge].target
    fetch(arcs[arc[edge]], 0)
    for line in range(2):
        fetch(rows[u].sums, line)
        fetch(rows[v].sums, line)
    for line in range(first_line, first_line + 4):
        fetch(rows[u].sent, line)
        fetch(rows[v].got, line)


@step
def _credit_pairs(source: Record, target: Record, own: Record, back: Record) -> Vector:
    """Each couple in the window makes a two-node motif with the entering edge."""
    couples = vector((own.repeats, back.replies, own.replies, back.repeats))
    add_to(source.pair_centre, couples)
    add_to(target.pair_centre, vector((back.repeats, own.replies, back.replies, own.repeats)))
    return couples


# In the four functions below, `sent` and `got` are the pair's other edges in the window that the
# centre sent and received. Each returns the centre's term.


@step
def _credit_entering(sums: Record, centre: Record, leaf: Record, sent: int, got: int) -> Vector:
    """The terms B[lo j] - A[first j], P[lo k] and -P[first k]."""
    earlier, couples = vector((sent, sent, got, got)), minus(load(sums.closed), load(sums.opened))
    add_to(centre.aab_centre, couples)
    add_to(leaf.aab_single, couples)
    add_to(leaf.aba_double_later, times(earlier, load(sums.entered)))
    take_from(leaf.baa_double_later, times(earlier, load(sums.left)))
    return couples


@step
def _credit_entered(sums: Record, centre: Record, leaf: Record, sent: int, got: int) -> Vector:
    """The terms -B[hi j] and -P[hi k]."""
    earlier, couples = vector((sent, sent, got, got)), load(sums.closed)
    take_from(centre.aba_centre, couples)
    take_from(leaf.aba_single, couples)
    take_from(leaf.aab_double_later, times(earlier, load(sums.entered)))
    return couples


@step
def _credit_leaving(sums: Record, centre: Record, leaf: Record, sent: int, got: int) -> Vector:
    """The terms A[lo j], P[last i] and P[lo i]."""
    later, couples = vector((sent, sent, got, got)), load(sums.opened)
    add_to(centre.aba_centre, couples)
    add_to(leaf.aba_single, couples)
    add_to(leaf.aab_double_earlier, times(later, load(sums.entered)))
    add_to(leaf.baa_double_earlier, times(later, load(sums.left)))
    return couples


@step
def _credit_left(sums: Record, centre: Record, leaf: Record, sent: int, got: int) -> Vector:
    """The terms B[last j] - A[hi j] and -P[hi i]."""
    later, couples = vector((sent, sent, got, got)), minus(load(sums.closed), load(sums.opened))
    add_to(centre.baa_centre, couples)
    add_to(leaf.baa_single, couples)
    take_from(leaf.aba_double_earlier, times(later, load(sums.left)))
    return couples
