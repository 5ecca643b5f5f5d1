"""The events behind a count: the sequences of edges in which a node holds a position."""

from itertools import product

import numpy as np
import polars as pl

from tmpp_scale.analysis.evidence.search import MOST_INSTANCES, Search
from tmpp_scale.counting.engine import Settings
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.lookup import find_node, node_ids, take_rows
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.grid import COLUMNS, MotifSet
from tmpp_scale.motifs.wording import find_columns
from tmpp_scale.options import NodeId, whole
from tmpp_scale.runtime.job import Job
lazy from tmpp_scale.analysis.evidence.pattern_search import PatternSearch


def list_instances(
    job: Job,
    edges: Edges,
    settings: Settings,
    node: NodeId,
    position: str,
    limit: int | None,
    snapshot: int | None = None,
    events: bool = False,
) -> pl.DataFrame:
    """Return a row for each instance, or for each of their `events`."""
    motif_set, number = settings.motif_set, find_node(edges.labels, node)
    last, most = _last_places(edges, settings, snapshot), limit or MOST_INSTANCES + 1
    if settings.usual:
        columns = _directed_columns(position, motif_set)
        names = list(columns.values())
        found = Search(job, edges, number, settings).instances(list(columns), last, most)
    else:
        names = [motif_set.columns[place] for place in find_columns(position, motif_set)]
        found = PatternSearch(job, edges, number, settings).instances(names, last, most)
    return _table(edges, names, found, events)


def _directed_columns(position: str, motif_set: MotifSet) -> dict[str, str]:
    """Map each directed column that adds to `position` to the column that it is counted in."""
    wanted = find_columns(position, motif_set)
    folding = zip(COLUMNS, motif_set.folding, strict=True)
    return {column: motif_set.columns[to] for column, to in folding if to in wanted}


def _last_places(edges: Edges, settings: Settings, snapshot: int | None) -> range:
    """Where an instance's last edge may lie."""
    if snapshot is None or settings.every is None:
        return range(len(edges))
    snapshots = Snapshots.over(edges, settings.every)
    snapshot = whole("`snapshot`", snapshot, 0, snapshots.count - 1)
    bounds = [*edges.search(snapshots.starts()[snapshot : snapshot + 2]), len(edges)]
    return range(bounds[0], bounds[1])


def _table(edges: Edges, names: list[str], found: list[np.ndarray], events: bool) -> pl.DataFrame:
    columns, places, ends, time = found
    sources, targets = (node_ids(edges.labels, ends[..., end].reshape(-1)) for end in (0, 1))
    times = edges.clock.times(time.reshape(-1))
    listed = pl.DataFrame({"source": sources, "target": targets, "time": times})
    origins = _origins(edges, places.reshape(-1))
    if events:
        if "instances" in origins.columns:
            raise TmppError("`keep` cannot take 'instances', as the list has a column of that name")
        _, firsts, instances = np.unique(places, return_index=True, return_counts=True)
        return pl.DataFrame(
            [
                *listed[firsts].with_columns(instances=instances),
                *(column.gather(firsts) for column in origins),
            ]
        )
    order, size = np.lexsort(places.T[::-1]), places.shape[1]
    table = [pl.Series("position", names).gather(columns[order])]
    for part, slot in product((listed, origins), range(size)):
        table += [
            column.gather(size * order + slot).alias(f"{column.name}_{slot + 1}") for column in part
        ]
    return pl.DataFrame(table)


def _origins(edges: Edges, places: np.ndarray) -> pl.DataFrame:
    """The row that each edge came from, and its kept columns. A prepared store may know neither."""
    if edges.row is None or edges.input_rows is None:
        return pl.DataFrame()
    rows = pl.Series("row", take_rows(edges.row, places))
    if not (kept := edges.input_rows.schema.keys() - {"row", "source", "target", "time"}):
        return rows.to_frame()
    found = edges.input_rows.fetch(rows.to_numpy())
    return found.select(name for name in found.columns if name == "row" or name in kept)
