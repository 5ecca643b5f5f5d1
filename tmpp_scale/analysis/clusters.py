"""Ward's clusters of profiles: the tree, and one cut of it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Unpack

import numpy as np
import polars as pl

from tmpp_scale.analysis import ranks, trees
from tmpp_scale.analysis.distances import check_metric, sum_groups
from tmpp_scale.analysis.leaves import Leaves, summarise
from tmpp_scale.analysis.ward import ward
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.wording import phrase
from tmpp_scale.options import RunOptions
from tmpp_scale.tables.counts import BLOCK_ROWS, CountTable
from tmpp_scale.tables.node_table import NodeTable
from tmpp_scale.tables.scan import MOST_SPANS, TooFewRows, keys, reading, reserve

EXACT_BY_DEFAULT, MOST_EXACT = 30_000, 200_000
GROUPS, _SAMPLE, _GROUPS_PER_CLUSTER = 2048, 24_000, 4
MOST_SUMMARISED_K = 1000
_BYTES_PER_CELL, _BYTES_PER_MEMBER = 32, 40
_FRAME_ROWS, _SHOWN = 1 << 18, 30


class Clusters(NodeTable):
    """Profiles in `k` clusters, numbered from 0 at the left of the dendrogram.

    `path` and `info` are those of the counts.

    Attributes:
        linkage: The whole tree in SciPy's form. Its leaves are the rows of `to_polars` if the
            tree is `exact`, and otherwise small groups of them.
        sizes: The number of members of each cluster.
        suggested_k: The cut that is made when none is asked for.
    """

    def __init__(
        self, profiles: CountTable, metric: str, leaves: Leaves, linkage: np.ndarray, k: int | None
    ) -> None:
        super().__init__(profiles.store)
        self.profiles, self.metric, self.leaves, self.linkage = profiles, metric, leaves, linkage
        self.exact = leaves.exact
        self.suggested_k = trees.suggest_k(linkage)
        self.k = self.suggested_k if k is None else _check_k(k, len(leaves.leaf), profiles)
        if self.k > len(leaves.sizes):
            raise TmppError(
                f"-k {k} is more than the {len(leaves.sizes):,} groups that summarise these"
                " profiles; ask for fewer clusters, or use --method exact"
            )
        self._cluster_of_leaf = trees.cut(linkage, self.k)[: len(leaves.sizes)]
        self.sizes = np.bincount(self._cluster_of_leaf, leaves.sizes).astype(np.int64)

    def cut(self, k: int) -> Clusters:
        """Cut the same tree into another number of clusters."""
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
        """Each cluster's size and its main positions, with their shares and their meaning."""
        rows = [
            (number, size, self.profiles.columns[column], centroid[column])
            for number, (size, centroid) in enumerate(zip(self.sizes, self.centroids, strict=True))
            for column in np.argsort(-centroid, kind="stable")[:positions]
            if centroid[column] > 0
        ]
        names = ["cluster", "size", "position", "share", "meaning"]
        return pl.DataFrame([(*row, phrase(row[2])) for row in rows], names, orient="row")

    def typical(self, n: int = 5, **options: Unpack[RunOptions]) -> pl.DataFrame:
        """The `n` members of each cluster that are nearest to its centre."""
        centres = self._means(self.leaves.points)
        with reading(self.profiles, options) as reader:
            return ranks.typical(
                reader, self.leaves, self._cluster_of_leaf, centres, self.metric, n
            )

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield the table in pieces: `node`, `snapshot` if the profiles have it, and `cluster`."""
        leaves = self.leaves
        for start in range(0, len(leaves.leaf), _FRAME_ROWS):
            rows = slice(start, start + _FRAME_ROWS)
            snapshots = None if leaves.snapshots is None else leaves.snapshots[rows]
            cluster = self._cluster_of_leaf[leaves.leaf[rows]]
            yield keys(self.profiles, leaves.nodes[rows], snapshots).with_columns(cluster=cluster)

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
        """Name a cluster by its number and its size."""
        size, member = self.sizes[number], "profile" if self.profiles.by_snapshot else "node"
        return f"Cluster {number}: {size:,} {member}{'s' * int(size > 1)}"

    def method(self) -> str:
        """Say what was clustered, and how."""
        profiles, count = self.profiles, len(self.leaves.leaf)
        kind = "positionless profiles" if profiles.positionless else "profiles"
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


def cluster(
    profiles: CountTable, k: int | None, metric: str, method: str, options: RunOptions
) -> Clusters:
    limits = {"auto": EXACT_BY_DEFAULT, "exact": MOST_EXACT, "summary": 0}
    check_metric(metric)
    if method not in limits:
        raise TmppError(f"--method must be auto, exact or summary, not {method!r}")
    with reading(profiles, options) as reader:
        cells = min(limits[method], profiles.stored_rows) * len(profiles.columns)
        reserve(reader.job.budget, cells * _BYTES_PER_CELL, "exact clustering holds every profile")
        total, rows = reader.sample(_SAMPLE, limits[method])
        if k is not None:
            _check_k(k, total, profiles)
        threads = reader.job.budget.threads
        if total <= limits[method]:
            leaves = Leaves.one_per_row(rows, metric)
            return Clusters(profiles, metric, leaves, ward(leaves.points, None, threads), k)
        if method == "exact":
            raise TmppError(
                f"--method exact takes at most {MOST_EXACT:,} profiles, and there are {total:,};"
                " raise --min-count, or leave out --method"
            )
        if (k or 0) > MOST_SUMMARISED_K:
            raise TmppError(f"a summary gives at most {MOST_SUMMARISED_K:,} clusters; lower -k")
        groups = max(GROUPS, _GROUPS_PER_CLUSTER * (k or 0))
        sums = (
            min(MOST_SPANS, profiles.stored_rows // BLOCK_ROWS + 1) * groups * rows.values[0].nbytes
        )
        reserve(
            reader.job.budget,
            total * _BYTES_PER_MEMBER + 2 * sums,
            f"there are {total:,} profiles to cluster",
        )
        leaves = summarise(reader, rows, groups, metric)
        return Clusters(profiles, metric, leaves, ward(leaves.points, leaves.sizes, threads), k)


def _check_k(k: int, total: int, profiles: CountTable) -> int:
    if k < 1 or k % 1:
        raise TmppError(f"-k must be a whole number, at least 1, not {k}")
    if k > total:
        advice = ", or lower --min-count" if profiles.min_count > 1 else ""
        owners = "profiles" if profiles.by_snapshot else "nodes with a profile"
        raise TooFewRows(f"-k {k} is more than the {total:,} {owners}; ask for fewer{advice}")
    return int(k)
