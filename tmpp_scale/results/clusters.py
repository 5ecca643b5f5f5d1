"""Ward's clusters of profiles: the tree, and one cut of it."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from html import escape
from typing import Unpack

import numpy as np
import polars as pl

from tmpp_scale.analysis import ranks
from tmpp_scale.analysis.clustering import trees
from tmpp_scale.analysis.clustering.clusters import check_k
from tmpp_scale.analysis.clustering.leaves import Leaves
from tmpp_scale.analysis.distances import sum_groups
from tmpp_scale.errors import TmppError
from tmpp_scale.options import (
    PathName,
    Resources,
    StorageOptions,
    resources,
)
from tmpp_scale.public import public
from tmpp_scale.results.model import ProfileModel
from tmpp_scale.tables.counts import ProfileTable
from tmpp_scale.tables.node_table import NodeTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import scanning
lazy from tmpp_scale.analysis.clustering.stability import Halves
lazy from tmpp_scale.analysis.model import Cut, save_model
lazy from tmpp_scale.analysis.recorded import is_at_hand
lazy from tmpp_scale.results.stability import Stability

type _Halves = Halves

_BLOCK_ROWS, _SHOWN = 1 << 18, 30


class Clusters(NodeTable):
    """Profiles in `k` clusters, numbered from 0 at the left of the dendrogram.

    Get them from `Profiles.cluster`. As a table they are `node`, `snapshot` if the profiles have
    it, and `cluster`. `path` and `info` are those of the counts.

    Parameters
    ----------
    profiles : Profiles
        What was clustered.
    metric : str
        The distance between profiles.
    leaves : Leaves
        The leaves of the tree: the rows of `to_polars` if it is `exact`, or small groups of them.
    linkage : numpy.ndarray
        The whole tree, in SciPy's form.
    k : int or None
        Where to cut it. None takes `suggested_k`.
    halves : Halves, optional
        The profiles in two halves of the stream, if they have been counted.

    Attributes
    ----------
    sizes : numpy.ndarray
        The number of members of each cluster.
    suggested_k : int
        The cut that is made when none is asked for. It is 1 if no cut replicates.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> clusters = ts.count(ts.simulate("scenario2"), 3).profiles().cluster(2)
    >>> clusters.sizes.tolist(), clusters.cut(1).sizes.tolist()
    ([10, 10], [20])
    """

    absent = -1

    def __init__(
        self,
        profiles: ProfileTable,
        metric: str,
        leaves: Leaves,
        linkage: np.ndarray,
        k: int | None,
        halves: _Halves | None = None,
    ) -> None:
        super().__init__(profiles.store)
        self.profiles, self.metric, self.leaves, self.linkage = profiles, metric, leaves, linkage
        self.exact = leaves.exact
        self._halves, self._by_tree, self._asked = halves, trees.suggest_k(linkage), k
        self.suggested_k = halves.suggest_k(self._by_tree) if halves else self._by_tree
        self.k = self.suggested_k if k is None else check_k(k, len(leaves.leaf), profiles)
        if self.k > len(leaves.sizes):
            raise TmppError(
                f"`k={k}` is more than the {len(leaves.sizes):,} groups that summarise these"
                " profiles; ask for fewer clusters, or use `method='exact'`"
            )
        self._cluster_of_leaf = trees.cut(linkage, self.k)[: len(leaves.sizes)]
        self.sizes = np.bincount(self._cluster_of_leaf, leaves.sizes).astype(np.int64)

    @property
    def columns(self) -> tuple[str, ...]:
        return ("cluster",)

    @property
    def by_snapshot(self) -> bool:
        return self.profiles.by_snapshot

    @property
    def stored_rows(self) -> int:
        return len(self.leaves.leaf)

    @property
    def block_rows(self) -> int:
        return _BLOCK_ROWS

    def cut(self, k: int) -> Clusters:
        """Cut the same tree again. Nothing is read.

        Parameters
        ----------
        k : int
            The number of clusters.
        """
        return Clusters(self.profiles, self.metric, self.leaves, self.linkage, k, self._halves)

    @public
    def stability(self, **options: Unpack[Resources]) -> Stability:
        """Count two interleaved halves of the stream, cluster each, and say how well they agree.

        The input is read again, unless that was done to suggest `k`.
        """
        if self._halves is None:
            self._halves = Halves.count(
                self.profiles, self.leaves, self.metric, resources(**options)
            )
        return Stability(self._halves, self.profiles, self.labels, self._by_tree)

    def judged(self, options: Resources) -> Clusters:
        # Stability that was not asked for is given where it can be had.
        if self._halves is None and is_at_hand(self.profiles):
            with suppress(TmppError):
                halves = Halves.count(self.profiles, self.leaves, self.metric, options)
                return Clusters(
                    self.profiles, self.metric, self.leaves, self.linkage, self._asked, halves
                )
        return self

    @property
    def known_stability(self) -> Stability | None:
        return self.stability() if self._halves else None

    @property
    def verdict(self) -> str:
        """Whether the clusters replicate, in plain words."""
        known = self.known_stability
        return (
            known.verdict
            if known
            else "The stability of these clusters was not measured, so they may be chance."
        )

    @property
    def all_profiles(self) -> ProfileTable:
        """The same view, without the minimums for clustering."""
        return self.profiles.showing(
            replace(self.profiles.selection, min_count=None, min_events=None)
        )

    @public
    def save(
        self,
        output: PathName,
        *,
        storage_options: StorageOptions | None = None,
        force: bool = False,
        **options: Unpack[Resources],
    ) -> ProfileModel:
        """Keep the clusters, and what is usual among all profiles, to apply to other counts.

        Parameters
        ----------
        output : path
            The store to write.
        """
        cut = Cut(
            self.profiles, self.metric, self.leaves.points, self._cluster_of_leaf, self.centroids
        )
        return ProfileModel(save_model(self.all_profiles, cut, output, resources(force, **options)))

    @property
    def labels(self) -> np.ndarray:
        """The cluster of each row, in the order of `to_polars`."""
        return self._cluster_of_leaf[self.leaves.leaf]

    @cached_property
    def centroids(self) -> np.ndarray:
        """The mean profile of each cluster, as [cluster, column]."""
        return self._means(self.leaves.profiles)

    def centroids_table(self) -> pl.DataFrame:
        """A row per cluster: `cluster`, `size`, then its mean profile."""
        values = pl.DataFrame(self.centroids, list(self.profiles.columns), orient="row")
        return pl.DataFrame({"cluster": np.arange(self.k), "size": self.sizes}).hstack(values)

    def describe(self, positions: int = 1) -> pl.DataFrame:
        """Each cluster's size and its main positions, with their shares and their meaning.

        Parameters
        ----------
        positions : int
            How many to list for each cluster.
        """
        rows = [
            (number, size, self.profiles.columns[column], centroid[column])
            for number, (size, centroid) in enumerate(zip(self.sizes, self.centroids, strict=True))
            for column in np.argsort(-centroid, kind="stable")[:positions]
            if centroid[column] > 0
        ]
        table = pl.DataFrame(rows, ["cluster", "size", "position", "share"], orient="row")
        return table.with_columns(self.meanings(table["position"]))

    @public
    def typical(self, n: int = 5, **options: Unpack[Resources]) -> pl.DataFrame:
        """The `n` members of each cluster that are nearest to its centre."""
        centres = self._means(self.leaves.points)
        with scanning(self.profiles, resources(**options)) as scan:
            return ranks.typical(scan, self.leaves, self._cluster_of_leaf, centres, self.metric, n)

    def read(self, rows: slice) -> Rows:
        leaves = self.leaves
        cluster = self._cluster_of_leaf[leaves.leaf[rows]]
        return Rows(leaves.nodes[rows], leaves.snapshots[rows], cluster[:, None])

    def tree_table(self) -> pl.DataFrame:
        """The linkage matrix, with the number of members under each merge as its `size`."""
        sizes = self.leaves.sizes.tolist()
        sides = self.linkage[:, :2].astype(np.int64)
        for left, right in sides.tolist():
            sizes.append(sizes[left] + sizes[right])
        merged = np.array(sizes[len(sides) + 1 :], np.int64)
        return pl.DataFrame(
            {
                "left": sides[:, 0],
                "right": sides[:, 1],
                "height": self.linkage[:, 2],
                "size": merged,
            }
        )

    def title(self, number: int) -> str:
        size, member = self.sizes[number], "profile" if self.profiles.by_snapshot else "node"
        return f"Cluster {number}: {size:,} {member}{'s' * int(size > 1)}"

    def method(self) -> str:
        """Say what was clustered, and how."""
        profiles, count = self.profiles, len(self.leaves.leaf)
        kind = "positionless profiles" if profiles.selection.positionless else "profiles"
        owners = "node and snapshot" if profiles.by_snapshot else "node"
        how = "exact" if self.exact else f"run on a summary of {len(self.leaves.sizes):,} groups"
        said = (
            f"{count:,} {kind}, one per {owners}, in {self.k:,} cluster{'s' * (self.k > 1)}"
            f" (suggested: {self.suggested_k}). Ward's method with {self.metric.title()}"
            f" distance, {how}."
        )
        return f"{said} {profiles.left_out(count)}".rstrip()

    def __repr__(self) -> str:
        known = self.known_stability
        lines = [self.verdict, self.method(), *self.caveats]
        lines.append(f"cluster        size{'  stability' * bool(known)}  main position")
        for row in self._overview().head(_SHOWN).iter_rows(named=True):
            overlap = row.get("stability")
            stability = f"  {'-' if overlap is None else f'{overlap:.2f}':>9}" * bool(known)
            main = f"{row['position']} {row['share']:>4.0%}  {row['meaning']}"
            lines.append(f"{row['cluster']:>7}  {row['size']:>10,}{stability}  {main}")
        lines += [f"and {self.k - _SHOWN:,} more"] * (self.k > _SHOWN)
        for _, reliability, *ends in known.axes.rows() if known and not known.replicates else ():
            lines.append(
                "axis of reliability {:.2f}: from {} ({}) to {} ({})".format(reliability, *ends)
            )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        known = self.known_stability
        tables = [self._overview(), *([known.axes] if known and not known.replicates else [])]
        with pl.Config(tbl_rows=_SHOWN, fmt_str_lengths=120, float_precision=2):
            shown = "".join(table._repr_html_() for table in tables)
        return f"<p>{escape(' '.join([self.verdict, self.method(), *self.caveats]))}</p>{shown}"

    def _overview(self) -> pl.DataFrame:
        known = self.known_stability
        return (
            self.describe().with_columns(known.to_polars()["stability"])
            if known
            else self.describe()
        )

    def _means(self, by_leaf: np.ndarray) -> np.ndarray:
        weighted = by_leaf * self.leaves.sizes[:, None]
        return sum_groups(weighted, self._cluster_of_leaf, self.k) / self.sizes[:, None]
