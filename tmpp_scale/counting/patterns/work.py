"""Estimate how long a search takes, so as to cut it into even tasks or to refuse it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.kernel import Piece, Span
from tmpp_scale.counting.patterns.matcher import Matcher
from tmpp_scale.counting.patterns.program import Program
from tmpp_scale.edges.edge_list import INDEX_STEP, Edges
from tmpp_scale.edges.lookup import node_ids
from tmpp_scale.edges.windows import Window, halo_starts
from tmpp_scale.errors import TmppError

MOST_SECONDS = 3600
"""A count that is expected to take longer is refused, unless it is allowed to be slow."""
_SECONDS_PER_STEP, _SECONDS_PER_EDGE = 8e-9, 4e-8
_EDGES_PER_REHEARSED, _FEWEST_REHEARSED, _MOST_REHEARSED = 512, 32, 256
_PROBES, _DENSE_PROBES, _PROBE_CORE, _MOST_PROBED = 12, 4, 1 << 14, 1 << 22
_FEWEST_TASKS, _SHORTEST_TASK, _LONGEST_TASK = 32, 0.1, 20.0
_HUB_SHARE = 0.2


class Cost(NamedTuple):
    """Of searching from some last edges."""

    seconds: float = 0.0
    hub: int | None = None
    """The node at which much of the time goes, if there is one."""
    ticks: tuple[int, int] = (0, 0)
    """The delta that ends with the costliest edge."""


def rehearse(
    matcher: Matcher,
    program: Program,
    span: Span,
    last_edges: np.ndarray,
    nodes: np.ndarray | None,
    thorough: bool = False,
) -> Cost:
    """Search a few branches from a few of the last edges. `nodes` numbers the span's nodes."""
    if not len(last_edges) or not len(program.roots):
        return Cost()
    wanted = _MOST_REHEARSED if thorough else len(last_edges) // _EDGES_PER_REHEARSED
    count = min(max(wanted, _FEWEST_REHEARSED), _MOST_REHEARSED, len(last_edges))
    # One from each of equal stretches, at a place that no period in the data follows.
    bounds = np.arange(count + 1) * len(last_edges) // count
    places = bounds[:-1] + (np.arange(count) * 0.6180339887 % 1 * np.diff(bounds)).astype(int)
    by_edge, by_node = matcher.rehearse(program, last_edges[places])
    hub, worst = int(by_node.argmax()), last_edges[places[[by_edge.argmax()]]]
    (first,) = halo_starts(span.time, worst, matcher.rules.delta)
    return Cost(
        float(by_edge @ np.diff(bounds)) * _SECONDS_PER_STEP,
        int(nodes[hub])
        if nodes is not None and by_node[hub] > _HUB_SHARE * by_edge.sum()
        else None,
        (int(span.time[first]), int(span.time[worst[0]])),
    )


def too_slow(edges: Edges, seconds: float, worst: Cost) -> TmppError:
    first, last = map(edges.clock.format, worst.ticks)
    place = f"from {first} to {last}"
    if worst.hub is not None:
        place = f"at the node {node_ids(edges.labels, np.array([worst.hub]))[0]!r}, {place}"
    return TmppError(
        f"counting these motifs would take about {duration(seconds)}, and the limit is"
        f" {duration(MOST_SECONDS)}; the search is costliest {place}. Estimate the counts with"
        " `sample=0.01`, bound each step with `max_gap`, use a shorter `delta`, or go on with"
        " `allow_slow=True`"
    )


def duration(seconds: float) -> str:
    units = {"year": 31_536_000, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
    unit = next((unit for unit, length in units.items() if seconds >= length), "second")
    number = float(f"{max(seconds / units[unit], 1):.2g}")
    return f"{number:,g} {unit}{'s' * (number != 1)}"


@dataclass(frozen=True)
class Density:
    """Where the halo of each indexed edge of a stream begins, at the latest."""

    starts: np.ndarray
    edges: int

    @classmethod
    def of(cls, edges: Edges, delta: int) -> Density:
        times = edges.time_index[:]
        reach = halo_starts(times, np.arange(len(times)), delta)
        return cls(np.maximum(reach - 1, 0) * INDEX_STEP, len(edges))

    @cached_property
    def _places(self) -> np.ndarray:
        return np.append(np.arange(len(self.starts)) * INDEX_STEP, self.edges)

    def window(self, core: int, stop: int) -> Window:
        return Window(int(self.starts[core // INDEX_STEP]), core, stop)

    def longest_halo(self, window: Window) -> int:
        marks = np.arange(window.core // INDEX_STEP, -(-window.stop // INDEX_STEP))
        return min(int(((marks + 1) * INDEX_STEP - self.starts[marks]).max()), self.edges)

    def probes(self) -> list[Window]:
        """Choose the densest stretches and evenly spaced ones, as many as are quick to index."""
        halos = np.arange(len(self.starts)) * INDEX_STEP - self.starts
        size = max(_PROBE_CORE, int(halos.max()))
        cores = np.arange(0, self.edges, size)
        count = min(len(cores), max(1, min(_PROBES, _MOST_PROBED // (2 * size))))
        spaced = (2 * np.arange(count) + 1) * len(cores) // (2 * count)
        peaks = np.maximum.reduceat(halos, cores // INDEX_STEP)
        densest = np.argsort(-peaks, kind="stable")[: min(_DENSE_PROBES, count)]
        chosen = cores[np.union1d(spaced, densest)].tolist()
        return [self.window(core, min(core + size, self.edges)) for core in chosen]

    def spread(self, probes: list[Window], costs: list[Cost]) -> np.ndarray:
        """Return the seconds up to each indexed edge and the end, given those of the probes.

        An edge outside the probes costs what one does in the probe that is most like it in density.
        """
        places = self._places
        halos = places[:-1] - self.starts
        owned = [slice(core // INDEX_STEP, -(-stop // INDEX_STEP)) for _, core, stop in probes]
        rates = np.array(
            [c.seconds / (w.stop - w.core) for w, c in zip(probes, costs, strict=True)]
        )
        typical = np.array([halos[own].mean() for own in owned])
        order = np.argsort(typical)
        by_edge = np.interp(halos, typical[order], rates[order])
        for own, rate in zip(owned, rates, strict=True):
            by_edge[own] = rate
        return np.append(0, np.cumsum(by_edge * np.diff(places)))

    def seconds(self, window: Window, elapsed: np.ndarray) -> float:
        return float(np.diff(np.interp(window[1:], self._places, elapsed))[0])

    def divide(self, piece: Piece, elapsed: np.ndarray, most: int) -> Iterator[Piece]:
        """Cut a core into even tasks that load at most `most` edges, where its halos allow."""
        _, core, stop = piece.window
        seconds = self.seconds(piece.window, elapsed)
        task = min(max(elapsed[-1] / _FEWEST_TASKS, _SHORTEST_TASK), _LONGEST_TASK)
        # Each task indexes its halo again, which must stay the smaller part of its time.
        task = max(task, 4 * _SECONDS_PER_EDGE * (stop - piece.window.start))
        size = ceil((stop - core) / max(int(seconds / task), 1))
        while core < stop:
            start = self.window(core, stop).start
            room = most - (core - start)
            end = min(core + (min(size, room) if room > most // 16 else size), stop)
            yield replace(piece, window=Window(start, core, end))
            core = end
