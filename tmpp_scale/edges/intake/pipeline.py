"""Take open tables through runs, node numbers and the time sort to `Edges`."""

from dataclasses import replace

import polars as pl

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.index import digest_flags, index_edges
from tmpp_scale.edges.input_rows import InputRows
from tmpp_scale.edges.intake.batches import ASK_SPLIT, LISTS_CHECKED, MIXED_ZONES
from tmpp_scale.edges.intake.runs import Request, Run, read_runs
from tmpp_scale.edges.intake.tables import EdgeTable
from tmpp_scale.edges.intake.time_order import order_runs
from tmpp_scale.edges.lookup import search_ids
from tmpp_scale.edges.nodes import id_type, number_nodes
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.io.times.numbers import choose_decimals
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.job import Job


def read_edges(
    job: Job, tables: list[EdgeTable], clock: Clock, options: ReadOptions, request: Request
) -> Edges:
    runs, bipartite = read_runs(job, tables, options, request), options.get("bipartite")
    clock, batches = _final_clock(clock, runs), [run.ids for run in runs]
    kind = id_type(((table, name) for table, own, _ in tables for name in own[:2]), batches)
    labels, numbers = number_nodes(job, batches, pl.String() if bipartite else kind)
    _refuse_lists(runs, labels, ids.SIDES[1] if bipartite else "")
    time, ends, *carried = order_runs(job, runs, numbers, clock.decimals, request.carried)
    summary = {
        "columns": [*tables[0].columns[:2], tables[0].columns.time[0]] if tables else None,
        "times": str(tables[0].time_format) if tables else None,
        "rows": sum(run.rows for run in runs),
        "self_loops": sum(run.self_loops for run in runs),
        "skipped_rows": sum(run.skipped for run in runs),
    }
    if request.where or request.span:
        summary["left_out"] = sum(run.left_out for run in runs)
    edges = index_edges(job, ends, time, labels, clock, summary).carrying(request.carried, carried)
    if edges.flags is not None:
        edges.summary["flags_digest"] = digest_flags(job, edges.flags)
    if not request.rows:
        return edges
    packed = [(run.packed, run.rows, run.decimals) for run in runs if run.packed]
    rows = InputRows.join(
        packed, request.keep, None if bipartite else kind, clock, options.get("decimal")
    )
    return replace(edges, input_rows=rows)


def _final_clock(clock: Clock, runs: list[Run]) -> Clock:
    if {True, False} <= (zoned := {run.zoned for run in runs}):
        raise TmppError(MIXED_ZONES)
    wholes = [t // 10**run.decimals for run in runs if len(run.edges) for t in run.edges.span]
    needed = max((run.decimals for run in runs), default=0)
    decimals = choose_decimals(needed, min(wholes, default=0), max(wholes, default=0))
    return replace(clock, decimals=decimals, zone=clock.zone or ("UTC" if True in zoned else None))


def _refuse_lists(runs: list[Run], labels: LazyArray, side: str) -> None:
    """`Smith, J` is one id, but not if it holds another node's id or several addresses."""
    for target in sorted({target for run in runs for target in run.lists})[:LISTS_CHECKED]:
        mark = next(mark for mark in ";|," if mark in target)
        parts = [side + part.strip() for part in target.split(mark)[:4]]
        if target.count("@") > 1 or any(
            search_ids(labels, part, ids.identity)[0] is not None for part in parts
        ):
            raise TmppError(
                f"the target {target[:80]!r} looks like several ids; {ASK_SPLIT.format(mark)}"
            )
