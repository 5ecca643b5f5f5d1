"""A node's profile is its counts over their sum."""

from dataclasses import replace
from typing import Literal, Unpack

import numpy as np
import polars as pl

from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.wording import find_columns
from tmpp_scale.options import (
    ClusterMethod,
    Metric,
    NodeId,
    PathName,
    Resources,
    StorageOptions,
    one_of,
    resources,
)
from tmpp_scale.public import public
from tmpp_scale.results.model import ProfileModel
from tmpp_scale.tables.counts import ProfileTable
from tmpp_scale.tables.rows import Rows
lazy from tmpp_scale.analysis import ranks
lazy from tmpp_scale.analysis.clustering.clusters import build_tree
lazy from tmpp_scale.analysis.clustering.stability import Halves
lazy from tmpp_scale.analysis.model import save_model
lazy from tmpp_scale.analysis.unusual import unusual
lazy from tmpp_scale.results.clusters import Clusters
lazy from tmpp_scale.tables.scan import scanning


class Profiles(ProfileTable):
    """Each node's counts over their sum. Get them from `Counts.profiles`.

    Unless other minimums were chosen, `cluster` and `similar` leave out the nodes in under 10
    instances or with under 20 events, whose profiles are mostly chance. `top` by share leaves out
    the former.

    Parameters
    ----------
    store : Store
        A store of counts.
    selection : Selection, optional
        The part of it to show.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> profiles = ts.count([("a", "b", 1), ("b", "c", 2), ("c", "a", 3)], delta=10).profiles()
    >>> profiles.of("b").row(0)
    ('M24_2', 1, 1.0, 'is the first go-between in a cycle of three')
    >>> profiles.top("M24_3")["node"].to_list()
    ['c']
    """

    @public
    def cluster(
        self,
        k: int | None = None,
        *,
        metric: Metric = "hellinger",
        method: ClusterMethod = "auto",
        stability: bool | None = None,
        **options: Unpack[Resources],
    ) -> Clusters:
        """Cluster the profiles by Ward's method.

        Parameters
        ----------
        method : {"auto", "exact", "summary"}
            A summary runs on small groups of like profiles. "auto" is exact for up to 30,000.
        stability : bool, optional
            Count two halves of the stream, and suggest a `k` that replicates, or 1 if none does.
            By default that is done if `k` is not given, and the input is still there and has up to
            20 million edges.
        """
        running, profiles = resources(**options), self.for_findings()
        with scanning(profiles, running) as scan:
            leaves, linkage = build_tree(scan, k, metric, method)
        halves = Halves.count(profiles, leaves, metric, running) if stability else None
        clusters = Clusters(profiles, metric, leaves, linkage, k, halves)
        return clusters.judged(running) if stability is None and k is None else clusters

    @with_shared_docs
    def of(self, node: NodeId) -> pl.DataFrame:
        """The positions that one node holds over the whole time, the most frequent first."""
        counts = self._counts_of(node).values[0]
        order = [place for place in np.argsort(-counts, kind="stable") if counts[place]]
        positions = [self.columns[place] for place in order]
        table = {
            "position": positions,
            "count": counts[order],
            "share": counts[order] / counts.sum(),
            "meaning": self.meanings(positions),
        }
        return pl.DataFrame(table)

    @with_shared_docs
    def vector(self, node: NodeId) -> np.ndarray:
        """One node's profile over the whole time, in the order of `columns`."""
        counts = self._counts_of(node)
        return counts.values[0] / counts.instances[0]

    @public
    def similar(
        self,
        node: NodeId,
        n: int = 10,
        *,
        metric: Metric = "hellinger",
        **options: Unpack[Resources],
    ) -> pl.DataFrame:
        """The `n` nodes whose profiles, over the whole time, are nearest to that of `node`."""
        own = self._counts_of(node)
        with scanning(self.overall().for_findings(), resources(**options)) as scan:
            return ranks.similar(scan, own, metric, n)

    @public
    def top(
        self,
        position: str,
        n: int = 10,
        *,
        by: Literal["count", "share"] = "count",
        **options: Unpack[Resources],
    ) -> pl.DataFrame:
        """The `n` nodes that hold a position most.

        Parameters
        ----------
        position : str
            A column such as "M24_1", or a motif for the sum of its positions.
        by : {"count", "share"}
            What to rank by.
        """
        view = self if one_of("`by`", by, ("count", "share")) == "count" else self.for_findings(0)
        columns = find_columns(position, self.motif_set)
        counts = self.counts(view.selection.changed(positionless=False))
        with scanning(counts, resources(**options)) as scan:
            return ranks.top(scan, columns, by, n)

    @public
    def unusual(self, n: int | None = 10, **options: Unpack[Resources]) -> pl.DataFrame:
        """The `n` nodes that are least like any others, each with the position that sets it apart.

        The score runs from 0 to 1. It is the mean Hellinger distance to the 30 nearest of up to
        2,048 sampled profiles, lowered where a profile rests on few instances of common positions.

        Parameters
        ----------
        n : int or None
            How many to list. None scores every node.
        """
        with scanning(self, resources(**options)) as scan:
            return unusual(scan, n)

    @public
    def save(
        self,
        output: PathName,
        *,
        storage_options: StorageOptions | None = None,
        force: bool = False,
        **options: Unpack[Resources],
    ) -> ProfileModel:
        """Keep what is usual among these profiles, to score those of other counts.

        Parameters
        ----------
        output : path
            The store to write.
        """
        return ProfileModel(save_model(self, None, output, resources(force, **options)))

    def _counts_of(self, node: NodeId) -> Rows:
        rows = self.counts(
            replace(self.selection, overall=True, min_count=1, min_events=0)
        ).rows_of(node)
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
