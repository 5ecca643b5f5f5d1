"""Open the tables that hold edges, and settle their columns and how their times are written."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.columns import EdgeColumns, choose_columns, is_edge_header, parse_columns
from tmpp_scale.io.formats.hive import HiveTable, partition_values
from tmpp_scale.io.formats.spool import Spool
from tmpp_scale.io.formats.text.small_files import join_small_files
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.sources import Source, each_file, open_file
from tmpp_scale.io.table import UNKNOWN_ROWS, Limits, Table
from tmpp_scale.io.times.clock import Clock, zone_of
from tmpp_scale.io.times.formats import TimeFormat, possible_formats, settle
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.budget import SMALLEST_TASK


class EdgeTable(NamedTuple):
    table: Table
    columns: EdgeColumns
    time_format: TimeFormat


type RuleOut = Callable[[EdgeTable, list[InputFile], pl.DataFrame], dict[InputFile, EdgeTable]]
"""Takes one partition, all of them and their folders' values. Returns stand-ins for some."""


def open_edge_tables(
    source: Source, options: ReadOptions, spool: Spool, rule_out: RuleOut | None = None
) -> list[EdgeTable]:
    """Return the tables that have rows. `rule_out` spares partitions from being read."""
    if (files := source.plain_files(spool)) is None:
        return _settle([source.open_object()], options)
    is_header = partial(is_edge_header, parse_columns(options.get("columns")))
    if not options.keys() & {"header", "skip_rows", "encoding"}:
        files = join_small_files(files, is_header)
    places = {file: number for number, file in enumerate(files)}
    values = cache(partial(partition_values, [file.place for file in files]))

    def open_one(file: InputFile) -> Table:
        table = open_file(file, options, is_header)
        return HiveTable(table, values(table.typed)[places[file]]) if values(False).width else table

    unread: dict[InputFile, EdgeTable] = {}
    if rule_out and values(False).width and (sample := _first_sound(files, open_one, options)):
        unread = rule_out(sample, files, values(sample.table.typed))
    wanted = [file for file in files if file not in unread]
    tables = each_file(open_one, wanted)
    settled = {id(each.table): each for each in _settle(tables, options)}
    found = unread | {file: settled.get(id(t)) for file, t in zip(wanted, tables, strict=True)}
    return [table for file in files if (table := found[file])]


def _first_sound(
    files: list[InputFile], open_one: Callable[[InputFile], Table], options: ReadOptions
) -> EdgeTable | None:
    """A fault in a file that is passed over here shows later, unless the file is ruled out."""
    for file in files:
        with suppress(TmppError):
            for table in _settle([open_one(file)], options):
                return table
    return None


def _choose(table: Table, options: ReadOptions) -> EdgeColumns:
    """A file's own columns come before those of its folders."""
    if isinstance(table, HiveTable):
        with suppress(TmppError):
            return choose_columns(table.file, options)
    return choose_columns(table, options)


def _settle(tables: list[Table], options: ReadOptions) -> list[EdgeTable]:
    """Typed files of one schema are judged by the first, whose rows alone need to be seen."""
    firsts: dict[object, Table] = {}
    stand_in = {}
    for table in (table for table in tables if table.names):
        alike = table.typed and 0 < table.rows < UNKNOWN_ROWS and tuple(table.schema.items())
        stand_in[id(table)] = firsts.setdefault(alike or id(table), table)
    chosen = {id(table): _choose(table, options) for table in firsts.values()}
    filled = [(table, chosen[id(table)]) for table in firsts.values() if len(table.head)]
    # Times that are text may be written in several ways.
    filled += [
        (table, columns)
        for table in tables
        if (first := stand_in.get(id(table), table)) is not table
        and first.schema[(columns := chosen[id(first)]).time[0]] == pl.String
    ]
    known = {id(each.table): each for each in _with_formats(filled, options)}
    pairs = ((t, known.get(id(t)) or known.get(id(stand_in.get(id(t))))) for t in tables)
    return [each._replace(table=table) for table, each in pairs if each]


def _with_formats(chosen: list[tuple[Table, EdgeColumns]], options: ReadOptions) -> list[EdgeTable]:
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
    return opened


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
