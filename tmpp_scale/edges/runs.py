"""Turn each batch of rows into a run: checked edges, sorted by time, on ids of its own."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tmpp_scale.edges.batches import ASK_SKIP, RowCoder
from tmpp_scale.edges.nodes import Ids, missing_words, put_ids
from tmpp_scale.edges.tables import EdgeTable
from tmpp_scale.errors import TmppError
from tmpp_scale.io.sources import map_batches
from tmpp_scale.io.table import Batch, BrokenRow
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Records, Segment, send

_OUR_HEADERS = (("source", "target", "time", "instances"),)
"""Those of the tables of edges that we write, which put an apostrophe before formulas."""


@dataclass(frozen=True)
class Run:
    edges: Segment
    """The keys are ticks of `decimals` decimals, and the first column is the ends."""
    ids: Ids
    decimals: int
    zoned: bool | None
    rows: int
    self_loops: int
    skipped: int
    lists: tuple[str, ...]


def read_runs(job: Job, tables: list[EdgeTable], options: ReadOptions) -> list[Run]:
    tasks = []
    for table, columns, time_format in tables:
        escaped = not table.typed and table.names in _OUR_HEADERS
        coder = RowCoder(columns, time_format, options, not table.typed, escaped)
        wanted = [columns.source, columns.target, *columns.time[::-1]]
        tasks.append((table, wanted, partial(_make_run, job.scratch, coder)))
    try:
        runs = map_batches(job, tasks)
    except BrokenRow as error:
        raise TmppError(f"{error}; {ASK_SKIP}") from None
    if again := missing_words([run.ids for run in runs], options):
        job.release(runs)
        return read_runs(job, tables, again)
    return runs


def _make_run(scratch: Scratch, coder: RowCoder, batch: Batch) -> Run:
    rows = coder.code(batch.collect(), batch.locate)
    ends, time = rows.ends, rows.time
    if (loops := ends[:, 0] == ends[:, 1]).any():
        others = np.flatnonzero(~loops)
        ends, time = ends.take(others, axis=0), time.take(others)
    return Run(
        edges=send(scratch, Records(time, (ends,))),
        ids=put_ids(scratch, rows.labels, rows.words),
        decimals=rows.decimals,
        zoned=rows.zoned,
        rows=batch.rows,
        self_loops=len(rows.time) - len(time),
        skipped=rows.skipped,
        lists=rows.lists,
    )
