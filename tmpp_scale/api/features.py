"""Describe each node in each snapshot."""

from typing import Literal, Unpack

from tmpp_scale.io.stores import open_store
from tmpp_scale.io.times.clock import Length
from tmpp_scale.io.times.grid import Moment
from tmpp_scale.node_features.build import FeatureData, build_features
from tmpp_scale.node_features.settings import define_features
from tmpp_scale.options import EdgeData, EdgeOptions, Motifs, PathName, Ties, split_options
from tmpp_scale.public import public
from tmpp_scale.results.features import Features
from tmpp_scale.tables.features import FeatureTable


@public
def features(
    edges: EdgeData | FeatureData,
    every: Length | None = None,
    *,
    origin: Moment | None = None,
    kind: Literal["engineered", "refex", "tmpp", "table"] | None = None,
    output: PathName | None = None,
    scale: str | None = None,
    sources: int | None = None,
    seed: int | None = None,
    train: int | None = None,
    link_snapshots: bool = False,
    delta: Length | None = None,
    min_count: int | None = None,
    positionless: bool = False,
    ties: Ties | None = None,
    undirected: bool = False,
    motifs: Motifs | None = None,
    max_gap: Length | None = None,
    consecutive: bool = False,
    allow_slow: bool = False,
    like: FeatureTable | PathName | None = None,
    tail: bool = True,
    force: bool = False,
    **options: Unpack[EdgeOptions],
) -> Features:
    """Describe each node in each snapshot in which it is active.

    Parameters
    ----------
    edges : edges, Counts, table or array
        Edges as for `count`; counts that were made with `every`; or, for the kind "table", a table
        of node, snapshot and features, or an array [snapshot, node, feature].
    every : length, optional
        The length of a snapshot, as "7d", or by the calendar "1mo", "1q" or "1y".
    kind : {"engineered", "refex", "tmpp", "table"}, optional
        By default "engineered" for edges, "tmpp" for counts and "table" for an array.
    scale : str, optional
        For engineered features "balanced", "max", "log" or "none"; for ReFeX "bins" or "none";
        for TMPPs "none" or "sqrt". The first of each is the default.
    sources : int, optional
        How many sources betweenness is estimated from. By default it is exact in small snapshots
        and sampled in large ones.
    seed : int, optional
        Fixes which sources are sampled.
    train : int, optional
        How many snapshots ReFeX chooses its features on; by default three quarters.
    link_snapshots : bool
        Link each node to itself in the next snapshot, as the RegRole paper does for ReFeX.
        Features then depend on the future.
    delta : length, optional
        The delta of TMPPs; by default `every`.
    min_count : int, optional
        The fewest instances that give a node a TMPP in a snapshot; by default 1.
    like : Features, Roles or path, optional
        Take all settings from these, with their grid of snapshots, watch list and ReFeX recipe.

    Returns
    -------
    Features

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> features = ts.features([("a", "b", 0), ("a", "c", 1), ("b", "c", 12)], 10, scale="none")
    >>> features.to_polars().select("node", "snapshot", "in_degree").rows()[-2:]
    [('c', 0, 1.0), ('c', 1, 1.0)]
    """
    given = locals()
    model = like.store if isinstance(like, FeatureTable) else open_store(like) if like else None
    definition = define_features(edges, given, model)
    chosen = split_options(force, **options)
    return Features(build_features(edges, definition, model, output, *chosen, allow_slow, tail))
