"""Snapshots: the cells of a grid in time that some edges span, numbered from 0."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.io.times.grid import Grid

MOST_SNAPSHOTS = 100_000


@dataclass(frozen=True, eq=False)
class Snapshots:
    """Snapshot s holds the ticks from `bounds[s]` up to, not including, `bounds[s + 1]`."""

    grid: Grid
    clock: Clock
    first: int
    """The tick of the first edge."""
    bounds: np.ndarray

    @classmethod
    def over(cls, edges: Edges, grid: Grid) -> Snapshots:
        """Cover all the edges."""
        return cls.covering(grid, edges.clock, *edges.span)

    @classmethod
    def of(cls, attrs: Mapping[str, Any], grid: Grid | None = None) -> Snapshots:
        """Rebuild those of a store of counts, features or roles, or cut it by another grid."""
        grid = grid or Grid.from_json(attrs.get("features") or attrs["settings"])
        assert grid is not None
        read = attrs["input"]
        return cls.covering(grid, Clock(**attrs["clock"]), read["first_tick"], read["last_tick"])

    @classmethod
    def covering(cls, grid: Grid, clock: Clock, first: int | None, last: int | None) -> Snapshots:
        """Cover the ticks from `first` to `last`, which are None if there are no edges."""
        if first is None or last is None:
            return cls(grid, clock, 0, np.zeros(1, np.int64))
        lines = grid.lines(clock, first)
        count = lines.before(last) - lines.before(first) + 1
        if count > MOST_SNAPSHOTS:
            raise TmppError(
                f"`every={grid.length.text!r}` would make {count:,} snapshots, from"
                f" {clock.format(first)} to {clock.format(last)}; the limit is {MOST_SNAPSHOTS:,}"
            )
        return cls(grid, clock, first, np.empty(0)).resized(count)

    @property
    def count(self) -> int:
        return len(self.bounds) - 1

    def extended(self, last: int) -> Snapshots:
        """Cover later edges too. The snapshots so far keep their numbers and their bounds."""
        return self.covering(self.grid, self.clock, self.first, last)

    def resized(self, count: int) -> Snapshots:
        lines = self.grid.lines(self.clock, self.first)
        start, limits = lines.before(self.first), np.iinfo(np.int64)
        ticks = (min(max(lines.at(start + n), limits.min), limits.max) for n in range(count + 1))
        return replace(self, bounds=np.fromiter(ticks, np.int64))

    def number(self, tick: int) -> int:
        return int(self.starts().searchsorted(tick, "right")) - 1

    def start(self, number: int) -> int:
        """The first tick of a snapshot."""
        return int(self.bounds[number])

    def starts(self) -> np.ndarray:
        return self.bounds[:-1]

    def fixed_grid(self) -> Grid:
        """The grid that cuts any other edges at the same times."""
        if self.grid.origin or self.grid.aligned_to:
            return self.grid
        start = self.clock.format(self.start(0))
        return (
            replace(self.grid, origin=start)
            if self.grid.months
            else replace(self.grid, aligned_to=start)
        )


def lies_on(attrs: Mapping[str, Any], grid: Grid) -> bool:
    """Whether a store's snapshots are as long as the grid's, and begin where its origin says."""
    own = Snapshots.of(attrs)
    grid.length.check(own.clock.dates, own.clock.unit, 0)
    if grid.origin:
        return np.array_equal(own.bounds, Snapshots.of(attrs, grid).bounds)
    lengths = (own.clock.ticks(each.length) for each in (grid, own.grid))
    return grid.months == own.grid.months and len({*lengths}) == 1
