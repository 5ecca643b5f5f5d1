"""Open the tables that hold edges, and settle their columns and how their times are written."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.columns import EdgeColumns, choose_columns, is_edge_header, parse_columns
from tmpp_scale.io.sources import open_tables
from tmpp_scale.io.table import Limits, Table
from tmpp_scale.io.times.clock import Clock, zone_of
from tmpp_scale.io.times.formats import TimeFormat, possible_formats, settle
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.budget import SMALLEST_TASK


class EdgeTable(NamedTuple):
    table: Table
    columns: EdgeColumns
    time_format: TimeFormat


def open_edge_tables(edges: object, options: ReadOptions) -> tuple[list[EdgeTable], list[Path]]:
    """Return the tables that have rows, and all the files."""
    is_header = partial(is_edge_header, parse_columns(options.get("columns")))
    tables, files = open_tables(edges, options, is_header)
    chosen = [(table, choose_columns(table, options)) for table in tables]
    chosen = [(table, columns) for table, columns in chosen if len(table.head)]
    possible = [possible_formats(c.times(t.head).drop_nulls(), options, t.place) for t, c in chosen]
    proved = {candidates[0] for candidates in possible if len(candidates) == 1}
    opened: list[EdgeTable] = []
    for own, candidates in zip(chosen, possible, strict=True):
        # Files that are read together are written alike, unless they prove otherwise.
        if len(known := proved.intersection(candidates)) != 1:
            alike = [one for one, its in zip(chosen, possible, strict=True) if its == candidates]
            known = {settle(candidates, _times([own] if known else alike), own[0].place)}
            proved |= known
        opened.append(EdgeTable(*own, *known))
        (first, _, form), (last, _, other) = opened[0], opened[-1]
        if (form.kind == "numbers", form.is_date) != (other.kind == "numbers", other.is_date):
            raise TmppError(f"the times are {form} in {first.place}, but {other} in {last.place}")
    return opened, files


def first_look(tables: list[EdgeTable]) -> tuple[Clock, float | None]:
    """Return the kind of clock, and a typical time unless there are no rows."""
    if not tables:
        return Clock(), None
    table, columns, time_format = tables[0]
    values = columns.times(table.head)
    times = time_format.read(values)
    if time_format.kind == "numbers":
        return Clock(), float(times.whole.max())
    zone = zone_of(values.dtype) or ("UTC" if times.zoned.any() else None)
    return Clock(dates=time_format.is_date, unit="s", zone=zone), 0


def _times(tables: list[tuple[Table, EdgeColumns]]) -> Iterator[pl.Series]:
    for table, columns in tables:
        for part in table.parts(columns.time[::-1], Limits(SMALLEST_TASK, whole=True)):
            yield from (columns.times(batch.collect()).cast(pl.String) for batch in part())
