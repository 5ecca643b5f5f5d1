"""Keep what was learned from some profiles, and apply it to others."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tmpp_scale.analysis.distances import Groups, to_points
from tmpp_scale.analysis.unusual import Reference, list_all
from tmpp_scale.edges.lookup import take_rows
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import TEXT, Store
from tmpp_scale.options import PathName, Resources, RunOptions
from tmpp_scale.tables.counts import CountTable, ProfileTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import scanning

_DEFINITION = ("ties", "undirected", "motifs", "max_gap", "consecutive")


class Cut(NamedTuple):
    """Clusters, as the leaves of their tree. A new profile joins its nearest leaf."""

    profiles: ProfileTable
    metric: str
    points: np.ndarray
    cluster: np.ndarray
    centroids: np.ndarray


def save_model(
    profiles: ProfileTable, cut: Cut | None, output: PathName, options: RunOptions
) -> Store:
    """The store holds profiles, but no node's id."""
    with scanning(profiles, options, output=output) as scan:
        store, counted = Store.begin(scan.job, "model", 0), profiles.settings
        store.put("column", ["column"], np.array(profiles.columns, TEXT))
        store.put("reference", ["profile", "column"], Reference.draw(scan).profiles)
        settings = {key: counted[key] for key in _DEFINITION if counted.get(key)}
        settings |= {"delta": profiles.deltas[0], "positionless": profiles.selection.positionless}
        attrs = {"settings": settings, "estimated": profiles.estimated}
        if cut is not None:
            store.put("leaf_point", ["leaf", "column"], cut.points)
            store.put("leaf_cluster", ["leaf"], cut.cluster)
            store.put("centroids", ["cluster", "column"], cut.centroids)
            settings |= {"clusters": len(cut.centroids), "metric": cut.metric}
            settings |= {"min_count": cut.profiles.min_count, "min_events": cut.profiles.min_events}
        return store.finish(scan.job, attrs)


def apply_model(model: Store, counts: CountTable, options: Resources) -> pl.DataFrame:
    settings = model.attrs["settings"]
    for key in _DEFINITION:
        if (counts.settings.get(key) or None) != settings.get(key):
            raise TmppError(f"these counts differ in `{key}` from those of the model; count again")
    selection = replace(
        counts.at(settings["delta"]).selection, positionless=settings["positionless"]
    )
    profiles = ProfileTable(counts.store, selection)
    with scanning(profiles, options) as scan:
        leaves = None
        if "leaf_point" in model:
            leaves = Groups(model["leaf_point"][:], model["leaf_cluster"][:])
        reference = Reference(model["reference"][:])
        return list_all(scan, partial(_describe, model, reference, leaves, profiles))


def _describe(
    model: Store, reference: Reference, leaves: Groups | None, profiles: CountTable, rows: Rows
) -> pl.DataFrame:
    table, settings = reference.describe(profiles, rows), model.attrs["settings"]
    if leaves is None:
        return table
    enough = rows.instances >= settings["min_count"]
    if "events" in profiles.store:
        enough &= take_rows(profiles.store["events"], rows.nodes) >= settings["min_events"]
    nearest = leaves.nearest(to_points(rows.values[enough], settings["metric"]))
    cluster = pl.repeat(None, len(table), dtype=pl.Int64, eager=True).alias("cluster")
    cluster.scatter(np.flatnonzero(enough), nearest)
    return table.insert_column(table.get_column_index("score"), cluster)
