"""Cluster two halves of the stream on their own, and see whether they agree."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tmpp_scale.analysis.clustering import trees
from tmpp_scale.analysis.clustering.leaves import Leaves
from tmpp_scale.analysis.clustering.ward import ward
from tmpp_scale.analysis.distances import to_points
from tmpp_scale.analysis.recorded import recorded_settings, rereading
from tmpp_scale.counting.halves import count_halves
from tmpp_scale.edges.lookup import find_node, node_ids
from tmpp_scale.errors import TmppError
from tmpp_scale.options import Resources
from tmpp_scale.tables.counts import CountTable
from tmpp_scale.tables.rows import scramble

SAMPLED, _FEWEST = 1500, 6
REPLICATES = 0.5
"""The adjusted Rand index from which clusters count as found again."""


@dataclass(frozen=True, eq=False)
class Halves:
    """The profiles of some rows in each half."""

    rows: np.ndarray
    """Their places among the clustered rows."""
    points: np.ndarray
    """[half, row, column], in the space of the metric."""

    @classmethod
    def count(cls, profiles: CountTable, leaves: Leaves, metric: str, options: Resources) -> Halves:
        rows = sample_places(len(leaves.nodes))
        nodes, settings = leaves.nodes[rows].astype(np.int64), recorded_settings(profiles)
        settings = settings if profiles.by_snapshot else replace(settings, every=None)
        with rereading(profiles, options) as (job, edges):
            if profiles.watched:
                ids = node_ids(profiles.store["node"], nodes)
                nodes = np.array([find_node(edges.labels, node) for node in ids])
            counts = count_halves(job, edges, settings, nodes, leaves.snapshots[rows])
        if profiles.selection.positionless:
            counts = np.add.reduceat(counts, profiles.motif_set.motif_starts, axis=2)
        both = counts.any(axis=2).all(axis=0)
        if both.sum() < _FEWEST:
            raise TmppError(
                f"only {both.sum()} of these profiles have instances in both halves of the stream,"
                " which is too few to measure their stability"
            )
        return cls(rows[both], to_points(to_shares(counts[:, both]), metric))

    @cached_property
    def by_k(self) -> dict[int, float]:
        most = min(trees.MOST_SUGGESTED, len(self.rows) // 3)
        return {k: self.agreement(k) for k in range(2, most + 1)}

    def agreement(self, k: int) -> float:
        """The adjusted Rand index of the halves' clusters (Hubert and Arabie, 1985)."""
        table = _crossed(*self._labels(k)).astype(float)
        both, one, other, all_pairs = (
            float(np.sum(x * (x - 1))) for x in (table, table.sum(0), table.sum(1), table.sum())
        )
        chance = one * other / all_pairs
        return (both - chance) / ((one + other) / 2 - chance) if one + other > 2 * chance else 0.0

    def overlaps(self, labels: np.ndarray, k: int) -> np.ndarray:
        """For each cluster, the Jaccard index of the two halves' clusters that are most like it."""
        halves, found = self._labels(k), np.full(k, np.nan)
        own, between = labels[self.rows], _jaccard(*halves)
        one, other = (_jaccard(own, half).argmax(axis=1) for half in halves)
        present = np.unique(own)
        found[present] = between[one[present], other[present]]
        # A single cluster is the same in both halves whatever the data.
        return found if k > 1 else np.full(1, np.nan)

    def suggest_k(self, by_tree: int) -> int:
        """The cut nearest to the tree's own that replicates, or else no cut at all."""
        good = [k for k, index in self.by_k.items() if index >= REPLICATES]
        return min(good, key=lambda k: (abs(k - by_tree), -self.by_k[k]), default=1)

    def axes(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The main axes [axis, column], their shares of the variance, and the halves' correlations.

        They come from the first half alone, so that chance gives no correlation.
        """
        first, second = self.points - self.points.mean(axis=1, keepdims=True)
        _, sizes, axes = np.linalg.svd(first, full_matrices=False)
        axes = axes[:count][sizes[:count] > 1e-9]
        one, other = first @ axes.T, second @ axes.T
        spread = np.sqrt(np.square(one).sum(axis=0) * np.square(other).sum(axis=0))
        shares = sizes[: len(axes)] ** 2 / np.sum(sizes**2)
        return axes, shares, (one * other).sum(axis=0) / np.maximum(spread, 1e-300)

    @cached_property
    def _trees(self) -> list[np.ndarray]:
        return [ward(points) for points in self.points]

    def _labels(self, k: int) -> list[np.ndarray]:
        count = len(self.rows)
        return [trees.cut(tree, min(k, count))[:count] for tree in self._trees]


def sample_places(count: int) -> np.ndarray:
    return np.sort(np.argsort(scramble(np.arange(count)))[:SAMPLED])


def to_shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)


def _crossed(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    table = np.zeros((one.max() + 1, other.max() + 1), np.int64)
    np.add.at(table, (one, other), 1)
    return table


def _jaccard(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    table = _crossed(one, other)
    return table / np.maximum(table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table, 1)
