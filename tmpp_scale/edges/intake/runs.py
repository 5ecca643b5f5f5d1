"""Turn each batch of rows into a run: checked edges, sorted by time, on ids of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from tmpp_scale.edges.input_rows import OWN_COLUMNS, PackedRows
from tmpp_scale.edges.intake.batches import ASK_SKIP, RowCoder
from tmpp_scale.edges.intake.kept_rows import pack_rows
from tmpp_scale.edges.intake.tables import EdgeTable
from tmpp_scale.edges.nodes import Ids, missing_words, put_ids
from tmpp_scale.errors import TmppError
from tmpp_scale.io.columns import listing
from tmpp_scale.io.filters.conditions import Condition, conjuncts
from tmpp_scale.io.filters.row_test import RowTest
from tmpp_scale.io.filters.span import TimeSpan
from tmpp_scale.io.sources import Reading, map_batches
from tmpp_scale.io.table import ROW, Batch, BrokenRow
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Records, Segment, send

_OUR_HEADERS = (("source", "target", "time", "instances"), OWN_COLUMNS)
"""How the tables of edges that we write begin. They put an apostrophe before formulas."""


@dataclass(frozen=True)
class Request:
    """Which rows a caller wants, and what besides their ends and times. See `EdgeInput`."""

    where: Condition | None = None
    span: TimeSpan | None = None
    rows: bool = False
    keep: Sequence[str] = ()
    conditions: Sequence[Condition] = ()
    self_loops: bool = False

    @property
    def carried(self) -> list[str]:
        """The arrays of `Edges` that go through the sort with the ends."""
        return ["row"] * self.rows + ["flags"] * bool(self.conditions)


@dataclass(frozen=True)
class Run:
    edges: Segment
    """The keys are ticks of `decimals` decimals, and the columns the ends and what is carried."""
    ids: Ids
    decimals: int
    zoned: bool | None
    rows: int
    left_out: int
    self_loops: int
    skipped: int
    lists: tuple[str, ...]
    packed: PackedRows | None


def plan_reading(table: EdgeTable, options: ReadOptions, request: Request) -> RunMaker:
    """Refuse a request that does not fit the table."""
    source, columns, time_format = table
    for name in request.keep:
        if name not in source.schema:
            raise TmppError(
                f"`keep` names {name!r}, which is no column of {source.place}; {listing(source)}"
            )
    escaped = not source.typed and tuple(source.names[:4]) in _OUR_HEADERS
    coder = RowCoder(columns, time_format, options, not source.typed, escaped, request.span)
    conditions = [*request.conditions, *filter(None, [request.where])]
    tests = [RowTest.fit(c, source, time_format, options.get("decimal")) for c in conditions]
    where = tests.pop() if request.where else None
    scan: list[pl.Expr] = []
    if source.typed and where and not where.conversions:
        scan, where = [*conjuncts(where.expression)], None
    if request.span and source.typed and time_format.kind != "pattern" and len(columns.time) == 1:
        within = request.span.for_scan(*columns.time, source.schema[columns.time[0]])
        scan += [] if within is None else [within]
    tested = [name for condition in conditions for name in condition.columns]
    own = [columns.source, columns.target, *columns.time[::-1]]
    wanted = [*dict.fromkeys(name for name in (*request.keep, *tested) if name not in own), *own]
    return RunMaker(coder, request, wanted, scan, where, tests)


@dataclass(frozen=True, eq=False)
class RunMaker:
    """How one table's batches become runs."""

    coder: RowCoder
    request: Request
    columns: list[str]
    scan: list[pl.Expr]
    """The filters that the table's scan applies. `where` is what remains."""
    where: RowTest | None
    tests: list[RowTest]

    def make(self, scratch: Scratch, batch: Batch) -> Run:
        frame, request = batch.collect(), self.request
        if self.where:
            frame = frame.filter(self.where.passes(frame, batch.locate))
        rows = self.coder.code(frame, batch.locate)
        arrays = [rows.time, rows.ends]
        if request.rows:
            arrays.append(rows.frame[ROW].cast(pl.Int64).to_numpy(writable=True))
        if self.tests:
            passed = [test.passes(rows.frame, batch.locate).to_numpy() for test in self.tests]
            arrays.append(np.packbits(passed, axis=0, bitorder="little")[0])
        loops = rows.ends[:, 0] == rows.ends[:, 1]
        if not request.self_loops and loops.any():
            others = np.flatnonzero(~loops)
            arrays = [array.take(others, axis=0) for array in arrays]
        return Run(
            edges=send(scratch, Records(arrays[0], tuple(arrays[1:]))),
            ids=put_ids(scratch, rows.labels, rows.words),
            decimals=rows.decimals,
            zoned=rows.zoned,
            rows=batch.rows,
            left_out=max(batch.rows - len(frame), 0) + rows.outside,
            self_loops=int(np.count_nonzero(loops)),
            skipped=rows.skipped,
            lists=rows.lists,
            packed=pack_rows(scratch, rows, self.coder, request.keep) if request.rows else None,
        )


def read_runs(
    job: Job, tables: list[EdgeTable], options: ReadOptions, request: Request
) -> list[Run]:
    readings = []
    for table in tables:
        maker = plan_reading(table, options, request)
        readings.append(
            Reading(
                table.table,
                maker.columns,
                partial(maker.make, job.scratch),
                maker.scan,
                request.rows,
            )
        )
    try:
        runs = map_batches(job, readings)
    except BrokenRow as error:
        raise TmppError(f"{error}; {ASK_SKIP}") from None
    if again := missing_words([run.ids for run in runs], options):
        job.release(runs)
        return read_runs(job, tables, again, request)
    return runs
