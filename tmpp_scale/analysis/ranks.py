"""Find the first few rows of a table of any size, by likeness, by oddness or by one column."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from tmpp_scale.analysis.clustering.leaves import Leaves
from tmpp_scale.analysis.distances import METRICS, squares, to_points
from tmpp_scale.analysis.samples import no_rows
from tmpp_scale.options import one_of, whole
from tmpp_scale.tables.counts import CountTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, Scan

MOST_LISTED = 10_000

Scorer = Callable[[Rows], tuple[np.ndarray, np.ndarray | None]]
"""Gives each row a score, lowest first and infinite to leave it out, and perhaps a group."""
Ranked = tuple[Rows, np.ndarray, np.ndarray]


def top(scan: Scan[CountTable], columns: list[int], by: str, n: int) -> pl.DataFrame:
    """The scan's table holds counts, not shares."""
    rows, _, _ = first(scan, "Ranking", partial(_amount, columns, by), n)
    count = rows.values[:, columns].sum(axis=1)
    return scan.table.listed(rows).with_columns(count=count, share=count / rows.instances)


def similar(scan: Scan[CountTable], own: Rows, metric: str, n: int) -> pl.DataFrame:
    """`own` has the counts of the node to compare with."""
    point = to_points(own.values / own.instances, one_of("`metric`", metric, METRICS))
    scorer = partial(_distance, own.nodes[0], point, metric)
    rows, distance, _ = first(scan, "Comparing", scorer, n)
    return scan.table.listed(rows).with_columns(distance=distance)


def typical(
    scan: Scan[CountTable],
    leaves: Leaves,
    cluster: np.ndarray,
    centres: np.ndarray,
    metric: str,
    n: int,
) -> pl.DataFrame:
    """`cluster` is that of each leaf."""
    scorer = partial(_distance_to_centre, leaves, cluster, centres, metric)
    rows, distance, group = first(scan, "Finding typical members", scorer, n)
    return scan.table.listed(rows).with_columns(cluster=group, distance=distance)


def _amount(columns: list[int], by: str, rows: Rows) -> tuple[np.ndarray, None]:
    count = rows.values[:, columns].sum(axis=1)
    return np.where(count > 0, -count / (rows.instances if by == "share" else 1), np.inf), None


def _distance(node: int, point: np.ndarray, metric: str, rows: Rows) -> tuple[np.ndarray, None]:
    distance = np.sqrt(squares(to_points(rows.values, metric) - point))
    return np.where(rows.nodes == node, np.inf, distance), None


def _distance_to_centre(
    leaves: Leaves, cluster: np.ndarray, centres: np.ndarray, metric: str, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    group = cluster[leaves.of(rows)]
    return np.sqrt(squares(to_points(rows.values, metric) - centres[group])), group


def first(scan: Scan[CountTable], label: str, scorer: Scorer, n: int) -> Ranked:
    """Return the `n` lowest rows of each group, with their scores and groups."""
    task = partial(_first_in_chunk, scan.table, scorer, whole("`n`", n, 1, MOST_LISTED))
    seen, found = zip(*scan.map(label, task), strict=True)
    if not any(seen):
        raise no_rows(scan.table)
    return _merge(list(found), n)


def _first_in_chunk(table: CountTable, scorer: Scorer, n: int, chunk: Chunk) -> tuple[bool, Ranked]:
    seen = False
    best: list[Ranked] = []
    for rows in table.blocks(chunk.rows):
        seen |= len(rows.nodes) > 0
        score, group = scorer(rows)
        group = np.zeros(len(score), np.int64) if group is None else group
        best = [_merge([*best, _lowest(rows, score, group, n)], n)]
    return seen, best[0]


def _merge(parts: list[Ranked], n: int) -> Ranked:
    rows, scores, groups = zip(*parts, strict=True)
    return _lowest(Rows.join(rows), np.concatenate(scores), np.concatenate(groups), n)


def _lowest(rows: Rows, score: np.ndarray, group: np.ndarray, n: int) -> Ranked:
    """Of rows with equal scores, the one in more instances goes first."""
    order = np.lexsort((-rows.instances, score, group))
    place = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    kept = order[(place < n) & (score[order] < np.inf)]
    return rows.take(kept), score[kept], group[kept]
