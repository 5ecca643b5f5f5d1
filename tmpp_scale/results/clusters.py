"""Ward's clusters of profiles: the tree, and one cut of it."""

from functools import cached_property

import numpy as np
import polars as pl

from tmpp_scale.analysis import ranks, trees
from tmpp_scale.analysis.clusters import check_k
from tmpp_scale.analysis.distances import sum_groups
from tmpp_scale.analysis.leaves import Leaves
from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.errors import TmppError
from tmpp_scale.options import DaskClient, PathName, resources
from tmpp_scale.tables.counts import ProfileTable
from tmpp_scale.tables.node_table import NodeTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import scanning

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

    Attributes
    ----------
    sizes : numpy.ndarray
        The number of members of each cluster.
    suggested_k : int
        The cut that is made when none is asked for.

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
    ) -> None:
        super().__init__(profiles.store)
        self.profiles, self.metric, self.leaves, self.linkage = profiles, metric, leaves, linkage
        self.exact = leaves.exact
        self.suggested_k = trees.suggest_k(linkage)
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
        return Clusters(self.profiles, self.metric, self.leaves, self.linkage, k)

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

    @with_shared_docs
    def typical(
        self,
        n: int = 5,
        *,
        memory: str | int | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        client: DaskClient | None = None,
        scratch: PathName | None = None,
    ) -> pl.DataFrame:
        """The `n` members of each cluster that are nearest to its centre."""
        centres = self._means(self.leaves.points)
        with scanning(self.profiles, resources(locals())) as scan:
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
        if left_out := profiles.stored_rows - count:
            why = f"under {profiles.min_count:,}" if profiles.min_count > 1 else "no"
            evidence = " or too little evidence" * profiles.estimated
            said += f" Left out: {left_out:,} with {why} instances{evidence}."
        return said

    def __repr__(self) -> str:
        lines = [self.method(), *self.caveats, "cluster        size  main position"]
        lines += [
            f"{number:>7}  {size:>10,}  {position} {share:>4.0%}  {meaning}"
            for number, size, position, share, meaning in self.describe().head(_SHOWN).rows()
        ]
        return "\n".join(lines + [f"and {self.k - _SHOWN:,} more"] * (self.k > _SHOWN))

    def _repr_html_(self) -> str:
        with pl.Config(tbl_rows=_SHOWN, fmt_str_lengths=120, float_precision=2):
            table = self.describe()._repr_html_()
        return f"<p>{' '.join([self.method(), *self.caveats])}</p>{table}"

    def _means(self, by_leaf: np.ndarray) -> np.ndarray:
        weighted = by_leaf * self.leaves.sizes[:, None]
        return sum_groups(weighted, self._cluster_of_leaf, self.k) / self.sizes[:, None]
