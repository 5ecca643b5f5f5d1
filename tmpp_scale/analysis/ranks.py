"""Find the first few rows of a table of any size, by likeness, by oddness or by one column."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from tmpp_scale.analysis.distances import Targets, squares, to_points
from tmpp_scale.analysis.leaves import Leaves
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.wording import phrase
from tmpp_scale.tables.counts import CountTable, Rows
from tmpp_scale.tables.scan import Reader, join, keys, no_rows, take

MOST_LISTED = 10_000
NEIGHBOURS, _COMPARED, _HALF_TRUSTED = 20, 2048, 10

Scorer = Callable[[Rows], tuple[np.ndarray, np.ndarray | None]]
"""Gives each row a score, lowest first and infinite to leave it out, and perhaps a group."""
Ranked = tuple[Rows, np.ndarray, np.ndarray]


def top(reader: Reader, columns: list[int], by: str, n: int) -> pl.DataFrame:
    """The reader's table holds counts, not shares."""
    rows, _, _ = _first(reader, "Ranking", partial(_amount, columns, by), n)
    count = rows.values[:, columns].sum(axis=1)
    return _named(reader.table, rows).with_columns(count=count, share=count / rows.sums)


def similar(reader: Reader, own: Rows, metric: str, n: int) -> pl.DataFrame:
    rows, distance, _ = _first(reader, "Comparing", partial(_distance, own, metric), n)
    return _named(reader.table, rows).with_columns(distance=distance)


def typical(
    reader: Reader, leaves: Leaves, cluster: np.ndarray, centres: np.ndarray, metric: str, n: int
) -> pl.DataFrame:
    """`cluster` is that of each leaf."""
    scorer = partial(_distance_to_centre, leaves, cluster, centres, metric)
    rows, distance, group = _first(reader, "Finding typical members", scorer, n)
    return _named(reader.table, rows).with_columns(cluster=group, distance=distance)


def unusual(reader: Reader, n: int) -> pl.DataFrame:
    total, others = reader.sample(_COMPARED)
    if others.nodes[0] == others.nodes[-1]:
        raise TmppError("only one node has a profile, so there is none to compare it with")
    targets = Targets(to_points(others.values, "hellinger"))
    near = min(NEIGHBOURS, total - 1)
    rows, score, _ = _first(reader, "Comparing", partial(_oddness, targets, others.nodes, near), n)
    usual = np.empty_like(rows.values)
    for part, tile in _tiles_to_others(targets, others.nodes, rows):
        usual[part] = others.values[np.argpartition(tile, near - 1)[:, :near]].mean(axis=1)
    excess = to_points(rows.values, "hellinger") - to_points(usual, "hellinger")
    cells = np.arange(len(score)), np.where(rows.values > 0, excess, -np.inf).argmax(axis=1)
    positions = [reader.table.columns[column] for column in cells[1]]
    return _named(reader.table, rows).with_columns(
        score=-score,
        position=pl.Series(positions, dtype=pl.String),
        share=rows.values[cells],
        usual_share=usual[cells],
        meaning=pl.Series(map(phrase, positions), dtype=pl.String),
    )


def _amount(columns: list[int], by: str, rows: Rows) -> tuple[np.ndarray, None]:
    count = rows.values[:, columns].sum(axis=1)
    return np.where(count > 0, -count / (rows.sums if by == "share" else 1), np.inf), None


def _distance(own: Rows, metric: str, rows: Rows) -> tuple[np.ndarray, None]:
    distance = np.sqrt(squares(to_points(rows.values, metric) - to_points(own.values, metric)))
    return np.where(rows.nodes == own.nodes[0], np.inf, distance), None


def _distance_to_centre(
    leaves: Leaves, cluster: np.ndarray, centres: np.ndarray, metric: str, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    group = cluster[leaves.of(rows)]
    return np.sqrt(squares(to_points(rows.values, metric) - centres[group])), group


def _oddness(targets: Targets, nodes: np.ndarray, near: int, rows: Rows) -> tuple[np.ndarray, None]:
    distance = np.empty(len(rows.nodes))
    for part, tile in _tiles_to_others(targets, nodes, rows):
        tile.partition(near - 1)
        distance[part] = np.sqrt(tile[:, :near].clip(0, 1)).mean(axis=1)
    # A profile from a few instances is far from others by chance.
    return -distance * rows.sums / (rows.sums + float(_HALF_TRUSTED)), None


def _tiles_to_others(
    targets: Targets, nodes: np.ndarray, rows: Rows
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield squared distances to the targets, where a node is infinitely far from itself."""
    among = np.isin(rows.nodes, nodes)
    for part, tile in targets.tiles(to_points(rows.values, "hellinger")):
        for row in np.flatnonzero(among[part]):
            tile[row, nodes == rows.nodes[part][row]] = np.inf
        yield part, tile


def _first(reader: Reader, label: str, scorer: Scorer, n: int) -> Ranked:
    """Return the `n` lowest rows of each group, with their scores and groups."""
    if not 1 <= n <= MOST_LISTED:
        raise TmppError(f"-n must be from 1 to {MOST_LISTED:,}, not {n}")
    seen, found = zip(*reader.map(label, partial(_first_in_span, scorer, n)), strict=True)
    if not any(seen):
        raise no_rows(reader.table)
    return _merge(list(found), n)


def _first_in_span(scorer: Scorer, n: int, blocks: Iterator[Rows]) -> tuple[bool, Ranked]:
    seen = False
    best: list[Ranked] = []
    for rows in blocks:
        seen |= len(rows.nodes) > 0
        score, group = scorer(rows)
        group = np.zeros(len(score), np.int64) if group is None else group
        best = [_merge([*best, _lowest(rows, score, group, n)], n)]
    return seen, best[0]


def _merge(parts: list[Ranked], n: int) -> Ranked:
    rows, scores, groups = zip(*parts, strict=True)
    return _lowest(join(rows), np.concatenate(scores), np.concatenate(groups), n)


def _lowest(rows: Rows, score: np.ndarray, group: np.ndarray, n: int) -> Ranked:
    """Of rows with equal scores, the one in more instances goes first."""
    order = np.lexsort((-rows.sums, score, group))
    place = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    kept = order[(place < n) & (score[order] < np.inf)]
    return take(rows, kept), score[kept], group[kept]


def _named(table: CountTable, rows: Rows) -> pl.DataFrame:
    return keys(table, rows.nodes, rows.snapshots).with_columns(instances=rows.sums)
