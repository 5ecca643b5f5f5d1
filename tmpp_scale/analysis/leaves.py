"""Reduce any number of profiles to small groups of like ones, on which Ward's method can run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from tmpp_scale.analysis.distances import Targets, squares, sum_groups, to_points
from tmpp_scale.tables.counts import Rows
from tmpp_scale.tables.scan import Reader

_SEEDING_ROUNDS = 12


@dataclass(frozen=True)
class Leaves:
    """The leaves of a tree, and the leaf of each of the table's rows."""

    nodes: np.ndarray
    snapshots: np.ndarray | None
    leaf: np.ndarray
    sizes: np.ndarray
    profiles: np.ndarray
    """Each leaf's mean profile."""
    points: np.ndarray
    """Each leaf's mean in the space of the metric."""
    exact: bool = False
    """Whether each row is the leaf of its own number."""

    @classmethod
    def one_per_row(cls, rows: Rows, metric: str) -> Leaves:
        leaf, points = np.arange(len(rows.nodes)), to_points(rows.values, metric)
        return cls(rows.nodes, rows.snapshots, leaf, np.ones_like(leaf), rows.values, points, True)

    def of(self, rows: Rows) -> np.ndarray:
        """The leaves of one block of the table."""
        if not len(rows.nodes):
            return self.leaf[:0]
        node = self.nodes.dtype.type(rows.nodes[0])
        start, stop = self.nodes.searchsorted(node), self.nodes.searchsorted(node, "right")
        if self.snapshots is not None and rows.snapshots is not None:
            start += self.snapshots[start:stop].searchsorted(rows.snapshots[0])
        return self.leaf[start : start + len(rows.nodes)]


def summarise(reader: Reader, sample: Rows, groups: int, metric: str) -> Leaves:
    """Place at most `groups` centres by the sample, and give every row to its nearest."""
    centres = _place_centres(to_points(sample.values, metric), groups)
    spans = reader.map("Grouping profiles", partial(_group, Targets(centres), len(centres), metric))
    members, sizes_by_span, sums = zip(*spans, strict=True)
    nodes, snapshots, group = np.concatenate(members, axis=1)
    sizes = reduce(np.add, sizes_by_span)
    used = np.flatnonzero(sizes)
    profiles, points = reduce(np.add, sums)[:, used] / sizes[used, None]
    group[:] = (np.cumsum(sizes > 0) - 1).astype(np.uint32)[group]
    by_snapshot = sample.snapshots is not None
    return Leaves(nodes, snapshots if by_snapshot else None, group, sizes[used], profiles, points)


def _place_centres(points: np.ndarray, count: int) -> np.ndarray:
    """Draw seeds by their squared distance from earlier ones, then take one step of k-means."""
    rng = np.random.default_rng(0)
    seeds, fresh = points[:0], points[:1]
    nearest, gap = np.zeros(len(points), np.intp), np.full(len(points), np.inf)
    while len(fresh):
        found = Targets(fresh).nearest(points)
        distance = squares(points - fresh[found])
        nearest = np.where(distance < gap, len(seeds) + found, nearest)
        gap, seeds = np.minimum(gap, distance), np.concatenate([seeds, fresh])
        apart = np.flatnonzero(gap)
        lots = rng.standard_exponential(len(apart)) / gap[apart]
        batch = min(-(-count // _SEEDING_ROUNDS), count - len(seeds))
        fresh = points[apart[np.argsort(lots)[:batch]]]
    sizes = np.bincount(nearest, minlength=len(seeds))
    return sum_groups(points, nearest, len(seeds))[sizes > 0] / sizes[sizes > 0, None]


def _group(
    centres: Targets, count: int, metric: str, blocks: Iterator[Rows]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows' [node, snapshot, group], the groups' sizes, and their two kinds of sum."""
    members, sums = [], np.zeros(())
    for rows in blocks:
        points = to_points(rows.values, metric)
        group = centres.nearest(points)
        snapshots = np.zeros_like(group) if rows.snapshots is None else rows.snapshots
        members.append(np.array([rows.nodes, snapshots, group], np.uint32))
        sums = sums + np.array([sum_groups(part, group, count) for part in (rows.values, points)])
    found = np.concatenate(members, axis=1)
    return found, np.bincount(found[2], minlength=count), sums
