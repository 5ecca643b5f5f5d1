"""The tree of a clustering."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from tmpp_scale.analysis.clustering import trees
from tmpp_scale.plots.heatmaps import short_number
from tmpp_scale.plots.style import MUTED, group_colour, label, new_figure, styled
from tmpp_scale.results.clusters import Clusters

MOST_NAMED, _TRUNCATED = 80, 50


@styled
def dendrogram(clusters: Clusters, branches: int | None = None) -> Figure:
    """Draw the tree, with each cluster's number beneath it.

    Parameters
    ----------
    clusters : Clusters
        What `Profiles.cluster` returned.
    branches : int, optional
        Truncate the tree to so many; by default 50 if it has over 80 leaves. A branch of several
        members shows their number in brackets.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> clusters = ts.count(ts.simulate("scenario2"), 3).profiles().cluster(2)
    >>> ts.plots.dendrogram(clusters).savefig("dendrogram.svg")
    """
    linkage, leaves = clusters.linkage, len(clusters.linkage) + 1
    usual = leaves if leaves <= MOST_NAMED else max(_TRUNCATED, min(clusters.k, MOST_NAMED))
    shown = trees.top_branches(linkage, max(1, min(branches or usual, leaves)))
    cluster = trees.cut(linkage, clusters.k)
    tops = {branch: (float(x), 0.0) for x, branch in enumerate(shown)}
    links, colours = [], []
    for merge in range(leaves - len(shown), leaves - 1):
        (x1, y1), (x2, y2) = (tops[int(side)] for side in linkage[merge, :2])
        height, own = linkage[merge, 2], cluster[leaves + merge]
        tops[leaves + merge] = (x1 + x2) / 2, height
        for side, x, y in zip(linkage[merge, :2].astype(int), (x1, x2), (y1, y2), strict=True):
            links += [[(x, y), (x, height)], [(x, height), ((x1 + x2) / 2, height)]]
            colours += [group_colour(of) if of >= 0 else MUTED for of in (cluster[side], own)]

    names = _names(clusters, shown)
    figure = new_figure(max(9.4, 0.105 * len(shown)), 3.1 + 0.055 * max(map(len, names)))
    highest = 1.04 * max(height for _, height in tops.values()) or 1
    axes = figure.add_subplot(xlim=(-0.8, len(shown) - 0.2), ylim=(-0.085 * highest, highest))
    axes.add_collection(LineCollection(links, colors=colours, linewidths=1.3, capstyle="round"))
    if 1 < clusters.k < leaves:
        level = linkage[leaves - clusters.k - 1 : leaves - clusters.k + 1, 2].mean()
        axes.axhline(level, color=MUTED, linewidth=0.7, linestyle=(0, (4, 4)))
    small: dict[str, Any] = {"ha": "center", "size": 7}
    for x, name in enumerate(names):
        axes.text(x, -0.1 * highest, name, rotation=90, va="top", **small)
    for number in set(cluster[shown]) - {-1}:
        xs = np.flatnonzero(cluster[shown] == number)
        colour = group_colour(number)
        axes.plot([xs[0] - 0.35, xs[-1] + 0.35], [0, 0], color=colour, lw=3, solid_capstyle="butt")
        axes.text(xs.mean(), -0.05 * highest, str(number), va="center", weight="bold", **small)
    axes.spines["bottom"].set_visible(False)
    axes.spines["left"].set_bounds(0, highest)
    axes.set(xticks=[], ylabel="Ward distance")
    return figure


def _names(clusters: Clusters, branches: list[int]) -> list[str]:
    leaves = clusters.leaves
    sizes = np.r_[leaves.sizes, clusters.tree_table()["size"]]
    names = {branch: f"({short_number(sizes[branch])})" for branch in branches}
    if leaves.exact and (alone := [branch for branch in branches if sizes[branch] == 1]):
        keys = clusters.keys(leaves.nodes[alone], leaves.snapshots[alone])
        rows = keys.drop("snapshot_start", strict=False).rows()
        names |= {at: " @ ".join(map(label, row)) for at, row in zip(alone, rows, strict=True)}
    return list(names.values())
