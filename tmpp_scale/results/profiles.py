"""A node's profile is its counts over their sum."""

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from tmpp_scale.analysis.distances import check_metric
from tmpp_scale.edges.lookup import find_node
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.wording import find_column, phrase
from tmpp_scale.options import RunOptions
from tmpp_scale.tables.counts import CountTable, Rows, check_min_count

if TYPE_CHECKING:
    from tmpp_scale.analysis.clusters import Clusters


class Profiles(CountTable):
    """The profiles of the nodes that are in at least `min_count` instances.

    The methods that go through all profiles take the options of a run, such as `memory`.
    """

    def __init__(self, counts: CountTable, min_count: int, positionless: bool) -> None:
        vars(self).update(vars(counts))
        self.min_count = max(1, counts.min_count, check_min_count(min_count))
        self.positionless = positionless or counts.positionless

    def block(self, start: int, stop: int | None = None) -> Rows:
        return _to_shares(super().block(start, stop))

    def cluster(
        self,
        k: int | None = None,
        *,
        metric: str = "euclidean",
        method: str = "auto",
        **options: Unpack[RunOptions],
    ) -> Clusters:
        """Cluster the profiles by Ward's method.

        Args:
            k: The number of clusters. Without it, the tree suggests one.
            metric: "euclidean", as in the paper, or "hellinger", which heeds small shares more.
            method: "exact", or "summary" to run on small groups of like profiles. "auto" is
                exact for up to 30,000 profiles.
        """
        from tmpp_scale.analysis.clusters import cluster

        return cluster(self, k, metric, method, options)

    def of(self, node: Any) -> pl.DataFrame:
        """The positions that one node holds over the whole time, the most frequent first."""
        counts = self._counts_of(node).values[0]
        order = [place for place in np.argsort(-counts, kind="stable") if counts[place]]
        positions = [self.columns[place] for place in order]
        table = {
            "position": positions,
            "count": counts[order],
            "share": counts[order] / counts.sum(),
        }
        return pl.DataFrame(table | {"meaning": [phrase(position) for position in positions]})

    def vector(self, node: Any) -> np.ndarray:
        """One node's profile over the whole time, in the order of `columns`."""
        return _to_shares(self._counts_of(node)).values[0]

    def similar(
        self, node: Any, n: int = 10, *, metric: str = "euclidean", **options: Unpack[RunOptions]
    ) -> pl.DataFrame:
        """The `n` nodes whose profiles, over the whole time, are nearest to that of `node`."""
        from tmpp_scale.analysis import ranks
        from tmpp_scale.tables import scan

        own = _to_shares(self._counts_of(node))
        with scan.reading(self.overall(), options) as reader:
            return ranks.similar(reader, own, check_metric(metric), n)

    def top(
        self, position: str, n: int = 10, *, by: str = "count", **options: Unpack[RunOptions]
    ) -> pl.DataFrame:
        """The `n` nodes most often in a position or a whole motif, by "count" or by "share"."""
        from tmpp_scale.analysis import ranks
        from tmpp_scale.tables import scan

        if by not in ("count", "share"):
            raise TmppError(f"--by must be count or share, not {by!r}")
        name = find_column(position, self.motif_set)
        columns = [
            at for at, column in enumerate(self.motif_set.columns) if column.startswith(name)
        ]
        with scan.reading(self._counts(positionless=False), options) as reader:
            return ranks.top(reader, columns, by, n)

    def unusual(self, n: int = 10, **options: Unpack[RunOptions]) -> pl.DataFrame:
        """The `n` nodes that are least like any others, each with the position that sets it apart.

        The score runs from 0 to 1. It is the mean Hellinger distance to the 20 nearest of up to
        2,048 sampled profiles, times m / (m + 10) for a node in m instances.
        """
        from tmpp_scale.analysis import ranks
        from tmpp_scale.tables import scan

        with scan.reading(self, options) as reader:
            return ranks.unusual(reader, n)

    def _counts(self, **changes: Any) -> CountTable:
        """The same view, before its rows are divided by their sums."""
        counts = CountTable(self.store)
        vars(counts).update(vars(self), **changes)
        return counts

    def _counts_of(self, node: Any) -> Rows:
        number = find_node(self.store["node"], node)
        rows = self._counts(by_snapshot=False, min_count=1).block(number, number + 1)
        if not len(rows.nodes):
            why = (
                "has too little evidence in the sample"
                if self.estimated
                else "is in no motif instance"
            )
            raise TmppError(
                f"node {str(node)!r} {why} at delta {self.deltas[0]}, so it has no profile"
            )
        return rows


def _to_shares(rows: Rows) -> Rows:
    return rows._replace(values=rows.values / rows.sums[:, None])
