"""Update prepared edges. They are all written again, as new nodes change the others' numbers."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tmpp_scale.counting.prepared import write_prepared
from tmpp_scale.edges.input_rows import OWN_COLUMNS, InputRows, pack_frame, unpack_frame
from tmpp_scale.edges.prepared import read_prepared
from tmpp_scale.io.stores import Store, labels_from_numpy
from tmpp_scale.runtime.arrays import Concatenated, Mapped, Sliced
from tmpp_scale.runtime.job import Job
from tmpp_scale.updates.join import Joined


def kept_columns(store: Store) -> list[str] | None:
    rows = read_prepared(store).input_rows
    return None if rows is None else rows.schema.names()[len(OWN_COLUMNS) :]


def update_prepared(job: Job, old: Store, joined: Joined) -> Store:
    edges, earlier = replace(joined.edges, halo=0), read_prepared(old)
    if earlier.input_rows and edges.input_rows and earlier.row and edges.row:
        shift = partial(np.add, int(earlier.input_rows.bounds[-1]))
        later = Mapped(Sliced(edges.row, len(earlier), len(edges)), shift)
        bipartite = edges.summary["options"].get("bipartite")
        id_type = None if bipartite else labels_from_numpy(edges.labels[:0]).dtype
        rows = _join_rows(earlier.input_rows, edges.input_rows, id_type)
        edges = replace(edges, row=Concatenated([earlier.row, later]), input_rows=rows)
    return write_prepared(job, edges)


def _join_rows(earlier: InputRows, later: InputRows, id_type: pl.DataType | None) -> InputRows:
    frames = [unpack_frame(rows.types) for rows in (earlier, later) if rows.partitions]
    types = dict(pl.concat(frames or [unpack_frame(later.types)], how="diagonal_relaxed").schema)
    if len({frame["time"].dtype for frame in frames}) > 1:
        types["time"] = pl.Null()
    types |= dict.fromkeys(("source", "target"), id_type) if id_type else {}
    index = np.concatenate([earlier.index[:-1], later.index + earlier.index[-1]])
    data = Concatenated([earlier.data, later.data])
    return replace(later, data=data, index=index, types=pack_frame(pl.DataFrame(schema=types)))
