"""Reduce any number of profiles to small groups of like ones, on which Ward's method can run."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from tmpp_scale.analysis.distances import Targets, squares, sum_groups, to_points
from tmpp_scale.tables.counts import CountTable
from tmpp_scale.tables.rows import Rows
lazy from tmpp_scale.tables.scan import Chunk, Scan

_SEEDING_ROUNDS = 12


@dataclass(frozen=True)
class Leaves:
    """The leaves of a tree, and the leaf of each of the table's rows."""

    nodes: np.ndarray
    snapshots: np.ndarray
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
        start += self.snapshots[start:stop].searchsorted(rows.snapshots[0])
        return self.leaf[start : start + len(rows.nodes)]


def summarise(scan: Scan[CountTable], sample: Rows, groups: int, metric: str) -> Leaves:
    """Place at most `groups` centres by the sample, and give every row to its nearest."""
    centres = _place_centres(to_points(sample.values, metric), groups)
    task = partial(_group, scan.table, Targets(centres), len(centres), metric)
    members, sizes_by_chunk, sums = zip(*scan.map("Grouping profiles", task), strict=True)
    nodes, snapshots, group = np.concatenate(members, axis=1)
    sizes = reduce(np.add, sizes_by_chunk)
    used = np.flatnonzero(sizes)
    profiles, points = reduce(np.add, sums)[:, used] / sizes[used, None]
    group[:] = (np.cumsum(sizes > 0) - 1).astype(np.uint32)[group]
    return Leaves(nodes, snapshots, group, sizes[used], profiles, points)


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
    table: CountTable, centres: Targets, count: int, metric: str, chunk: Chunk
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows' [node, snapshot, group], the groups' sizes, and their two kinds of sum."""
    members, sums = [], np.zeros(())
    for rows in table.blocks(chunk.rows):
        points = to_points(rows.values, metric)
        group = centres.nearest(points)
        members.append(np.array([rows.nodes, rows.snapshots, group], np.uint32))
        sums = sums + np.array([sum_groups(part, group, count) for part in (rows.values, points)])
    found = np.concatenate(members, axis=1)
    return found, np.bincount(found[2], minlength=count), sums
