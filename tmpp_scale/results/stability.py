"""How well clusters replicate."""

import numpy as np
import polars as pl

from tmpp_scale.analysis.clustering.stability import REPLICATES, Halves
from tmpp_scale.results.small_table import SmallTable
from tmpp_scale.tables.node_table import NodeTable

_AXES, _RELIABLE, _NOTABLE = 4, 0.3, 3


class Stability(SmallTable):
    """Whether two interleaved halves of the stream, each clustered on its own, agree.

    Get it from `Clusters.stability`. As a table it has each `cluster`, its `size` and its
    `stability`: the Jaccard index of the two halves' clusters that are most like it.

    Parameters
    ----------
    halves : Halves
        The profiles in each half.
    profiles : Profiles
        What was clustered.
    labels : numpy.ndarray
        The cluster of each profile.
    by_tree : int
        The number of clusters that the tree alone suggests.

    Attributes
    ----------
    overall : float
        The adjusted Rand index of the halves' clusters: 1 if they are the same, and 0 by chance.
        For a single cluster, it is that of the cut which the tree alone suggests.
    replicates : bool
        Whether there are several clusters, and `overall` is 0.5 or more.
    by_k : polars.DataFrame
        The same index for each number of clusters.
    axes : polars.DataFrame
        The main axes along which profiles differ in both halves, each with its share of the
        variance, the halves' correlation, and the positions at its two ends.
    verdict : str
        All that in plain words.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> stability = ts.count(ts.simulate("scenario2"), 3).profiles().cluster(2).stability()
    >>> stability.overall, stability.replicates
    (1.0, True)
    """

    def __init__(
        self, halves: Halves, profiles: NodeTable, labels: np.ndarray, by_tree: int
    ) -> None:
        sizes = np.bincount(labels)
        k, best = len(sizes), halves.suggest_k(by_tree)
        self.overall = halves.agreement(k if k > 1 else max(by_tree, 2))
        self.replicates = k > 1 and self.overall >= REPLICATES
        self.by_k = pl.DataFrame({"k": [*halves.by_k], "index": [*halves.by_k.values()]})
        self.axes = _axes(halves, profiles)
        agree = (
            f"clustered anew in two interleaved halves of the stream, {len(halves.rows):,} profiles"
            " agree at"
        )
        scale = f"(adjusted Rand index: 1 is the same, 0 is chance, and {REPLICATES} is required)"
        if self.replicates:
            verdict = f"These {k} clusters replicate: {agree} {self.overall:.2f} {scale}."
        elif best > 1 and k == 1:
            verdict = f"{best} clusters would replicate: {agree} {halves.by_k[best]:.2f} {scale}."
        elif best > 1:
            verdict = (
                f"These {k} clusters do not replicate: {agree} {self.overall:.2f} {scale}."
                f" {best} clusters do, at {halves.by_k[best]:.2f}."
            )
        else:
            verdict = (
                f"No division into clusters replicates: {agree} {max(halves.by_k.values()):.2f} at"
                f" best {scale}. These data give no evidence of distinct kinds of node at this"
                " delta, though more events might."
            )
            verdict += " Both halves vary along the axes below." * bool(len(self.axes))
        overlaps = pl.Series(halves.overlaps(labels, k), nan_to_null=True)
        table = pl.DataFrame({"cluster": np.arange(k), "size": sizes, "stability": overlaps})
        super().__init__(table, verdict)


def _axes(halves: Halves, profiles: NodeTable) -> pl.DataFrame:
    axes, shares, correlations = halves.axes(_AXES)
    ends = {}
    for end, places in (("one_end", axes.argmax(axis=1)), ("other_end", axes.argmin(axis=1))):
        ends[end] = pl.Series([profiles.columns[place] for place in places], dtype=pl.String)
        ends[f"{end}_meaning"] = profiles.meanings(ends[end])
    table = pl.DataFrame({"variance": shares, "reliability": correlations, **ends})
    # Among few rows, chance alone gives sizeable correlations.
    return table.filter(correlations >= max(_RELIABLE, _NOTABLE / np.sqrt(len(halves.rows))))
