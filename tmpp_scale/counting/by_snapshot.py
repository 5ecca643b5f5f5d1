"""Cut a span's core where snapshots begin: an instance belongs to that of its last edge."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.kernel import Span
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.edges.windows import halo_starts
from tmpp_scale.runtime.arrays import stable_order
from tmpp_scale.runtime.compiled.factorize import code_keys

_SMALL_WINDOW, _STACKED_EDGES = 1 << 10, 1 << 14


class Stack(NamedTuple):
    """Small snapshots as one span, each on nodes of its own, since a count has a fixed cost."""

    span: Span
    nodes: np.ndarray
    """The real node of each of the span's."""
    groups: np.ndarray
    """And its snapshot."""


def by_snapshot(
    span: Span, delta: int, snapshots: Snapshots | None, stack: bool
) -> Iterator[tuple[int, Span] | Stack]:
    """Yield each snapshot's number with its window, or if allowed, the small ones in stacks."""
    if span.core == len(span):
        return
    if snapshots is None:
        yield 0, span.window(span.core, len(span), delta)
        return
    first, last = (snapshots.number(span.time[at]) for at in (span.core, -1))
    inner = span.time.searchsorted(snapshots.starts()[first + 1 : last + 1])
    cuts = np.concatenate([[span.core], inner, [len(span)]])
    filled = np.flatnonzero(np.diff(cuts))
    groups, cores, stops = filled + first, cuts[filled], cuts[filled + 1]
    starts = halo_starts(span.time, cores, delta)
    # Stacking subtracts times.
    stack = stack and int(span.time[-1]) - int(span.time[0]) < 2**62
    small = (stops - starts <= _SMALL_WINDOW) & stack
    for at in np.flatnonzero(~small):
        yield int(groups[at]), span.window(int(cores[at]), int(stops[at]), delta)
    if small.any():
        windows = np.array([groups, starts, cores, stops])[:, small]
        batch = np.cumsum((stops - starts)[small]) // _STACKED_EDGES
        for own in np.split(windows, np.flatnonzero(np.diff(batch)) + 1, axis=1):
            yield _stack(span, *own)


def _stack(
    span: Span, groups: np.ndarray, starts: np.ndarray, cores: np.ndarray, stops: np.ndarray
) -> Stack:
    """Every core begins at time 0. Only the first halo can reach that, and it stays in front."""
    owner = np.repeat(np.arange(len(groups)), stops - starts)
    places = np.arange(len(owner)) + (stops - np.cumsum(stops - starts))[owner]
    time = span.time[places] - span.time[cores][owner]
    if (order := stable_order(time)) is not None:
        owner, places, time = owner[order], places[order], time[order]
    keys = (owner[:, None] << 32 | span.ends[places]).reshape(-1)
    codes, firsts = code_keys(keys)
    stacked = Span(codes.reshape(-1, 2), time, int((cores - starts).sum()))
    return Stack(stacked, keys[firsts] & 0xFFFFFFFF, groups[keys[firsts] >> 32])
