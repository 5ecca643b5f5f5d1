"""Read a table for a stream, by the rules that a batch is read by."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmpp_scale.counting.per_event.live.scorer import Coded
from tmpp_scale.counting.per_event.live.times import kind_of
from tmpp_scale.edges.intake.batches import RowCoder
from tmpp_scale.edges.intake.tables import open_edge_tables
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.formats.spool import Spool
from tmpp_scale.io.sources import Source
from tmpp_scale.io.table import ROW, Limits
from tmpp_scale.io.times.clock import Clock, zone_of
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.arrays import stable_order
from tmpp_scale.runtime.budget import SMALLEST_TASK

_KEYS = ("source", "target", "time")


class Batch(NamedTuple):
    keys: pl.DataFrame
    """The source, the target and the time of each row."""
    events: Coded
    order: np.ndarray | None
    """The row of each of the `events`, unless they are in the same order."""


def read_batch(rows: object, options: ReadOptions) -> Batch:
    """Read all at once, so that a bad row is found before any is kept."""
    if (source := Source(rows)).paths:
        raise TmppError("a stream takes a table in memory; `ts.events` reads files")
    tables = open_edge_tables(source, options, Spool())
    if not tables:
        none = Coded(np.empty(0, object), np.empty((0, 2), np.uint32), np.empty(0, np.int64), 0, "")
        return Batch(pl.DataFrame(schema=dict.fromkeys(_KEYS, pl.Null)), none, None)
    ((table, columns, time_format),) = tables
    parts = table.parts([columns.source, columns.target, *columns.time], Limits(SMALLEST_TASK))
    frames = (batch.collect().drop(ROW) for part in parts for batch in part())
    frame = pl.concat(frames, how="vertical_relaxed").with_row_index(ROW)
    coder = RowCoder(columns, time_format, options)
    coded = coder.code(frame, lambda row: f"the table, row {row + 1:,}")
    ends, ticks, labels = coded.ends, coded.time, coded.labels
    zone = zone_of(columns.times(table.head).dtype) or ("UTC" if coded.zoned else None)
    times = Clock(coded.decimals, time_format.is_date, zone=zone).times(ticks)
    keys = pl.DataFrame([labels[ends[:, 0]], labels[ends[:, 1]], times], _KEYS)
    if (order := stable_order(ticks)) is not None:
        ends, ticks = ends.take(order, axis=0), ticks.take(order)
    names = ids.identity(labels).cast(pl.String).to_numpy()
    kind = kind_of(time_format, bool(coded.zoned))
    return Batch(keys, Coded(names, ends, ticks, coded.decimals, kind), order)
