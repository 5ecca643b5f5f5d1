"""Snapshots: equal stretches of time, numbered from 0 at the first edge."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Duration

MOST_SNAPSHOTS = 100_000


@dataclass(frozen=True)
class Snapshots:
    """Snapshot s holds the ticks from `origin + s * length` up to, not including, the next."""

    origin: int
    length: Fraction
    count: int

    @classmethod
    def over(cls, edges: Edges, every: Duration) -> Snapshots:
        """Cover all the edges."""
        length = edges.clock.ticks(every)
        if not length:
            raise TmppError(f"{every.flag} must be above 0")
        if not len(edges):
            return cls(0, length, 0)
        first, last = edges.span
        count = int((last - first) / length) + 1
        if count > MOST_SNAPSHOTS:
            raise TmppError(
                f"{every.flag} {every.text} would make {count:,} snapshots, from"
                f" {edges.clock.format(first)} to {edges.clock.format(last)};"
                f" the limit is {MOST_SNAPSHOTS:,}"
            )
        return cls(first, length, count)

    def number(self, tick: Any) -> int:
        return int((int(tick) - self.origin) / self.length)

    def start(self, number: int) -> int:
        """The first tick of a snapshot."""
        return self.origin + ceil(number * self.length)

    def starts(self) -> np.ndarray:
        return np.array([self.start(number) for number in range(self.count)], np.int64)
